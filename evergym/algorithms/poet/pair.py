"""An environment-agent pair: a task, the agent that trains on it, and their history."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

from evergym.core.optimiser import Optimiser
from evergym.core.task import Task
from evergym.policies.network import Network
from evergym.policies.policy import Policy

# The fields that have another name in a checkpoint.
_CHECKPOINT_KEYS = {
    "start_seeds": "starts",
    "born_at": "born",
    "agent_state": "climber",
    "recent_scores": "recent",
    "retired_at": "retired",
    "retired_agent_scores": "verdicts",
}
_FIELD_NAMES = {key: name for name, key in _CHECKPOINT_KEYS.items()}


@dataclass(eq=False)
class Pair:
    """A task and the agent that trains on it.

    Pairs are compared and hashed by identity. Fields that end in `_at` count the environment steps
    of the whole run.
    """

    name: str
    """It is given on admission, and is empty until then."""

    task: Task
    start_seeds: list[int]
    """The fixed starts: the seeds of the episodes over which the pair is scored."""

    parent: str | None
    """The name of the pair whose task this one's was derived from."""

    agent_from: str | None
    """The name of the pair whose agent this one began with."""

    born_at: int
    agent_state: Any
    """The agent in training, in the form that the optimiser keeps. It is None after retirement."""

    champion: Policy
    """The best agent that the pair has had: by solve rate, then by score."""

    ancestry_steps: int
    """The steps of training on this task, plus those on each ancestor before its child was born."""

    recent_scores: list[float] = field(default_factory=list)
    """The agent's last few scores, with the newest last."""

    champion_score: float | None = None
    solve_rate: float = 0.0
    """The share of fresh starts from which the champion succeeds."""

    succeeds: bool = False
    """Whether the present agent succeeds from at least one of the fixed starts."""

    solved_once: bool = False
    """Whether any agent has succeeded from the first fixed start, which is the paper's "solved"."""

    solved_at: int | None = None
    steps_to_solve: int | None = None
    """The value of `ancestry_steps` when the task was solved."""

    retired_at: int | None = None
    was_new: bool = False
    """Whether, on admission, it met the minimal criterion against every agent so far (ANNECS)."""

    retired_agent_scores: dict[str, float] = field(default_factory=dict)
    """The scores of retired pairs' champions on this task, by the name of the pair."""

    @property
    def score(self) -> float:
        """The agent's latest mean return from the fixed starts, or -inf before it has any."""
        return self.recent_scores[-1] if self.recent_scores else -math.inf

    @property
    def is_active(self) -> bool:
        """Whether the pair has not retired."""
        return self.retired_at is None

    @property
    def is_solved(self) -> bool:
        """Whether an agent has solved the task from enough fresh starts."""
        return self.solved_at is not None

    def state(self, optimiser: Optimiser) -> dict[str, Any]:
        """Give the pair as arrays and JSON values, for a checkpoint."""
        values = dict(vars(self))
        values["task"] = self.task.model_dump(mode="json")
        values["champion"] = [self.champion.weights, self.champion.normaliser]
        if self.agent_state is not None:
            values["agent_state"] = optimiser.saved(self.agent_state)
        return {_CHECKPOINT_KEYS.get(name, name): value for name, value in values.items()}

    @classmethod
    def from_state(
        cls, state: dict[str, Any], task_type: type[Task], optimiser: Optimiser, network: Network
    ) -> Self:
        """Rebuild a pair from what `state` gave. `network` is that of its champion."""
        values = {_FIELD_NAMES.get(key, key): value for key, value in state.items()}
        values["task"] = task_type(**values["task"])
        weights, normaliser = values["champion"]
        values["champion"] = Policy(network, weights, normaliser)
        if values["agent_state"] is not None:
            values["agent_state"] = optimiser.restored(values["agent_state"])
        return cls(**values)
