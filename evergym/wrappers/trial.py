"""Trials, for RL²: several episodes joined into one, so that a policy's memory spans them."""

from typing import Any, override

import numpy as np
from gymnasium import Space, spaces

from evergym.core.errors import EvergymError
from evergym.core.limits import MAX_EPISODES, MAX_STEPS, checked_count
from evergym.core.simulator import HOLD, RESET, STEP, Simulator
from evergym.core.spaces import flatten_observations
from evergym.core.wrapper import Wrapper

_MAX_REWARD = np.finfo(np.float32).max


def trial_space(observation_space: Space[Any], action_space: Space[Any]) -> spaces.Box:
    """Return a trial's observation space: the flat observation, and then its `feedback_entries`."""
    if not observation_space.is_np_flattenable:
        raise EvergymError(f"a trial cannot extend {observation_space}: its size is not fixed")
    observation_box: Any = spaces.flatten_space(observation_space)
    action_box: Any = spaces.flatten_space(action_space)
    # The last action is all zeros before a trial's first step, so its bounds must include zero.
    low = np.r_[observation_box.low, np.minimum(action_box.low, 0), -_MAX_REWARD, 0]
    high = np.r_[observation_box.high, np.maximum(action_box.high, 0), _MAX_REWARD, 1]
    return spaces.Box(low.astype(np.float32), high.astype(np.float32))


def feedback_entries(
    space: Space[Any], actions: Any, rewards: np.ndarray, ended: Any
) -> np.ndarray:
    """Return the entries that a trial adds to each lane's observation.

    They are the last action (one-hot if it is discrete), the last reward, and the done flag.

    Args:
        space: The action space of one lane.
        actions: Each lane's last action.
        rewards: Each lane's last reward.
        ended: Whether that step ended an episode: a flag for each lane, or one for all.
    """
    flat_actions, _ = flatten_observations(space, actions)
    if isinstance(space, spaces.Box):
        flat_actions = flat_actions.clip(space.low.ravel(), space.high.ravel())
    return np.column_stack([flat_actions, rewards, np.broadcast_to(ended, len(flat_actions))])


class Trial(Wrapper):
    """Joins episodes into one, and shows the last action, reward and done flag.

    Args:
        inner: The simulator to wrap.
        episodes: The number of episodes in a trial. By default, a trial is one whole pass of the
            drift inside it.
        steps: The most steps in each episode. The inner simulator's step limit holds as well.
    """

    def __init__(
        self, inner: Simulator, episodes: int | None = None, steps: int | None = None
    ) -> None:
        super().__init__(inner)
        self.drift = None  # a drift now happens within each trial, and not between them
        self.joins_episodes = True
        self._is_one_pass = episodes is None
        if episodes is None:
            if not inner.drift:
                raise EvergymError("without a drift, a trial needs its `episodes`, as in trial(3)")
            episodes = inner.drift.episodes
        self.episodes = checked_count("episodes", episodes, MAX_EPISODES)
        self.episode_steps = None if steps is None else checked_count("steps", steps, MAX_STEPS)

        self.observation_space = trial_space(inner.observation_space, inner.action_space)
        self._inner_size = spaces.flatdim(inner.observation_space)
        action_size = spaces.flatdim(inner.action_space)
        feedback_names = [f"last_action_{index}" for index in range(action_size)]
        feedback_names += ["last_reward", "done"]
        if inner.observation_names:
            self.observation_names = (*inner.observation_names, *feedback_names)
        if inner.observation_scale:
            self.observation_scale = (*inner.observation_scale, *[1] * len(feedback_names))

        num_lanes = inner.num_lanes
        self.observations = np.zeros((num_lanes, *self.observation_space.shape), np.float32)
        self.rewards = np.zeros(num_lanes)
        self.terminated = np.zeros(num_lanes, bool)
        self.truncated = np.zeros(num_lanes, bool)
        self._episode_terminated = np.zeros(num_lanes, bool)
        self._episode_indices = np.zeros(num_lanes, np.int64)
        self._episode_lengths = np.zeros(num_lanes, np.int64)
        # The episode that each lane's next trial begins with. Only `stagger` moves it from 0.
        self._first_episodes = np.zeros(num_lanes, np.int64)

    @property
    @override
    def infos(self) -> dict[str, np.ndarray]:
        return {
            **self.inner.infos,
            "trial_episode": self._episode_indices,
            "episode_terminated": self._episode_terminated,
        }

    @override
    def stagger(self) -> None:
        self._first_episodes[...] = np.arange(self.num_lanes) * self.episodes // self.num_lanes

    @override
    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        inner = self.inner
        is_stepped = orders == STEP
        is_reset = orders == RESET
        is_active = orders != HOLD

        # A reset begins a new trial.
        if is_reset.any():
            for lane in np.flatnonzero(is_reset & self._is_one_pass).tolist():
                inner.seek(lane, self._first_episodes.item(lane))
            self._episode_indices[is_reset] = self._first_episodes[is_reset]
            self._first_episodes[is_reset] = 0
            self._episode_lengths[is_reset] = 0
            self.observations[is_reset] = 0

        inner.advance(orders, actions)
        self._episode_lengths += is_stepped

        # The end of an episode ends the trial only if it is the last one.
        truncated = inner.truncated | (self._episode_lengths >= (self.episode_steps or np.inf))
        episode_ended = is_stepped & (inner.terminated | truncated)
        begins_next_episode = episode_ended & (self._episode_indices + 1 < self.episodes)
        np.copyto(self.rewards, inner.rewards, where=is_active)
        np.copyto(self._episode_terminated, inner.terminated, where=is_active)
        np.copyto(self.terminated, inner.terminated & ~begins_next_episode, where=is_active)
        np.copyto(self.truncated, truncated & ~begins_next_episode, where=is_active)
        if actions is not None:
            entries = feedback_entries(inner.action_space, actions, self.rewards, episode_ended)
            np.copyto(self.observations[:, self._inner_size :], entries, where=is_stepped[:, None])

        # The next episode's first observation is shown beside the feedback of the step before it.
        if begins_next_episode.any():
            self._episode_indices += begins_next_episode
            self._episode_lengths[begins_next_episode] = 0
            inner.advance(begins_next_episode * np.uint8(RESET), None)
        flat_observations, _ = flatten_observations(inner.observation_space, inner.observations)
        self.observations[:, : self._inner_size] = flat_observations

    def _saved_arrays(self) -> dict[str, np.ndarray]:
        """Return the trial's live arrays, under the keys that checkpoints use."""
        return {
            "observations": self.observations,
            "rewards": self.rewards,
            "terminated": self.terminated,
            "truncated": self.truncated,
            "_stopped": self._episode_terminated,
            "_episode": self._episode_indices,
            "_steps": self._episode_lengths,
            "_first": self._first_episodes,
        }

    @override
    def state(self) -> dict[str, Any] | None:
        inner_state = self.inner.state()
        if inner_state is None:
            return None
        return {"inner": inner_state, **self._saved_arrays()}

    @override
    def restore(self, state: dict[str, Any]) -> None:
        self.inner.restore(state["inner"])
        for key, array in self._saved_arrays().items():
            array[...] = state[key]
