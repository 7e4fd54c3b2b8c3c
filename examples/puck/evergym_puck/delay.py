"""A wrapper. It reaches every environment, face and algorithm."""

from typing import Any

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

    def state(self) -> dict[str, Any] | None:
        """Add the waiting actions to the inner simulator's state, so that a resume is exact."""
        inner = self.inner.state()
        return None if inner is None else {"inner": inner, "waiting": self.waiting}

    def restore(self, state: dict[str, Any]) -> None:
        self.inner.restore(state["inner"])
        self.waiting[...] = state["waiting"]
