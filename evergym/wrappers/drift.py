"""Drift: numeric fields of the task follow schedules, from one episode to the next.

A *sequence* is a schedule for each of some fields. A *pass* is one run through a sequence, from its
first episode. A drift may have several sequences, and each pass then follows one of them at random.
"""

import functools
import itertools
import typing
from collections.abc import Iterator, Mapping
from typing import Any, override

import numpy as np

from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.limits import MAX_EPISODES, checked_count
from evergym.core.seeding import next_generator, unseeded_streams
from evergym.core.simulator import RESET, Simulator, lanes_with_order
from evergym.core.task import Task
from evergym.core.traits import DriftSpec
from evergym.core.wrapper import Wrapper
from evergym.wrappers.schedules import Schedule, as_schedule

_SEED_SALT = 0x2545F4914F6CDD1D  # keeps the drift's random streams apart from the world's
_MAX_RANDOM_VALUES = 10_000  # to begin in mid-pass, a random schedule is walked to there
_MAX_CACHED = 4096  # entries in each cache: that of tasks, and that of schedules' values
_MAX_CORNERS = 729  # combinations of random schedules' extremes that a check tries

TaskChanges = tuple[tuple[str, Any], ...]
"""Pairs of a field's name and its new value. Unlike a dict, they can be the key of a cache."""


