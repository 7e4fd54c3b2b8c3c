"""Schedules, each of which gives the value of one field of a task in each episode.

A value is a number or, for a field such as a range, a tuple of numbers.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, override

import numpy as np

from evergym.core.errors import EvergymError
from evergym.core.limits import MAX_EPISODES, checked_count

MAX_LISTED_VALUES = 20_000

Value = float | Sequence[float]


class Schedule(ABC):
    """Gives the value of one field of a task in each episode of a drift.

    A subclass sets `span` and defines `at`. One that draws random numbers also sets `is_random`,
    and defines `extremes`.
    """

    is_random: ClassVar[bool] = False
    """Whether `at` needs the last value and a random generator."""

    span: int
    """The schedule's length: the number of episodes that it takes to show what it does."""

    @abstractmethod
    def at(self, episode: int, last: Any, rng: Any) -> Any:
        """Return the field's value in an episode.

        Args:
            episode: The episode's number, from 0.
            last: If the schedule `is_random`, its previous value, or None in episode 0.
            rng: If the schedule `is_random`, the NumPy generator to draw from.
        """

    def turns(self) -> Iterable[int]:
        """Return the episodes whose values are checked against the task's limits.

        The value of every other episode must lie between theirs and that of episode 0.
        """
        return range(self.span)

    def extremes(self) -> Sequence[Any]:
        """Return the values to check against the task's limits, if the schedule `is_random`."""
        return ()

    @override
    def __repr__(self) -> str:
        """Write the schedule as `wrap` takes it in text, such as "linear(0, 1, 10)"."""
        names = {schedule_class: name for name, schedule_class in SCHEDULES.items()}
        name = names.get(type(self), type(self).__name__)
        arguments = [str(np.asarray(value).tolist()) for value in vars(self).values()]
        return f"{name}({', '.join(arguments)})"


@dataclass(frozen=True, repr=False)
class _StartToEnd(Schedule):
    """A schedule that moves between two values, over a number of episodes."""

    start: Value
    end: Value
    episodes: int

    def __post_init__(self) -> None:
        _checked_values(self.start, self.end)
        checked_count("episodes", self.episodes, MAX_EPISODES)

    @property
    @override
    def span(self) -> int:  # type: ignore[override]
        return self.episodes

    @override
    def turns(self) -> Iterable[int]:
        # A wave reaches `end` at the first of these, a line at the second, a jump at the third.
        return self.episodes // 2, self.episodes - 1, self.episodes


class Linear(_StartToEnd):
    """Moves a field in equal steps from one value to another, where it stays.

    Args:
        start: The value in the first episode.
        end: The value in the last of `episodes`, and from then on.
        episodes: The number of episodes from `start` to `end`, counting both.
    """

    @override
    def at(self, episode: int, last: Any, rng: Any) -> Any:
        return _interpolate(self.start, self.end, episode / max(self.episodes - 1, 1))


class Abrupt(_StartToEnd):
    """Makes a field jump once, from one value to another.

    Args:
        start: The value before the jump.
        end: The value from the jump on.
        episodes: The number of episodes before the jump. The schedule's length is twice this.
    """

    @property
    @override
    def span(self) -> int:  # type: ignore[override]
        return 2 * self.episodes

    @override
    def at(self, episode: int, last: Any, rng: Any) -> Any:
        return self.start if episode < self.episodes else self.end


class Periodic(_StartToEnd):
    """Moves a field in a cosine wave, from one value to another and back.

    Args:
        start: The value at the start of each period.
        end: The value halfway through each period.
        episodes: The length of a period.
    """

    @override
    def at(self, episode: int, last: Any, rng: Any) -> Any:
        phase = episode % self.episodes / self.episodes
        return _interpolate(self.start, self.end, math.sin(math.pi * phase) ** 2)


@dataclass(frozen=True, repr=False)
class RandomWalk(Schedule):
    """Moves a field by normally distributed steps, and reflects it at two bounds.

    The numbers of a tuple share each draw.

    Args:
        start: The value in the first episode.
        step: The standard deviation of each step.
        low: The lower bound.
        high: The upper bound.
    """

    start: Value
    step: Value
    low: Value
    high: Value

    is_random: ClassVar[bool] = True
    span = 10

    def __post_init__(self) -> None:
        start, step, low, high = _checked_values(self.start, self.step, self.low, self.high)
        if not np.all((low <= start) & (start <= high) & (low < high) & (step >= 0)):
            raise EvergymError(f"{self} needs low <= start <= high, low < high and step >= 0")

    @override
    def extremes(self) -> Sequence[Any]:
        return list(_checked_values(self.start, self.low, self.high))

    @override
    def at(self, episode: int, last: Any, rng: Any) -> Any:
        if episode == 0:
            return self.start
        unbounded = np.add(last, np.multiply(self.step, rng.normal()))
        # Reflection at both bounds is a triangle wave, whose period is twice the range.
        phase = (unbounded - self.low) / np.subtract(self.high, self.low) % 2
        return _interpolate(self.low, self.high, 1 - abs(1 - phase))


class Listed(Schedule):
    """Gives a field each of a list of values in turn, and stays at the last."""

    def __init__(self, values: Sequence[Value]) -> None:
        self.span = checked_count("the number of values", len(values), MAX_LISTED_VALUES)
        self.values = _checked_values(*values)

    @override
    def at(self, episode: int, last: Any, rng: Any) -> Any:
        return self.values[min(episode, self.span - 1)]

    @override
    def __repr__(self) -> str:
        return str(self.values.tolist())


SCHEDULES = {"linear": Linear, "abrupt": Abrupt, "periodic": Periodic, "random_walk": RandomWalk}
"""The schedules that a wrapper's text can name."""


def as_schedule(
    given: Schedule | Sequence[Value] | Callable[[int], Value], episodes: int | None, every: int
) -> Schedule:
    """Turn what a user gave for one field of a drift into a schedule.

    Args:
        given: A schedule, a list of values, or a function of the episode's number. A function's
            values are listed now, so that they can be checked and saved.
        episodes: The number of episodes in a pass of the drift. A function needs it.
        every: The number of episodes that each value lasts.
    """
    if isinstance(given, Schedule):
        return given
    if callable(given):
        if episodes is None:
            raise EvergymError("a drift that follows a function needs `episodes`")
        every = checked_count("every", every, MAX_EPISODES)
        episodes = checked_count("the episodes of a function", episodes, MAX_LISTED_VALUES * every)
        return Listed([given(episode) for episode in range(0, episodes, every)])
    if isinstance(given, list | tuple | range | np.ndarray):
        return Listed(list(given))
    names = ", ".join(SCHEDULES)
    raise EvergymError(f"{given!r} is not a schedule ({names}), a list of values or a function")


def _checked_values(*values: Any) -> np.ndarray:
    """Return the values as the rows of a float array, with numbers broadcast to any tuples."""
    try:
        rows = np.array(np.broadcast_arrays(*values))
        if rows.dtype.kind in "iuf" and rows.ndim <= 2 and np.isfinite(rows).all():
            return rows.astype(float)
    except ValueError:  # the tuples differ in length
        pass
    raise EvergymError("a schedule's values are finite numbers, or tuples of them of one length")


def _interpolate(start: Value, end: Value, fraction: Any) -> Any:
    """Return the value that lies this fraction of the way from `start` to `end`."""
    value = np.add(start, np.subtract(end, start) * fraction)
    # Rounding must not carry it past an end, which may be the field's limit.
    clipped = value.clip(np.minimum(start, end), np.maximum(start, end))
    return np.where(fraction >= 1, end, clipped)
