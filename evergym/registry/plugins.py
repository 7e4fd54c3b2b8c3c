"""Entry-point discovery. Built-in plugins are found exactly as anyone else's are."""

import functools
import warnings
from importlib import metadata
from typing import Any

import gymnasium as gym
import pettingzoo

from evergym.core.errors import EvergymError, unknown
from evergym.core.family import Family

GROUPS = ("envs", "algorithms", "wrappers", "bonuses", "optimisers")


def package_of(entry: metadata.EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.module


def _complain(entry: metadata.EntryPoint, problem: str) -> None:
    warnings.warn(
        f"evergym skips plugin {entry.name!r} of {package_of(entry)}: {problem}", stacklevel=2
    )


@functools.cache
def _installed() -> Any:
    return metadata.entry_points()


@functools.cache
def entries(group: str) -> dict[str, metadata.EntryPoint]:
    found: dict[str, metadata.EntryPoint] = {}
    listed = _installed().select(group=f"evergym.{group}")
    # Our own come first, so that no plugin can take a built-in name.
    for entry in sorted(listed, key=lambda entry: not entry.module.startswith("evergym.")):
        if entry.name in found:
            _complain(entry, f"{package_of(found[entry.name])} already uses that name")
        else:
            found[entry.name] = entry
    return found


def load(group: str, name: str) -> Any:
    if name not in entries(group):
        raise unknown({"bonuses": "bonus"}.get(group, group[:-1]), name, entries(group))
    entry = entries(group)[name]
    try:
        return entry.load()
    except Exception as error:
        raise EvergymError(
            f"plugin {name!r} of {package_of(entry)} failed to load: {error!r}"
        ) from error


def subclass(group: str, name: str, base: type) -> Any:
    found = load(group, name)
    if not (isinstance(found, type) and issubclass(found, base)):
        package = package_of(entries(group)[name])
        raise EvergymError(f"plugin {name!r} of {package} is not an evergym {base.__name__}")
    return found


@functools.cache
def families() -> dict[str, tuple[Family, str]]:
    """Each id's family and package. The first call registers the ids with Gymnasium,
    and the games with PettingZoo.
    """
    found: dict[str, tuple[Family, str]] = {}
    for entry in entries("envs").values():
        try:
            family = entry.load()
            if not isinstance(family, Family):
                raise TypeError("it is not an evergym Family")
            for env_id, variant in family.ids.items():
                if env_id in gym.registry:
                    raise ValueError(f"the id {env_id} is already in use")
                gym.register(
                    env_id,
                    entry_point="evergym.registry.faces:make_env",
                    vector_entry_point="evergym.registry.faces:make_vector_env",
                    max_episode_steps=variant.max_episode_steps,
                    reward_threshold=variant.reward_threshold,
                    kwargs={"env_id": env_id},
                )
                for api in ("parallel", "aec") * family.is_game:
                    pettingzoo.register(
                        api,
                        env_id,
                        f"evergym.registry.faces:make_{api}_env",
                        kwargs={"env_id": env_id},
                    )
                found[env_id] = family, package_of(entry)
        except Exception as error:
            _complain(entry, repr(error))
    return found
