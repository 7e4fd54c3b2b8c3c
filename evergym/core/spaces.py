"""Gymnasium spaces and batches of their values: as JSON, as network inputs, and checked."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from evergym.core.errors import EvergymError, unknown


def is_numeric(space: Space[Any]) -> bool:
    """Whether a value of the space is a fixed count of numbers, as a network needs."""
    if isinstance(space, spaces.Dict):
        return all(map(is_numeric, space.values()))
    if isinstance(space, spaces.Tuple):
        return all(map(is_numeric, space))
    return isinstance(
        space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
    )


def to_json(space: Space[Any]) -> dict[str, Any]:
    if isinstance(space, spaces.Box):
        low, high = space.low.tolist(), space.high.tolist()
        return {"kind": "Box", "low": low, "high": high, "dtype": str(space.dtype)}
    if isinstance(space, spaces.Discrete):
        return {"kind": "Discrete", "n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        return {"kind": "MultiDiscrete", "n": space.nvec.tolist(), "start": space.start.tolist()}
    if isinstance(space, spaces.MultiBinary):
        return {"kind": "MultiBinary", "n": space.n}
    if isinstance(space, spaces.Tuple):
        return {"kind": "Tuple", "parts": [to_json(part) for part in space]}
    if isinstance(space, spaces.Dict):
        return {"kind": "Dict", "parts": [(key, to_json(part)) for key, part in space.items()]}
    raise EvergymError(
        f"a network cannot take a {type(space).__name__} space: its size is not fixed"
    )


def from_json(data: dict[str, Any]) -> Space[Any]:
    builders: dict[str, Callable[[], Space[Any]]] = {
        "Box": lambda: spaces.Box(
            np.array(data["low"], data["dtype"]),
            np.array(data["high"], data["dtype"]),
            dtype=data["dtype"],
        ),
        "Discrete": lambda: spaces.Discrete(data["n"], start=data["start"]),
        "MultiDiscrete": lambda: spaces.MultiDiscrete(data["n"], start=data["start"]),
        "MultiBinary": lambda: spaces.MultiBinary(data["n"]),
        "Tuple": lambda: spaces.Tuple(map(from_json, data["parts"])),
        "Dict": lambda: spaces.Dict([(key, from_json(part)) for key, part in data["parts"]]),
    }
    return builders[data["kind"]]()


def map_arrays(function: Callable[[Any], Any], batch: Any) -> Any:
    """Apply a function to each array of a batch, keeping its dicts and tuples."""
    if isinstance(batch, dict):
        return {key: map_arrays(function, part) for key, part in batch.items()}
    if isinstance(batch, tuple):
        return tuple(map_arrays(function, part) for part in batch)
    return function(batch)


def lane_of(batch: Any, lane: int) -> Any:
    """A copy of one lane's value."""
    if type(batch) is np.ndarray:
        return batch[lane].copy()
    if type(batch) is dict:
        return {key: lane_of(part, lane) for key, part in batch.items()}
    return map_arrays(lambda array: array[lane].copy(), batch)


def lanes_of(batch: Any, lanes: np.ndarray) -> Iterable[Any]:
    """A copy of each of these lanes' values."""
    if type(batch) is np.ndarray:
        return batch.take(lanes, 0)
    return [lane_of(batch, lane) for lane in lanes.tolist()]


def features(space: Space[Any], values: Any) -> tuple[np.ndarray, bool]:
    """Rows as `gymnasium.spaces.flatten` gives them, and whether `values` was a batch."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys: Any = list(space) if isinstance(space, spaces.Dict) else range(len(space))
        parts = [features(space[key], values[key]) for key in keys]
        return np.hstack([rows for rows, _ in parts]), parts[0][1]
    array, shape = np.asarray(values), space.shape or ()
    if shape not in (array.shape, array.shape[1:]):
        raise EvergymError(
            f"an observation has shape {array.shape}; expected {shape}, or a batch of those"
        )
    rows = array.reshape(-1, math.prod(shape))
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        columns = zip((rows - np.ravel(space.start)).T, sizes, strict=True)
        rows = np.hstack([column[:, None] == np.arange(size) for column, size in columns])
    return np.ascontiguousarray(rows, np.float32), array.shape != shape


def check_finite(observations: np.ndarray) -> None:
    """Refuse flat observations, a row for each lane, that hold NaN or an infinity."""
    # The dot product is the quicker test, but huge finite values can overflow it.
    if math.isfinite(np.vdot(observations, observations)):
        return
    for lane, entry in np.argwhere(~np.isfinite(observations)).tolist():
        raise EvergymError(
            f"the environment gave an observation that is not finite: entry {entry} is "
            f"{observations[lane, entry]}"
        )


def cast_actions(space: Space[Any], actions: np.ndarray) -> np.ndarray:
    """Actions in the space's dtype. For a space of whole numbers they are rounded, not cut."""
    if actions.dtype == space.dtype:
        return actions
    if actions.dtype.kind == "f" and not np.issubdtype(space.dtype, np.floating):
        actions = np.rint(actions)
    return actions.astype(space.dtype)


