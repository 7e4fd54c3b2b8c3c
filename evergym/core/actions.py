"""Checks that actions fit their space, before a simulator takes them."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from evergym.core.errors import EvergymError, unknown_name_error

_MAX_SUMMED_IN_PYTHON = 16  # up to this many numbers, Python's `sum` is quicker than a NumPy call


def cast_actions(space: Space[Any], actions: np.ndarray) -> np.ndarray:
    """Return actions in the space's dtype. For a space of integers they are rounded, not cut."""
    if actions.dtype == space.dtype:
        return actions
    if actions.dtype.kind == "f" and not np.issubdtype(space.dtype, np.floating):
        actions = np.rint(actions)
    return actions.astype(space.dtype)


def check_action_space(space: Space[Any], user: str) -> None:
    """Refuse an action space that is neither a Box nor Discrete.

    Args:
        space: The environment's action space.
        user: What needs such a space, such as an algorithm's name. The error starts with it.
    """
    if not isinstance(space, spaces.Box | spaces.Discrete):
        raise EvergymError(f"{user} needs Box or Discrete actions, not {space}")


class ActionCheck:
    """Turns an action, or a batch of them, into an array that a simulator can safely take.

    Args:
        space: The space of one action.
        batch: The axes ahead of an action's own: `(num_lanes,)`, or none for a single action.
    """

    def __init__(self, space: Space[Any], batch: tuple[int, ...] = ()) -> None:
        self.space = space
        self.shape = (*batch, *(space.shape or ()))
        self._is_box = isinstance(space, spaces.Box)
        self._is_small = math.prod(self.shape) <= _MAX_SUMMED_IN_PYTHON
        self._discrete_choices = range(0)
        if isinstance(space, spaces.Discrete):
            self._discrete_choices = range(space.start, space.start + space.n)

    def __call__(self, actions: Any) -> np.ndarray:
        try:
            array = np.asarray(actions)
        except ValueError:
            raise EvergymError(f"the action is ragged; expected shape {self.shape}") from None
        if array.shape != self.shape:
            raise EvergymError(f"the action has shape {array.shape}; expected {self.shape}")
        dtype_kind = array.dtype.kind
        if dtype_kind == "f":
            total = sum(array.ravel().tolist()) if self._is_small else np.vdot(array, array)
            # The total is the quicker test, but huge finite values can overflow it.
            if not math.isfinite(total) and not np.isfinite(array).all():
                index = np.argwhere(~np.isfinite(array))[0].tolist()
                raise EvergymError(
                    f"the action holds {array[tuple(index)]} at index {index}; it must be finite"
                )
        elif dtype_kind not in "iub":  # signed, unsigned or boolean
            raise EvergymError(f"the action must hold real numbers, not {array.dtype.name}")
        if not self._is_box:
            self._check_discrete(array)
        return array

    def _check_discrete(self, array: np.ndarray) -> None:
        if array.dtype.kind == "f" and not isinstance(self.space, spaces.MultiBinary):
            raise EvergymError(f"an action in {self.space} is a whole number, not a {array.dtype}")
        choices = self._discrete_choices
        if choices:
            if array.size == 1:
                extremes = [array.item()]
            else:  # argmin and argmax skip the set-up that min and max do
                extremes = [array.item(array.argmin()), array.item(array.argmax())]
            for action in extremes:
                if action not in choices:
                    raise EvergymError(f"the action {action} is not in {self.space}")
        else:
            for action in array.reshape(-1, *(self.space.shape or ())):
                if action not in self.space:
                    raise EvergymError(f"the action {action} is not in {self.space}")


class _GameActionCheck:
    """Checks a dict that has an action, or a batch of them, for each player."""

    def __init__(self, space: spaces.Dict, batch: tuple[int, ...]) -> None:
        self._checks = {
            player: ActionCheck(player_space, batch) for player, player_space in space.items()
        }

    def __call__(self, actions: Any) -> dict[str, np.ndarray]:
        if not isinstance(actions, Mapping):
            raise EvergymError(f"the actions are a dict, with the keys {', '.join(self._checks)}")
        unknown_players = actions.keys() - self._checks.keys()
        if unknown_players:
            raise unknown_name_error("player", next(iter(unknown_players)), self._checks)
        checked = {}
        for player, check in self._checks.items():
            if player not in actions:
                raise EvergymError(f"{player} has no action; each player needs one at every step")
            try:
                checked[player] = check(actions[player])
            except EvergymError as error:
                raise EvergymError(f"{player}: {error}") from None
        return checked


def make_action_check(space: Space[Any], batch: tuple[int, ...] = ()) -> Callable[[Any], Any]:
    """Return a function that checks actions as `ActionCheck` does; in a game, for each player."""
    # A bound method is quicker to call than the instance itself.
    if isinstance(space, spaces.Dict):
        return _GameActionCheck(space, batch).__call__
    return ActionCheck(space, batch).__call__
