"""Drift: numeric fields of the task follow schedules, from one episode to the next."""

import functools
import itertools
import typing
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.limits import checked_count
from evergym.core.seeding import next_generator, unseeded_streams
from evergym.core.simulator import RESET, Simulator, lanes_with_order
from evergym.core.task import Task
from evergym.core.traits import DriftSpec
from evergym.core.wrapper import Wrapper
from evergym.wrappers.schedules import MAX_EPISODES, Schedule, as_schedule

_APART = 0x2545F4914F6CDD1D  # keeps the drift's streams apart from the world's
_MAX_WALKED = 10_000  # to begin in mid-pass, a random schedule is walked to there
_MAX_KNOWN = 4096  # episodes whose values are kept, to spare working them out again
_MAX_CORNERS = 729  # of random walks' ranges, that are tried when a drift is made

Changes = tuple[tuple[str, Any], ...]


def _leaves(kind: Any) -> set[Any]:
    parts = typing.get_args(kind)[: 1 if typing.get_origin(kind) is typing.Annotated else None]
    return {leaf for part in parts for leaf in _leaves(part)} if parts else {kind}


@functools.cache
def _numeric_fields(kind: type[Task]) -> dict[str, type]:
    leaves = {name: _leaves(field.annotation) for name, field in kind.model_fields.items()}
    return {
        name: float if float in own else int
        for name, own in leaves.items()
        if own <= {int, float, type(None), Ellipsis}
    }


@functools.lru_cache(4096)
def _moved(task: Task, changes: Changes) -> Task:
    return task.replace(**dict(changes))


def _trials(schedules: Mapping[str, Schedule]) -> Iterator[dict[str, np.ndarray]]:
    """Values to try. Fields may limit each other, so each comes with the others of its time."""
    walks = {field: own.extremes() for field, own in schedules.items() if own.is_random}
    fixed = {field: own for field, own in schedules.items() if field not in walks}
    times = {0, *(time for own in fixed.values() for time in own.turns())}
    for corner in itertools.islice(itertools.product(*walks.values()), _MAX_CORNERS):
        for time in sorted(times):
            values = {field: np.asarray(own.at(time, None, None)) for field, own in fixed.items()}
            yield values | dict(zip(walks, corner, strict=True))


