"""The plugins that are PPO and little else. They load torch only when a run begins."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, override

import numpy as np
from gymnasium.spaces import Box, Discrete

from evergym.algorithms.ppo.config import (
    BYOLExploreConfig,
    BYOLHindsightConfig,
    LearnerConfig,
    PPOConfig,
    RecurrentConfig,
    RNDConfig,
)
from evergym.algorithms.ppo.episode_statistics import EpisodeStatistics
from evergym.core.actions import check_action_space
from evergym.core.algorithm import Agent, Algorithm
from evergym.core.environment import Environment
from evergym.core.errors import EvergymError, missing_extra_error
from evergym.core.strategy import Strategy
from evergym.policies.policy import Policy
from evergym.rollout.adaptation import require_drift
from evergym.rollout.rollout import Rollout
from evergym.wrappers.trial import Trial

if TYPE_CHECKING:
    from evergym.algorithms.ppo.learner import PPOLearner


def create_learner(
    config: LearnerConfig, env: Environment, threads: int, rng: np.random.Generator
) -> PPOLearner:
    """Load torch and create a `PPOLearner`, or name the extra that must be installed."""
    try:
        from evergym.algorithms.ppo.learner import PPOLearner
    except ImportError:
        raise missing_extra_error("this algorithm", "sb3") from None
    return PPOLearner(config, env, threads, rng)


class PPO(Algorithm):
    """Proximal policy optimisation, from Stable-Baselines3."""

    Config: ClassVar[type[LearnerConfig]] = PPOConfig

    def __init__(self, config: LearnerConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        super().__init__(config, rollout, rng)
        self.learner = create_learner(config, self.training_env(), rollout.threads, rng)
        self.statistics = EpisodeStatistics(len(rollout.traits.level_names))
        self.peak_policy = self.learner.policy()
        self._has_just_resumed = False

    def training_env(self) -> Environment:
        """Return the environment to train on. A subclass may wrap the run's."""
        return self.rollout.env

    @override
    def iterate(self) -> dict[str, Any]:
        if self._has_just_resumed and not self.learner.has_running_episodes:
            warnings.warn(
                f"the running episodes of {self.rollout.env.id} could not be restored, so training "
                "goes on with new episodes, and will not exactly equal an unbroken run",
                stacklevel=2,
            )
        self._has_just_resumed = False
        episodes, update_metrics = self.learner.learn(self.rollout.steps)
        self.rollout.steps += self.config.steps_per_iteration
        episode_metrics, is_peak = self.statistics.update(episodes, self.rollout.steps)
        if is_peak:
            self.peak_policy = self.learner.policy()
        return episode_metrics | update_metrics

    @classmethod
    @override
    def settings_for(cls, policy: Policy, settings: Mapping[str, Any]) -> dict[str, Any]:
        network = policy.network
        hidden = network.hidden
        changes: dict[str, Any] = {"normalise": network.normalised}
        if hidden:
            changes["relu"] = network.relu
        if network.lstm is not None:
            return changes | {
                "recurrent": True,
                "encoder": hidden[0] if network.lstm > 0 else 0,
                "lstm_hidden_size": hidden[network.lstm],
                "hidden": hidden[network.lstm + 1 :],
            }
        # A policy does not show whether the critic shared its first layer, so the settings decide.
        if hidden and settings["encoder"]:
            return changes | {"encoder": hidden[0], "hidden": hidden[1:]}
        return changes | {"encoder": 0, "hidden": hidden}

    @override
    def start_from(self, policy: Policy) -> None:
        self.learner.start_from(policy)
        self.peak_policy = self.learner.policy()

    @override
    def agents(self) -> dict[str, Agent]:
        last = Agent(self.learner.policy(), self.rollout.env.task)
        peak = Agent(self.peak_policy, self.rollout.env.task)
        if self.learner.curiosity is not None:
            # The peak is the default, since a curious agent moves on from what it has mastered.
            return {"peak": peak, "last": last}
        return {"last": last, "peak": peak}

    @override
    def strategies(self) -> dict[str, Strategy]:
        from evergym.learning.strategies import baseline_strategies

        if self.learner.curiosity is not None:
            return {}
        if not isinstance(self.rollout.action_space, Box | Discrete):
            return {}
        return baseline_strategies(self.learner.actor_critic(), self.config)

    @override
    def assess(self, rng: np.random.Generator) -> dict[str, Any]:
        return self.statistics.summary()

    @override
    def state(self) -> dict[str, Any]:
        return {
            "learner": self.learner.state(),
            "progress": self.statistics.state(),
            "peak": [self.peak_policy.weights, self.peak_policy.normaliser],
        }

    @override
    def restore(self, state: dict[str, Any]) -> None:
        self.learner.restore(state["learner"])
        self.statistics.restore(state["progress"])
        weights, normaliser = state["peak"]
        self.peak_policy = Policy(self.learner.network, weights, normaliser)
        # Before its first update, Adam has no state, and a run has no episodes to lose.
        self._has_just_resumed = bool(state["learner"]["adam"])


class RecurrentPPO(PPO):
    """PPO with an LSTM, from sb3-contrib."""

    Config = RecurrentConfig


class RL2(RecurrentPPO):
    """RL²: recurrent PPO on trials, so that its memory learns to adapt to a drift."""

    adapts = True

    @override
    def training_env(self) -> Environment:
        require_drift(self.rollout.traits.drift, "rl2")
        if not self.config.recurrent:
            raise EvergymError("rl2 adapts by its memory, so it has no form without an LSTM")
        check_action_space(self.rollout.action_space, "rl2")
        env = self.rollout.env
        return replace(env, wrap=(*env.wrap, Trial))

    @override
    def strategies(self) -> dict[str, Strategy]:
        from evergym.learning.strategies import RL2Strategy

        return {"rl2": RL2Strategy(self.learner.actor_critic(), self.rollout.observation_space)}


class RND(PPO):
    """PPO with random network distillation."""

    Config = RNDConfig


class BYOLExplore(PPO):
    """PPO, curious about what its world model gets wrong."""

    Config = BYOLExploreConfig


class BYOLHindsight(PPO):
    """BYOL-Explore that is not lured by noise."""

    Config = BYOLHindsightConfig
