"""What simulators draw with. Importing this loads pygame, and needs no display."""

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


def font(size: int) -> pygame.font.Font:
    # Fonts do not outlive `pygame.quit`, which other packages' environments call when they close.
    if not pygame.font.get_init():
        pygame.font.init()
    return pygame.font.Font(None, size)


def pixels(canvas: pygame.Surface) -> np.ndarray:
    """Height × width × RGB, uint8."""
    content = bytearray(pygame.image.tobytes(canvas, "RGB"))
    return np.frombuffer(content, np.uint8).reshape(canvas.height, canvas.width, 3)
