"""The plugins. They share one learner, and load torch only when a run begins."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from gymnasium.spaces import Box, Discrete

from evergym.algorithms.ppo import config as configs
from evergym.algorithms.ppo.episode_statistics import Progress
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
    from evergym.algorithms.ppo.learner import Learner


def new_learner(
    config: configs.LearnerConfig, env: Environment, threads: int, rng: np.random.Generator
) -> Learner:
    try:
        from evergym.algorithms.ppo.learner import Learner
    except ImportError:
        raise missing_extra_error("this algorithm", "sb3") from None
    return Learner(config, env, threads, rng)


class PPO(Algorithm):
    """Proximal policy optimisation, from Stable-Baselines3."""

    Config: ClassVar[type[configs.LearnerConfig]] = configs.PPOConfig

    def __init__(
        self, config: configs.LearnerConfig, rollout: Rollout, rng: np.random.Generator
    ) -> None:
        super().__init__(config, rollout, rng)
        self.learner = new_learner(config, self.training_env(), rollout.threads, rng)
        self.progress = Progress(len(rollout.traits.level_names))
        self.peak = self.learner.policy()
        self._was_restored = False

    @classmethod
    def settings_for(cls, policy: Policy, settings: Mapping[str, Any]) -> dict[str, Any]:
        network = policy.network
        hidden = network.hidden
        changes: dict[str, Any] = {"normalise": network.normalised}
        if hidden:
            changes["relu"] = network.relu
        if network.lstm is not None:
            return changes | {
                "recurrent": True,
                "encoder": hidden[0] if network.lstm else 0,
                "lstm_hidden_size": hidden[network.lstm],
                "hidden": hidden[network.lstm + 1 :],
            }
        # A policy does not show whether the critic shared its first layer.
        if hidden and settings["encoder"]:
            return changes | {"encoder": hidden[0], "hidden": hidden[1:]}
        return changes | {"encoder": 0, "hidden": hidden}

    def training_env(self) -> Environment:
        return self.rollout.env

    def start_from(self, policy: Policy) -> None:
        self.learner.start_from(policy)
        self.peak = self.learner.policy()

    def iterate(self) -> dict[str, Any]:
        if self._was_restored and not self.learner.is_in_episodes:
            warnings.warn(
                f"the running episodes of {self.rollout.env.id} could not be restored, so training "
                "goes on with new episodes, and will not exactly equal an unbroken run",
                stacklevel=2,
            )
        self._was_restored = False
        episodes, metrics = self.learner.learn(self.rollout.steps)
        self.rollout.steps += self.config.num_envs * self.config.n_steps
        summary, is_peak = self.progress.add(episodes, self.rollout.steps)
        if is_peak:
            self.peak = self.learner.policy()
        return summary | metrics

    def agents(self) -> dict[str, Agent]:
        policies = {"last": self.learner.policy(), "peak": self.peak}
        # A curious agent moves on once it has nothing left to learn.
        names = reversed(policies) if self.learner.curiosity else policies
        return {name: Agent(policies[name], self.rollout.env.task) for name in names}

    def strategies(self) -> dict[str, Strategy]:
        from evergym.learning.strategies import baselines

        if self.learner.curiosity or not isinstance(self.rollout.action_space, Box | Discrete):
            return {}
        return baselines(self.learner.actor_critic(), self.config)

    def assess(self, rng: np.random.Generator) -> dict[str, Any]:
        return self.progress.summary()

    def state(self) -> dict[str, Any]:
        peak = [self.peak.weights, self.peak.normaliser]
        return {"learner": self.learner.state(), "progress": self.progress.state(), "peak": peak}

    def restore(self, state: dict[str, Any]) -> None:
        self.learner.restore(state["learner"])
        self.progress.restore(state["progress"])
        self.peak = Policy(self.peak.network, *state["peak"])
        self._was_restored = bool(state["learner"]["adam"])


class RecurrentPPO(PPO):
    """PPO with an LSTM, from sb3-contrib."""

    Config = configs.RecurrentConfig


class RL2(RecurrentPPO):
    """RL²: recurrent PPO on trials, so that its memory learns to adapt to a drift."""

    adapts = True

    def training_env(self) -> Environment:
        env, space = self.rollout.env, self.rollout.action_space
        require_drift(self.rollout.traits.drift, "rl2")
        if not self.config.recurrent:
            raise EvergymError("rl2 adapts by its memory, so it has no form without an LSTM")
        check_action_space(space, "rl2")
        return replace(env, wrap=(*env.wrap, Trial))

    def strategies(self) -> dict[str, Strategy]:
        from evergym.learning import strategies

        return {"rl2": strategies.RL2(self.learner.actor_critic(), self.rollout.observation_space)}


class RND(PPO):
    """PPO with random network distillation."""

    Config = configs.RNDConfig


class BYOLExplore(PPO):
    """PPO, curious about what its world model gets wrong."""

    Config = configs.ExploreConfig


class BYOLHindsight(PPO):
    """BYOL-Explore that is not lured by noise."""

    Config = configs.HindsightConfig
