"""Lists what is installed, for people to read."""

import ast
from importlib.metadata import EntryPoint
from pathlib import Path
from typing import NamedTuple

from evergym.core.errors import EvergymError
from evergym.registry import plugins


class Listing(NamedTuple):
    """One entry of the catalogue: an id or a plugin, its package, and a line about it."""

    name: str
    package: str
    description: str


def catalogue() -> dict[str, list[Listing]]:
    """List every environment, algorithm, wrapper, bonus and optimiser that is installed.

    Returns:
        A list for each of those groups, by its name. Each entry has a `name`, a `package` and a
        `description`. For a plugin that cannot be loaded, the description says why.
    """
    listings = {
        "environments": [
            Listing(env_id, package, family.ids[env_id].description)
            for env_id, (family, package) in plugins.families().items()
        ]
    }
    for group in plugins.GROUPS:
        listings[group] = [
            Listing(name, plugins.package_of(entry), _description(group, entry))
            for name, entry in plugins.entries(group).items()
        ]
    return listings


def _description(group: str, entry: EntryPoint) -> str:
    """Return the first line of a plugin's docstring, or the reason why it cannot be loaded."""
    if plugins.package_of(entry) == "evergym":
        docstring = _docstring_from_source(entry)
    else:
        try:
            docstring = plugins.load(group, entry.name).__doc__
        except EvergymError as error:
            return str(error)
    first_line, _, _ = (docstring or "").strip().partition("\n")
    return first_line


def _docstring_from_source(entry: EntryPoint) -> str | None:
    """Read the docstring of one of our own classes, without importing it.

    An import would load Numba, which takes longer than all the rest of the list.
    """
    import_root = Path(__file__).parents[2]
    path = import_root.joinpath(*entry.module.split(".")).with_suffix(".py")
    module = ast.parse(path.read_bytes())
    classes = {node.name: node for node in module.body if isinstance(node, ast.ClassDef)}
    return ast.get_docstring(classes[entry.attr])
