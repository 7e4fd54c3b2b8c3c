"""POET's control: one agent, on a path of tasks that leads straight to a target."""

from typing import Any

import numpy as np

from evergym.algorithms.poet.config import DirectConfig
from evergym.algorithms.poet.population import RELIABLE_RATE, Pairs
from evergym.core.errors import EvergymError
from evergym.core.seeding import draw_seeds
from evergym.rollout.rollout import Rollout


class DirectCurriculum(Pairs):
    """Trains on ever harder tasks, from the simplest straight to the run's own."""

    Config = DirectConfig
    config: DirectConfig

    def __init__(self, config: DirectConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        super().__init__(config, rollout, rng)
        if not rollout.env.task.mutable:
            raise EvergymError(f"a curriculum needs tasks that vary, and {rollout.env.id} has none")
        self.target = rollout.env.task.with_layout(*draw_seeds(rng, 1))
        self.admit(self.candidate(self.target.origin() if config.gradual else self.target, None))

    def iterate(self) -> dict[str, Any]:
        pair = self.pairs[-1]
        if pair.score >= self.config.parent_score:
            task = pair.task.towards(self.target, self.rng)
            if task != pair.task:
                child = self.candidate(task, pair)
                child.climber = self.restarted(child.climber)
                self.retire([pair])
                self.admit(pair := child)
        metrics = self.optimise([pair])
        self.finished = pair.task == self.target and pair.solve_rate >= RELIABLE_RATE
        return metrics

    def assess(self, rng: np.random.Generator) -> dict[str, Any]:
        found, last = super().assess(rng), self.pairs[-1]
        is_there = last.task == self.target
        is_solved = is_there and found["courses"][last.name]["solved"]
        verb = "solved" if is_solved else "reached, and not solved" if is_there else "not reached"
        return found | {"target_solved": is_solved, "outcome": f"the target was {verb}"}
