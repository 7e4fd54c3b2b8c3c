"""Builds a run's config from layers of settings, each of which overrides the ones before it.

The layers are the defaults, the preset, a config file and the caller's settings, in that order.
"""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.settings import Settings
from evergym.core.task import Task
from evergym.policies.files import find_policies
from evergym.policies.policy import Policy
from evergym.registry import environments
from evergym.registry.presets import presets_of
from evergym.runs.config import (
    DEFAULT_MINUTES,
    Origin,
    RunConfig,
    RunSettings,
    Tables,
    algorithm_type,
    settings_types,
    sort_settings,
)
from evergym.storage.config_files import check_depth, read_toml


def configure(algorithm: str, env: str, file: Path | None, given: Mapping[str, Any]) -> RunConfig:
    """Build and check the config of a new run.

    Args:
        algorithm: The algorithm's name.
        env: The environment's id, which may lack "evergym/" or be a `module:id`.
        file: A TOML file of settings, or None.
        given: The caller's settings, which override the file's.
    """
    env_id = environments.full_id(env)
    check_depth(dict(given), "a setting")
    models = settings_types(algorithm, env_id)
    from_file = _read_settings(file, algorithm, env_id) if file else {}
    layers = [sort_settings(from_file, models), sort_settings(given, models)]
    origin = Origin(module=env.rpartition(":")[0] or None)
    config = _combine(algorithm, env_id, layers, origin)

    # A preset that starts from a policy has that policy's network already.
    if config.start_from and any("start_from" in layer["run"] for layer in layers):
        policy = starting_policy(config, config.start_from)
        network_settings = algorithm_type(algorithm).settings_for(policy, config.settings)
        network_layer = sort_settings({"settings": network_settings}, models)
        config = _combine(algorithm, env_id, [network_layer, *layers], origin)
    return config


def starting_policy(config: RunConfig, name: str) -> Policy:
    """Load the policy that `start_from` names, and check that it fits the environment."""
    env = config.environment()
    with closing(env.simulator()) as simulator:
        files = find_policies(name, "start_from", env.bundle)
        if len(files) > 1:
            raise EvergymError(f"start_from takes one policy, and {name!r} names {len(files)}")
        policy = Policy.load(files[0])
        try:
            policy.network.check_fits(simulator.observation_space, simulator.action_space)
        except EvergymError as error:
            raise EvergymError(f"cannot start from {name!r}: {error}") from None
    return policy


def _read_settings(file: Path, algorithm: str, env_id: str) -> dict[str, Any]:
    """Read a config file's settings. If it names an algorithm or an id, they must be the run's."""
    settings = read_toml(file)
    files_algorithm = settings.pop("algorithm", algorithm)
    if files_algorithm != algorithm:
        raise EvergymError(f"{file} is for algorithm {files_algorithm!r}, not {algorithm!r}")
    files_env = settings.pop("env", env_id)
    if files_env not in (env_id, env_id.removeprefix("evergym/")):
        raise EvergymError(f"{file} is for env {files_env!r}, not {env_id!r}")
    return settings


def _combine(algorithm: str, env_id: str, layers: list[Tables], origin: Origin) -> RunConfig:
    """Lay each layer of settings over the one before, and the first over the preset."""
    models = settings_types(algorithm, env_id)
    preset = _chosen_preset(algorithm, env_id, layers)
    task = environments.default_task(env_id)
    if algorithm_type(algorithm).starts_from_simplest:
        task = task.simplest()

    run: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    options: dict[str, Any] = {}
    for layer in [*_preset_layers(preset, models, layers), *layers]:
        if "minutes" in layer["run"] or "steps" in layer["run"]:
            # A budget replaces the whole of an earlier one.
            run |= {"minutes": None, "steps": None}
        run = _overridden(run, layer["run"])
        settings = _overridden(settings, layer["settings"])
        options = _overridden(options, layer["options"])
        task = task.updated(layer["task"])

    run = dict(RunSettings(**run))
    if not (run["minutes"] or run["steps"]):
        run["minutes"] = DEFAULT_MINUTES
    if run["hide"]:
        constants = {name: getattr(task, name) for name in task.constants}
        origin = origin.replace(hide=run["hide"], constants=constants)
        task = _perturb_constants(task, run["hide"], run["seed"])
        run["hide"] = 0  # or a run made from the saved config would move them again
    settings = dict(models["settings"](**settings))
    if "options" in models:
        options = dict(models["options"](**options))
    return RunConfig(
        algorithm=algorithm,
        env=env_id,
        task=dict(task),
        origin=origin,
        **run,
        settings=settings,
        options=options,
    )


def _chosen_preset(algorithm: str, env_id: str, layers: list[Tables]) -> Mapping[str, Any]:
    name = RunSettings(**_latest_values(layers, "run")).preset
    presets = presets_of(env_id, algorithm)
    if name not in presets:
        raise unknown_name_error(f"{algorithm} preset", name, presets)
    return presets[name]


def _preset_layers(
    preset: Mapping[str, Any], models: Mapping[str, type[Settings]], later_layers: list[Tables]
) -> list[Tables]:
    """Return a preset's settings, and then those of each of its cases that the run matches.

    A case applies if the run has every setting and option of its `when` table.
    """
    base = sort_settings(_without(preset, "cases"), models)
    if "cases" not in preset:
        return [base]

    all_layers = [base, *later_layers]
    values = {name: field.default for name, field in models["settings"].model_fields.items()}
    values |= _latest_values(all_layers, "settings")
    values |= dict(models["options"](**_latest_values(all_layers, "options")))

    layers = [base]
    for case in preset["cases"]:
        if case["when"].items() <= values.items():
            layers.append(sort_settings(_without(case, "when"), models))
    return layers


def _without(table: Mapping[str, Any], unwanted: str) -> dict[str, Any]:
    return {name: value for name, value in table.items() if name != unwanted}


def _latest_values(layers: list[Tables], table: str) -> dict[str, Any]:
    """Return each setting of one table, from the last layer that has it."""
    values: dict[str, Any] = {}
    for layer in layers:
        values |= layer[table]
    return values


def _overridden(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """Lay settings over earlier ones.

    A setting that is itself a table, such as an optimiser's, keeps the entries that are not given.
    """
    values = dict(earlier)
    for name, value in later.items():
        if isinstance(value, dict) and isinstance(earlier.get(name), dict):
            values[name] = earlier[name] | value
        else:
            values[name] = value
    return values


def _perturb_constants(task: Task, share: float, seed: int) -> Task:
    if not task.constants:
        raise EvergymError("hide needs physical constants, and this environment's task has none")
    # A stream apart from the trainer's, which are spawned from the bare seed.
    return task.perturbed(np.random.default_rng([seed, 1]), share)
