"""Finds plugins by their entry points. Built-in ones are found exactly as anyone else's are."""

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

# Base classes are named as text, so that importing evergym does not import them. Where there is
# None, anything that can be called will do.
_SETTINGS = "evergym.core.settings:Settings"
GROUPS = {
    "algorithms": "evergym.core.algorithm:Algorithm",
    "wrappers": None,
    "bonuses": "evergym.core.bonus:Bonus",
    "optimisers": "evergym.core.optimiser:Optimiser",
}
"""Each group of plugins but the environments, with the class that its plugins derive from."""

_FAMILY_PARTS = {"simulator": None, "task": "evergym.core.task:Task", "options": _SETTINGS}
_CONSTRUCTORS = "evergym.registry.constructors"

Families = dict[str, tuple[Family, str]]
"""For each environment id, its family and the name of the package that declares it."""


# Entry points


@functools.cache
def entries(group: str) -> dict[str, metadata.EntryPoint]:
    """Return the entry points of the group `evergym.GROUP`, by name. None of them is loaded."""
    declared = _installed_entry_points().select(group=f"evergym.{group}")
    # Our own come first, so that no plugin can take a built-in name.
    ours_first = sorted(declared, key=lambda entry: not entry.module.startswith("evergym."))
    by_name: dict[str, metadata.EntryPoint] = {}
    for entry in ours_first:
        if entry.name in by_name:
            _warn_of_skipped(entry, f"{package_of(by_name[entry.name])} already uses that name")
        else:
            by_name[entry.name] = entry
    return by_name


@functools.cache
def _installed_entry_points() -> metadata.EntryPoints:
    return metadata.entry_points()


def package_of(entry: metadata.EntryPoint) -> str:
    """Return the name of the package that declares an entry point."""
    return entry.dist.name if entry.dist else entry.module


def _warn_of_skipped(entry: metadata.EntryPoint, problem: str) -> None:
    warnings.warn(
        f"evergym skips plugin {entry.name!r} of {package_of(entry)}: {problem}", stacklevel=2
    )


# Loading


@functools.cache
def load(group: str, name: str) -> Any:
    """Import a plugin of one of the `GROUPS`, and check that it has the shape for its group."""
    if name not in entries(group):
        noun = "bonus" if group == "bonuses" else group.removesuffix("s")
        raise unknown_name_error(noun, name, entries(group))
    entry = entries(group)[name]
    description = f"plugin {name!r} of {package_of(entry)}"
    return _import_checked(f"{entry.module}:{entry.attr or ''}", GROUPS[group], description)


@functools.cache
def family_part(env_id: str, part: str) -> Any:
    """Import and check the "simulator", "task" or "options" that an id's family names."""
    family, package = families()[env_id]
    description = f"the {part} of {env_id}, from {package},"
    return _import_checked(getattr(family, part), _FAMILY_PARTS[part], description)


def _import_checked(reference: str, base_reference: str | None, description: str) -> Any:
    """Import an object, and refuse it if it has the wrong shape.

    Args:
        reference: The object, as "module:name".
        base_reference: The class that it must derive from, or None if it need only be callable.
        description: What an error calls the object.
    """
    try:
        plugin = resolve_name(reference)
    except Exception as error:
        raise EvergymError(f"{description} failed to load: {error!r}") from error
    if problem := _shape_problem(plugin, base_reference):
        raise EvergymError(f"{description} has the wrong shape: {problem}")
    return plugin


def _shape_problem(plugin: Any, base_reference: str | None) -> str | None:
    """Say why an object cannot serve as a subclass of this base, or return None if it can."""
    if base_reference is None:
        return None if callable(plugin) else "it cannot be called"
    base = resolve_name(base_reference)
    if not (isinstance(plugin, type) and issubclass(plugin, base)):
        _, _, base_name = base_reference.partition(":")
        return f"it is not a subclass of evergym.{base_name}"
    if missing_methods := sorted(getattr(plugin, "__abstractmethods__", ())):
        return f"it lacks {', '.join(missing_methods)}"
    needs_config = "Config" in getattr(base, "__annotations__", ())
    if needs_config and _shape_problem(getattr(plugin, "Config", None), _SETTINGS):
        return "its Config is no Settings class"
    return None


# Families of environments


@functools.cache
def families() -> Families:
    """Return each id's family and package.

    The first call, which `import evergym` makes, registers the ids with Gymnasium, and the games
    with PettingZoo.
    """
    registered: Families = {}
    pending = []
    for entry in entries("envs").values():
        if _is_being_imported(entry):
            pending.append(entry)
        else:
            _register_family(registered, entry)

    # A plugin's module may be the one that is importing evergym. Its family does not exist yet, so
    # it is registered when the module gets as far as to declare it.
    def register_when_declared(family: Family) -> None:
        for entry in pending:
            if _is_being_imported(entry):
                _register_family(registered, entry, family)
                return

    on_declared.append(register_when_declared)
    return registered


def _is_being_imported(entry: metadata.EntryPoint) -> bool:
    """Return whether an entry point's module has begun to run, but has not defined its object."""
    module = sys.modules.get(entry.module)
    top_level_name, _, _ = (entry.attr or "").partition(".")
    return module is not None and not hasattr(module, top_level_name)


def _register_family(registered: Families, entry: metadata.EntryPoint, family: Any = None) -> None:
    """Register a family's ids, and add them to `registered`.

    Without `family`, the entry point is loaded. A broken plugin gets a warning, so that it does not
    stop the others.
    """
    try:
        if family is None:
            family = entry.load()
        if not isinstance(family, Family):
            raise TypeError("it is not an evergym Family")
        for env_id in family.ids:
            _register_id(env_id, family)
            registered[env_id] = family, package_of(entry)
    except Exception as error:
        _warn_of_skipped(entry, repr(error))


def _register_id(env_id: str, family: Family) -> None:
    if env_id in gym.registry:
        raise ValueError(f"the id {env_id} is already in use")
    variant = family.ids[env_id]
    gym.register(
        env_id,
        entry_point=f"{_CONSTRUCTORS}:make_env",
        vector_entry_point=f"{_CONSTRUCTORS}:make_vector_env",
        max_episode_steps=variant.max_episode_steps,
        reward_threshold=variant.reward_threshold,
        kwargs={"env_id": env_id},
    )
    if family.is_game:
        for api, constructor in ("parallel", "make_parallel_env"), ("aec", "make_aec_env"):
            entry_point = f"{_CONSTRUCTORS}:{constructor}"
            pettingzoo.register(api, env_id, entry_point, kwargs={"env_id": env_id})
