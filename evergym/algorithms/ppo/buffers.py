"""Rollout buffers that make their minibatches more quickly than Stable-Baselines3's do."""

from collections.abc import Generator, Sequence
from typing import Any, override

import numpy as np
import torch
from sb3_contrib.common.recurrent.buffers import RecurrentRolloutBuffer
from sb3_contrib.common.recurrent.type_aliases import RecurrentRolloutBufferSamples, RNNStates
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.type_aliases import RolloutBufferSamples
from torch import Tensor


class FastRolloutBuffer(RolloutBuffer):
    """Gives the stock minibatches. `take` gathers their rows several times as fast as indexing."""

    @override
    def _get_samples(self, batch_inds: np.ndarray, env: Any = None) -> RolloutBufferSamples:
        def take(column: np.ndarray) -> Tensor:
            return self.to_torch(column.take(batch_inds, 0), copy=False)

        return RolloutBufferSamples(
            observations=take(self.observations),
            actions=take(self.actions).float(),
            old_values=take(self.values.ravel()),
            old_log_prob=take(self.log_probs.ravel()),
            advantages=take(self.advantages.ravel()),
            returns=take(self.returns.ravel()),
        )


class SequenceRolloutBuffer(RecurrentRolloutBuffer):
    """A recurrent buffer whose minibatches are the whole sequences of some environments.

    So they need no padding, and only the LSTM's states at the first step are kept.
    """

    episode_terminations: Sequence[np.ndarray] = ()
    """For each step of an RL² trial: whether one of the trial's episodes terminated there."""

    @override
    def reset(self) -> None:
        RolloutBuffer.reset(self)

    @override
    def add(self, *args: Any, lstm_states: RNNStates, **kwargs: Any) -> None:  # type: ignore[override]
        if self.pos == 0:
            self.first_lstm_states = lstm_states
        RolloutBuffer.add(self, *args, **kwargs)

    @override
    def compute_returns_and_advantage(self, last_values: Tensor, dones: np.ndarray) -> None:
        """Estimate advantages, ending a return wherever an episode terminates within a trial.

        Memory goes on there. Were the return to go on too, a fall would cost nothing, since it only
        brings on the next episode.
        """
        trial_starts = self.episode_starts
        if self.episode_terminations:
            *earlier_terminations, last_terminations = self.episode_terminations
            self.episode_starts = np.maximum(trial_starts, [trial_starts[0], *earlier_terminations])
            dones = dones | last_terminations
        super().compute_returns_and_advantage(last_values, dones)
        self.episode_starts = trial_starts

    @override
    def get(  # type: ignore[override]
        self, batch_size: int | None = None
    ) -> Generator[RecurrentRolloutBufferSamples]:
        order = np.random.permutation(self.n_envs)
        lanes_per_batch = batch_size // self.buffer_size if batch_size else self.n_envs
        for first in range(0, self.n_envs, lanes_per_batch):
            yield self._sequences_of(order[first : first + lanes_per_batch])

    def _sequences_of(self, lanes: np.ndarray) -> RecurrentRolloutBufferSamples:
        def take(column: np.ndarray) -> Tensor:
            return self.to_torch(column.swapaxes(0, 1)[lanes], copy=False).flatten(0, 1)

        states = [(hidden[:, lanes], cell[:, lanes]) for hidden, cell in self.first_lstm_states]
        episode_starts = take(self.episode_starts)
        return RecurrentRolloutBufferSamples(
            observations=take(self.observations),
            actions=take(self.actions).float(),
            old_values=take(self.values),
            old_log_prob=take(self.log_probs),
            advantages=take(self.advantages),
            returns=take(self.returns),
            lstm_states=RNNStates(*states),
            episode_starts=episode_starts,
            mask=torch.ones_like(episode_starts),
        )
