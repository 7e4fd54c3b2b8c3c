"""The contract of a wrapper, which takes a simulator and is itself one."""

from inspect import get_annotations
from typing import Any, override

import numpy as np

from evergym.core.simulator import Simulator
from evergym.core.task import Task
from evergym.core.traits import Traits


class Wrapper(Simulator):
    """Changes what a simulator does. Whatever a subclass leaves alone is the inner simulator's.

    A subclass most often overrides `advance`, to change the actions on their way in or the results
    on their way out. Since it is a simulator, it works with every interface and every algorithm.

    Args:
        inner: The simulator to wrap.
    """

    def __init__(self, inner: Simulator) -> None:
        self.inner = inner

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "inner"), name)

    @property
    @override
    def infos(self) -> dict[str, np.ndarray]:
        return self.inner.infos

    @override
    def check_task(self, task: Task) -> None:
        self.inner.check_task(task)

    @override
    def set_task(self, lane: int, task: Task) -> None:
        self.inner.set_task(lane, task)

    @override
    def seed(self, lane: int, seed: int) -> None:
        self.inner.seed(lane, seed)

    @override
    def seek(self, lane: int, episode: int, sequence: int | None = None) -> None:
        self.inner.seek(lane, episode, sequence)

    @override
    def stagger(self) -> None:
        self.inner.stagger()

    @override
    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        self.inner.advance(orders, actions)

    @override
    def state(self) -> dict[str, Any] | None:
        """Return the inner simulator's state. A wrapper that has state of its own adds it."""
        return self.inner.state()

    @override
    def restore(self, state: dict[str, Any]) -> None:
        self.inner.restore(state)

    @override
    def prepare_to_save(self) -> None:
        self.inner.prepare_to_save()

    @override
    def prepare_to_draw(self) -> None:
        self.inner.prepare_to_draw()

    @override
    def draw(self, lane: int) -> np.ndarray:
        return self.inner.draw(lane)

    @override
    def close(self) -> None:
        self.inner.close()


class _InnerAttribute:
    """Reads an attribute of a wrapper's inner simulator, until the wrapper is given its own."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, wrapper: Wrapper | None, _: type) -> Any:
        return self if wrapper is None else getattr(wrapper.inner, self.name)


# `__getattr__` would never see the traits, which have defaults. For the results of a step, which
# are read all the time, it would be several times slower.
_TRAITS = [name for group in Traits.__bases__ for name in get_annotations(group)]
_RESULTS = ["observations", "rewards", "terminated", "truncated", "success", "levels", "tasks"]
for _name in _TRAITS + _RESULTS:
    setattr(Wrapper, _name, _InnerAttribute(_name))
