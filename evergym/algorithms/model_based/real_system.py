"""What the model-based learners know of the real system: its episodes, and nothing else."""

from typing import Any, NamedTuple, Self

import numpy as np

from evergym.core.algorithm import Agent
from evergym.core.errors import EvergymError
from evergym.core.seeding import draw_seeds
from evergym.policies.policy import Policy
from evergym.rollout.jobs import Episode, Job
from evergym.rollout.rollout import Rollout

# A longer episode keeps this many steps, half from each end, since its middle repeats itself.
MAX_KEPT_STEPS = 1000


class Transitions(NamedTuple):
    """Recorded steps, with a row for each, episode after episode.

    A checkpoint holds the arrays in this order.
    """

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_observations: np.ndarray
    episode_starts: np.ndarray
    """Whether the step is the first of its episode."""

    terminated: np.ndarray
    consecutive_steps: np.ndarray
    """How many rows, from this one on, are steps that follow each other without a break."""

    @classmethod
    def from_episode(cls, episode: Episode) -> Self:
        """Take an episode's steps, leaving out the middle of a long one."""
        length = len(episode.rewards)
        steps = np.arange(length)
        if length <= MAX_KEPT_STEPS:
            segments = [steps]
        else:
            half = MAX_KEPT_STEPS // 2
            segments = [steps[:half], steps[-half:]]
        kept = np.concatenate(segments)
        countdowns = [np.arange(len(segment), 0, -1) for segment in segments]
        return cls(
            observations=episode.observations[kept],
            actions=episode.actions[kept],
            rewards=episode.rewards[kept],
            next_observations=episode.observations[kept + 1],
            episode_starts=kept == 0,
            terminated=(kept == length - 1) & episode.terminated,
            consecutive_steps=np.concatenate(countdowns),
        )

    def extended(self, later: Transitions) -> Transitions:
        """Give these rows, followed by those of `later`."""
        return Transitions(*(np.concatenate(arrays) for arrays in zip(self, later, strict=True)))

    @property
    def running_rewards(self) -> np.ndarray:
        """The rewards, with that of each terminal step replaced by the mean of the other steps'.

        A terminal step's reward is for ending the episode, which `TerminationLimits` models.
        """
        nonterminal_rewards = self.rewards[~self.terminated]
        usual_reward = nonterminal_rewards.mean() if len(nonterminal_rewards) > 0 else 0
        return np.where(self.terminated, usual_reward, self.rewards)

    @property
    def model_targets(self) -> np.ndarray:
        """What a model learns to predict: the change in each observation, then the reward."""
        changes = self.next_observations - self.observations
        return np.column_stack([changes, self.running_rewards])


class RealSystem:
    """A black box: policies go in, recordings come out, and every episode is counted."""

    def __init__(self, rollout: Rollout, rng: np.random.Generator) -> None:
        if rollout.traits.hides_state:
            raise EvergymError(
                "a model-based learner needs observations that show the whole state, and these "
                f"of {rollout.env.id} do not; try cma-es, with a recurrent policy"
            )
        self._rollout = rollout
        self._rng = rng
        self.episodes = 0
        self.steps = 0
        self.transitions: Transitions | None = None  # None until an episode has been played

    def play(self, policy: Policy, explore: float = 0) -> tuple[float, bool]:
        """Play one real episode, and add its steps to `transitions`.

        Args:
            policy: The policy that acts.
            explore: The probability with which each action is replaced by a random one.

        Returns:
            The episode's return, and whether it solved the task.
        """
        env = self._rollout.env
        [seed] = draw_seeds(self._rng, 1)
        [episode] = self._rollout.record([Job(policy, env.task, seed, explore=explore)])
        self.episodes += 1
        self.steps += len(episode.rewards)
        transitions = Transitions.from_episode(episode)
        if self.transitions is None:
            self.transitions = transitions
        else:
            self.transitions = self.transitions.extended(transitions)

        threshold = env.reward_threshold
        reaches_threshold = threshold is not None and episode.score >= threshold
        return episode.score, episode.success or reaches_threshold

    def agent(self, policy: Policy) -> Agent:
        """Pair a policy with the real task for saving, so that a learner need not read that."""
        return Agent(policy, self._rollout.env.task)

    def state(self) -> dict[str, Any]:
        """Give the counts and the recordings, for a checkpoint."""
        return {"episodes": self.episodes, "steps": self.steps, "data": self.transitions}

    def restore(self, state: dict[str, Any]) -> None:
        """Continue from what `state` gave."""
        self.episodes = state["episodes"]
        self.steps = state["steps"]
        self.transitions = None if state["data"] is None else Transitions(*state["data"])