class Drift(Wrapper):
    """Moves numeric fields of the task at each reset, as in drift(roughness=linear(0, 5, 20)).

    Each lane drifts by itself, and a seeded reset begins a pass. `tasks` are the tasks as the drift
    has moved them, and `set_task` sets the base task that it moves. `evergym.drift` describes the
    arguments.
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
        if schedules:
            sequences = (*sequences, schedules)
        first_task = inner.tasks[0]

        self._sequences = _checked_sequences(sequences, episodes, every)
        self._field_types = _numeric_fields(type(first_task))
        for sequence in self._sequences:
            for field in sequence:
                _check_field_can_drift(field, type(first_task))
        self._every = checked_count("every", every, MAX_EPISODES)
        self._restart = restart
        self.drift = _describe_drift(self._sequences, episodes, every, rounds)
        self.longest_task_steps = 0
        """Where tasks set their own length: the longest that the drift can lead to."""
        self._check_range(first_task)
        self._last_checked_task = first_task

        # By sequence and time. Sequences with a random schedule are never cached.
        self._cache: dict[tuple[int, int], tuple[TaskChanges, dict[str, Any]]] = {}

        # Each of these has an entry for each lane.
        num_lanes = inner.num_lanes
        self._base_tasks = list(inner.tasks)
        self._streams = unseeded_streams(num_lanes)
        self._current_episodes = np.zeros(num_lanes, np.int64)
        self._next_episodes = [0] * num_lanes
        self._sequence_indices: list[int | None] = [None] * num_lanes  # None until one is drawn
        self._last_values: list[dict[str, Any]] = [{} for _ in range(num_lanes)]

    @property
    @override
    def infos(self) -> dict[str, np.ndarray]:
        return {**self.inner.infos, "drift_episode": self._current_episodes}

    @override
    def check_task(self, task: Task) -> None:
        if task != self._last_checked_task:
            self._check_range(task)
            self._last_checked_task = task

    def _check_range(self, base_task: Task) -> None:
        """Refuse a base task that the drift would move to one that cannot be run."""
        for sequence in self._sequences:
            try:
                tasks = {
                    _changed_task(base_task, self._as_changes(values))
                    for values in _values_to_check(sequence)
                }
                for task in tasks:
                    self.inner.check_task(task)
                    steps = task.episode_steps() or 0
                    self.longest_task_steps = max(self.longest_task_steps, steps)
            except EvergymError as error:
                raise EvergymError(f"the drift leaves the task's range: {error}") from None

    @override
    def set_task(self, lane: int, task: Task) -> None:
        self.check_task(task)
        self.inner.set_task(lane, task)
        self._base_tasks[lane] = task

    @override
    def seed(self, lane: int, seed: int) -> None:
        self._streams[lane] = (seed ^ _SEED_SALT) % 2**64
        self.seek(lane, 0)
        self.inner.seed(lane, seed)

    @override
    def seek(self, lane: int, episode: int, sequence: int | None = None) -> None:
        self._next_episodes[lane] = episode
        self._sequence_indices[lane] = sequence
        self._last_values[lane] = {}

    @override
    def stagger(self) -> None:
        if not self._restart:  # its episodes do not come in a cycle
            return
        for lane in range(self.num_lanes):
            self.seek(lane, lane * self.drift.episodes // self.num_lanes)

    @override
    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        for lane in lanes_with_order(RESET, orders):
            self._set_next_task(lane)
        self.inner.advance(orders, actions)

    def _set_next_task(self, lane: int) -> None:
        """Give a lane that is about to reset the task of its next episode."""
        if self._restart and self._next_episodes[lane] == self.drift.episodes:
            self.seek(lane, 0)
        sequence_index = self._sequence_indices[lane]
        if sequence_index is None:
            sequence_index = 0
            if len(self._sequences) > 1:
                rng = next_generator(self._streams, lane)
                sequence_index = int(rng.integers(len(self._sequences)))
            self._sequence_indices[lane] = sequence_index
        episode = self._next_episodes[lane]
        changes, values = self._evaluate_schedules(lane, episode, sequence_index)
        self.inner.set_task(lane, _changed_task(self._base_tasks[lane], changes))
        self._current_episodes[lane] = episode
        self._next_episodes[lane] = episode + 1
        self._last_values[lane] = values

    def _evaluate_schedules(
        self, lane: int, episode: int, sequence_index: int
    ) -> tuple[TaskChanges, dict[str, Any]]:
        """Return an episode's changes to the task, and the unrounded values to go on from."""
        time = episode // self._every  # a schedule moves on once in `every` episodes
        if (sequence_index, time) in self._cache:
            return self._cache[sequence_index, time]

        sequence = self._sequences[sequence_index]
        last_values = self._last_values[lane]
        values = {}
        for field, schedule in sequence.items():
            value = last_values.get(field)
            if value is None or episode % self._every == 0:
                rng = None
                if schedule.is_random:
                    rng = next_generator(self._streams, lane)
                    if not last_values:  # the lane may begin in mid-pass
                        for earlier_time in range(time):
                            value = schedule.at(earlier_time, value, rng)
                value = schedule.at(time, value, rng)
            values[field] = np.asarray(value)

        changes = self._as_changes(values)
        json_values = {field: value.tolist() for field, value in values.items()}
        has_room = len(self._cache) < _MAX_CACHED
        if has_room and not any(schedule.is_random for schedule in sequence.values()):
            self._cache[sequence_index, time] = changes, json_values
        return changes, json_values

    def _as_changes(self, values: Mapping[str, np.ndarray]) -> TaskChanges:
        """Convert schedules' values to what the task's fields hold: floats, ints or tuples."""
        changes = []
        for field, array in values.items():
            if self._field_types[field] is int:
                array = np.rint(array).astype(int)
            value = array.tolist()
            changes.append((field, tuple(value) if isinstance(value, list) else value))
        return tuple(changes)

    @override
    def state(self) -> dict[str, Any] | None:
        inner_state = self.inner.state()
        if inner_state is None:
            return None
        places = zip(self._next_episodes, self._sequence_indices, self._last_values, strict=True)
        return {
            "inner": inner_state,
            "streams": self._streams,
            "episodes": self._current_episodes,
            "places": [list(place) for place in places],
        }

    @override
    def restore(self, state: dict[str, Any]) -> None:
        self.inner.restore(state["inner"])
        self._streams[...] = state["streams"]
        self._current_episodes[...] = state["episodes"]
        for lane, (next_episode, sequence_index, last_values) in enumerate(state["places"]):
            self._next_episodes[lane] = next_episode
            self._sequence_indices[lane] = sequence_index
            self._last_values[lane] = last_values


