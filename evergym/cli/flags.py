"""Flags that depend on the algorithm and the environment: `--NAME VALUE...` for any setting."""

import json
import re
from collections.abc import Sequence
from typing import Any

from evergym.core.errors import EvergymError

_MAX_SEEDS = 10_000
_TITLES = {
    "run": "run settings",
    "settings": "algorithm settings",
    "options": "environment options",
    "task": "task fields",
}


def _value(text: str) -> Any:
    try:
        return json.loads(
            {"none": "null", "true": "true", "false": "false"}.get(text.lower(), text)
        )
    except ValueError, RecursionError:
        if re.match(r"[\w-]+\s*\(", text):  # a wrapper with its arguments
            return text
        parts = text.strip("()[]").split(",")
        return [_value(part.strip()) for part in parts if part.strip()] if len(parts) > 1 else text


def parse(words: Sequence[str]) -> dict[str, Any]:
    """`--gap 1 3`, `--gap 1,3` and `--gap=[1,3]` are lists; `--no-x` and `--x` are booleans."""
    given: dict[str, list[Any]] = {}
    for word in words:
        if word.startswith("--"):
            flag, equals, attached = word[2:].partition("=")
            name = flag.replace("-", "_")
            values = given.setdefault(name, [])
            values += [_value(attached)] if equals else []
        elif given:
            values.append(_value(word))
        else:
            raise EvergymError(f"unexpected argument {word!r}")
    settings = {}
    for name, values in given.items():
        if values:
            settings[name] = values[0] if len(values) == 1 else values
        else:
            settings[name.removeprefix("no_")] = not name.startswith("no_")
    return settings


def seed_list(text: str) -> list[int]:
    """From "0..9" (both ends included), or "1,4,7"."""
    if span := re.fullmatch(r"(\d{1,18})\.\.(\d{1,18})", text):
        if 0 <= int(span[2]) - int(span[1]) < _MAX_SEEDS:
            return list(range(int(span[1]), int(span[2]) + 1))
    elif re.fullmatch(r"\d{1,18}(,\d{1,18})*", text):
        return [int(seed) for seed in text.split(",")]
    raise EvergymError(
        f"--seeds takes a rising range such as 0..9, or a list such as 1,4,7; not {text!r}"
    )


def describe(algorithm: str, env: str) -> str:
    """The flags for this pair, with the values that a run would have."""
    from evergym.runs.config import configure, models

    config, lines = configure(algorithm, env, None, {}), []
    for table, model in models(algorithm, config.env).items():
        values = dict(config) if table == "run" else getattr(config, table)
        lines += ["", f"{_TITLES[table]}:"] if model.model_fields else []
        for name, field in model.model_fields.items():
            value = values[name]
            shown = (
                " ".join(map(str, value)) or "[]"
                if isinstance(value, tuple)
                else str(value).lower()
            )
            lines.append(
                f"  --{name.replace('_', '-') + ' ' + shown:<29} {field.description or ''}"
            )
    return "\n".join(lines)
