"""Turns the text of a flag into a value. These are argparse's `type`s and `action`s."""

import argparse
import glob
import json
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

Converter = Callable[[str], Any]

_MAX_SEEDS = 10_000
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def is_none(text: str) -> bool:
    """Return whether text is "none" or "null", in any case."""
    return text.lower() in ("none", "null")


def or_none(convert: Converter) -> Converter:
    """Extend a converter to take "none" as None."""
    return lambda text: None if is_none(text) else convert(text)


def number(text: str) -> int | float:
    """Read a number. Digits alone stay an int, which holds a 63-bit seed exactly."""
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number")


def whole_number(text: str) -> int:
    """Read an integer, which may be written as 20e6."""
    value = number(text)
    if not value.is_integer():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(value)


def boolean(text: str) -> bool:
    """Read true, yes or 1 as True, and false, no or 0 as False."""
    if text.lower() not in _BOOLEANS:
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false")
    return _BOOLEANS[text.lower()]


def json_value(text: str) -> Any:
    """Read a value that is written as JSON."""
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        example = """'{"name": 1}'"""
        raise argparse.ArgumentTypeError(f"write JSON in quotes, as in {example}") from None


def untyped(text: str) -> Any:
    """Read a value whose type is not declared: as none, a boolean, numbers or JSON, or as text."""
    if is_none(text):
        return None
    if text.lower() in ("true", "false"):
        return boolean(text)
    for convert in (number, json_value, lambda word: split(word, number)):
        with suppress(argparse.ArgumentTypeError):
            return convert(text) if text else text
    return text


def seeds(text: str) -> list[int]:
    """Read "0..9", with both ends included, or "1,4,7"."""
    if span := re.fullmatch(r"(\d{1,18})\.\.(\d{1,18})", text):
        first, last = map(int, span.groups())
        if 0 <= last - first < _MAX_SEEDS:
            return list(range(first, last + 1))
    elif re.fullmatch(r"\d{1,18}(,\d{1,18})*", text):
        return [int(seed) for seed in text.split(",")]
    raise argparse.ArgumentTypeError(
        f"give a rising range such as 0..9, or a list such as 1,4,7; not {text!r}"
    )


def _is_bracketed(word: str) -> bool:
    return word[:1] + word[-1:] in ("[]", "()")


def split(word: str, convert: Converter) -> list[Any]:
    """Read the items in one word: "1", "1,3", "[1, 3]", "[]" or '["a", "b"]'."""
    if _is_bracketed(word):
        with suppress(ValueError, RecursionError):
            return [convert(str(item)) for item in json.loads(word)]
        word = word[1:-1]
    return [convert(item.strip()) for item in word.split(",") if item.strip()]


def _names_files(word: str) -> bool:
    path = Path(word).expanduser()
    return path.exists() or any(glob.iglob(str(path)))  # noqa: PTH207


class ListAction(argparse.Action):
    """Stores a list, which may be written as `1 3`, `1,3` or `[1,3]`.

    `item` converts each item. With `optional`, "none" is None. With `bare`, one value without
    brackets is stored as it is, so that a range can take `--gap 1` as both of its ends.
    """

    def __init__(
        self, *, item: Converter, optional: bool = False, bare: bool = False, **details: Any
    ) -> None:
        super().__init__(nargs="+", **details)
        self.item = item
        self.optional = optional
        self.bare = bare

    def __call__(
        self, parser: Any, namespace: argparse.Namespace, words: Any, flag: str | None = None
    ) -> None:
        try:
            setattr(namespace, self.dest, self._read(words))
        except argparse.ArgumentTypeError as error:
            raise argparse.ArgumentError(self, str(error)) from None

    def _read(self, words: list[str]) -> Any:
        if self.optional and len(words) == 1 and is_none(words[0]):
            return None
        items: list[Any] = []
        for word in words:
            if not word.strip(", "):
                raise argparse.ArgumentTypeError("a value is empty; write [] for an empty list")
            is_path = self.item is str and "," in word and _names_files(word)
            items += [word] if is_path else split(word, self.item)
        if self.bare and len(items) == 1 and not _is_bracketed(words[0]):
            return items[0]
        return items


class RowsAction(argparse.Action):
    """Stores a list of lists, written as one JSON list or as a word for each row."""

    def __call__(
        self, parser: Any, namespace: argparse.Namespace, rows: Any, flag: str | None = None
    ) -> None:
        first = rows[0]
        holds_rows = isinstance(first, list) and all(isinstance(row, list) for row in first)
        is_whole = len(rows) == 1 and (holds_rows or first is None)
        setattr(namespace, self.dest, first if is_whole else rows)


class UntypedAction(argparse.Action):
    """Stores one value as it is, and several as a list."""

    def __call__(
        self, parser: Any, namespace: argparse.Namespace, given: Any, flag: str | None = None
    ) -> None:
        setattr(namespace, self.dest, given[0] if len(given) == 1 else given)


class WrapAction(argparse.Action):
    """Adds wrappers to those of any earlier `--wrap`. "none" empties the list."""

    def __call__(
        self, parser: Any, namespace: argparse.Namespace, words: Any, flag: str | None = None
    ) -> None:
        wrappers = getattr(namespace, self.dest, [])
        for word in words:
            if is_none(word):
                wrappers = []
            elif "(" in word and not _is_bracketed(word):  # its commas are between its arguments
                wrappers.append(word)
            else:
                wrappers += split(word, str)
        setattr(namespace, self.dest, wrappers)
