"""A window that shows frames at the world's own pace."""

import os
import warnings

import numpy as np

from evergym.core.errors import EvergymError

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")


class Window:
    def __init__(self, fps: float, needs_display: str = "") -> None:
        """Where a display is needed, `needs_display` tells the user what to do without one."""
        import pygame

        pygame.display.init()
        # With no display, SDL quietly draws to memory.
        if pygame.display.get_driver() in ("offscreen", "dummy") and not os.getenv(
            "SDL_VIDEODRIVER"
        ):
            if needs_display:
                raise EvergymError(f"there is no display for a window; {needs_display}")
            warnings.warn(
                "there is no display for a window; use render_mode='rgb_array'", stacklevel=2
            )
        pygame.key.set_repeat(250, 90)
        self.fps, self.is_open, self._clock = fps, True, pygame.time.Clock()
        self.held: set[str] = set()
        """The keys that are down."""

    def show(self, frame: np.ndarray, caption: str = "evergym") -> list[str]:
        """Gives the keys pressed since the last frame. Does nothing once the window is closed."""
        import pygame

        if not self.is_open:
            return []
        pygame.display.init()  # another window's closing may have shut it down
        events, keys = pygame.event.get(), []
        for event in events:
            if event.type == pygame.KEYDOWN:
                keys.append(pygame.key.name(event.key))
                self.held.add(keys[-1])
            elif event.type == pygame.KEYUP:
                self.held.discard(pygame.key.name(event.key))
        if "escape" in keys or any(event.type == pygame.QUIT for event in events):
            self.close()
            return keys
        screen, size = pygame.display.get_surface(), (frame.shape[1], frame.shape[0])
        if screen is None or screen.get_size() != size:
            screen = pygame.display.set_mode(size)
        if pygame.display.get_caption()[:1] != (caption,):
            pygame.display.set_caption(caption)
        screen.blit(pygame.image.frombuffer(frame.tobytes(), size, "RGB"), (0, 0))
        pygame.display.flip()
        self._clock.tick(self.fps)
        return keys

    def close(self) -> None:
        import pygame

        pygame.display.quit()
        self.is_open = False
