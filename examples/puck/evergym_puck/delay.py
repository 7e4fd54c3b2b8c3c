"""A wrapper. It works with every environment, interface and algorithm."""

from typing import Any, override

import numpy as np

import evergym


class Delay(evergym.Wrapper):
    """Each action takes effect some steps late. Zeros come before the first."""

    def __init__(self, inner: evergym.Simulator, steps: int = 1):
        super().__init__(inner)
        if steps not in range(1, 101):
            raise evergym.EvergymError(f"delay takes from 1 to 100 steps, not {steps!r}")
        space = inner.action_space
        # Each lane has a queue of actions, the oldest first.
        self.waiting = np.zeros((inner.num_lanes, steps, *space.shape), space.dtype)

    @override
    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        delayed_actions = self.waiting[:, 0].copy()
        self.waiting[orders == evergym.RESET] = 0
        stepping = orders == evergym.STEP
        if stepping.any():
            self.waiting[stepping, :-1] = self.waiting[stepping, 1:]
            self.waiting[stepping, -1] = actions[stepping]
        super().advance(orders, delayed_actions)

    @override
    def state(self) -> dict[str, Any] | None:
        """Add the waiting actions to the inner simulator's state, so that a resume is exact."""
        inner_state = self.inner.state()
        if inner_state is None:
            return None
        return {"inner": inner_state, "waiting": self.waiting}

    @override
    def restore(self, state: dict[str, Any]) -> None:
        self.inner.restore(state["inner"])
        self.waiting[...] = state["waiting"]
