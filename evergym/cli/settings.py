"""Finds the settings that a command takes, once its algorithm, environment or run is known.

Each public function takes the arguments parsed so far. The imports are inside the functions, so
that `evergym --help` and `evergym list` load no simulator.
"""

import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import evergym
from evergym.cli.setting_flags import Tables

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

Arguments = Mapping[str, Any]
_CONFIG_TABLES = ("settings", "options", "task")


@dataclass(frozen=True)
class Accepted:
    """The settings that a command takes as flags."""

    tables: Tables = field(default_factory=dict)
    whole_tables: tuple[str, ...] = ()
    """Those that can also be given whole, as JSON."""
    takes_any_flag: bool = False
    """Whether other flags are passed on, for the function that is called to check."""
    current_values: Callable[[Arguments], Mapping[str, Mapping[str, Any]]] = field(
        default=lambda arguments: {}, compare=False
    )
    """Gives the value that each setting would have, by table, for the help."""


def _full_id(name: str) -> str:
    """Resolve an id. The module of a `module:id` may lie in the working directory."""
    from evergym.registry.environments import full_id

    if ":" in name and not sys.flags.safe_path and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, so that it hides no installed module
    return full_id(name)


def _tables(algorithm: str | None, env_id: str) -> dict[str, Mapping[str, FieldInfo]]:
    from evergym.runs.config import settings_types

    return {table: model.model_fields for table, model in settings_types(algorithm, env_id).items()}


def _run_settings(*names: str) -> dict[str, Mapping[str, FieldInfo]]:
    from evergym.runs.config import RunSettings

    return {"run": {name: RunSettings.model_fields[name] for name in names}}


def no_settings(arguments: Arguments) -> Accepted:
    """Accept no settings, for a command that has only its fixed arguments."""
    return Accepted()


def for_training(arguments: Arguments) -> Accepted:
    """Those of the run, the algorithm, the environment and the task."""
    from evergym.runs.configure import configure

    algorithm = arguments["algorithm"]
    env = _full_id(arguments["env"])
    tables = _tables(algorithm, env)
    names = {name for fields in tables.values() for name in fields}.union(_CONFIG_TABLES)

    def current_values(given: Arguments) -> dict[str, Mapping[str, Any]]:
        file = Path(given["config"]).expanduser() if "config" in given else None
        settings = {name: value for name, value in given.items() if name in names}
        config = dict(configure(algorithm, env, file, settings))
        return {"run": config} | {table: config[table] for table in _CONFIG_TABLES}

    return Accepted(tables, _CONFIG_TABLES, current_values=current_values)


def for_demo(arguments: Arguments) -> Accepted:
    """Accept the settings of POET on the walker."""
    return for_training({"algorithm": "poet", "env": "BipedalWalker-v0"})


def for_saved_policy(arguments: Arguments) -> Accepted:
    """Those of the environment in which a run's policy is to act."""
    from evergym.runs.bundled import open_run

    if "env" in arguments:
        env = _full_id(arguments["env"])
    else:
        env = open_run(arguments["run"]).config.env
    tables = _run_settings("max_episode_steps", "wrap") | _tables(None, env)
    return Accepted(tables, ("options", "task"))


def for_play(arguments: Arguments) -> Accepted:
    """Accept the wrappers, and the environment's options and task fields."""
    tables = _run_settings("wrap") | _tables(None, _full_id(arguments["env"]))
    return Accepted(tables, ("options", "task"))


def for_tournament(arguments: Arguments) -> Accepted:
    """Those of the game: the one that is named, or else the first run's, or else the default."""
    from evergym.policies.files import is_bundled
    from evergym.tournaments.entrants import find_agent_paths
    from evergym.tournaments.tournament import DEFAULT_GAME

    saved_agents = (agent for agent in arguments["agents"] if not is_bundled(agent))
    paths = (path for agent in saved_agents for path, _ in find_agent_paths(agent))
    games = (evergym.Run(path).config.env for path in paths if path.is_dir())
    env = _full_id(arguments.get("env") or next(games, DEFAULT_GAME))
    return Accepted(_tables(None, env), ("options", "task"))


def for_check(arguments: Arguments) -> Accepted:
    """An algorithm's settings, or an environment's options.

    Other flags are passed on: another package's id declares no options, and an algorithm that is
    given no environment has yet to choose one.
    """
    from evergym.registry import plugins
    from evergym.runs.config import RunSettings, algorithm_type

    name = arguments["name"]
    if name in plugins.entries("algorithms"):
        if "env" in arguments:
            return for_training({"algorithm": name, "env": arguments["env"]})
        settings = algorithm_type(name).Config.model_fields
        tables: Tables = {"run": RunSettings.model_fields, "settings": settings}
        return Accepted(tables, _CONFIG_TABLES, takes_any_flag=True)
    try:
        options = _tables(None, _full_id(name)).get("options", {})
    except evergym.EvergymError:
        options = {}  # `check` refuses the name, and suggests algorithms as well as environments
    tables = {**_run_settings("max_episode_steps", "wrap"), "options": options}
    return Accepted(tables, ("task",), takes_any_flag=True)


def for_track(arguments: Arguments) -> Accepted:
    """Those of the evolution strategy, and of the peaks that it follows."""
    tracking: Any = inspect.getmodule(evergym.track_peaks)

    def current_values(given: Arguments) -> dict[str, Mapping[str, Any]]:
        return {
            "settings": dict(tracking.TrackConfig(**tracking.PEAKS_DEFAULTS)),
            "peaks": dict(tracking.PeaksConfig()),
        }

    tables = {
        "settings": tracking.TrackConfig.model_fields,
        "peaks": tracking.PeaksConfig.model_fields,
    }
    return Accepted(tables, current_values=current_values)
