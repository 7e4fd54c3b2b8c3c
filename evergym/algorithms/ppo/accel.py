"""ACCEL (Parker-Holder et al. 2022): replay the tasks with most to teach, and edit them."""

from contextlib import closing
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from evergym.algorithms.ppo.config import LearnerConfig
from evergym.algorithms.ppo.curriculum import CurriculumPPO
from evergym.core.actions import check_action_space
from evergym.core.seeding import draw_seeds
from evergym.core.settings import OneOrMore
from evergym.core.task import Task
from evergym.curricula.mutation import Mutator
from evergym.curricula.replay_buffer import TaskBuffer
from evergym.rollout.adaptation import begin_pass
from evergym.rollout.rollout import Rollout
from evergym.rollout.strategy_loop import play_episodes


class ACCELConfig(LearnerConfig):
    buffer_size: int = Field(1000, ge=1, le=100_000, description="tasks kept for replay")
    temperature: float = Field(
        0.1, ge=0.02, description="the lower, the more the best are replayed"
    )
    staleness: float = Field(0.5, ge=0, le=1, description="the weight of not having been replayed")
    replay: float = Field(0.9, gt=0, le=1, description="the share of scored tasks that are edits")
    edit_share: float = Field(1, gt=0, le=1, description="of replayed episodes, that get an edit")
    edits: int = Field(3, ge=1, le=100, description="steps of one field each that make an edit")
    mutate: Annotated[tuple[str, ...], OneOrMore] = Field(
        (), description="the task fields to edit; by default all"
    )
    scored_together: int = Field(128, ge=1, le=4096, description="new tasks in one batch")


class ACCEL(CurriculumPPO):
    """PPO on a curriculum that it edits, towards tasks where it does better than expected."""

    Config = ACCELConfig
    config: ACCELConfig

    def __init__(self, config: ACCELConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        self.mutator = Mutator(rollout, config.mutate, 1, "accel")
        check_action_space(rollout.action_space, "accel")
        super().__init__(config, rollout, rng)
        self.buffer = TaskBuffer(config.buffer_size, config.temperature, config.staleness)
        self.unscored: list[Task] = []
        self.running = np.zeros(
            (config.num_envs, 2)
        )  # each episode's positive advantages, and steps

    def deal(self) -> Task:
        return self.buffer.draw(self.rng)

    def _edit(self, task: Task) -> None:
        for _ in range(self.config.edits):
            task = self.mutator(task, self.mutator.some_fields(self.rng), 1, self.rng) or task
        self.unscored.append(task.with_layout(*draw_seeds(self.rng, 1)))

    def _score(self, tasks: list[Task]) -> None:
        """By the positive value loss of one episode each, which it does not train on."""
        from evergym.learning.strategies import Sampling

        agent, rollout = self.learner.actor_critic(), self.rollout
        (strategy := Sampling(agent)).needs_steps = True
        with closing(rollout.env.simulator(len(tasks), rollout.threads)) as simulator:
            for lane, task in enumerate(tasks):
                simulator.set_task(lane, task)
            begin_pass(simulator, strategy, [0] * len(tasks), self.rng)
            episodes = play_episodes(simulator, strategy)
        rollout.steps += int(episodes.lengths.sum())
        batch = agent.digest(episodes, agent.parameters, agent.critic_weights)
        totals = batch.advantages.clamp(min=0).sum(-1).cpu().numpy()
        for task, score in zip(tasks, totals / episodes.lengths, strict=True):
            self.buffer.offer(task, score)

    def _replayed(self) -> list[tuple[Task, float]]:
        """The episodes that the last iteration ended, with their positive value losses."""
        gains = self.learner.advantages().clip(min=0)
        counted, found = np.zeros(len(self.running), int), []
        for tick, lane, task in self.dealer.endings:
            own = gains[counted[lane] : tick, lane]
            total, steps = self.running[lane] + (own.sum(), len(own))
            found += [(task, total / steps)] if tick else []
            self.running[lane], counted[lane] = 0, tick
        is_left = np.arange(len(gains))[:, None] >= counted
        self.running += np.column_stack([(gains * is_left).sum(0), is_left.sum(0)])
        return found

    def iterate(self) -> dict[str, Any]:
        config, simplest = self.config, self.rollout.env.task
        while not self.buffer.tasks and len(self.unscored) < config.scored_together:
            self._edit(simplest)
        while len(self.unscored) >= (size := config.scored_together):
            self._score(self.unscored[:size])
            del self.unscored[:size]
        metrics = super().iterate()
        for task, score in self._replayed():
            self.buffer.offer(task, score)
            if self.rng.random() < config.edit_share:
                self._edit(task if self.rng.random() < config.replay else simplest)
        return metrics | {"buffer": len(self.buffer.tasks)}

    def state(self) -> dict[str, Any]:
        tasks = {"kept": self.saved(self.buffer.tasks), "unscored": self.saved(self.unscored)}
        return super().state() | tasks | {"buffer": self.buffer.state(), "running": self.running}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.buffer.restore(state["buffer"], self.restored(state["kept"]))
        self.unscored, self.running = self.restored(state["unscored"]), state["running"]
