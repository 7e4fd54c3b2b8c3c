"""Entry-point discovery. Built-in plugins are found exactly as anyone else's are."""

import functools
import sys
import warnings
from importlib import metadata
from pkgutil import resolve_name
from typing import Any

import gymnasium as gym
import pettingzoo

from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.family import Family, on_declared

# The class that each group's plugins derive from. A wrapper is anything that can be called.
GROUPS = {
    "algorithms": "evergym.core.algorithm:Algorithm",
    "wrappers": None,
    "bonuses": "evergym.core.bonus:Bonus",
    "optimisers": "evergym.core.optimiser:Optimiser",
}
_FAMILY_PARTS = {
    "simulator": None,
    "task": "evergym.core.task:Task",
    "options": "evergym.core.settings:Settings",
}

Families = dict[str, tuple[Family, str]]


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


def _flaw(found: Any, base: str | None) -> str | None:
    if base is None:
        return None if callable(found) else "it cannot be called"
    if not (isinstance(found, type) and issubclass(found, kind := resolve_name(base))):
        return f"it is not a subclass of evergym.{base.partition(':')[2]}"
    if missing := sorted(getattr(found, "__abstractmethods__", ())):
        return f"it lacks {', '.join(missing)}"
    if "Config" in getattr(kind, "__annotations__", ()):
        settings = _FAMILY_PARTS["options"]
        return _flaw(getattr(found, "Config", None), settings) and "its Config is no Settings class"
    return None


def _checked(what: str, code: str, base: str | None) -> Any:
    try:
        found = resolve_name(code)
    except Exception as error:
        raise EvergymError(f"{what} failed to load: {error!r}") from error
    if flaw := _flaw(found, base):
        raise EvergymError(f"{what} has the wrong shape: {flaw}")
    return found


@functools.cache
def load(group: str, name: str) -> Any:
    if name not in entries(group):
        raise unknown_name_error({"bonuses": "bonus"}.get(group, group[:-1]), name, entries(group))
    entry = entries(group)[name]
    what = f"plugin {name!r} of {package_of(entry)}"
    return _checked(what, f"{entry.module}:{entry.attr or ''}", GROUPS[group])


@functools.cache
def family_part(env_id: str, part: str) -> Any:
    """The simulator, task or options that an id's family names."""
    family, package = families()[env_id]
    what = f"the {part} of {env_id}, from {package},"
    return _checked(what, getattr(family, part), _FAMILY_PARTS[part])


def _register(found: Families, entry: metadata.EntryPoint, family: Any = None) -> None:
    try:
        family = family or entry.load()
        if not isinstance(family, Family):
            raise TypeError("it is not an evergym Family")
        for env_id, variant in family.ids.items():
            if env_id in gym.registry:
                raise ValueError(f"the id {env_id} is already in use")
            gym.register(
                env_id,
                entry_point="evergym.registry.constructors:make_env",
                vector_entry_point="evergym.registry.constructors:make_vector_env",
                max_episode_steps=variant.max_episode_steps,
                reward_threshold=variant.reward_threshold,
                kwargs={"env_id": env_id},
            )
            for api in ("parallel", "aec") * family.is_game:
                face = f"evergym.registry.constructors:make_{api}_env"
                pettingzoo.register(api, env_id, face, kwargs={"env_id": env_id})
            found[env_id] = family, package_of(entry)
    except Exception as error:
        _complain(entry, repr(error))


def _is_awaited(entry: metadata.EntryPoint) -> bool:
    """Whether its module is still being imported, and has not yet come to the family."""
    module = sys.modules.get(entry.module)
    return module is not None and not hasattr(module, (entry.attr or "").partition(".")[0])


@functools.cache
def families() -> Families:
    """Each id's family and package. The first call registers the ids with Gymnasium,
    and the games with PettingZoo.
    """
    found: Families = {}
    awaited = []
    for entry in entries("envs").values():
        if _is_awaited(entry):
            awaited.append(entry)
        else:
            _register(found, entry)

    def register_late(family: Family) -> None:
        if entry := next(filter(_is_awaited, awaited), None):
            _register(found, entry, family)

    on_declared.append(register_late)
    return found