def check_actions(space: Space[Any], user: str) -> None:
    if not isinstance(space, spaces.Box | spaces.Discrete):
        raise EvergymError(f"{user} needs Box or Discrete actions, not {space}")


class ActionCheck:
    """Turns an action, or a batch of them, into an array that a simulator can safely take."""

    def __init__(self, space: Space[Any], batch: tuple[int, ...] = ()) -> None:
        self.space, self.shape = space, (*batch, *(space.shape or ()))
        self._is_box = isinstance(space, spaces.Box)
        self._choices = range(0)
        if isinstance(space, spaces.Discrete):
            self._choices = range(space.start, space.start + space.n)
        self._few = math.prod(self.shape) <= 16  # Python is then quicker than a NumPy call

    def __call__(self, actions: Any) -> np.ndarray:
        try:
            array = np.asarray(actions)
        except ValueError:
            raise EvergymError(f"the action is ragged; expected shape {self.shape}") from None
        if array.shape != self.shape:
            raise EvergymError(f"the action has shape {array.shape}; expected {self.shape}")
        kind = array.dtype.kind
        if kind == "f":
            total = sum(array.ravel().tolist()) if self._few else np.vdot(array, array)
            # Huge finite values can overflow the total.
            if not math.isfinite(total) and not np.isfinite(array).all():
                index = np.argwhere(~np.isfinite(array))[0].tolist()
                raise EvergymError(
                    f"the action holds {array[tuple(index)]} at index {index}; it must be finite"
                )
        elif kind not in "iub":
            raise EvergymError(f"the action must hold real numbers, not {array.dtype.name}")
        if not self._is_box:
            self._check_choices(array)
        return array

    def _check_choices(self, array: np.ndarray) -> None:
        if array.dtype.kind == "f" and not isinstance(self.space, spaces.MultiBinary):
            raise EvergymError(f"an action in {self.space} is a whole number, not a {array.dtype}")
        if choices := self._choices:
            if array.size == 1:
                ends = [array.item()]
            else:  # argmin and argmax skip the set-up that min and max do
                ends = [array.item(array.argmin()), array.item(array.argmax())]
            for end in ends:
                if end not in choices:
                    raise EvergymError(f"the action {end} is not in {self.space}")
        else:
            for action in array.reshape(-1, *(self.space.shape or ())):
                if action not in self.space:
                    raise EvergymError(f"the action {action} is not in {self.space}")


class _PlayersCheck:
    def __init__(self, space: spaces.Dict, batch: tuple[int, ...]) -> None:
        self._checks = {player: ActionCheck(own, batch) for player, own in space.items()}

    def __call__(self, actions: Any) -> dict[str, np.ndarray]:
        if not isinstance(actions, Mapping):
            raise EvergymError(f"the actions are a dict, with the keys {', '.join(self._checks)}")
        for player in actions.keys() - self._checks.keys():
            raise unknown("player", player, self._checks)
        checked = {}
        for player, check in self._checks.items():
            if player not in actions:
                raise EvergymError(f"{player} has no action; each player needs one at every step")
            try:
                checked[player] = check(actions[player])
            except EvergymError as error:
                raise EvergymError(f"{player}: {error}") from None
        return checked


def action_check(space: Space[Any], batch: tuple[int, ...] = ()) -> Callable[[Any], Any]:
    """An `ActionCheck` or, for a game, one for each player."""
    kind: Any = _PlayersCheck if isinstance(space, spaces.Dict) else ActionCheck
    return kind(space, batch).__call__
