"""ACCEL (Parker-Holder et al. 2022): replay the tasks with most to teach, and edit them.

A task's score is its positive value loss: the mean over an episode of the advantages, with the
negative ones counted as 0. It estimates the agent's regret.
"""

from contextlib import closing
from typing import Annotated, Any, override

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
    """The settings of `accel`."""

    buffer_size: int = Field(
        1000, ge=1, le=100_000, description="the number of tasks that are kept for replay"
    )
    temperature: float = Field(
        0.1, ge=0.02, description="the replay temperature; a lower one favours the best tasks more"
    )
    staleness: float = Field(
        0.5, ge=0, le=1, description="the weight in replay of the time since a task was last played"
    )
    replay: float = Field(
        0.9,
        gt=0,
        le=1,
        description="the share of new tasks that are edits of a replayed task, not of the simplest",
    )
    edit_share: float = Field(
        1, gt=0, le=1, description="the share of replayed episodes that lead to a new task"
    )
    edits: int = Field(
        3, ge=1, le=100, description="the number of mutations, of one field each, in an edit"
    )
    mutate: Annotated[tuple[str, ...], OneOrMore] = Field(
        (), description="the task fields to edit; by default all"
    )
    scored_together: int = Field(
        128, ge=1, le=4096, description="the number of new tasks that are scored in one batch"
    )


class ACCEL(CurriculumPPO):
    """PPO on a curriculum that it edits, towards tasks where it does better than expected."""

    Config = ACCELConfig
    config: ACCELConfig

    def __init__(self, config: ACCELConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        self.mutator = Mutator(rollout, config.mutate, fields_at_once=1, algorithm_name="accel")
        check_action_space(rollout.action_space, "accel")
        super().__init__(config, rollout, rng)
        self.buffer = TaskBuffer(config.buffer_size, config.temperature, config.staleness)
        self.unscored_tasks: list[Task] = []
        self.running_totals = np.zeros((config.num_envs, 2))
        """For each lane's unfinished episode: the sum of its positive advantages, and its steps."""

    @override
    def iterate(self) -> dict[str, Any]:
        config = self.config
        simplest_task = self.rollout.env.task

        # The first tasks are edits of the simplest one.
        if not self.buffer.tasks:
            while len(self.unscored_tasks) < config.scored_together:
                self.unscored_tasks.append(self._edit(simplest_task))

        # New tasks are scored without training on them, and the best enter the buffer.
        while len(self.unscored_tasks) >= config.scored_together:
            tasks = self.unscored_tasks[: config.scored_together]
            del self.unscored_tasks[: config.scored_together]
            for task, score in zip(tasks, self._score_new_tasks(tasks), strict=True):
                self.buffer.update(task, score)

        # PPO trains on tasks that are replayed from the buffer.
        metrics = super().iterate()

        # Each replayed task gets a fresh score, and may be edited into a new task.
        for task, score in self._score_replayed_tasks():
            self.buffer.update(task, score)
            if self.rng.random() < config.edit_share:
                parent = task if self.rng.random() < config.replay else simplest_task
                self.unscored_tasks.append(self._edit(parent))
        return metrics | {"buffer": len(self.buffer.tasks)}

    @override
    def sample_task(self) -> Task:
        return self.buffer.sample(self.rng)

    def _edit(self, task: Task) -> Task:
        """Mutate a task a few times, skipping mutations that cannot run, and draw a new layout."""
        for _ in range(self.config.edits):
            fields = self.mutator.sample_fields(self.rng)
            mutated = self.mutator(task, fields, times=1, rng=self.rng)
            if mutated is not None:
                task = mutated
        [layout_seed] = draw_seeds(self.rng, 1)
        return task.with_layout(layout_seed)

    def _score_new_tasks(self, tasks: list[Task]) -> np.ndarray:
        """Play one episode of each task, and return their scores."""
        from evergym.learning.strategies import SamplingStrategy

        rollout = self.rollout
        agent = self.learner.actor_critic()
        strategy = SamplingStrategy(agent)
        strategy.needs_steps = True
        with closing(rollout.env.simulator(len(tasks), rollout.threads)) as simulator:
            for lane, task in enumerate(tasks):
                simulator.set_task(lane, task)
            begin_pass(simulator, strategy, [0] * len(tasks), self.rng)
            episodes = play_episodes(simulator, strategy)
        rollout.steps += int(episodes.lengths.sum())
        batch = agent.make_batch(episodes, agent.parameters, agent.critic_weights)
        totals = batch.advantages.clamp(min=0).sum(-1).cpu().numpy()
        return np.asarray(totals / episodes.lengths)

    def _score_replayed_tasks(self) -> list[tuple[Task, float]]:
        """Return the task and score of each episode that the last iteration ended.

        An episode may span iterations, so the steps of unfinished ones go into `running_totals`.
        """
        positive_advantages = self.learner.advantages().clip(min=0)
        num_steps, num_lanes = positive_advantages.shape
        episode_starts = np.zeros(num_lanes, int)
        scored = []
        for step, lane, task in self.task_sampler.episode_ends:
            last_part = positive_advantages[episode_starts[lane] : step, lane]
            total, length = self.running_totals[lane] + (last_part.sum(), len(last_part))
            if step > 0:  # a reset before any step only begins a lane's first episode
                scored.append((task, total / length))
            self.running_totals[lane] = 0
            episode_starts[lane] = step
        is_unfinished = np.arange(num_steps)[:, None] >= episode_starts
        totals = (positive_advantages * is_unfinished).sum(0)
        self.running_totals += np.column_stack([totals, is_unfinished.sum(0)])
        return scored

    @override
    def state(self) -> dict[str, Any]:
        return super().state() | {
            "kept": self.dump_tasks(self.buffer.tasks),
            "unscored": self.dump_tasks(self.unscored_tasks),
            "buffer": self.buffer.state(),
            "running": self.running_totals,
        }

    @override
    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.buffer.restore(state["buffer"], self.load_tasks(state["kept"]))
        self.unscored_tasks = self.load_tasks(state["unscored"])
        self.running_totals = state["running"]
