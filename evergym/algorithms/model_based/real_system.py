"""What the model-based learners know of the real system: its episodes, and nothing else."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from evergym.core.algorithm import Agent
from evergym.core.errors import EvergymError
from evergym.core.seeding import draw_seeds
from evergym.policies.policy import Policy
from evergym.rollout.jobs import Job
from evergym.rollout.rollout import Rollout

KEPT_STEPS = 1000  # of a longer episode: its first and last 500, since the middle repeats itself


class Transitions(NamedTuple):
    """A row for each step, episode after episode."""

    before: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    after: np.ndarray
    first: np.ndarray
    terminal: np.ndarray
    remaining: np.ndarray
    """How many rows, this one included, follow on without a break."""

    @property
    def running_rewards(self) -> np.ndarray:
        """The rewards, with a usual one for each terminal step: its own belongs to a wall."""
        usual = self.rewards[~self.terminal]
        return np.where(self.terminal, usual.mean() if len(usual) else 0, self.rewards)


class RealSystem:
    """A black box: policies go in, recordings come out, and every episode is counted."""

    def __init__(self, rollout: Rollout, rng: np.random.Generator) -> None:
        if rollout.traits.hides_state:
            raise EvergymError(
                "a model-based learner needs observations that show the whole state, and these "
                f"of {rollout.env.id} do not; try cma-es, with a recurrent policy"
            )
        self._rollout, self._rng = rollout, rng
        self.episodes = self.steps = 0
        self.data: Transitions | None = None

    def play(self, policy: Policy, explore: float = 0) -> tuple[float, bool]:
        """One episode. Gives its return, and whether it solved the task."""
        env, [seed] = self._rollout.env, draw_seeds(self._rng, 1)
        [episode] = self._rollout.record([Job(policy, env.task, seed, explore=explore)])
        length, seen = len(episode.rewards), episode.observations
        self.episodes, self.steps = self.episodes + 1, self.steps + length
        steps, half = np.arange(length), KEPT_STEPS // 2
        pieces = [steps] if length <= KEPT_STEPS else [steps[:half], steps[-half:]]
        kept = np.concatenate(pieces)
        new = Transitions(
            seen[kept],
            episode.actions[kept],
            episode.rewards[kept],
            seen[kept + 1],
            kept == 0,
            (kept == length - 1) & episode.terminated,
            np.concatenate([np.arange(len(piece), 0, -1) for piece in pieces]),
        )
        if self.data is not None:
            new = Transitions(*map(np.concatenate, zip(self.data, new, strict=True)))
        self.data, threshold = new, env.reward_threshold
        return episode.score, episode.success or (
            threshold is not None and episode.score >= threshold
        )

    def agent(self, policy: Policy) -> Agent:
        return Agent(policy, self._rollout.env.task)

    def state(self) -> dict[str, Any]:
        return {"episodes": self.episodes, "steps": self.steps, "data": self.data}

    def restore(self, state: dict[str, Any]) -> None:
        self.episodes, self.steps = state["episodes"], state["steps"]
        self.data = state["data"] and Transitions(*state["data"])


@dataclass(frozen=True)
class Walls:
    """The limits on single observations past which episodes have been seen to end.

    Each array has a row for the low side and one for the high. A side with no wall is infinite.
    """

    limits: np.ndarray
    rewards: np.ndarray
    """Of a step through each wall."""

    @classmethod
    def learn(cls, data: Transitions) -> Self:
        # Flipping the low side makes both sides upper limits.
        sides = np.array([-1, 1])[:, None, None]
        safe = np.concatenate([data.before, data.after[~data.terminal]])
        ends, end_rewards = data.after[data.terminal], data.rewards[data.terminal]
        furthest = (sides * safe).max(axis=1)
        beyond = sides * ends > furthest[:, None]
        # A wall is one that no episode has survived. Take the fewest that explain the endings.
        limits, rewards = np.full(furthest.shape, np.inf), np.zeros(furthest.shape)
        margins = (sides * ends - furthest[:, None]) / (np.ptp(safe, axis=0) + 1e-9)
        while beyond.any():
            votes = beyond.sum(axis=1) + np.tanh((beyond * margins).sum(axis=1)) / 2
            wall = side, entry = np.unravel_index(votes.argmax(), votes.shape)
            explained = beyond[side, :, entry].copy()
            limits[wall], rewards[wall] = furthest[wall], end_rewards[explained].mean()
            beyond[:, explained] = False
        return cls(limits * sides[:, 0], rewards)

    def crossed(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row: whether it is past a wall, and the reward of the first such wall."""
        past = np.hstack([observations < self.limits[0], observations > self.limits[1]])
        return np.asarray(past.any(axis=1)), self.rewards.ravel()[past.argmax(axis=1)]
