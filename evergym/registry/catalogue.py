"""What is installed, for people to read."""

import ast
from pathlib import Path
from typing import NamedTuple

from evergym.core.errors import EvergymError
from evergym.registry import plugins


class Listing(NamedTuple):
    name: str
    package: str
    description: str


def _docstring(group: str, name: str) -> str | None:
    entry = plugins.entries(group)[name]
    if plugins.package_of(entry) != "evergym":  # loading it shows whether it is sound
        return plugins.load(group, name).__doc__
    # Ours would load Numba, which takes longer than all the rest of the list.
    source = Path(__file__).parents[2].joinpath(*entry.module.split(".")).with_suffix(".py")
    classes = (own for own in ast.parse(source.read_bytes()).body if isinstance(own, ast.ClassDef))
    return ast.get_docstring(next(own for own in classes if own.name == entry.attr))


def _description(group: str, name: str) -> str:
    try:
        return (_docstring(group, name) or "").strip().partition("\n")[0]
    except EvergymError as error:
        return str(error)


def catalogue() -> dict[str, list[Listing]]:
    """Every environment, algorithm, wrapper, bonus and optimiser, with its package."""
    found = {
        "environments": [
            Listing(env_id, package, family.ids[env_id].description)
            for env_id, (family, package) in plugins.families().items()
        ]
    }
    for group in plugins.GROUPS:
        found[group] = [
            Listing(name, plugins.package_of(entry), _description(group, name))
            for name, entry in plugins.entries(group).items()
        ]
    return found
