"""The pygame tools that simulators draw with. Importing this loads pygame, and needs no display."""

import functools
import io
import os
from importlib import resources

import numpy as np

from evergym.core.errors import EvergymError
from evergym.core.install import pip_command

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
import pygame

__all__ = ["font", "pixels", "pygame"]

_POINTS_PER_PIXEL = 11 / 16  # of the default font's height

if not getattr(pygame, "IS_CE", False):
    raise EvergymError(
        "the package pygame has overwritten pygame-ce, which evergym draws with: "
        f"run `{pip_command('uninstall', '-y', 'pygame', 'pygame-ce')} "
        f"&& {pip_command('install', 'pygame-ce')}`"
    )


@functools.cache
def _load_font(size: int) -> pygame.font.Font:
    # Fonts do not outlive `pygame.quit`, which other packages' environments call when they close.
    pygame.register_quit(_load_font.cache_clear)
    # The font is read into memory, since forked processes would share their place in an open file.
    content = resources.files(pygame).joinpath(pygame.font.get_default_font()).read_bytes()
    return pygame.font.Font(io.BytesIO(content), int(size * _POINTS_PER_PIXEL))


def font(size: int) -> pygame.font.Font:
    """Return pygame's default font, `size` pixels high."""
    if not pygame.font.get_init():
        _load_font.cache_clear()
        pygame.font.init()
    return _load_font(size)


def pixels(canvas: pygame.Surface) -> np.ndarray:
    """Copy a canvas into a new uint8 array of height × width × RGB."""
    picture = np.empty((canvas.height, canvas.width, 3), np.uint8)
    pygame.image.frombuffer(picture.data, canvas.size, "RGB").blit(canvas)
    return picture
