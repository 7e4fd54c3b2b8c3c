"""An algorithm at some point of a run: built from a config, and restored from a checkpoint."""

from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from evergym.core.algorithm import Agent, draw_seeds
from evergym.core.errors import EvergymError
from evergym.core.jobs import Job
from evergym.core.passes import follow, pass_length
from evergym.core.policy import Policy
from evergym.core.policy_files import find_policies
from evergym.core.rollout import Rollout
from evergym.registry.environments import variant
from evergym.runs.config import RunConfig, algorithm_type

SUMMARY_EPISODES = 100

# Evaluation draws on streams of its own, so it never changes what training does.
_TRAINING, _EVALUATION, _SUMMARY = range(3)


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
        if checkpoint:
            for name in ("iteration", "steps", "seconds", "logged"):
                setattr(self, name, checkpoint[name])
            self.algorithm.restore(checkpoint["algorithm"])
            self.algorithm.finished = checkpoint.get("finished", False)
            self.algorithm.rng.bit_generator.state = checkpoint["rng"]
        elif config.start_from:
            self._start_from(config.start_from)

    def _start_from(self, name: str) -> None:
        bundle = self.rollout.bundle or variant(self.config.env).bundle
        files = find_policies(name, "start_from", bundle)
        if len(files) > 1:
            raise EvergymError(f"start_from takes one policy, and {name!r} names {len(files)}")
        policy = Policy.load(files[0])
        try:
            policy.network.check_fits(self.rollout.observation_space, self.rollout.action_space)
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
        if self.algorithm.adapts and (drift := rollout.drift):
            strategy = next(iter(self.algorithm.strategies().values()))
            repeats = -(-episodes // (len(drift.sequences) * pass_length(drift, None)))
            [seed] = draw_seeds(rng, 1)
            returns, _ = follow(rollout.env, strategy, repeats, None, seed, rollout.threads)
            return {"score": float(returns.mean())}
        scores = rollout.run([Job(agent.policy, agent.task, s) for s in draw_seeds(rng, episodes)])
        levels = {"mean_level": float(scores.levels.mean())} if rollout.level_names else {}
        return {"score": float(scores.returns.mean()), **levels}

    def iterate(self) -> dict[str, Any]:
        self.rollout.steps = self.steps
        # BLAS threads would spin on the rollout's cores, and round differently on each machine.
        with self._libraries.limit(limits=1, user_api="blas"):
            metrics = self.algorithm.iterate()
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
            "finished": self.algorithm.finished,
            "rng": self.algorithm.rng.bit_generator.state,
            "algorithm": self.algorithm.state(),
        }

    def summarise(self) -> dict[str, Any]:
        rng, agents = self._stream(_SUMMARY), self.algorithm.agents()
        found = {"policy": next(iter(agents)), **self.algorithm.assess(rng)}
        scores = self._score(agents[found["policy"]], SUMMARY_EPISODES, rng)
        return {
            **{name: getattr(self.config, name) for name in ("algorithm", "env", "seed")},
            "iterations": self.iteration,
            "steps": self.steps,
            "seconds": self.seconds,
            **scores,
            **found,
        }

    def policy_files(self, default: str | None = None) -> dict[str, bytes]:
        agents = self.algorithm.agents()
        files = {
            name: a.policy.to_bytes(task=a.task.model_dump(mode="json"))
            for name, a in agents.items()
        }
        return {**files, "default": files[default or next(iter(files))]}
