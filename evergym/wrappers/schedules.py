"""How one field of a task moves from episode to episode. A value is a number or a tuple."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from evergym.core.errors import EvergymError
from evergym.core.limits import checked_count

MAX_EPISODES = 10**9
MAX_LISTED = 20_000

Value = float | Sequence[float]


def _numbers(*values: Any) -> np.ndarray:
    """The values as rows of one shape."""
    try:
        rows = np.array(np.broadcast_arrays(*values))
        if rows.dtype.kind in "iuf" and rows.ndim <= 2 and np.isfinite(rows).all():
            return rows.astype(float)
    except ValueError:
        pass
    raise EvergymError("a schedule's values are finite numbers, or tuples of them of one length")


class Schedule(ABC):
    is_random: ClassVar[bool] = False

    span: int
    """The episodes that it takes to show what it does."""

    @abstractmethod
    def at(self, episode: int, last: Any, rng: Any) -> Any:
        """The value in an episode, from 0. One that `is_random` gets its last, and a generator."""

    def turns(self) -> Iterable[int]:
        """The episodes whose values are checked against the task. The others lie between them."""
        return range(self.span)

    def extremes(self) -> Sequence[Any]:
        """For one that `is_random`: the values to check."""
        return ()

    def __repr__(self) -> str:
        """As `wrap` takes it in text."""
        name = next((n for n, kind in SCHEDULES.items() if kind is type(self)), type(self).__name__)
        return f"{name}({', '.join(str(np.asarray(v).tolist()) for v in vars(self).values())})"


@dataclass(frozen=True, repr=False)
class _Move(Schedule):
    start: Value
    end: Value
    episodes: int

    def __post_init__(self) -> None:
        _numbers(self.start, self.end)
        checked_count("episodes", self.episodes, MAX_EPISODES)

    @property
    def span(self) -> int:  # type: ignore[override]
        return self.episodes

    def turns(self) -> Iterable[int]:
        return self.episodes // 2, self.episodes - 1, self.episodes


class Linear(_Move):
    """From `start` in the first of `episodes` to `end` in the last, where it stays."""

    def at(self, episode: int, last: Any, rng: Any) -> Any:
        return _between(self.start, self.end, episode / max(self.episodes - 1, 1))


class Abrupt(_Move):
    """`start` for this many `episodes`, and `end` from then on."""

    @property
    def span(self) -> int:  # type: ignore[override]
        return 2 * self.episodes

    def at(self, episode: int, last: Any, rng: Any) -> Any:
        return self.start if episode < self.episodes else self.end


class Periodic(_Move):
    """A cosine wave from `start` to `end` and back, every `episodes`."""

    def at(self, episode: int, last: Any, rng: Any) -> Any:
        phase = episode % self.episodes / self.episodes
        return _between(self.start, self.end, math.sin(math.pi * phase) ** 2)


@dataclass(frozen=True, repr=False)
class RandomWalk(Schedule):
    """From `start`, by normal steps of deviation `step`, reflected at `low` and `high`.

    The numbers of a tuple share each draw.
    """

    start: Value
    step: Value
    low: Value
    high: Value

    is_random: ClassVar[bool] = True
    span = 10

    def __post_init__(self) -> None:
        start, step, low, high = _numbers(self.start, self.step, self.low, self.high)
        if not np.all((low <= start) & (start <= high) & (low < high) & (step >= 0)):
            raise EvergymError(f"{self} needs low <= start <= high, low < high and step >= 0")

    def extremes(self) -> Sequence[Any]:
        return list(_numbers(self.start, self.low, self.high))

    def at(self, episode: int, last: Any, rng: Any) -> Any:
        if episode == 0:
            return self.start
        moved = np.add(last, np.multiply(self.step, rng.normal())) - self.low
        share = moved / np.subtract(self.high, self.low) % 2
        return _between(self.low, self.high, 1 - abs(1 - share))


class Listed(Schedule):
    """A value for each episode. It stays at the last."""

    def __init__(self, values: Sequence[Value]) -> None:
        self.span = checked_count("the number of values", len(values), MAX_LISTED)
        self.values = _numbers(*values)

    def at(self, episode: int, last: Any, rng: Any) -> Any:
        return self.values[min(episode, self.span - 1)]

    def __repr__(self) -> str:
        return str(self.values.tolist())


SCHEDULES = {"linear": Linear, "abrupt": Abrupt, "periodic": Periodic, "random_walk": RandomWalk}


def _between(start: Value, end: Value, share: Any) -> Any:
    value = np.add(start, np.subtract(end, start) * share)
    # Rounding must not carry it past an end, which may be the field's limit.
    return np.where(share >= 1, end, value.clip(np.minimum(start, end), np.maximum(start, end)))


def as_schedule(
    given: Schedule | Sequence[Value] | Callable[[int], Value], episodes: int | None, every: int
) -> Schedule:
    """A function of the episode's number is listed, so that it can be checked and saved."""
    if isinstance(given, Schedule):
        return given
    if callable(given):
        if episodes is None:
            raise EvergymError("a drift that follows a function needs `episodes`")
        every = checked_count("every", every, MAX_EPISODES)
        count = checked_count("the episodes of a function", episodes, MAX_LISTED * every)
        return Listed([given(episode) for episode in range(0, count, every)])
    if isinstance(given, list | tuple | range | np.ndarray):
        return Listed(list(given))
    kinds = ", ".join(SCHEDULES)
    raise EvergymError(f"{given!r} is not a schedule ({kinds}), a list of values or a function")
