"""A task: a small value that says which variant of a world this is."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.settings import Settings

_PATH_STEPS = 10


def step_towards(value: float, end: float, step: float) -> float:
    """One step nearer to `end`, and exactly there once that is within a step."""
    if abs(end - value) <= step * (1 + 1e-9):
        return end
    return value + step if end > value else value - step


class Suite(NamedTuple):
    """A test of a policy: one episode of each task."""

    tasks: Sequence[Task]
    max_steps: int
    needed: int
    """How many of the episodes must succeed."""

    names: Sequence[str] = ()
    """If given, each task is a test of its own. It is played many times, and has no pass mark."""


class Task(Settings):
    """The base class is the task of a world with no variants. A task never changes the spaces."""

    noun: ClassVar[str] = "task field"

    mutable: ClassVar[tuple[str, ...]] = ()
    """The fields that `mutate` can change. With none, there is no space of tasks to search."""

    mutable_on_request: ClassVar[tuple[str, ...]] = ()
    """Those that it changes only when they are named."""

    landmarks: ClassVar[Mapping[str, float]] = {}
    """For some numbers of `describe`, the value that counts as hard. Rose plots use these axes."""

    levels: ClassVar[tuple[str, ...]] = ("ordinary",)
    """The names of the values of `level`."""

    constants: ClassVar[tuple[str, ...]] = ()
    """The fields that are physical constants: positive numbers to hide, and to estimate."""

    suite_names: ClassVar[tuple[str, ...]] = ()
    """The names that `suite` takes."""

    @classmethod
    def simplest(cls) -> Self:
        return cls()

    @classmethod
    def sample(cls, rng: np.random.Generator) -> Self:
        return cls()

    def mutate(self, rng: np.random.Generator, fields: Sequence[str] | None = None) -> Self:
        """A neighbour with changes to `fields` (by default, all it can), and no fixed layout."""
        return self

    def origin(self) -> Self:
        """Where a direct path to this task begins: its mutable fields are the simplest task's."""
        return self.replace(**{name: getattr(self.simplest(), name) for name in self.mutable})

    def towards(self, target: Self, rng: np.random.Generator) -> Self:
        """The next on that path: each field not yet there moves a step, with probability 1/2.

        Unless a family knows better, a step is a tenth of the way.
        """
        changes, origin = {}, target.origin()
        for name in self.mutable:
            own, end = getattr(self, name), getattr(target, name)
            step = abs(end - getattr(origin, name)) / _PATH_STEPS
            if rng.random() < 0.5:
                changes[name] = step_towards(
                    own, end, math.ceil(step) if isinstance(end, int) else step
                )
        return self.replace(**changes)

    def episode_steps(self) -> int | None:
        """Where the task sets how long an episode lasts: the most steps that it can take."""
        return None

    def with_layout(self, seed: int) -> Self:
        """This task with its generated layout fixed, unless it is fixed already."""
        return self

    def describe(self) -> dict[str, float]:
        """What the task asks for, as named numbers."""
        return {name: float(value) for name, value in self if isinstance(value, int | float)}

    def measure(self) -> dict[str, float]:
        """The numbers of `describe`, taken from what the layout really contains."""
        return self.describe()

    @classmethod
    def level(cls, numbers: Mapping[str, float]) -> int:
        """The difficulty of a task with these numbers, as an index into `levels`."""
        return 0

    def outline(self) -> list[np.ndarray]:
        """A picture of the task, as filled polygons: the ground first, then what stands on it."""
        return []

    def suite(self, name: str) -> Suite:
        """One of the family's tests, for this task."""
        if not self.suite_names:
            raise EvergymError(f"unknown suite {name!r}; this environment has none")
        raise unknown_name_error("suite", name, self.suite_names)

    def scaled(self, factors: Mapping[str, float]) -> Self:
        """This task with some numbers multiplied."""
        return self.replace(**{name: getattr(self, name) * f for name, f in factors.items()})

    def perturbed(self, rng: np.random.Generator, share: float) -> Self:
        """This task with each of its constants moved by up to `share` of it."""
        factors = rng.uniform(1 - share, 1 + share, len(self.constants)).tolist()
        return self.scaled(dict(zip(self.constants, factors, strict=True)))

    def updated(self, task: Task | Mapping[str, Any] | None) -> Self:
        """The task that a user means: a whole one, or a dict of changes to this one."""
        if task is None:
            return self
        if isinstance(task, type(self)):
            return task
        if isinstance(task, Mapping):
            return self.replace(**{str(name): value for name, value in task.items()})
        kind = type(self).__name__
        raise EvergymError(f"a task is a dict or a {kind}, not a {type(task).__name__}")
