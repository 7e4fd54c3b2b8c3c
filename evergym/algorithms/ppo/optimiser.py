"""PPO as an inner optimiser. A climber is a learner's state, and one learner serves all."""

import copy
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from evergym.algorithms.ppo.algorithms import new_learner
from evergym.algorithms.ppo.config import LearnerConfig
from evergym.core.optimiser import Climb, Optimiser, Stepped
from evergym.policies.policy import Policy
from evergym.rollout.rollout import Rollout

Climber = dict[str, Any]


class PPOOptimiser(Optimiser):
    """PPO. Its episodes go on from step to step, and always have fresh starts."""

    Config = LearnerConfig
    config: LearnerConfig

    def __init__(self, config: LearnerConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        super().__init__(config, rollout, rng)
        self._learner = new_learner(config, rollout.env, rollout.threads, rng)
        self._first = self._climber(steps=0, share=1)

    def _climber(self, steps: int, share: float) -> Climber:
        policy, state = self._learner.policy(), copy.deepcopy(self._learner.state())
        own = {"steps": steps, "share": share}
        return {"learner": state, "policy": [policy.weights, policy.normaliser], **own}

    def first(self) -> Climber:
        return self._first

    def policy(self, climber: Climber) -> Policy:
        return Policy(self._learner.network, *climber["policy"])

    def restarted(self, climber: Climber, share: float) -> Climber:
        state = climber["learner"] | {"adam": {}, "episodes": None}
        return climber | {"learner": state, "steps": 0, "share": share}

    def step(self, climbs: Sequence[Climb]) -> list[Stepped]:
        learner, size, stepped = self._learner, self.config.num_envs * self.config.n_steps, []
        for climber, task, _ in climbs:
            learner.env.simulator.set_tasks(range(self.config.num_envs), task)
            learner.restore(copy.deepcopy(climber["learner"]))
            learner.learn(climber["steps"], climber["share"])
            stepped.append(Stepped(self._climber(climber["steps"] + size, climber["share"]), size))
            self.rollout.steps += size
            if stepped[-1].climber["learner"]["episodes"] is None:
                warnings.warn(
                    f"the episodes of {self.rollout.env.id} cannot be saved, so the ppo optimiser "
                    "sees only the first n_steps of each; raise n_steps, or use es",
                    stacklevel=2,
                )
        return stepped
