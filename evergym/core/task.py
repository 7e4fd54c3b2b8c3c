"""The contract of a task: a small value that says which variant of a world to simulate."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.settings import Settings

_PATH_STEPS = 10  # the steps that `Task.towards` takes, by default, to move a field all the way
_ROUNDING_TOLERANCE = 1e-9


def step_towards(value: float, end: float, step: float) -> float:
    """Return `value` moved by `step` towards `end`, or exactly `end` once that is within a step."""
    if abs(end - value) <= step * (1 + _ROUNDING_TOLERANCE):
        return end
    return value + step if end > value else value - step


class Suite(NamedTuple):
    """Defines a test of a policy, in which it plays one episode of each task.

    Args:
        tasks: The tasks to play.
        max_steps: The step limit of each episode.
        needed: How many of the episodes must succeed for the policy to pass.
        names: A name for each task. If these are given, each task is a separate test: it is played
            many times, and has no pass mark.
    """

    tasks: Sequence[Task]
    max_steps: int
    needed: int
    names: Sequence[str] = ()


class Task(Settings):
    """Says which variant of a world to simulate, such as a terrain or a pair of pole lengths.

    A task is frozen, survives a round trip through JSON, and never changes the spaces. This base
    class is the task of a world with no variants. A subclass declares its fields as `Settings`
    does, and its numeric fields can then drift. Everything else is optional:

    - `sample` brings domain randomisation.
    - `mutable` and `mutate` bring POET and ACCEL.
    - `describe` brings novelty, and the ranking of tasks by difficulty.
    - `constants` brings system identification.
    - `suite_names` and `suite` bring named tests to `evergym eval`.

    Args:
        **values: A value for any of the fields. The rest keep their defaults.
    """

    noun: ClassVar[str] = "task field"

    mutable: ClassVar[tuple[str, ...]] = ()
    """The fields that `mutate` can change. With none, there is no space of tasks to search."""

    mutable_on_request: ClassVar[tuple[str, ...]] = ()
    """The fields that `mutate` changes only when it is given their names."""

    landmarks: ClassVar[Mapping[str, float]] = {}
    """For some numbers of `describe`, the value that counts as hard. Rose plots use these axes."""

    levels: ClassVar[tuple[str, ...]] = ("ordinary",)
    """The names of the difficulties that `level` gives, easiest first."""

    constants: ClassVar[tuple[str, ...]] = ()
    """The fields that are physical constants: positive numbers to hide, and to estimate."""

    suite_names: ClassVar[tuple[str, ...]] = ()
    """The names that `suite` takes."""

    @classmethod
    def simplest(cls) -> Self:
        """Return the easiest task, where a curriculum begins."""
        return cls()

    @classmethod
    def sample(cls, rng: np.random.Generator) -> Self:
        """Draw a random task, for domain randomisation."""
        return cls()

    def mutate(self, rng: np.random.Generator, fields: Sequence[str] | None = None) -> Self:
        """Return a random neighbour of this task, with no fixed layout.

        Args:
            rng: The source of the mutation's randomness.
            fields: The names of the fields to change. By default, they are all of `mutable`.
        """
        return self

    def origin(self) -> Self:
        """Return where a direct-path curriculum to this task begins.

        That is this task, with the simplest task's values in its mutable fields.
        """
        return self.replace(**{name: getattr(self.simplest(), name) for name in self.mutable})

    def towards(self, target: Self, rng: np.random.Generator) -> Self:
        """Return the next task on a direct path to `target`.

        Each mutable field that is not yet there moves by one step, with probability 1/2. Unless a
        subclass knows better, a step is a tenth of the way from the target's `origin`.
        """
        origin = target.origin()
        changes = {}
        for name in self.mutable:
            end = getattr(target, name)
            step = abs(end - getattr(origin, name)) / _PATH_STEPS
            if isinstance(end, int):
                step = math.ceil(step)
            if rng.random() < 0.5:
                changes[name] = step_towards(getattr(self, name), end, step)
        return self.replace(**changes)

    def episode_steps(self) -> int | None:
        """Return the most steps that an episode can last, or None if the task does not set that."""
        return None

    def with_layout(self, seed: int) -> Self:
        """Return this task with its layout fixed by a seed, unless it is fixed already.

        A layout is whatever a reset would otherwise generate afresh, such as a terrain or a map.
        """
        return self

    def describe(self) -> dict[str, float]:
        """Return what the task asks for, as named numbers that should rise with difficulty."""
        return {name: float(value) for name, value in self if isinstance(value, int | float)}

    def measure(self) -> dict[str, float]:
        """Return the numbers of `describe`, measured on what the layout really contains."""
        return self.describe()

    @classmethod
    def level(cls, numbers: Mapping[str, float]) -> int:
        """Return the difficulty of a task, as an index into `levels`.

        Args:
            numbers: What the task's `describe` or `measure` returned.
        """
        return 0

    def outline(self) -> list[np.ndarray]:
        """Return a picture of the task as filled polygons: the ground, then what stands on it."""
        return []

    def suite(self, name: str) -> Suite:
        """Return one of the family's tests, for this task.

        Args:
            name: One of `suite_names`. A subclass passes any other to this method, which raises.
        """
        if not self.suite_names:
            raise EvergymError(f"unknown suite {name!r}; this environment has none")
        raise unknown_name_error("suite", name, self.suite_names)

    def scaled(self, factors: Mapping[str, float]) -> Self:
        """Return this task with some fields multiplied, each by the factor under its name."""
        changes = {name: getattr(self, name) * factor for name, factor in factors.items()}
        return self.replace(**changes)

    def perturbed(self, rng: np.random.Generator, share: float) -> Self:
        """Return this task with each of its `constants` changed at random.

        Args:
            rng: The source of the changes, which are uniform.
            share: The largest change, as a fraction of the constant.
        """
        factors = rng.uniform(1 - share, 1 + share, len(self.constants)).tolist()
        return self.scaled(dict(zip(self.constants, factors, strict=True)))

    def updated(self, task: Task | Mapping[str, Any] | None) -> Self:
        """Return the task that a user's `task` argument stands for.

        Args:
            task: A whole task, a dict of changes to this one, or None for this one as it is.
        """
        if task is None:
            return self
        if isinstance(task, type(self)):
            return task
        if isinstance(task, Mapping):
            return self.replace(**{str(name): value for name, value in task.items()})
        class_name = type(self).__name__
        raise EvergymError(f"a task is a dict or a {class_name}, not a {type(task).__name__}")
