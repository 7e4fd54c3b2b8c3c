"""A run's complete configuration, from defaults, a preset, a file and the caller, in that order."""

import json
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self, cast

import gymnasium as gym
import numpy as np
import tomli_w
from pydantic import BeforeValidator, Field

from evergym.core.environment import Environment
from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.settings import Seed, Settings
from evergym.core.task import Task
from evergym.policies.files import find_policies
from evergym.policies.policy import Policy
from evergym.registry import environments, plugins
from evergym.registry.wrapper_specs import WrapperSpec
from evergym.storage.config_files import check_depth, read_toml, to_toml_value

if TYPE_CHECKING:
    from evergym.core.algorithm import Algorithm

DEFAULT_MINUTES = 10
_EPISODE_LIMIT = 10_000  # for an id that has none, since an episode must end to be scored
_TABLES = ("settings", "options", "task")


def listed_wrappers(wrap: Any) -> Any:
    """Make a list of one wrapper. None and "none" stand for no wrappers."""
    if not wrap or wrap in ("none", ["none"], ("none",)):
        return []
    return [wrap] if isinstance(wrap, str) or callable(wrap) else wrap


def _as_text(wrap: Any) -> Any:
    wrappers = listed_wrappers(wrap)
    if not isinstance(wrappers, list | tuple):
        return wrap
    if any(callable(own) and not isinstance(own, WrapperSpec) for own in wrappers):
        raise ValueError("a run saves its wrappers by name, so install this one as a plugin")
    return [repr(own) if isinstance(own, WrapperSpec) else own for own in wrappers]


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


class Origin(Settings):
    """How a run was asked for, where its settings do not show that. The manifest holds it."""

    module: str | None = Field(default=None, pattern=r"^[\w.-]+$")
    """That of a `module:id`. It is named in messages, and is never imported."""

    hide: float = 0
    constants: dict[str, float] = Field(default_factory=dict)
    """The task's constants before `hide` moved them."""


class RunConfig(RunSettings):
    """`max_episode_steps` is None unless the caller, a file or a preset gave one."""

    algorithm: str
    env: str = Field(pattern="^[^:]*$")  # with a colon, Gymnasium would import a module
    settings: dict[str, Any]
    options: dict[str, Any]
    task: dict[str, Any]
    origin: Origin = Field(default_factory=Origin)

    def check_registered(self) -> None:
        if self.env in gym.registry or self.env.startswith("evergym/"):
            return
        module = self.origin.module or "MODULE"
        source = f"`import {module}`" if self.origin.module else "importing its module"
        raise EvergymError(
            f"the run's environment {self.env} is registered by {source}, and a run never imports "
            f"anything: give eval or watch --env {module}:{self.env}, or in Python import it "
            f"first, as in python -c \"import {module}, evergym; evergym.resume('DIR')\""
        )

    def environment(
        self, task: Task | Mapping[str, Any] | None = None, **options: Any
    ) -> Environment:
        """The run's environment or, with arguments, another task or other options in it."""
        self.check_registered()
        env_id = environments.full_id(self.env)
        task = environments.task_type(env_id)(**self.task).updated(task)
        limit = self.max_episode_steps
        if limit is None and gym.spec(env_id).max_episode_steps is None:
            limit = _EPISODE_LIMIT
        return environments.environment(env_id, task, limit, self.wrap, **self.options | options)

    def without_default_limit(self) -> Self:
        """Drop a step limit that is the id's, and that the run would have had anyway."""
        if self.env not in gym.registry or self.max_episode_steps != episode_limit(self.env):
            return self
        unlimited = self.replace(max_episode_steps=None)
        is_same = unlimited.replace(wrap=()).environment().max_steps == self.max_episode_steps
        return unlimited if is_same else self

    def fingerprint(self) -> str:
        """Text that is equal for equal settings, whatever their order."""
        return json.dumps(self.model_dump(exclude={"preset"}), sort_keys=True, default=repr)

    def completed(self) -> Self:
        """Check each table against its class, and fill in the defaults."""
        known = settings_types(self.algorithm, self.env)
        tables = [table for table in _TABLES if table in known]
        return self.replace(**{name: dict(known[name](**getattr(self, name))) for name in tables})

    def _none_by_default(self, table: str) -> set[str]:
        """The names in a table that are None when a file leaves them out."""
        model = settings_types(self.algorithm, self.env).get(table)
        fields = model.model_fields if model else {}
        names = {name for name, field in fields.items() if field.default is None}
        if table == "task":
            task = environments.default_task(self.env)
            starts = dict(task), dict(task.simplest())
            return {name for name in names if all(start[name] is None for start in starts)}
        return names

    def to_toml(self) -> bytes:
        # Every setting is written out, so no later change to a preset can alter the run.
        data: dict[str, Any] = {"algorithm": self.algorithm, "env": self.env}
        for name in RunSettings.model_fields:
            if (value := getattr(self, name)) is not None:
                data[name] = value
        data["preset"] = "none"
        for table in _TABLES:
            implied = self._none_by_default(table)
            # No class of ours turns another package's options back into tuples.
            keep_tuples = table == "options" and environments.options_type(self.env) is None
            data[table] = {
                name: to_toml_value(value, keep_tuples)
                for name, value in getattr(self, table).items()
                if value is not None or name not in implied
            }
        try:
            return tomli_w.dumps(data).encode()
        except TypeError as error:
            raise EvergymError(f"an option cannot be saved with the run: {error}") from None


