"""A run, read back from its folder."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from evergym.core.environment import Environment
from evergym.core.errors import EvergymError, unknown
from evergym.core.files import check_suffix, unpack
from evergym.core.network import Network
from evergym.core.policy import Policy
from evergym.core.strategy import Frozen, Strategy
from evergym.registry.environments import default_task, full_id, options_type, variant
from evergym.runs.config import episode_limit, models, sort_settings
from evergym.runs.folder import RunFolder, read_json
from evergym.runs.trainer import Trainer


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

    @cached_property
    def summary(self) -> dict[str, Any]:
        """That of summary.json or, if the run has moved on since, one made from the checkpoint."""
        saved = read_json(self.folder.summary) if self.folder.summary.exists() else {}
        if saved.get("steps") == self._checkpoint["steps"]:
            return saved
        return Trainer(self.config, None, self._checkpoint).summarise()

    @property
    def policy_names(self) -> list[str]:
        return sorted(path.stem for path in self.folder.policies.glob("[!.]*.safetensors"))

    def _policy_file(self, name: str) -> Path:
        if not self.policy_names:
            raise EvergymError(f"{self.path} has no policy yet; let it train, or resume it")
        if name not in self.policy_names:
            raise unknown("policy", name, self.policy_names)
        return self.folder.policy(name)

    def _task_of(self, policy: str) -> Any:
        return unpack(self._policy_file(policy))["task"]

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

        `changes` are to task fields, options, `wrap` or `max_episode_steps`. With `held_out`, an id
        that drifts follows its test sequences.
        """
        config = self.config.replace(task=self._task_of(policy))
        if env:
            env = full_id(env)
            task, limit = dict(default_task(env)), episode_limit(env)
            fields = getattr(options_type(env), "model_fields", ())
            options = {name: value for name, value in config.options.items() if name in fields}
            config = config.replace(env=env, task=task, options=options, max_episode_steps=limit)
        if held_out:
            config = config.replace(options={**config.options, **variant(config.env).held_out})
        if (limit := changes.pop("max_episode_steps", None)) is not None:
            config = config.replace(max_episode_steps=limit)
        if "wrap" in changes:
            config = config.replace(wrap=changes.pop("wrap") or ())
        tables = sort_settings(changes, models(None, config.env))
        return config.environment(tables["task"], **tables["options"])

    def preview(self, policy: str = "default", **changes: Any) -> Environment:
        """As `environment`, but very long episodes are cut unless `max_episode_steps` is given."""
        env = self.environment(policy, **changes)
        with closing(env.simulator()) as probe:
            if probe.preview_steps and changes.get("max_episode_steps") is None:
                return replace(env, max_steps=min(probe.preview_steps, env.max_steps or 2**62))
        return env

    def output(
        self, out: str | Path | bool | None, stem: str, suffixes: Sequence[str]
    ) -> Path | None:
        """Where a picture goes: to `out`, or with True to the run's folder."""
        if not out:
            return None
        path = self.path / f"{stem}{suffixes[0]}" if out is True else Path(out).expanduser()
        check_suffix(path, suffixes)
        return path
