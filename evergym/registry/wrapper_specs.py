"""A wrapper's name and arguments, as a value that `wrap` takes and that a run can save."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, override

from evergym.core.errors import EvergymError
from evergym.core.simulator import Simulator
from evergym.registry import plugins
from evergym.wrappers.schedules import as_schedule


@dataclass(frozen=True)
class WrapperSpec:
    """Names a wrapper plugin, and holds the arguments that follow the simulator.

    Calling it wraps a simulator. Its `repr` is its text, which `wrapper_text.parse_wrapper` reads.
    """

    name: str
    arguments: Sequence[Any]
    keywords: Mapping[str, Any]

    def __call__(self, inner: Simulator) -> Any:
        wrapper = plugins.load("wrappers", self.name)
        return checked_call(self.name, wrapper, (inner, *self.arguments), self.keywords)

    @override
    def __repr__(self) -> str:
        parts = [repr(argument) for argument in self.arguments]
        parts += [f"{keyword}={value!r}" for keyword, value in self.keywords.items()]
        return f"{self.name}({', '.join(parts)})" if parts else self.name


def checked_call(
    name: str, function: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    """Call a function with a user's arguments. If they do not fit, the error begins with `name`."""
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError as error:
        raise EvergymError(f"{name}: {error}") from None
    return function(*arguments, **keywords)


def drift(
    *sequences: Mapping[str, Any],
    episodes: int | None = None,
    every: int = 1,
    rounds: bool = False,
    restart: bool = False,
    **schedules: Any,
) -> Callable[[Simulator], Simulator]:
    """Make a wrapper, for `wrap`, that changes numeric fields of the task from episode to episode.

    For example, `drift(roughness=Linear(0, 5, 20))` makes the walker's ground rougher over 20
    episodes. One run through the schedules is a *pass*, and a reset with a seed begins one.

    Args:
        *sequences: Dicts of schedules by field. Given several, each pass follows one at random.
        episodes: The number of episodes in a pass. By default it is the longest schedule's length,
            times `every`.
        every: The number of episodes that each value lasts.
        rounds: Whether those `every` episodes are a round. Strategies adapt only between rounds.
        restart: Whether another pass begins when one ends. Otherwise the schedules go on.
        **schedules: For each field to change, a `Schedule`, a list of values, or a function of the
            episode's number. A function needs `episodes`.
    """

    def with_schedules(sequence: Any) -> Any:
        if not isinstance(sequence, Mapping):
            return sequence  # the wrapper refuses it
        return {field: as_schedule(given, episodes, every) for field, given in sequence.items()}

    arguments = [with_schedules(sequence) for sequence in sequences]
    keywords = with_schedules(schedules)
    # Defaults are left out, to keep the wrapper's text short.
    if episodes is not None:
        keywords["episodes"] = episodes
    if every != 1:
        keywords["every"] = every
    if rounds:
        keywords["rounds"] = rounds
    if restart:
        keywords["restart"] = restart
    return WrapperSpec("drift", arguments, keywords)


def trial(
    episodes: int | None = None, steps: int | None = None
) -> Callable[[Simulator], Simulator]:
    """Make a wrapper, for `wrap`, that joins several episodes into one, as RL² needs.

    The observation is flattened, and followed by the last action, reward and done flag.

    Args:
        episodes: The number of episodes in a trial. By default, a trial is one whole pass of the
            drift inside it.
        steps: The most steps in each episode. By default it is the id's step limit.
    """
    keywords = {}
    if episodes is not None:
        keywords["episodes"] = episodes
    if steps is not None:
        keywords["steps"] = steps
    return WrapperSpec("trial", (), keywords)