def episode_limit(env_id: str) -> int:
    return gym.spec(env_id).max_episode_steps or _EPISODE_LIMIT


def starting_policy(config: RunConfig, name: str) -> Policy:
    """Load the policy that `start_from` names, and check that it fits the environment."""
    env = config.environment()
    with closing(env.simulator()) as probe:
        files = find_policies(name, "start_from", env.bundle)
        if len(files) > 1:
            raise EvergymError(f"start_from takes one policy, and {name!r} names {len(files)}")
        policy = Policy.load(files[0])
        try:
            policy.network.check_fits(probe.observation_space, probe.action_space)
        except EvergymError as error:
            raise EvergymError(f"cannot start from {name!r}: {error}") from None
    return policy


def algorithm_type(name: str) -> type[Algorithm]:
    return cast("type[Algorithm]", plugins.load("algorithms", name))


def settings_types(algorithm: str | None, env_id: str) -> dict[str, type[Settings]]:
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
            raise unknown_name_error("setting", name, homes)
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
    known, saved = settings_types(algorithm, env_id), read_toml(file) if file else {}
    for key, names in {
        "algorithm": [algorithm],
        "env": [env_id, env_id.removeprefix("evergym/")],
    }.items():
        if (named := saved.pop(key, names[0])) not in names:
            raise EvergymError(f"{file} is for {key} {named!r}, not {names[0]!r}")
    layers = [sort_settings(saved, known), sort_settings(given, known)]
    origin = Origin(module=env.rpartition(":")[0] or None)
    config = _layered(algorithm, env_id, layers, origin)
    # A preset that starts from a policy has that policy's network already.
    if config.start_from and any("start_from" in layer["run"] for layer in layers):
        policy = starting_policy(config, config.start_from)
        changes = algorithm_type(algorithm).settings_for(policy, config.settings)
        fitting = sort_settings({"settings": changes}, known)
        config = _layered(algorithm, env_id, [fitting, *layers], origin)
    return config


def _layered(
    algorithm: str, env_id: str, layers: list[dict[str, Any]], origin: Origin
) -> RunConfig:
    """Lay each layer of settings over the one before, and the first over the preset."""
    known = settings_types(algorithm, env_id)
    chosen = {name: value for layer in layers for name, value in layer["run"].items()}
    preset = RunSettings(**chosen).preset
    presets = environments.presets(env_id, algorithm)
    if preset not in presets:
        raise unknown_name_error(f"{algorithm} preset", preset, presets)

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
    if run["hide"]:  # the saved config holds the constants that came of it
        constants = {name: getattr(task, name) for name in task.constants}
        origin = origin.replace(hide=run["hide"], constants=constants)
        task = _hidden(task, run["hide"], run["seed"])
        run["hide"] = 0
    tables: dict[str, Any] = {
        table: dict(known[table](**values)) if table in known else values
        for table, values in merged.items()
    }
    return RunConfig(
        algorithm=algorithm, env=env_id, task=dict(task), origin=origin, **run | tables
    )
