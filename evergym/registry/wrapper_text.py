"""Reads a wrapper from text such as "trial(3)". The text is parsed, and never run."""

import ast
import reprlib
from typing import Any

from evergym.core.errors import EvergymError, unknown_name_error
from evergym.registry import plugins
from evergym.registry.wrapper_specs import WrapperSpec, checked_call
from evergym.wrappers.schedules import SCHEDULES

_MAX_CHARACTERS = 500_000


def parse_wrapper(text: str) -> WrapperSpec:
    """Read `NAME` or `NAME(ARGUMENTS)`, where each argument is a literal or a schedule."""
    name, bracket, after_bracket = text.partition("(")
    name = name.strip()
    plugins.load("wrappers", name)  # refuses an unknown or broken wrapper
    if len(text) > _MAX_CHARACTERS:
        raise EvergymError(f"a wrapper's text is at most {_MAX_CHARACTERS:,} characters")
    # A name such as "noisy-tv" is not a name in Python, so another stands in for it.
    source = f"f({after_bracket.strip()}" if bracket else "f()"
    try:
        call = ast.parse(source, mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name):
            arguments, keywords = _read_arguments(call)
            return WrapperSpec(name, arguments, keywords)
    except EvergymError:
        raise
    except SyntaxError, ValueError, TypeError, RecursionError, MemoryError:
        pass
    raise EvergymError(
        f"cannot read the wrapper {reprlib.repr(text)}: write NAME(ARGUMENT=VALUE, ...), with "
        "numbers, lists, quoted text and schedules such as linear(0, 1, 10), and _ for - in names"
    )


def _read_arguments(call: ast.Call) -> tuple[list[Any], dict[str, Any]]:
    arguments = [_read_value(argument) for argument in call.args]
    keywords = {str(keyword.arg): _read_value(keyword.value) for keyword in call.keywords}
    return arguments, keywords


def _read_value(node: Any) -> Any:
    """Read a Python literal, a schedule, a dict of those, or TOML's `true` or `false`."""
    match node:
        case ast.Dict(keys=keys, values=values):
            items = zip(keys, values, strict=True)
            return {_read_value(key): _read_value(value) for key, value in items}
        case ast.Call(func=ast.Name(id=name)):
            if name not in SCHEDULES:
                raise unknown_name_error("schedule", name, SCHEDULES)
            arguments, keywords = _read_arguments(node)
            return checked_call(name, SCHEDULES[name], arguments, keywords)
        case ast.Name(id="true"):
            return True
        case ast.Name(id="false"):
            return False
        case _:
            return ast.literal_eval(node)
