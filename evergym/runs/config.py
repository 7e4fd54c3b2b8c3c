"""A run's complete configuration, from defaults, a preset, a file and the caller, in that order."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import gymnasium as gym
import numpy as np
import tomli_w
from pydantic import BeforeValidator, Field

from evergym.core.config_files import check_depth, read_toml
from evergym.core.environment import Environment
from evergym.core.errors import EvergymError, unknown
from evergym.core.settings import Seed, Settings
from evergym.core.task import Task
from evergym.registry import environments, plugins
from evergym.registry.wrapping import Named

if TYPE_CHECKING:
    from evergym.core.algorithm import Algorithm

DEFAULT_MINUTES = 10
_EPISODE_LIMIT = 10_000  # for an id that has none, since an episode must end to be scored
_TABLES = ("settings", "options", "task")


def _as_text(wrap: Any) -> Any:
    wrappers = [wrap] if isinstance(wrap, str) or callable(wrap) else wrap
    if not isinstance(wrappers, list | tuple):
        return wrap
    if any(callable(own) and not isinstance(own, Named) for own in wrappers):
        raise ValueError("a run saves its wrappers by name, so install this one as a plugin")
    return [repr(own) if isinstance(own, Named) else own for own in wrappers]


class RunSettings(Settings):
    """What every algorithm takes."""

    seed: Seed = Field(0, description="of the whole run")
    minutes: float | None = Field(None, gt=0, description="of training; 10 if no budget is given")
    steps: int | None = Field(None, gt=0, description="environment steps to train for")
    preset: str = Field(
        "default", description="the environment's settings by name, such as 'paper', or 'none'"
    )
    max_episode_steps: int | None = Field(None, gt=0, description="by default, the id's limit")
    wrap: Annotated[tuple[str, ...], BeforeValidator(_as_text)] = Field(
        (), description="wrappers, innermost first: names, or as in 'noisy-tv(size=64)'"
    )
    start_from: str | None = Field(
        None, description="a run or a policy file, whose weights the learner begins with"
    )
    hide: float = Field(
        0, ge=0, lt=1, description="move each of the task's constants by up to this share, by seed"
    )
    eval_every: int = Field(25, ge=0, description="iterations between evaluations; 0 for none")
    eval_episodes: int = Field(16, ge=1, le=100_000, description="episodes in each evaluation")


class RunConfig(RunSettings):
    algorithm: str
    env: str = Field(pattern="^[^:]*$")  # with a colon, Gymnasium would import a module
    settings: dict[str, Any]
    options: dict[str, Any]
    task: dict[str, Any]

    def environment(
        self, task: Task | Mapping[str, Any] | None = None, **options: Any
    ) -> Environment:
        """The run's environment or, with arguments, another task or other options in it."""
        own = environments.task_type(environments.full_id(self.env))(**self.task)
        limit, options = self.max_episode_steps, self.options | options
        return environments.environment(self.env, own.updated(task), limit, self.wrap, **options)

    def to_toml(self) -> bytes:
        def present(table: dict[str, Any]) -> dict[str, Any]:
            return {
                k: present(v) if isinstance(v, dict) else v
                for k, v in table.items()
                if v is not None
            }

        # Every setting is written out, so no later change to a preset can alter the run.
        data = {"algorithm": self.algorithm, "env": self.env, **dict(self), "preset": "none"}
        try:
            return tomli_w.dumps(present(data)).encode()
        except TypeError as error:
            raise EvergymError(f"an option cannot be saved with the run: {error}") from None


def episode_limit(env_id: str) -> int:
    return gym.spec(env_id).max_episode_steps or _EPISODE_LIMIT


def algorithm_type(name: str) -> type[Algorithm]:
    return cast("type[Algorithm]", plugins.load("algorithms", name))


def models(algorithm: str | None, env_id: str) -> dict[str, type[Settings]]:
    """The class that checks each part of a config."""
    found = {"options": environments.options_type(env_id), "task": environments.task_type(env_id)}
    if algorithm:
        found = {"run": RunSettings, "settings": algorithm_type(algorithm).Config, **found}
    return {table: model for table, model in found.items() if model}


