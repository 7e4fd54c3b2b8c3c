"""PPO that samples a task for each episode, and its simplest form: domain randomisation."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any, cast, override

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
    """PPO on the tasks that a subclass chooses, one for each episode."""

    starts_from_simplest = True

    def __init__(self, config: LearnerConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        super().__init__(config, rollout, rng)
        self.task_sampler = cast(TaskSampler, self.learner.env.simulator)

    @abstractmethod
    def sample_task(self) -> Task:
        """Choose the task of an episode that is about to begin."""

    @override
    def training_env(self) -> Environment:
        env = self.rollout.env
        return replace(env, wrap=(*env.wrap, partial(TaskSampler, sample_task=self.sample_task)))

    @override
    def iterate(self) -> dict[str, Any]:
        self.task_sampler.clear_log()
        metrics = super().iterate()
        descriptions = [task.describe() for task in self.task_sampler.current_tasks]
        means = {name: np.mean([row[name] for row in descriptions]) for name in descriptions[0]}
        return metrics | {"tasks": {name: mean for name, mean in means.items() if mean}}

    @override
    def agents(self) -> dict[str, Agent]:
        # There is no peak, since returns on different tasks cannot be compared.
        return {"last": Agent(self.learner.policy(), self.rollout.env.task)}

    def dump_tasks(self, tasks: list[Task]) -> list[dict[str, Any]]:
        """Convert tasks to JSON values, for a checkpoint."""
        return [task.model_dump(mode="json", exclude_defaults=True) for task in tasks]

    def load_tasks(self, saved_tasks: list[dict[str, Any]]) -> list[Task]:
        """Rebuild the tasks that `dump_tasks` converted."""
        task_class = type(self.rollout.env.task)
        return [task_class(**fields) for fields in saved_tasks]

    @override
    def state(self) -> dict[str, Any]:
        return super().state() | {"dealt": self.dump_tasks(self.task_sampler.current_tasks)}

    @override
    def restore(self, state: dict[str, Any]) -> None:
        self.task_sampler.current_tasks = self.load_tasks(state["dealt"])
        for lane, task in enumerate(self.task_sampler.current_tasks):
            self.task_sampler.set_task(lane, task)
        super().restore(state)


class DomainRandomisation(CurriculumPPO):
    """PPO on a task drawn afresh for each episode."""

    Config = LearnerConfig

    def __init__(self, config: LearnerConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        task = rollout.env.task
        default_task = type(task)()
        if task.sample(np.random.default_rng(0)) == default_task:
            raise EvergymError(
                f"domain randomisation needs tasks to draw, and {rollout.env.id} has none"
            )
        super().__init__(config, rollout, rng)

    @override
    def sample_task(self) -> Task:
        # A field that the draw leaves at its default keeps the value that the run gives it.
        task = self.rollout.env.task
        drawn_fields = task.sample(self.rng).model_dump(exclude_defaults=True)
        return task.updated(drawn_fields)
