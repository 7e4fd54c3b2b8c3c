"""A strategy's side of an episode in each of its lanes: it acts, and is told what came of it."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from evergym.core.actions import ActionCheck, cast_actions
from evergym.core.errors import EvergymError
from evergym.core.spaces import check_finite, flatten_observations
from evergym.core.strategy import Experience, Strategy

MAX_EXPERIENCE = 2**27  # numbers in the observations of one episode of all lanes


class Seat:
    def __init__(
        self,
        strategy: Strategy,
        observation_space: Space[Any],
        action_space: Space[Any],
        observations: Any,
        count: int,
    ) -> None:
        """`observations` are the episodes' first."""
        self.strategy, self._spaces = strategy, (observation_space, action_space)
        self._checked, self.running = ActionCheck(action_space, (count,)), np.ones(count, bool)
        self._rewards, self._returns = np.zeros(count), np.zeros(count)
        self._lengths = np.zeros(count, np.int64)
        self._columns: tuple[list[np.ndarray], ...] = [], [], []
        self._see(observations)

    def _see(self, observations: Any) -> None:
        self._observations = observations
        if self.strategy.needs_steps:
            seen = flatten_observations(self._spaces[0], observations)[0]
            check_finite(seen)
            self._columns[0].append(seen.copy())
            if len(self._columns[0]) * seen.size > MAX_EXPERIENCE:
                raise EvergymError(
                    f"an episode in each of {len(seen)} lanes holds over {MAX_EXPERIENCE:,} "
                    "numbers; lower max_episode_steps"
                )

    def act(self) -> np.ndarray:
        """An action within the space for each lane."""
        actions = self._checked(self.strategy.act(self._observations, self._rewards, self.running))
        if self.strategy.needs_steps:
            self._columns[1].append(actions.copy())
        if isinstance(space := self._spaces[1], spaces.Box):
            actions = np.minimum(np.maximum(actions, space.low), space.high)
        return cast_actions(space, actions)

    def settle(self, observations: Any, rewards: np.ndarray, ended: np.ndarray) -> None:
        """Take in the results of a step."""
        self._rewards = np.where(self.running, rewards, 0)
        self._returns += self._rewards
        self._lengths += self.running
        self.running = self.running & ~ended
        if self.strategy.needs_steps:
            self._columns[2].append(self._rewards)
        self._see(observations)

    def finish(self, terminated: np.ndarray, successes: np.ndarray, ends_round: bool) -> Experience:
        """The episodes, which the strategy learns from."""
        if not np.isfinite(self._returns).all():
            raise EvergymError("the environment gave a reward that is not finite")
        blank = np.zeros((len(self._returns), 0))
        seen, taken, got = (np.stack(own, 1) if own else blank for own in self._columns)
        ends = self._returns, self._lengths, terminated.copy(), successes.copy()
        self.strategy.learn(episodes := Experience(seen, taken, got, *ends, ends_round))
        return episodes
