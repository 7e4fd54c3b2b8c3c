"""A window that shows frames at the world's own pace."""

import os
import warnings

import numpy as np

from evergym.core.errors import EvergymError

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")


class Window:
    def __init__(self, fps: float, needs_display: bool = False) -> None:
        import pygame

        pygame.display.init()
        # With no display, SDL quietly draws to memory.
        if pygame.display.get_driver() in ("offscreen", "dummy") and not os.getenv(
            "SDL_VIDEODRIVER"
        ):
            if needs_display:
                raise EvergymError(
                    "there is no display for a window; write a file with --out FILE.gif"
                )
            warnings.warn(
                "there is no display for a window; use render_mode='rgb_array'", stacklevel=2
            )
        pygame.display.set_caption("evergym")
        self.fps, self.is_open, self._clock = fps, True, pygame.time.Clock()

    def show(self, frame: np.ndarray) -> None:
        """Does nothing once the user has closed the window."""
        import pygame

        if not self.is_open:
            return
        pygame.display.init()  # another window's closing may have shut it down
        if any(event.type == pygame.QUIT for event in pygame.event.get()):
            self.close()
            return
        screen, size = pygame.display.get_surface(), (frame.shape[1], frame.shape[0])
        if screen is None or screen.get_size() != size:
            screen = pygame.display.set_mode(size)
        screen.blit(pygame.image.frombuffer(frame.tobytes(), size, "RGB"), (0, 0))
        pygame.display.flip()
        self._clock.tick(self.fps)

    def close(self) -> None:
        import pygame

        pygame.display.quit()
        self.is_open = False
