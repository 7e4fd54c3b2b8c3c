"""A task, the agent that trains on it, and their history."""

from dataclasses import dataclass, field
from typing import Any, Self

from evergym.core.optimiser import Optimiser
from evergym.core.task import Task
from evergym.policies.network import Network
from evergym.policies.policy import Policy


@dataclass(eq=False)
class Pair:
    name: str
    task: Task
    starts: list[int]  # the episode seeds that it is scored from
    parent: str | None
    agent_from: str | None  # the pair whose agent it began with
    born: int  # environment steps into the run
    climber: Any  # None once it has retired
    champion: Policy  # the best agent that it has had: by solve rate, then by score
    ancestry_steps: int  # of training on it and, before each one's child, on its ancestors
    recent: list[float] = field(default_factory=list)  # its last few scores
    champion_score: float | None = None
    solve_rate: float = 0.0  # the champion's, from fresh starts
    succeeds: bool = False  # the present agent, from a fixed start
    solved_once: bool = False  # any agent, from the first fixed start: the paper's "solved"
    solved_at: int | None = None
    steps_to_solve: int | None = None  # `ancestry_steps` by then
    retired: int | None = None
    was_new: bool = False  # it met the minimal criterion against every agent so far
    verdicts: dict[str, float] = field(default_factory=dict)  # retired agents' scores on it

    @property
    def score(self) -> float:
        return self.recent[-1] if self.recent else -float("inf")

    def state(self, optimiser: Optimiser) -> dict[str, Any]:
        return {
            **vars(self),
            "task": self.task.model_dump(mode="json"),
            "climber": self.climber and optimiser.saved(self.climber),
            "champion": [self.champion.weights, self.champion.normaliser],
        }

    @classmethod
    def restored(
        cls, state: dict[str, Any], task_type: type[Task], optimiser: Optimiser, network: Network
    ) -> Self:
        own = {
            "task": task_type(**state["task"]),
            "climber": state["climber"] and optimiser.restored(state["climber"]),
            "champion": Policy(network, *state["champion"]),
        }
        return cls(**state | own)
