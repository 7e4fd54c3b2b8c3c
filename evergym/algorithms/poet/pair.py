"""A task, the agent that trains on it, and their history."""

from dataclasses import dataclass
from typing import Any, Self

from evergym.algorithms.es import Climber
from evergym.core.task import Task


@dataclass
class Pair:
    name: str
    task: Task
    starts: list[int]  # the episode seeds that it is scored from
    parent: str | None
    agent_from: str | None  # the pair whose agent it began with
    born: int  # environment steps into the run
    climber: Climber
    champion: Climber  # the best agent that it has had: by solve rate, then by score
    score: float | None = None
    champion_score: float | None = None
    solve_rate: float = 0.0  # the champion's, from fresh starts
    succeeds: bool = False  # the present agent, from a fixed start
    solved_once: bool = False  # any agent, from the first fixed start: the paper's "solved"
    solved_at: int | None = None
    retired: int | None = None

    def state(self) -> dict[str, Any]:
        task = self.task.model_dump(mode="json")
        return {
            **vars(self),
            "task": task,
            "climber": vars(self.climber),
            "champion": vars(self.champion),
        }

    @classmethod
    def restored(cls, state: dict[str, Any], task_type: type[Task]) -> Self:
        climbers = {name: Climber(**state[name]) for name in ("climber", "champion")}
        return cls(**{**state, **climbers, "task": task_type(**state["task"])})
