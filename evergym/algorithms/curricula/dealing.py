"""PPO that is dealt a task for each episode."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from evergym.algorithms.ppo.algorithms import PPO
from evergym.algorithms.ppo.config import LearnerConfig
from evergym.core.algorithm import Agent
from evergym.core.environment import Environment
from evergym.core.errors import EvergymError
from evergym.core.rollout import Rollout
from evergym.core.simulator import RESET, STEP, Simulator, Wrapper, lanes_with
from evergym.core.task import Task


class Dealer(Wrapper):
    def __init__(self, inner: Simulator, deal: Callable[[], Task]) -> None:
        super().__init__(inner)
        self.deal, self.dealt = deal, list(inner.tasks)
        self.ticks = 0
        self.endings: list[tuple[int, int, Task]] = []
        """For each reset: the `ticks` by then, the lane, and the task that it had."""

    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        if RESET in (given := orders.tobytes()):
            for lane in lanes_with(RESET, orders):
                self.endings.append((self.ticks, lane, self.dealt[lane]))
                self.dealt[lane] = self.deal()
                self.inner.set_task(lane, self.dealt[lane])
        self.ticks += STEP in given
        self.inner.advance(orders, actions)

    def state(self) -> dict[str, Any] | None:
        return self.inner.state()

    def restore(self, state: dict[str, Any]) -> None:
        self.inner.restore(state)


class DealtPPO(PPO):
    starts_from_simplest = True

    def __init__(self, config: LearnerConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        super().__init__(config, rollout, rng)
        self.dealer = cast(Dealer, self.learner.env.simulator)

    @abstractmethod
    def deal(self) -> Task: ...

    def training_env(self) -> Environment:
        env = self.rollout.env
        return replace(env, wrap=(*env.wrap, partial(Dealer, deal=self.deal)))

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


class DomainRandomisation(DealtPPO):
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
