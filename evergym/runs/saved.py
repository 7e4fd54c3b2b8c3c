"""A run, read back from its folder."""

import inspect
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator

from evergym.core.algorithm import Agent
from evergym.core.environment import Environment
from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.strategy import Strategy
from evergym.policies.frozen import Frozen
from evergym.policies.network import Network
from evergym.policies.policy import Policy
from evergym.registry.environments import default_task, full_id, options_type, variant
from evergym.runs.config import RunConfig, settings_types, sort_settings
from evergym.runs.folder import RunFolder
from evergym.runs.outputs import output_file
from evergym.runs.trainer import Trainer
from evergym.storage.arrays import unpack
from evergym.storage.json_files import read_json


def _shared_options(config: RunConfig, env_id: str) -> dict[str, Any]:
    """Those of a run's options that another id takes too."""
    if env_id == config.env:
        return config.options
    if model := options_type(env_id):
        names = set(model.model_fields)
    else:
        spec = gym.spec(env_id)
        entry_point: Any = spec.entry_point
        creator = load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point
        parameters = inspect.signature(creator).parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        if takes_any and options_type(config.env) is None:
            return config.options
        names = {*parameters, *spec.kwargs, *inspect.signature(gym.make).parameters}
    return {name: value for name, value in config.options.items() if name in names}


class Run:
    """It may be finished, interrupted or still training. Reading it changes nothing."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.folder = RunFolder(path)
        self.path, self.config = self.folder.path, self.folder.read_config()

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    @cached_property
    def _checkpoint(self) -> dict[str, Any]:
        if (checkpoint := self.folder.read_checkpoint()) is None:
            raise EvergymError(f"{self.path} has no checkpoint yet; let it train, or resume it")
        return checkpoint

    @cached_property
    def metrics(self) -> list[dict[str, Any]]:
        """A row for each iteration."""
        return self.folder.read_metrics(self._checkpoint["logged"])

    def _is_default(self, name: str) -> bool:
        """Whether the policy of this name is the one that loads by default."""
        file = self.folder.policy(name)
        default = self.folder.policy("default")
        return file.exists() and default.exists() and file.read_bytes() == default.read_bytes()

    def written_summary(self) -> dict[str, Any] | None:
        """That of summary.json, unless there is none or the run has moved on since."""
        if not self.folder.summary.exists():
            return None
        summary = read_json(self.folder.summary)
        is_current = summary.get("steps") == self._checkpoint["steps"]
        return summary if is_current and self._is_default(summary.get("policy", "")) else None

    @cached_property
    def summary(self) -> dict[str, Any]:
        """That of summary.json or, if the run has moved on since, one made from the checkpoint.

        Either way, its score is that of the default policy.
        """
        if summary := self.written_summary():
            return summary
        trainer = Trainer(self.config, None, self._checkpoint)
        if "default" not in self.policy_names:
            return trainer.summarise()
        names = list(trainer.algorithm.agents())
        name = next(filter(self._is_default, names), names[0])
        return trainer.summarise((name, Agent(self.policy(), self.environment().task)))

    @property
    def policy_names(self) -> list[str]:
        return sorted(path.stem for path in self.folder.policies.glob("[!.]*.safetensors"))

    def _policy_file(self, name: str) -> Path:
        if not self.policy_names:
            raise EvergymError(f"{self.path} has no policy yet; let it train, or resume it")
        if name not in self.policy_names:
            raise unknown_name_error("policy", name, self.policy_names)
        return self.folder.policy(name)

    def _task_of(self, policy: str) -> Any:
        """A policy that the user saved into the run has no task, and so gets the run's."""
        return unpack(self._policy_file(policy)).get("task", self.config.task)

    def policy(self, name: str = "default") -> Policy:
        return Policy.load(self._policy_file(name))

    def strategies(
        self,
        policy: str = "default",
        env: Environment | None = None,
        tracking_rate: float | None = None,
    ) -> dict[str, Strategy]:
        """The ways in which its agent can meet a drift, by name, checked to fit `env`."""
        settings = self.config.settings.copy()
        if tracking_rate is not None:
            if "tracking_rate" not in settings:
                raise EvergymError(f"{self.config.algorithm} has no tracking, so no tracking_rate")
            settings["tracking_rate"] = tracking_rate
        if "device" in settings:
            settings["device"] = "cpu"
        trainer = Trainer(self.config.replace(settings=settings), 1, self._checkpoint)
        if env:
            with closing(env.simulator()) as probe:
                own = Network(trainer.rollout.observation_space, trainer.rollout.action_space, ())
                own.check_fits(probe.observation_space, probe.action_space)
        frozen: dict[str, Strategy] = {"none": Frozen(self.policy(policy))}
        return (policy == "default" and trainer.algorithm.strategies()) or frozen

    def environment(
        self,
        policy: str = "default",
        env: str | None = None,
        held_out: bool = False,
        **changes: Any,
    ) -> Environment:
        """A policy's own environment and task or, with `env`, another id's.

        Another id keeps a step limit that the run was given, and the options that it takes too.
        `changes` are to task fields, options, `wrap` or `max_episode_steps`. With `held_out`, an id
        that drifts follows its test sequences.
        """
        config = self.config.replace(task=self._task_of(policy))
        if env:
            env = full_id(env)
            options = _shared_options(config, env)
            config = config.replace(env=env, task=dict(default_task(env)), options=options)
        if held_out:
            config = config.replace(options={**config.options, **variant(config.env).held_out})
        if (limit := changes.pop("max_episode_steps", None)) is not None:
            config = config.replace(max_episode_steps=limit)
        if "wrap" in changes:
            config = config.replace(wrap=changes.pop("wrap"))
        tables = sort_settings(changes, settings_types(None, config.env))
        return config.environment(tables["task"], **tables["options"])

    def preview(self, policy: str = "default", **changes: Any) -> Environment:
        """As `environment`, but very long episodes are cut unless `max_episode_steps` is given."""
        env = self.environment(policy, **changes)
        with closing(env.simulator()) as probe:
            if probe.preview_steps and changes.get("max_episode_steps") is None:
                return replace(env, max_steps=min(probe.preview_steps, env.max_steps or 2**62))
        return env

    def output(
        self,
        out: str | Path | bool | None,
        stem: str,
        suffixes: Sequence[str],
        inputs: Iterable[object] = (),
    ) -> Path | None:
        """Where a picture goes: to `out`, or with True to the run's folder."""
        if not out:
            return None
        path = self.path / f"{stem}{suffixes[0]}" if out is True else out
        return output_file(path, suffixes, inputs)
