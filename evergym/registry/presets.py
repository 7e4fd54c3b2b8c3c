"""Reads a family's presets: the tuned settings of each algorithm."""

from pathlib import Path
from typing import Any

from evergym.core.errors import EvergymError
from evergym.registry import plugins
from evergym.storage.config_files import read_toml


def preset_tables(env_id: str) -> dict[str, Any]:
    """Read the presets that an id's family declares: tables by algorithm, and then by name."""
    family, package = plugins.families().get(env_id, (None, None))
    if family is None or not family.presets:
        return {}
    try:
        return read_toml(Path(family.presets))
    except (OSError, EvergymError) as error:
        raise EvergymError(f"cannot read the presets of {package}: {error}") from None


def presets_of(env_id: str, algorithm: str) -> dict[str, dict[str, Any]]:
    """Return an algorithm's presets for an id, by name. "default" and "none" are always there."""
    tables = preset_tables(env_id)
    by_name: dict[str, dict[str, Any]] = {"default": {}, "none": {}}
    for name, preset in tables.get(algorithm, {}).items():
        by_name[name] = _with_inherited_settings(preset, tables)
    return by_name


def _with_inherited_settings(preset: dict[str, Any], tables: dict[str, Any]) -> dict[str, Any]:
    """Complete a preset that says `like = "NAME"` from the default preset of that name.

    Its own settings replace the inherited ones, but its `cases` are added after theirs.
    """
    inherited = {}
    if "like" in preset:
        inherited = _with_inherited_settings(tables[preset["like"]]["default"], tables)
    settings = inherited | preset
    settings.pop("like", None)
    if cases := inherited.get("cases", []) + preset.get("cases", []):
        settings["cases"] = cases
    return settings
