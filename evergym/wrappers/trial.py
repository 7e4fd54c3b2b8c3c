"""Trials, for RL²: several episodes joined into one, so that a policy's memory spans them."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from evergym.core.errors import EvergymError
from evergym.core.limits import checked_count
from evergym.core.simulator import HOLD, RESET, STEP, Simulator
from evergym.core.spaces import flatten_observations
from evergym.core.wrapper import Wrapper
from evergym.wrappers.schedules import MAX_EPISODES

_LARGEST = np.finfo(np.float32).max


def trial_space(observation_space: Space[Any], action_space: Space[Any]) -> spaces.Box:
    """The flat observation, then the last action and reward, and 1 if they ended an episode."""
    if not observation_space.is_np_flattenable:
        raise EvergymError(f"a trial cannot extend {observation_space}: its size is not fixed")
    seen: Any = spaces.flatten_space(observation_space)
    done: Any = spaces.flatten_space(action_space)
    low = np.r_[seen.low, np.minimum(done.low, 0), -_LARGEST, 0]
    high = np.r_[seen.high, np.maximum(done.high, 0), _LARGEST, 1]
    return spaces.Box(low.astype(np.float32), high.astype(np.float32))


def feedback(space: Space[Any], actions: Any, rewards: np.ndarray, ended: Any) -> np.ndarray:
    """The entries that a trial adds to each lane's observation."""
    rows = flatten_observations(space, actions)[0]
    if isinstance(space, spaces.Box):
        rows = rows.clip(space.low.ravel(), space.high.ravel())
    return np.column_stack([rows, rewards, np.broadcast_to(ended, len(rows))])


class Trial(Wrapper):
    """Joins episodes into one, and shows the last action, reward and done flag.

    A trial has `episodes` episodes or, by default, one whole pass of a drift. Each is cut at the
    environment's own step limit, and at `steps`.
    """

    def __init__(
        self, inner: Simulator, episodes: int | None = None, steps: int | None = None
    ) -> None:
        super().__init__(inner)
        self._follows, self.drift, self.joins_episodes = episodes is None, None, True
        if episodes is None:
            if not inner.drift:
                raise EvergymError("without a drift, a trial needs its `episodes`, as in trial(3)")
            episodes = inner.drift.episodes
        self.episodes = checked_count("episodes", episodes, MAX_EPISODES)
        self.episode_steps = steps if steps is None else checked_count("steps", steps, 2**62)
        self.observation_space = trial_space(inner.observation_space, inner.action_space)
        self._own = spaces.flatdim(inner.observation_space)
        count, size = inner.num_lanes, spaces.flatdim(inner.action_space)
        if inner.observation_names:
            added = *(f"last_action_{n}" for n in range(size)), "last_reward", "done"
            self.observation_names = (*inner.observation_names, *added)
        if inner.observation_scale:
            self.observation_scale = (*inner.observation_scale, *[1] * (size + 2))
        self.observations = np.zeros((count, *self.observation_space.shape), np.float32)
        self.rewards = np.zeros(count)
        self.terminated, self.truncated, self._stopped = (np.zeros(count, bool) for _ in range(3))
        # Each lane's episode, its steps so far, and the episode that its next trial begins with.
        self._episode, self._steps, self._first = (np.zeros(count, np.int64) for _ in range(3))

    @property
    def infos(self) -> dict[str, np.ndarray]:
        return {
            **self.inner.infos,
            "trial_episode": self._episode,
            "episode_terminated": self._stopped,
        }

    def stagger(self) -> None:
        self._first[...] = np.arange(self.num_lanes) * self.episodes // self.num_lanes

    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        inner, stepped, begun = self.inner, orders == STEP, orders == RESET
        if begun.any():
            for lane in np.flatnonzero(begun & self._follows).tolist():
                inner.seek(lane, self._first.item(lane))
            self._episode[begun] = self._first[begun]
            self._first[begun] = self._steps[begun] = self.observations[begun] = 0
        inner.advance(orders, actions)
        self._steps += stepped
        cut = inner.truncated | (self._steps >= (self.episode_steps or np.inf))
        ended, moved = stepped & (inner.terminated | cut), orders != HOLD
        goes_on = ended & (self._episode + 1 < self.episodes)
        np.copyto(self.rewards, inner.rewards, where=moved)
        np.copyto(self._stopped, inner.terminated, where=moved)
        np.copyto(self.terminated, inner.terminated & ~goes_on, where=moved)
        np.copyto(self.truncated, cut & ~goes_on, where=moved)
        if actions is not None:
            added = feedback(inner.action_space, actions, self.rewards, ended)
            np.copyto(self.observations[:, self._own :], added, where=stepped[:, None])
        if goes_on.any():
            self._episode += goes_on
            self._steps[goes_on] = 0
            inner.advance(goes_on * np.uint8(RESET), None)
        self.observations[:, : self._own] = flatten_observations(
            inner.observation_space, inner.observations
        )[0]

    def _arrays(self) -> dict[str, np.ndarray]:
        names = "observations", "rewards", "terminated", "truncated"
        return {
            name: getattr(self, name)
            for name in (*names, "_stopped", "_episode", "_steps", "_first")
        }

    def state(self) -> dict[str, Any] | None:
        return (inner := self.inner.state()) and {"inner": inner, **self._arrays()}

    def restore(self, state: dict[str, Any]) -> None:
        self.inner.restore(state["inner"])
        for name, array in self._arrays().items():
            array[...] = state[name]
