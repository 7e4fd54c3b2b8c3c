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


class Run:
    """A training run, read from its folder: its config, metrics, summary and policies.

    The run may be finished, interrupted or still training, and reading it changes nothing. The
    metrics and the summary are read once, so open the run again to see later progress. A `Run` can
    be given wherever the path of one can.

    Args:
        path: The run's folder.

    Attributes:
        path: The run's folder.
        config: Its settings: the run's as attributes, and the tables `settings` (the algorithm's),
            `options` (the environment's) and `task`.
        folder: The paths of its files, such as `folder.report`.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self.folder = RunFolder(path)
        self.path = self.folder.path
        self.config = self.folder.read_config()

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    @cached_property
    def metrics(self) -> list[dict[str, Any]]:
        """The metrics of each iteration, up to the last checkpoint."""
        return self.folder.read_metrics(self._checkpoint["logged"])

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json or, if the run has moved on since, a summary made now.

        Either way, its score is that of the default policy.
        """
        if summary := self.written_summary():
            return summary
        trainer = Trainer(self.config, None, self._checkpoint)
        if "default" not in self.policy_names:
            return trainer.summarise()
        names = list(trainer.algorithm.agents())
        default_name = next((name for name in names if self._is_default(name)), names[0])
        default_agent = Agent(self.policy(), self.environment().task)
        return trainer.summarise((default_name, default_agent))

    def written_summary(self) -> dict[str, Any] | None:
        """Read summary.json. Return None if there is none, or if the run has moved on since."""
        if not self.folder.summary.exists():
            return None
        summary = read_json(self.folder.summary)
        is_current = summary.get("steps") == self._checkpoint["steps"]
        if is_current and self._is_default(summary.get("policy", "")):
            return summary
        return None

    @property
    def policy_names(self) -> list[str]:
        """The names of the run's policies, in alphabetical order."""
        return sorted(path.stem for path in self.folder.policies.glob("[!.]*.safetensors"))

    def policy(self, name: str = "default") -> Policy:
        """Load a policy.

        Args:
            name: One of `policy_names`. The default policy is the one that the summary scores.
        """
        return Policy.load(self._policy_file(name))

    def strategies(
        self,
        policy: str = "default",
        env: Environment | None = None,
        tracking_rate: float | None = None,
    ) -> dict[str, Strategy]:
        """Return the ways in which the run's agent can adapt to a drift, by name.

        An agent that cannot adapt has only "none", in which its policy acts as it is.

        Args:
            policy: The policy's name. Only the default policy can have other strategies.
            env: An environment that the strategies must fit. If they do not, it is refused.
            tracking_rate: The learning rate of the "tracking" strategy, in place of the run's.
        """
        settings = self.config.settings.copy()
        if tracking_rate is not None:
            if "tracking_rate" not in settings:
                raise EvergymError(f"{self.config.algorithm} has no tracking, so no tracking_rate")
            settings["tracking_rate"] = tracking_rate
        if "device" in settings:
            settings["device"] = "cpu"
        trainer = Trainer(self.config.replace(settings=settings), 1, self._checkpoint)
        if env:
            # A meta-learner's policy takes more inputs than the environment gives, so the check
            # is of a plain network with the spaces that the run trained on.
            with closing(env.simulator()) as simulator:
                rollout = trainer.rollout
                network = Network(rollout.observation_space, rollout.action_space, ())
                network.check_fits(simulator.observation_space, simulator.action_space)
        frozen = Frozen(self.policy(policy))
        if policy == "default" and (strategies := trainer.algorithm.strategies()):
            return strategies
        return {"none": frozen}

    def environment(
        self,
        policy: str = "default",
        env: str | None = None,
        held_out: bool = False,
        **changes: Any,
    ) -> Environment:
        """Return the environment that a policy was trained in, with that policy's task.

        Args:
            policy: The policy's name.
            env: Another id to use, with its default task. It keeps a step limit that the run was
                given, and those of the run's options that it takes too.
            held_out: Whether an id that drifts follows its test sequences.
            **changes: Changes to the task's fields, the options, `wrap` or `max_episode_steps`.
        """
        config = self.config.replace(task=self._task_of(policy))
        if env:
            env_id = full_id(env)
            options = _shared_options(config, env_id)
            config = config.replace(env=env_id, task=dict(default_task(env_id)), options=options)
        if held_out:
            config = config.replace(options={**config.options, **variant(config.env).held_out})
        step_limit = changes.pop("max_episode_steps", None)
        if step_limit is not None:
            config = config.replace(max_episode_steps=step_limit)
        if "wrap" in changes:
            config = config.replace(wrap=changes.pop("wrap"))
        tables = sort_settings(changes, settings_types(None, config.env))
        return config.environment(tables["task"], **tables["options"])

    def preview(self, policy: str = "default", **changes: Any) -> Environment:
        """Return a policy's environment for a picture or a film, with very long episodes cut.

        Args:
            policy: The policy's name.
            **changes: The other arguments of `environment`. A `max_episode_steps` is never cut.
        """
        env = self.environment(policy, **changes)
        with closing(env.simulator()) as simulator:
            preview_steps = simulator.preview_steps
        if not preview_steps or changes.get("max_episode_steps") is not None:
            return env
        return replace(env, max_steps=min(preview_steps, env.max_steps or preview_steps))

    def output(
        self,
        out: str | Path | bool | None,
        stem: str,
        suffixes: Sequence[str],
        inputs: Iterable[object] = (),
    ) -> Path | None:
        """Choose and check the path of a picture of the run.

        Args:
            out: A path; True for a file in the run's folder; or None or False for no file.
            stem: The name of a file in the run's folder, without its suffix.
            suffixes: The suffixes that the file may have. The first is the default.
            inputs: What the command reads. Those that are paths must not be overwritten.
        """
        if not out:
            return None
        path = self.path / f"{stem}{suffixes[0]}" if out is True else out
        return output_file(path, suffixes, inputs)

    @cached_property
    def _checkpoint(self) -> dict[str, Any]:
        checkpoint = self.folder.read_checkpoint()
        if checkpoint is None:
            raise EvergymError(f"{self.path} has no checkpoint yet; let it train, or resume it")
        return checkpoint

    def _is_default(self, name: str) -> bool:
        """Return whether the policy of this name is the one that loads by default."""
        file = self.folder.policy(name)
        default = self.folder.policy("default")
        return file.exists() and default.exists() and file.read_bytes() == default.read_bytes()

    def _policy_file(self, name: str) -> Path:
        if not self.policy_names:
            raise EvergymError(f"{self.path} has no policy yet; let it train, or resume it")
        if name not in self.policy_names:
            raise unknown_name_error("policy", name, self.policy_names)
        return self.folder.policy(name)

    def _task_of(self, policy: str) -> Any:
        """Return the fields of a policy's task. One that the user saved here gets the run's."""
        return unpack(self._policy_file(policy)).get("task", self.config.task)


def _shared_options(config: RunConfig, env_id: str) -> dict[str, Any]:
    """Return those of a run's options that another id takes too."""
    if env_id == config.env:
        return config.options
    if model := options_type(env_id):
        accepted = set(model.model_fields)
    else:
        # Another package's id declares no options, so its constructor says what it takes.
        spec = gym.spec(env_id)
        entry_point: Any = spec.entry_point
        creator = load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point
        parameters = inspect.signature(creator).parameters
        takes_any_keyword = any(
            parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()
        )
        if takes_any_keyword and options_type(config.env) is None:
            return config.options
        accepted = {*parameters, *spec.kwargs, *inspect.signature(gym.make).parameters}
    return {name: value for name, value in config.options.items() if name in accepted}
