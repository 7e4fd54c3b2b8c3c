"""A wrapper. It reaches every environment, face and algorithm."""

import numpy as np

import evergym


class Delay(evergym.Wrapper):
    """Each action takes effect some steps late. Zeros come before the first."""

    def __init__(self, inner: evergym.Simulator, steps: int = 1):
        super().__init__(inner)
        if steps not in range(1, 101):
            raise evergym.EvergymError(f"delay takes from 1 to 100 steps, not {steps!r}")
        space = inner.action_space
        self.waiting = np.zeros((inner.num_lanes, steps, *space.shape), space.dtype)

    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        due, stepping = self.waiting[:, 0].copy(), orders == evergym.STEP
        self.waiting[orders == evergym.RESET] = 0
        if stepping.any():
            queue = self.waiting[stepping, 1:], actions[stepping, None]
            self.waiting[stepping] = np.concatenate(queue, axis=1)
        super().advance(orders, due)
