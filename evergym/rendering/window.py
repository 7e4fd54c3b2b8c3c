"""A window that shows frames at a steady rate, and reads the keyboard.

Every environment imports this module, so pygame is imported only once a window opens.
"""

import os
import warnings

import numpy as np

from evergym.core.errors import EvergymError

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

_KEY_REPEAT_DELAY_MS = 250
_KEY_REPEAT_INTERVAL_MS = 90


class Window:
    """A pygame window, which takes the size of the frames that it shows.

    Args:
        fps: The most frames to show in a second.
        needs_display: What the user can do where there is no display. With this advice, a missing
            display is an error; without it, a warning.
    """

    def __init__(self, fps: float, needs_display: str = "") -> None:
        import pygame

        pygame.display.init()
        # With no display, SDL quietly draws to memory. That is fine only if the user asked for it.
        draws_to_memory = pygame.display.get_driver() in ("offscreen", "dummy")
        if draws_to_memory and not os.getenv("SDL_VIDEODRIVER"):
            if needs_display:
                raise EvergymError(f"there is no display for a window; {needs_display}")
            warnings.warn(
                "there is no display for a window; use render_mode='rgb_array'", stacklevel=2
            )
        pygame.key.set_repeat(_KEY_REPEAT_DELAY_MS, _KEY_REPEAT_INTERVAL_MS)
        self.fps = fps
        self.is_open = True
        self.held_keys: set[str] = set()
        self._clock = pygame.time.Clock()

    def show(self, frame: np.ndarray, caption: str = "evergym") -> list[str]:
        """Show a frame, wait until the next is due, and return the keys pressed since the last.

        Escape closes the window. Once it is closed, this does nothing.
        """
        import pygame

        if not self.is_open:
            return []
        pygame.display.init()  # another window's closing may have shut it down
        pressed_keys = self._handle_events()
        if self.is_open:
            self._draw(frame, caption)
            self._clock.tick(self.fps)
        return pressed_keys

    def close(self) -> None:
        """Close the window."""
        import pygame

        pygame.display.quit()
        self.is_open = False

    def _handle_events(self) -> list[str]:
        """Update `held_keys`, close the window if asked to, and return the keys pressed."""
        import pygame

        pressed_keys = []
        events = pygame.event.get()
        for event in events:
            if event.type == pygame.KEYDOWN:
                key = pygame.key.name(event.key)
                pressed_keys.append(key)
                self.held_keys.add(key)
            elif event.type == pygame.KEYUP:
                self.held_keys.discard(pygame.key.name(event.key))
        if "escape" in pressed_keys or any(event.type == pygame.QUIT for event in events):
            self.close()
        return pressed_keys

    def _draw(self, frame: np.ndarray, caption: str) -> None:
        import pygame

        height, width = frame.shape[:2]
        screen = pygame.display.get_surface()
        if screen is None or screen.get_size() != (width, height):
            screen = pygame.display.set_mode((width, height))
        if pygame.display.get_caption()[:1] != (caption,):
            pygame.display.set_caption(caption)
        screen.blit(pygame.image.frombuffer(frame.tobytes(), (width, height), "RGB"), (0, 0))
        pygame.display.flip()
