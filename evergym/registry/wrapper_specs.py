"""A wrapper by name, with its arguments: as a value, and as text such as "trial(3)"."""

import ast
import inspect
import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.limits import checked_count
from evergym.core.simulator import Simulator
from evergym.registry import plugins
from evergym.wrappers.schedules import SCHEDULES, as_schedule

_MAX_TEXT = 500_000


def _call(name: str, function: Any, arguments: Sequence[Any], named: Mapping[str, Any]) -> Any:
    try:
        inspect.signature(function).bind(*arguments, **named)
    except TypeError as error:
        raise EvergymError(f"{name}: {error}") from None
    return function(*arguments, **named)


@dataclass(frozen=True)
class WrapperSpec:
    name: str
    arguments: Sequence[Any]
    named: Mapping[str, Any]

    def __call__(self, inner: Simulator) -> Any:
        wrapper = plugins.load("wrappers", self.name)
        return _call(self.name, wrapper, (inner, *self.arguments), self.named)

    def __repr__(self) -> str:
        given = [*map(repr, self.arguments), *(f"{k}={v!r}" for k, v in self.named.items())]
        return f"{self.name}({', '.join(given)})" if given else self.name


def _arguments(call: ast.Call) -> tuple[list[Any], dict[str, Any]]:
    return [_value(a) for a in call.args], {str(k.arg): _value(k.value) for k in call.keywords}


def _value(node: Any) -> Any:
    """Literals and schedules. Nothing is evaluated."""
    if isinstance(node, ast.Dict):
        return {_value(k): _value(v) for k, v in zip(node.keys, node.values, strict=True)}
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        if (name := node.func.id) not in SCHEDULES:
            raise unknown_name_error("schedule", name, SCHEDULES)
        return _call(name, SCHEDULES[name], *_arguments(node))
    if isinstance(node, ast.Name) and node.id in ("true", "false"):
        return node.id == "true"
    return ast.literal_eval(node)


def parse(text: str) -> WrapperSpec:
    name, bracket, rest = (part.strip() for part in text.partition("("))
    plugins.load("wrappers", name)
    if len(text) > _MAX_TEXT:
        raise EvergymError(f"a wrapper's text is at most {_MAX_TEXT:,} characters")
    try:
        call = ast.parse(f"f({rest}" if bracket else "f()", mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name):
            return WrapperSpec(name, *_arguments(call))
    except EvergymError:
        raise
    except SyntaxError, ValueError, TypeError, RecursionError, MemoryError:
        pass
    raise EvergymError(
        f"cannot read the wrapper {reprlib.repr(text)}: write NAME(ARGUMENT=VALUE, ...), with "
        "numbers, lists, quoted text and schedules such as linear(0, 1, 10), and _ for - in names"
    )


def drift(
    *sequences: Mapping[str, Any],
    episodes: int | None = None,
    every: int = 1,
    rounds: bool = False,
    restart: bool = False,
    **schedules: Any,
) -> Callable[[Simulator], Simulator]:
    """For `wrap`: each named field of the task follows a schedule, a list or a function.

    Each value lasts for `every` episodes. With `rounds`, those are a round, and strategies adapt
    only between rounds. A pass lasts `episodes`, by default as long as the longest schedule; with
    `restart` another then begins, and without, the schedules go on. Given several dicts of
    schedules, each pass follows one of them at random.
    """

    def plain(own: Any) -> Any:
        is_dict = isinstance(own, Mapping)
        return (
            {name: as_schedule(given, episodes, every) for name, given in own.items()}
            if is_dict
            else own
        )

    settings: dict[str, Any] = {} if episodes is None else {"episodes": episodes}
    settings |= {} if every == 1 else {"every": every}
    settings |= {"rounds": rounds} if rounds else {}
    settings |= {"restart": restart} if restart else {}
    return WrapperSpec("drift", [plain(own) for own in sequences], plain(schedules) | settings)


def trial(
    episodes: int | None = None, steps: int | None = None
) -> Callable[[Simulator], Simulator]:
    """For `wrap`: joins `episodes`, by default a drift's whole pass, each of at most `steps`."""
    given = {"episodes": episodes, "steps": steps}
    return WrapperSpec(
        "trial", (), {name: value for name, value in given.items() if value is not None}
    )


def trial_steps(wrappers: Sequence[Any]) -> int:
    """The `steps` that a trial among these wrappers was given for each episode, or 0."""
    for wrapper in wrappers:
        if isinstance(wrapper, WrapperSpec) and wrapper.name == "trial":
            positional = dict(zip(("episodes", "steps"), wrapper.arguments, strict=False))
            steps = (positional | dict(wrapper.named)).get("steps")
            return 0 if steps is None else checked_count("steps", steps, 2**62)
    return 0