class Drift(Wrapper):
    """Moves numeric fields of the task at each reset, as in drift(roughness=linear(0, 5, 20)).

    `evergym.drift` describes the arguments. A seeded reset begins a pass. `tasks` are as moved.
    """

    drift: DriftSpec

    def __init__(
        self,
        inner: Simulator,
        /,
        *sequences: Mapping[str, Any],
        episodes: int | None = None,
        every: int = 1,
        rounds: bool = False,
        restart: bool = False,
        **schedules: Any,
    ) -> None:
        super().__init__(inner)
        if inner.drift:
            raise EvergymError("this environment drifts already; give one drift all the fields")
        for name, flag in ("restart", restart), ("rounds", rounds):
            if not isinstance(flag, bool):
                raise EvergymError(f"{name} must be True or False, not {flag!r}")
        given = [*sequences, *[schedules] * bool(schedules)]
        if not given or not all(isinstance(own, Mapping) and own for own in given):
            raise EvergymError("a drift needs a schedule, as in drift(FIELD=linear(0, 1, 10))")
        self._sequences: list[dict[str, Schedule]] = [
            {field: as_schedule(schedule, episodes, every) for field, schedule in own.items()}
            for own in given
        ]
        self._kinds, self._restart = _numeric_fields(type(inner.tasks[0])), restart
        for field in {field for own in self._sequences for field in own} - self._kinds.keys():
            if field in type(inner.tasks[0]).model_fields:
                raise EvergymError(f"task field {field} is not numeric, so it cannot drift")
            if not self._kinds:
                raise EvergymError(f"{field} cannot drift: this environment's task has no numbers")
            raise unknown_name_error("task field", field, self._kinds)
        followed = [schedule for own in self._sequences for schedule in own.values()]
        self._every = checked_count("every", every, MAX_EPISODES)
        longest = every * max(schedule.span for schedule in followed)
        span = longest if episodes is None else checked_count("episodes", episodes, MAX_EPISODES)
        if span > _MAX_WALKED * every and any(schedule.is_random for schedule in followed):
            raise EvergymError(f"a pass of a random schedule has at most {_MAX_WALKED:,} values")
        if rounds and span % every:
            raise EvergymError(f"{span} episodes are not whole rounds of {every}")
        names = tuple("+".join(own) for own in self._sequences)
        self.drift = DriftSpec(span, names, every if rounds else 1)
        self._bases, self._checked = list(inner.tasks), inner.tasks[0]
        self._check(self._checked)
        self._known: dict[tuple[int, int], tuple[Changes, dict[str, Any]]] = {}
        self._streams = unseeded_streams(inner.num_lanes)
        self._episodes = np.zeros(inner.num_lanes, np.int64)
        # For each lane: the next episode, its sequence (None to draw one), and the last values.
        self._places: list[list[Any]] = [[0, None, {}] for _ in range(inner.num_lanes)]

    @property
    def infos(self) -> dict[str, np.ndarray]:
        return {**self.inner.infos, "drift_episode": self._episodes}

    def _changes(self, values: Mapping[str, Any]) -> Changes:
        changes = []
        for field, value in values.items():
            plain = (np.rint(value).astype(int) if self._kinds[field] is int else value).tolist()
            changes.append((field, tuple(plain) if isinstance(plain, list) else plain))
        return tuple(changes)

    def _check(self, base: Task) -> None:
        for schedules in self._sequences:
            try:
                for task in {_moved(base, self._changes(values)) for values in _trials(schedules)}:
                    self.inner.check_task(task)
            except EvergymError as error:
                raise EvergymError(f"the drift leaves the task's range: {error}") from None

    def check_task(self, task: Task) -> None:
        if task != self._checked:
            self._check(task)
            self._checked = task

    def set_task(self, lane: int, task: Task) -> None:
        self.check_task(task)
        self.inner.set_task(lane, task)
        self._bases[lane] = task

    def seed(self, lane: int, seed: int) -> None:
        self._streams[lane] = (seed ^ _APART) % 2**64
        self.seek(lane, 0)
        self.inner.seed(lane, seed)

    def seek(self, lane: int, episode: int, sequence: int | None = None) -> None:
        self._places[lane] = [episode, sequence, {}]

    def stagger(self) -> None:
        for lane in range(self.num_lanes * self._restart):
            self.seek(lane, lane * self.drift.episodes // self.num_lanes)

    def _follow(
        self, lane: int, episode: int, sequence: int, last: Mapping[str, Any]
    ) -> tuple[Changes, dict[str, Any]]:
        """An episode's changes to the task, and the values that the next goes on from."""
        schedules, time = self._sequences[sequence], episode // self._every
        if (sequence, time) in self._known:
            return self._known[sequence, time]
        values = {}
        for field, schedule in schedules.items():
            value, rng = last.get(field), None
            if value is None or episode % self._every == 0:
                if schedule.is_random:
                    rng = next_generator(self._streams, lane)
                    for skipped in range(0 if last else time):
                        value = schedule.at(skipped, value, rng)
                value = schedule.at(time, value, rng)
            values[field] = np.asarray(value)
        found = self._changes(values), {field: own.tolist() for field, own in values.items()}
        if len(self._known) < _MAX_KNOWN and not any(own.is_random for own in schedules.values()):
            self._known[sequence, time] = found
        return found

    def _move(self, lane: int) -> None:
        if self._restart and self._places[lane][0] == self.drift.episodes:
            self.seek(lane, 0)
        episode, sequence, last = self._places[lane]
        if sequence is None:
            count = len(self._sequences)
            sequence = int(next_generator(self._streams, lane).integers(count)) if count > 1 else 0
        changes, values = self._follow(lane, episode, sequence, last)
        self.inner.set_task(lane, _moved(self._bases[lane], changes))
        self._episodes[lane], self._places[lane] = episode, [episode + 1, sequence, values]

    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        for lane in lanes_with_order(RESET, orders):
            self._move(lane)
        self.inner.advance(orders, actions)

    def state(self) -> dict[str, Any] | None:
        own = {"streams": self._streams, "episodes": self._episodes, "places": self._places}
        return (inner := self.inner.state()) and {"inner": inner, **own}

    def restore(self, state: dict[str, Any]) -> None:
        self.inner.restore(state["inner"])
        self._streams[...], self._episodes[...] = state["streams"], state["episodes"]
        self._places = [list(place) for place in state["places"]]
