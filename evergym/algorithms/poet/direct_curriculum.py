"""POET's control: one agent, on a path of tasks that leads straight to a target."""

from typing import Any, override

import numpy as np

from evergym.algorithms.poet.config import DirectCurriculumConfig
from evergym.algorithms.poet.pair import Pair
from evergym.algorithms.poet.population import RELIABLE_RATE, Pairs
from evergym.core.errors import EvergymError
from evergym.core.seeding import draw_seeds
from evergym.rollout.rollout import Rollout


class DirectCurriculum(Pairs):
    """Trains on ever harder tasks, from the simplest straight to the run's own."""

    Config = DirectCurriculumConfig
    config: DirectCurriculumConfig

    def __init__(
        self, config: DirectCurriculumConfig, rollout: Rollout, rng: np.random.Generator
    ) -> None:
        super().__init__(config, rollout, rng)
        if not rollout.env.task.mutable:
            raise EvergymError(f"a curriculum needs tasks that vary, and {rollout.env.id} has none")
        [layout_seed] = draw_seeds(rng, 1)
        self.target = rollout.env.task.with_layout(layout_seed)
        first_task = self.target.origin() if config.gradual else self.target
        self.admit(self.new_pair(first_task, parent=None))

    @override
    def iterate(self) -> dict[str, Any]:
        pair = self.pairs[-1]
        if pair.score >= self.config.parent_score:
            pair = self._move_towards_target(pair)
        metrics = self.optimise([pair])
        self.finished = pair.task == self.target and pair.solve_rate >= RELIABLE_RATE
        return metrics

    def _move_towards_target(self, pair: Pair) -> Pair:
        """Move the agent to a task that is one random step nearer the target, and give its pair.

        That is the same pair if the step changes nothing.
        """
        next_task = pair.task.towards(self.target, self.rng)
        if next_task == pair.task:
            return pair
        child = self.new_pair(next_task, parent=pair)
        child.agent_state = self.restart_optimiser(child.agent_state)
        self.retire([pair])
        self.admit(child)
        return child

    @override
    def assess(self, rng: np.random.Generator) -> dict[str, Any]:
        summary = super().assess(rng)
        last_pair = self.pairs[-1]
        is_reached = last_pair.task == self.target
        is_solved = is_reached and summary["courses"][last_pair.name]["solved"]
        if is_solved:
            outcome = "the target was solved"
        elif is_reached:
            outcome = "the target was reached, and not solved"
        else:
            outcome = "the target was not reached"
        return summary | {"target_solved": is_solved, "outcome": outcome}
