"""PPO as POET's inner optimiser. One learner trains all agents, taking each one's state in turn."""

import copy
import warnings
from collections.abc import Sequence
from typing import Any, TypedDict, override

import numpy as np

from evergym.algorithms.ppo.algorithms import create_learner
from evergym.algorithms.ppo.config import LearnerConfig
from evergym.core.optimiser import Climb, Optimiser, Stepped
from evergym.core.task import Task
from evergym.policies.policy import Policy
from evergym.rollout.rollout import Rollout


class AgentState(TypedDict):
    """One agent in training. It is never changed, and is saved as it is."""

    learner: dict[str, Any]
    """What `PPOLearner.state` gave."""

    policy: list[Any]
    """The policy's weights and its normaliser."""

    steps: int
    """The environment steps since the agent was last restarted, which set its learning rate."""

    share: float
    """A factor on the learning rate."""


class PPOOptimiser(Optimiser):
    """PPO, one iteration a step. Its episodes go on from step to step, and have random starts."""

    Config = LearnerConfig
    config: LearnerConfig

    def __init__(self, config: LearnerConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        super().__init__(config, rollout, rng)
        self._learner = create_learner(config, rollout.env, rollout.threads, rng)
        self._untrained = self._snapshot(steps=0, rate_scale=1)

    @override
    def first(self) -> AgentState:
        return self._untrained

    @override
    def policy(self, agent: AgentState) -> Policy:
        weights, normaliser = agent["policy"]
        return Policy(self._learner.network, weights, normaliser)

    @override
    def restarted(self, agent: AgentState, share: float) -> AgentState:
        learner_state: dict[str, Any] = agent["learner"] | {"adam": {}, "episodes": None}
        return AgentState(learner=learner_state, policy=agent["policy"], steps=0, share=share)

    @override
    def step(self, requests: Sequence[Climb]) -> list[Stepped]:
        num_steps = self.config.steps_per_iteration
        results = []
        for agent, task, _ in requests:
            trained = self._train(agent, task)
            results.append(Stepped(trained, num_steps))
            self.rollout.steps += num_steps
            outlasts_iteration = self._learner.env.episode_lengths.max() >= self.config.n_steps
            if outlasts_iteration and trained["learner"]["episodes"] is None:
                warnings.warn(
                    f"the episodes of {self.rollout.env.id} cannot be saved, so the ppo optimiser "
                    "sees only the first n_steps of each; raise n_steps, or use es",
                    stacklevel=2,
                )
        return results

    def _train(self, agent: AgentState, task: Task) -> AgentState:
        """Load an agent into the learner, and return it after one iteration on `task`."""
        self._learner.env.simulator.set_tasks(range(self.config.num_envs), task)
        self._learner.restore(copy.deepcopy(agent["learner"]))
        self._learner.learn(agent["steps"], rate_scale=agent["share"])
        return self._snapshot(agent["steps"] + self.config.steps_per_iteration, agent["share"])

    def _snapshot(self, steps: int, rate_scale: float) -> AgentState:
        policy = self._learner.policy()
        return AgentState(
            learner=copy.deepcopy(self._learner.state()),
            policy=[policy.weights, policy.normaliser],
            steps=steps,
            share=rate_scale,
        )
