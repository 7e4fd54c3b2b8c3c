"""PPO that is dealt a task for each episode."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from evergym.algorithms.ppo.algorithms import PPO
from evergym.algorithms.ppo.config import LearnerConfig
from evergym.core.algorithm import Agent
from evergym.core.environment import Environment
from evergym.core.errors import EvergymError
from evergym.core.task import Task
from evergym.curricula.task_sampler import TaskSampler
from evergym.rollout.rollout import Rollout


class CurriculumPPO(PPO):
    starts_from_simplest = True

    def __init__(self, config: LearnerConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        super().__init__(config, rollout, rng)
        self.dealer = cast(TaskSampler, self.learner.env.simulator)

    @abstractmethod
    def deal(self) -> Task: ...

    def training_env(self) -> Environment:
        env = self.rollout.env
        return replace(env, wrap=(*env.wrap, partial(TaskSampler, deal=self.deal)))

    def iterate(self) -> dict[str, Any]:
        self.dealer.ticks, self.dealer.endings = 0, []
        metrics, rows = super().iterate(), [task.describe() for task in self.dealer.dealt]
        means = {name: np.mean([row[name] for row in rows]) for name in rows[0]}
        return metrics | {"tasks": {name: mean for name, mean in means.items() if mean}}

    def agents(self) -> dict[str, Agent]:
        """Returns on different tasks do not compare, so it has no peak."""
        return {"last": super().agents()["last"]}

    def saved(self, tasks: list[Task]) -> list[dict[str, Any]]:
        return [task.model_dump(mode="json", exclude_defaults=True) for task in tasks]

    def restored(self, tasks: list[dict[str, Any]]) -> list[Task]:
        return [type(self.rollout.env.task)(**own) for own in tasks]

    def state(self) -> dict[str, Any]:
        return super().state() | {"dealt": self.saved(self.dealer.dealt)}

    def restore(self, state: dict[str, Any]) -> None:
        self.dealer.dealt = self.restored(state["dealt"])
        for lane, task in enumerate(self.dealer.dealt):
            self.dealer.set_task(lane, task)
        super().restore(state)


class DomainRandomisation(CurriculumPPO):
    """PPO on a task drawn afresh for each episode."""

    Config = LearnerConfig

    def __init__(self, config: LearnerConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        task = rollout.env.task
        if task.sample(np.random.default_rng(0)) == type(task)():
            raise EvergymError(
                f"domain randomisation needs tasks to draw, and {rollout.env.id} has none"
            )
        super().__init__(config, rollout, rng)

    def deal(self) -> Task:
        task = self.rollout.env.task
        return task.updated(task.sample(self.rng).model_dump(exclude_defaults=True))
