"""The `meta-ppo` plugin. It loads torch only when a run begins."""

from collections.abc import Mapping
from typing import Any, override

import numpy as np
from gymnasium.spaces import Box

from evergym.algorithms.meta.config import MetaConfig
from evergym.core.actions import check_action_space
from evergym.core.algorithm import Agent, Algorithm
from evergym.core.errors import EvergymError, missing_extra_error
from evergym.core.strategy import Strategy
from evergym.policies.policy import Policy
from evergym.rollout.adaptation import require_drift
from evergym.rollout.rollout import Rollout


class MetaPPO(Algorithm):
    """Meta-learns a policy that a few gradient steps adapt to the next task of a drift."""

    Config = MetaConfig
    adapts = True

    def __init__(self, config: MetaConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        super().__init__(config, rollout, rng)
        if require_drift(rollout.traits.drift, "meta-ppo").rounds < 2:
            raise EvergymError("meta-ppo needs a drift of at least two episodes, or rounds")
        check_action_space(rollout.action_space, "meta-ppo")
        if config.gain_steps and not isinstance(rollout.action_space, Box):
            raise EvergymError("only continuous actions have gains; set gain_steps to 0")
        if config.recurrent and not config.hidden:
            raise EvergymError("the LSTM is the last hidden layer, and hidden names none")
        try:
            from evergym.algorithms.meta.learner import MetaLearner
        except ImportError:
            raise missing_extra_error("meta-ppo", "sb3") from None
        self.learner = MetaLearner(config, rollout, rng)

    @classmethod
    @override
    def settings_for(cls, policy: Policy, settings: Mapping[str, Any]) -> dict[str, Any]:
        network = policy.network
        changes: dict[str, Any] = {"hidden": network.hidden, "recurrent": network.lstm is not None}
        if network.hidden:
            changes["relu"] = network.relu
        return changes

    @override
    def start_from(self, policy: Policy) -> None:
        self.learner.start_from(policy)

    @override
    def iterate(self) -> dict[str, Any]:
        return self.learner.learn()

    @override
    def agents(self) -> dict[str, Agent]:
        return {"unadapted": Agent(self.learner.policy(), self.rollout.env.task)}

    @override
    def strategies(self) -> dict[str, Strategy]:
        from evergym.algorithms.meta.inner import MetaStrategy
        from evergym.learning.strategies import baseline_strategies

        baselines = baseline_strategies(self.learner.agent, self.config)
        if not self.learner.has_adapted:
            return baselines
        return {"meta": MetaStrategy(self.learner.inner_loop), **baselines}

    @override
    def assess(self, rng: np.random.Generator) -> dict[str, Any]:
        if self.learner.has_adapted:
            return {}
        first_step = self.config.warm_up
        return {"outcome": f"plain PPO so far: meta-learning begins at step {first_step:,}"}

    @override
    def state(self) -> dict[str, Any]:
        return self.learner.state()

    @override
    def restore(self, state: dict[str, Any]) -> None:
        self.learner.restore(state)
