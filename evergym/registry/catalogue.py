"""What is installed, for people to read."""

from typing import NamedTuple

from evergym.core.errors import EvergymError
from evergym.registry import plugins


class Listing(NamedTuple):
    name: str
    package: str
    description: str


def _description(group: str, name: str) -> str:
    try:
        return str(plugins.load(group, name).__doc__ or "").strip().partition("\n")[0]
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
