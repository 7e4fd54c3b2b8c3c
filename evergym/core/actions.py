"""Checks that actions fit their space, before a simulator takes them."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from evergym.core.errors import EvergymError, unknown_name_error


def cast_actions(space: Space[Any], actions: np.ndarray) -> np.ndarray:
    """Actions in the space's dtype. For a space of whole numbers they are rounded, not cut."""
    if actions.dtype == space.dtype:
        return actions
    if actions.dtype.kind == "f" and not np.issubdtype(space.dtype, np.floating):
        actions = np.rint(actions)
    return actions.astype(space.dtype)


def check_action_space(space: Space[Any], user: str) -> None:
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
            raise unknown_name_error("player", player, self._checks)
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
    """An `ActionCheck` or, for a game, one for each player."""
    kind: Any = _PlayersCheck if isinstance(space, spaces.Dict) else ActionCheck
    return kind(space, batch).__call__
