"""Makes an argparse flag from each field of a pydantic model."""

import argparse
import json
from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from types import NoneType
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Literal,
    TypeAliasType,
    Union,
    get_args,
    get_origin,
)

from evergym.cli import values

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

_TITLES = {
    "run": "run settings",
    "settings": "algorithm settings",
    "options": "environment options",
    "task": "task fields",
    "peaks": "settings of the peaks",
}
_SCALARS: dict[Any, tuple[values.Converter, str]] = {
    bool: (values.boolean, "BOOL"),
    int: (values.whole_number, "N"),
    float: (values.number, "X"),
    str: (str, "TEXT"),
}

Tables = Mapping[str, Mapping[str, "FieldInfo"]]
"""The fields that a command takes as flags, by their table in a config, such as "task"."""


def flag_of(name: str) -> str:
    """Return a setting's flag, such as --eval-every for `eval_every`."""
    return "--" + name.replace("_", "-")


def _plain_type(annotation: Any) -> tuple[Any, bool]:
    """Give a type without its constraints and its `| None`, and whether it had the latter."""
    if isinstance(annotation, TypeAliasType):
        return _plain_type(annotation.__value__)
    if get_origin(annotation) is Annotated:
        return _plain_type(get_args(annotation)[0])
    if get_origin(annotation) is Union:
        members = [member for member in get_args(annotation) if member is not NoneType]
        if len(members) == 1:
            return _plain_type(members[0])[0], True
    return annotation, False


def _is_a(kind: Any, base: Any) -> bool:
    kind = get_origin(kind) or kind
    return isinstance(kind, type) and issubclass(kind, base)


def _is_list(kind: Any) -> bool:
    return _is_a(kind, Sequence | set | frozenset) and not _is_a(kind, str)


def _scalar(kind: Any) -> tuple[values.Converter, str]:
    """Give the converter for one value of a type, and the value's name in the help."""
    if get_origin(kind) is Literal:
        by_text = {str(choice): choice for choice in get_args(kind)}
        return lambda text: by_text.get(text, text), "NAME"
    if _is_a(kind, str | PathLike):
        return _SCALARS[str]
    if _is_a(kind, Mapping):
        return values.json_value, "JSON"
    return _SCALARS.get(kind, (values.untyped, "VALUE"))


def _list_details(kind: Any, optional: bool) -> dict[str, Any]:
    item_types = [_plain_type(item)[0] for item in get_args(kind) if item is not Ellipsis]
    if any(_is_list(item) or _is_a(item, Mapping) for item in item_types):
        return {
            "action": values.RowsAction,
            "nargs": "+",
            "type": values.untyped,
            "metavar": "JSON",
        }
    convert, metavar = _scalar(item_types[0] if len(set(item_types)) == 1 else Any)
    return {
        "action": values.ListAction,
        "item": convert,
        "optional": optional,
        "bare": len(item_types) > 1,
        "metavar": metavar,
    }


def details_for(annotation: Any) -> dict[str, Any]:
    """Give the arguments of `add_argument` that read a value of this type."""
    kind, optional = _plain_type(annotation)
    if _is_list(kind):
        return _list_details(kind, optional)
    convert, metavar = _scalar(kind)
    details = {"type": values.or_none(convert) if optional else convert, "metavar": metavar}
    if get_origin(kind) is Literal:
        details["choices"] = [*get_args(kind), None] if optional else get_args(kind)
    elif convert is values.untyped:
        details |= {"action": values.UntypedAction, "nargs": "+"}
    return details


def add_flags(
    parser: argparse.ArgumentParser, tables: Tables, taken: Collection[str], bare_switches: bool
) -> list[str]:
    """Add a flag for each field whose name is not `taken`, and give the flags' spellings.

    A boolean has `--NAME` and `--no-NAME`. Unless `bare_switches`, the first may be followed by
    true or false. A name that is in two tables belongs to the first, as it does in `train`.
    """
    fields: dict[str, FieldInfo] = {}
    for table in tables.values():
        fields = {**table, **fields}
    flags = []
    for name, field in fields.items():
        if name in taken:
            continue
        details = _field_details(name, field)
        if _plain_type(field.annotation)[0] is bool:
            if bare_switches:
                details = {"action": "store_true"}
            else:
                details |= {"nargs": "?", "const": True}
            if f"no_{name}" not in fields:
                _add_flag(parser, f"no_{name}", dest=name, action="store_false")
                flags.append(flag_of(f"no_{name}"))
        _add_flag(parser, name, dest=name, **details)
        flags.append(flag_of(name))
    return flags


def _add_flag(parser: argparse.ArgumentParser, name: str, **details: Any) -> None:
    """Add a flag, which may also be written with the underscores of its name in Python."""
    parser.add_argument(flag_of(name), **details)
    if "_" in name:
        parser.add_argument(f"--{name}", **details)


def _field_details(name: str, field: FieldInfo) -> dict[str, Any]:
    if name == "wrap":
        return {"action": values.WrapAction, "nargs": "+", "metavar": "WRAPPER"}
    return details_for(field.annotation)


def _as_typed(value: Any) -> str:
    """Write a value as it would be given on the command line."""
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, tuple | list):
        return " ".join(map(_as_typed, value)) or "[]"
    if isinstance(value, dict):
        return f"'{json.dumps(value, default=str)}'"
    return str(value)


def add_help_sections(
    parser: argparse.ArgumentParser,
    tables: Tables,
    taken: Collection[str],
    current: Mapping[str, Mapping[str, Any]],
) -> None:
    """List each table's flags in the parser's help, with their `current` values where known."""
    listed = set(taken)
    for table, fields in tables.items():
        section = parser.add_argument_group(_TITLES[table])
        for name, field in fields.items():
            if name in listed:
                continue
            listed.add(name)
            details = _field_details(name, field)
            kind = _plain_type(field.annotation)[0]
            if name in current.get(table, ()):
                shown = _as_typed(current[table][name])
            elif kind is bool:
                shown = "true|false"
            else:
                shown = details["metavar"] + ("..." if _is_list(kind) else "")
            help_line = field.description or ""
            if "choices" in details:
                help_line += f" [{'|'.join(map(_as_typed, details['choices']))}]"
            section.add_argument(flag_of(name), metavar=shown, help=help_line.replace("%", "%%"))