def sort_settings(given: Mapping[str, Any], known: Mapping[str, type[Settings]]) -> dict[str, Any]:
    """Put each setting in its table. It may be given in that table, or by its name alone."""
    homes = {name: table for table, model in [*known.items()][::-1] for name in model.model_fields}
    tables: dict[str, Any] = {table: {} for table in ("run", *_TABLES)}
    for name, value in given.items():
        if name in _TABLES:
            if not isinstance(value, Mapping | Settings | None):
                raise EvergymError(f"{name} must be a table of names and values, not {value!r}")
            tables[name].update(value or {})
        elif name in homes:
            tables[homes[name]][name] = value
        else:
            raise unknown("setting", name, homes)
    return tables


def _preset_layers(
    preset: Mapping[str, Any], known: Mapping[str, type[Settings]], given: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """A preset's own settings, then those of each of its cases that the run matches."""
    base, chosen = sort_settings({k: v for k, v in preset.items() if k != "cases"}, known), {}
    if "cases" in preset:
        settings, options = (
            {name: value for layer in [base, *given] for name, value in layer[table].items()}
            for table in ("settings", "options")
        )
        defaults = {name: own.default for name, own in known["settings"].model_fields.items()}
        chosen = defaults | settings | dict(known["options"](**options))
    return [base] + [
        sort_settings({k: v for k, v in case.items() if k != "when"}, known)
        for case in preset.get("cases", ())
        if case["when"].items() <= chosen.items()
    ]


def _merged(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """A setting that is a table, such as an optimiser's, keeps the entries that are not given."""
    return dict(earlier) | {
        name: earlier[name] | value
        if isinstance(value, dict) and isinstance(earlier.get(name), dict)
        else value
        for name, value in later.items()
    }


def _hidden(task: Task, share: float, seed: int) -> Task:
    if not task.constants:
        raise EvergymError("hide needs physical constants, and this environment's task has none")
    # A stream apart from the trainer's, which are spawned from the bare seed.
    return task.perturbed(np.random.default_rng([seed, 1]), share)


def configure(algorithm: str, env: str, file: Path | None, given: Mapping[str, Any]) -> RunConfig:
    env_id = environments.full_id(env)
    check_depth(dict(given), "a setting")
    known, saved = models(algorithm, env_id), read_toml(file) if file else {}
    for key, names in {
        "algorithm": [algorithm],
        "env": [env_id, env_id.removeprefix("evergym/")],
    }.items():
        if (named := saved.pop(key, names[0])) not in names:
            raise EvergymError(f"{file} is for {key} {named!r}, not {names[0]!r}")
    layers = [sort_settings(saved, known), sort_settings(given, known)]
    preset = RunSettings(**layers[0]["run"] | layers[1]["run"]).preset
    presets = environments.presets(env_id, algorithm)
    if preset not in presets:
        raise unknown(f"{algorithm} preset", preset, presets)

    task = environments.default_task(env_id)
    task = task.simplest() if algorithm_type(algorithm).starts_from_simplest else task
    merged: dict[str, Any] = {"run": {}, "settings": {}, "options": {}}
    for layer in [*_preset_layers(presets[preset], known, layers), *layers]:
        if layer["run"].keys() & {
            "minutes",
            "steps",
        }:  # a budget replaces the whole of an earlier one
            merged["run"] |= {"minutes": None, "steps": None}
        merged = {table: _merged(values, layer[table]) for table, values in merged.items()}
        task = task.updated(layer["task"])
    run: dict[str, Any] = dict(RunSettings(**merged.pop("run")))
    run["minutes"] = run["minutes"] or (None if run["steps"] else DEFAULT_MINUTES)
    run["max_episode_steps"] = run["max_episode_steps"] or episode_limit(env_id)
    if run["hide"]:  # the saved config holds the constants that came of it
        task, run["hide"] = _hidden(task, run["hide"], run["seed"]), 0
    tables: dict[str, Any] = {
        table: dict(known[table](**values)) if table in known else values
        for table, values in merged.items()
    }
    return RunConfig(algorithm=algorithm, env=env_id, task=dict(task), **(run | tables))
