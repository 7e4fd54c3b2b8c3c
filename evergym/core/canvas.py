"""What simulators draw with. Importing this loads pygame, and needs no display."""

import functools
import os

import numpy as np

from evergym.core.errors import EvergymError

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
import pygame

__all__ = ["font", "pixels", "pygame"]

if not getattr(pygame, "IS_CE", False):
    raise EvergymError(
        "the package pygame has overwritten pygame-ce, which evergym draws with: "
        "run `pip uninstall pygame pygame-ce`, then `pip install pygame-ce`"
    )


@functools.cache
def font(size: int) -> pygame.font.Font:
    pygame.font.init()
    # Fonts do not outlive `pygame.quit`, which other packages' environments call when they close.
    pygame.register_quit(font.cache_clear)
    return pygame.font.Font(None, size)


def pixels(canvas: pygame.Surface) -> np.ndarray:
    """Height × width × RGB, uint8."""
    picture = np.empty((canvas.height, canvas.width, 3), np.uint8)
    pygame.image.frombuffer(picture.data, canvas.size, "RGB").blit(canvas)
    return picture
