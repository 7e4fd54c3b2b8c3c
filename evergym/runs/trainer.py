"""An algorithm at some point of a run: built from a config, and restored from a checkpoint."""

import json
import math
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from evergym.core.algorithm import Agent
from evergym.core.errors import EvergymError
from evergym.core.seeding import draw_seeds
from evergym.policies.policy import Policy
from evergym.rollout.adaptation import follow, pass_length
from evergym.rollout.jobs import Job
from evergym.rollout.rollout import Rollout
from evergym.runs.config import RunConfig, algorithm_type
from evergym.runs.configure import starting_policy
from evergym.storage.json_files import portable

SUMMARY_EPISODES = 100

# Evaluation draws on random streams of its own, so it never changes what training does.
_TRAINING_STREAM = 0
_EVALUATION_STREAM = 1
_SUMMARY_STREAM = 2


def mean_return(returns: np.ndarray) -> float:
    """Average some returns, and refuse a result that is not finite."""
    mean = float(returns.mean())
    if not np.isfinite(mean):
        raise EvergymError(f"the mean return is {mean}; the environment's rewards must be finite")
    return mean


def _state_settings(config: RunConfig) -> dict[str, str]:
    """Return the settings that an algorithm's state may depend on, each as JSON text."""
    config = config.completed()
    values = {"algorithm": config.algorithm, "env": config.env, "wrap": config.wrap}
    values |= config.options | config.settings
    return {
        name: json.dumps(value, default=repr) for name, value in values.items() if name != "device"
    }


