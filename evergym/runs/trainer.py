"""An algorithm at some point of a run: built from a config, and restored from a checkpoint."""

import json
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from evergym.core.algorithm import Agent
from evergym.core.errors import EvergymError
from evergym.core.seeding import draw_seeds
from evergym.rollout.adaptation import follow, pass_length
from evergym.rollout.jobs import Job
from evergym.rollout.rollout import Rollout
from evergym.runs.config import RunConfig, algorithm_type, starting_policy
from evergym.storage.json_files import portable

SUMMARY_EPISODES = 100

# Evaluation draws on streams of its own, so it never changes what training does.
_TRAINING, _EVALUATION, _SUMMARY = range(3)


def mean_return(returns: np.ndarray) -> float:
    """Average some returns, and refuse a result that is not finite."""
    mean = float(returns.mean())
    if not np.isfinite(mean):
        raise EvergymError(f"the mean return is {mean}; the environment's rewards must be finite")
    return mean


def _state_settings(config: RunConfig) -> dict[str, str]:
    """The settings that an algorithm's state may depend on, as text."""
    config = config.completed()
    values = {"algorithm": config.algorithm, "env": config.env, "wrap": config.wrap}
    values |= config.options | config.settings
    return {
        name: json.dumps(value, default=repr) for name, value in values.items() if name != "device"
    }


class Trainer:
    def __init__(
        self, config: RunConfig, threads: int | None, checkpoint: dict[str, Any] | None = None
    ) -> None:
        self.config = config
        self.rollout = Rollout(config.environment(), threads)
        kind = algorithm_type(config.algorithm)
        self.algorithm = kind(kind.Config(**config.settings), self.rollout, self._stream(_TRAINING))
        self._libraries = ThreadpoolController()
        self.iteration, self.steps, self.seconds, self.logged = 0, 0, 0.0, 0
        self._edits: list[str] = []
        if checkpoint:
            self._restore(checkpoint)
        elif config.start_from:
            self._start_from(config.start_from)

    def _restore(self, checkpoint: dict[str, Any]) -> None:
        settings = _state_settings(self.config)
        self._edits = [
            f"{name} was {value}"
            for name, value in checkpoint.get("settings", {}).items()
            if settings.get(name, value) != value
        ]
        # Older checkpoints do not hold their settings, so an edit cannot be ruled out.
        with self._blaming_the_config(bool(self._edits) or "settings" not in checkpoint):
            for name in ("iteration", "steps", "seconds", "logged"):
                setattr(self, name, checkpoint[name])
            self.algorithm.restore(checkpoint["algorithm"])
            self.algorithm.finished = checkpoint.get("finished", False)
            self.algorithm.rng.bit_generator.state = checkpoint["rng"]
            self.algorithm.agents()  # each policy checks its weights against its network

    @contextmanager
    def _blaming_the_config(self, is_suspect: bool) -> Iterator[None]:
        """Explain the errors of a state that was saved under other settings."""
        try:
            yield
        except (LookupError, ValueError, TypeError, RuntimeError, AssertionError) as error:
            if not is_suspect:
                raise
            cause = "; ".join([*self._edits, textwrap.shorten(str(error), 150)])
            raise EvergymError(
                f"the run's config.toml does not fit its checkpoint ({cause}); "
                "undo the edit, or start a new run with --config"
            ) from error

    def _start_from(self, name: str) -> None:
        policy = starting_policy(self.config, name)
        try:
            self.algorithm.start_from(policy)
        except EvergymError as error:
            raise EvergymError(f"cannot start from {name!r}: {error}") from None

    def _stream(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.config.seed, spawn_key=purpose))

    @property
    def budget_spent(self) -> float:
        if self.algorithm.finished:
            return 1
        minutes, steps = self.config.minutes, self.config.steps
        return max(
            self.seconds / 60 / minutes if minutes else 0, self.steps / steps if steps else 0
        )

    def _score(self, agent: Agent, episodes: int, rng: np.random.Generator) -> dict[str, float]:
        rollout = self.rollout
        if self.algorithm.adapts and (drift := rollout.traits.drift):
            strategy = next(iter(self.algorithm.strategies().values()))
            repeats = -(-episodes // (len(drift.sequences) * pass_length(drift, None)))
            [seed] = draw_seeds(rng, 1)
            returns, _ = follow(rollout.env, strategy, repeats, None, seed, rollout.threads)
            return {"score": mean_return(returns)}
        scores = rollout.run([Job(agent.policy, agent.task, s) for s in draw_seeds(rng, episodes)])
        levels = {"mean_level": float(scores.levels.mean())} if rollout.traits.level_names else {}
        return {"score": mean_return(scores.returns), **levels}

    def iterate(self) -> dict[str, Any]:
        self.rollout.steps = self.steps
        # BLAS threads would spin on the rollout's cores, and round differently on each machine.
        with (
            self._libraries.limit(limits=1, user_api="blas"),
            self._blaming_the_config(bool(self._edits)),
        ):
            metrics = self.algorithm.iterate()
        self._edits = []  # they have proved harmless
        self.iteration, self.steps = self.iteration + 1, self.rollout.steps
        if self.config.eval_every and self.iteration % self.config.eval_every == 0:
            agent, rng = (
                next(iter(self.algorithm.agents().values())),
                self._stream(_EVALUATION, self.iteration),
            )
            scores = self._score(agent, self.config.eval_episodes, rng)
            metrics = {**metrics, "eval_return": scores["score"]}
        return metrics

    def state(self) -> dict[str, Any]:
        counters = {name: getattr(self, name) for name in ("iteration", "steps", "seconds")}
        return {
            **counters,
            "settings": _state_settings(self.config),
            "finished": self.algorithm.finished,
            "rng": self.algorithm.rng.bit_generator.state,
            "algorithm": self.algorithm.state(),
        }

    def summarise(self, default: tuple[str, Agent] | None = None) -> dict[str, Any]:
        """Score the default agent. The algorithm chooses it, unless it is given with its name."""
        rng = self._stream(_SUMMARY)
        agents = self.algorithm.agents()
        assessment = {"policy": next(iter(agents)), **self.algorithm.assess(rng)}
        name, agent = default or (assessment["policy"], agents[assessment["policy"]])
        scores = self._score(agent, SUMMARY_EPISODES, rng)
        return {
            **{name: getattr(self.config, name) for name in ("algorithm", "env", "seed")},
            "iterations": self.iteration,
            "steps": self.steps,
            "seconds": self.seconds,
            **scores,
            **assessment,
            "policy": name,
        }

    def policy_files(self, default: str | None = None) -> dict[str, bytes]:
        files = {
            name: policy.to_bytes(task=portable(task.model_dump(mode="json")))
            for name, (policy, task) in self.algorithm.agents().items()
        }
        return {**files, "default": files[default or next(iter(files))]}