@functools.lru_cache(_MAX_CACHED)
def _changed_task(task: Task, changes: TaskChanges) -> Task:
    return task.replace(**dict(changes))


def _checked_sequences(
    sequences: tuple[Any, ...], episodes: int | None, every: int
) -> list[dict[str, Schedule]]:
    """Turn each dict that the user gave into a schedule for each of its fields."""
    if not sequences or not all(isinstance(given, Mapping) and given for given in sequences):
        raise EvergymError("a drift needs a schedule, as in drift(FIELD=linear(0, 1, 10))")
    return [
        {field: as_schedule(schedule, episodes, every) for field, schedule in sequence.items()}
        for sequence in sequences
    ]


def _describe_drift(
    sequences: list[dict[str, Schedule]], episodes: int | None, every: int, rounds: bool
) -> DriftSpec:
    """Work out the length of a pass and of a round, and name each sequence by its fields."""
    schedules = [schedule for sequence in sequences for schedule in sequence.values()]
    if episodes is None:
        episodes = every * max(schedule.span for schedule in schedules)
    else:
        episodes = checked_count("episodes", episodes, MAX_EPISODES)
    if episodes > _MAX_RANDOM_VALUES * every and any(schedule.is_random for schedule in schedules):
        raise EvergymError(f"a pass of a random schedule has at most {_MAX_RANDOM_VALUES:,} values")
    if rounds and episodes % every:
        raise EvergymError(f"{episodes} episodes are not whole rounds of {every}")
    names = tuple("+".join(sequence) for sequence in sequences)
    return DriftSpec(episodes, names, every if rounds else 1)


def _values_to_check(sequence: Mapping[str, Schedule]) -> Iterator[dict[str, np.ndarray]]:
    """Yield the values, by field, at which a sequence could leave the task's range.

    Fields may limit each other, so each value comes with the other fields' values at that time, and
    with each combination of the random schedules' extremes.
    """
    extremes = {}
    deterministic = {}
    times = {0}
    for field, schedule in sequence.items():
        if schedule.is_random:
            extremes[field] = schedule.extremes()
        else:
            deterministic[field] = schedule
            times.update(schedule.turns())
    for corner in itertools.islice(itertools.product(*extremes.values()), _MAX_CORNERS):
        random_values = dict(zip(extremes, corner, strict=True))
        for time in sorted(times):
            values = {
                field: np.asarray(schedule.at(time, None, None))
                for field, schedule in deterministic.items()
            }
            yield values | random_values


def _check_field_can_drift(field: str, task_class: type[Task]) -> None:
    numeric_fields = _numeric_fields(task_class)
    if field in numeric_fields:
        return
    if field in task_class.model_fields:
        raise EvergymError(f"task field {field} is not numeric, so it cannot drift")
    if not numeric_fields:
        raise EvergymError(f"{field} cannot drift: this environment's task has no numbers")
    raise unknown_name_error("task field", field, numeric_fields)


@functools.cache
def _numeric_fields(task_class: type[Task]) -> dict[str, type]:
    """Return `float` or `int` for each field that holds only numbers, alone or in a tuple."""
    fields: dict[str, type] = {}
    for name, field in task_class.model_fields.items():
        types = _innermost_types(field.annotation)
        if types <= {int, float, type(None), Ellipsis}:
            fields[name] = float if float in types else int
    return fields


def _innermost_types(annotation: Any) -> set[Any]:
    """Return the types inside an annotation: `tuple[int, float] | None` has three."""
    arguments = typing.get_args(annotation)
    if not arguments:
        return {annotation}
    if typing.get_origin(annotation) is typing.Annotated:
        arguments = arguments[:1]  # the rest are constraints
    return {innermost for argument in arguments for innermost in _innermost_types(argument)}
