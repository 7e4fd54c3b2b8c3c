"""What simulators draw with. Importing this loads pygame, and needs no display."""

import os

import numpy as np

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
import pygame

__all__ = ["font", "pixels", "pygame"]


def font(size: int) -> pygame.font.Font:
    # Fonts do not outlive `pygame.quit`, which other packages' environments call when they close.
    if not pygame.font.get_init():
        pygame.font.init()
    return pygame.font.Font(None, size)


def pixels(canvas: pygame.Surface) -> np.ndarray:
    """Height × width × RGB, uint8."""
    content = bytearray(pygame.image.tobytes(canvas, "RGB"))
    return np.frombuffer(content, np.uint8).reshape(canvas.height, canvas.width, 3)