class Trainer:
    """Holds an algorithm with its rollout and its counters. It iterates, and writes no files.

    Args:
        config: The run's config.
        threads: The rollout's threads; None for every core.
        checkpoint: A checkpoint to go on from; None to start the run.

    Attributes:
        iteration: The iterations so far.
        steps: The environment steps so far, without those of evaluations.
        seconds: The training time so far, which the training loop keeps.
        logged_bytes: The length of the metrics file at the last checkpoint.
    """

    def __init__(
        self, config: RunConfig, threads: int | None, checkpoint: dict[str, Any] | None = None
    ) -> None:
        self.config = config
        self.rollout = Rollout(config.environment(), threads)
        algorithm_class = algorithm_type(config.algorithm)
        settings = algorithm_class.Config(**config.settings)
        self.algorithm = algorithm_class(settings, self.rollout, self._rng(_TRAINING_STREAM))
        self._thread_pools = ThreadpoolController()
        self.iteration = 0
        self.steps = 0
        self.seconds = 0.0
        self.logged_bytes = 0
        # How the config differs from the checkpoint's, until an iteration has proved it harmless.
        self._config_edits: list[str] = []
        if checkpoint:
            self._restore(checkpoint)
        elif config.start_from:
            self._start_from(config.start_from)

    @property
    def budget_spent(self) -> float:
        """The share of the budget that is spent. At 1 or more, the run is over."""
        if self.algorithm.finished:
            return 1
        share_of_time = self.seconds / 60 / self.config.minutes if self.config.minutes else 0
        share_of_steps = self.steps / self.config.steps if self.config.steps else 0
        return max(share_of_time, share_of_steps)

    def iterate(self) -> dict[str, Any]:
        """Do one iteration of the algorithm, evaluate it if that is due, and return the metrics."""
        self.rollout.steps = self.steps  # leaves out the steps of the last evaluation
        # BLAS threads would spin on the rollout's cores, and round differently on each machine.
        with (
            self._thread_pools.limit(limits=1, user_api="blas"),
            self._explaining_config_edits(bool(self._config_edits)),
        ):
            metrics = self.algorithm.iterate()
        self._config_edits = []
        self.iteration += 1
        self.steps = self.rollout.steps

        if self.config.eval_every and self.iteration % self.config.eval_every == 0:
            default_agent = next(iter(self.algorithm.agents().values()))
            rng = self._rng(_EVALUATION_STREAM, self.iteration)
            scores = self._evaluate(default_agent, self.config.eval_episodes, rng)
            metrics = {**metrics, "eval_return": scores["score"]}
        return metrics

    def state(self) -> dict[str, Any]:
        """Return what a checkpoint holds, apart from the length of the metrics file."""
        return {
            "iteration": self.iteration,
            "steps": self.steps,
            "seconds": self.seconds,
            "settings": _state_settings(self.config),
            "finished": self.algorithm.finished,
            "rng": self.algorithm.rng.bit_generator.state,
            "algorithm": self.algorithm.state(),
        }

    def summarise(self, default: tuple[str, Agent] | None = None) -> dict[str, Any]:
        """Score the default agent on fresh episodes, and return the content of summary.json.

        Args:
            default: The default agent's name, and the agent. With None, the algorithm chooses.
        """
        rng = self._rng(_SUMMARY_STREAM)
        agents = self.algorithm.agents()
        assessment = {"policy": next(iter(agents)), **self.algorithm.assess(rng)}
        if default:
            name, agent = default
        else:
            name = assessment["policy"]
            agent = agents[name]
        scores = self._evaluate(agent, SUMMARY_EPISODES, rng)
        return {
            "algorithm": self.config.algorithm,
            "env": self.config.env,
            "seed": self.config.seed,
            "iterations": self.iteration,
            "steps": self.steps,
            "seconds": self.seconds,
            **scores,
            **assessment,
            "policy": name,
        }

    def policy_files(self, default: str | None = None) -> dict[str, bytes]:
        """Return the content of each agent's policy file, by name.

        It refuses weights that are not finite.

        Args:
            default: The agent that is also saved as "default". With None, it is the first.
        """
        files = {}
        for name, (policy, task) in self.algorithm.agents().items():
            # A policy checks its numbers when it is built. An algorithm may have changed this
            # one's in place since, so it is built again.
            policy = Policy(policy.network, policy.weights, policy.normaliser)
            files[name] = policy.to_bytes(task=portable(task.model_dump(mode="json")))
        files["default"] = files[default or next(iter(files))]
        return files

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.config.seed, spawn_key=stream))

    def _evaluate(self, agent: Agent, episodes: int, rng: np.random.Generator) -> dict[str, float]:
        """Return an agent's mean return as "score", and its "mean_level" if there are levels.

        An algorithm that adapts is scored by its first strategy, over whole passes of the drift.
        """
        rollout = self.rollout
        drift = rollout.traits.drift
        if self.algorithm.adapts and drift:
            strategy = next(iter(self.algorithm.strategies().values()))
            episodes_per_repeat = len(drift.sequences) * pass_length(drift, None)
            repeats = math.ceil(episodes / episodes_per_repeat)
            [seed] = draw_seeds(rng, 1)
            returns, _ = follow(rollout.env, strategy, repeats, None, seed, rollout.threads)
            return {"score": mean_return(returns)}

        jobs = [Job(agent.policy, agent.task, seed) for seed in draw_seeds(rng, episodes)]
        results = rollout.run(jobs)
        scores = {"score": mean_return(results.returns)}
        if rollout.traits.level_names:
            scores["mean_level"] = float(results.levels.mean())
        return scores

    def _start_from(self, name: str) -> None:
        policy = starting_policy(self.config, name)
        try:
            self.algorithm.start_from(policy)
        except EvergymError as error:
            raise EvergymError(f"cannot start from {name!r}: {error}") from None

    def _restore(self, checkpoint: dict[str, Any]) -> None:
        settings = _state_settings(self.config)
        self._config_edits = [
            f"{name} was {saved_value}"
            for name, saved_value in checkpoint.get("settings", {}).items()
            if name in settings and settings[name] != saved_value
        ]
        # Older checkpoints do not hold their settings, so an edit cannot be ruled out.
        may_be_edited = bool(self._config_edits) or "settings" not in checkpoint
        with self._explaining_config_edits(may_be_edited):
            self.iteration = checkpoint["iteration"]
            self.steps = checkpoint["steps"]
            self.seconds = checkpoint["seconds"]
            self.logged_bytes = checkpoint["logged"]
            self.algorithm.restore(checkpoint["algorithm"])
            self.algorithm.finished = checkpoint.get("finished", False)
            self.algorithm.rng.bit_generator.state = checkpoint["rng"]
            self.algorithm.agents()  # each policy checks its weights against its network

    @contextmanager
    def _explaining_config_edits(self, may_be_edited: bool) -> Iterator[None]:
        """Explain the errors of a state that was saved under other settings."""
        try:
            yield
        except (LookupError, ValueError, TypeError, RuntimeError, AssertionError) as error:
            if not may_be_edited:
                raise
            cause = "; ".join([*self._config_edits, textwrap.shorten(str(error), 150)])
            raise EvergymError(
                f"the run's config.toml does not fit its checkpoint ({cause}); "
                "undo the edit, or start a new run with --config"
            ) from error
