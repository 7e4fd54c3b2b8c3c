"""The two parts of sb3-contrib's RecurrentPPO that are slow: its minibatches, and its LSTM loop."""

from collections.abc import Generator, Sequence
from typing import Any

import numpy as np
import torch
from sb3_contrib.common.recurrent.buffers import RecurrentRolloutBuffer
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.common.recurrent.type_aliases import RecurrentRolloutBufferSamples, RNNStates
from stable_baselines3.common.buffers import RolloutBuffer
from torch import Tensor, nn

from evergym.learning.sequences import State, run_lstm


class FusedPolicy(RecurrentActorCriticPolicy):
    @staticmethod
    def _process_sequence(
        features: Tensor, lstm_states: State, episode_starts: Tensor, lstm: nn.LSTM
    ) -> tuple[Tensor, Any]:
        lanes = lstm_states[0].shape[1]
        starts = episode_starts.view(lanes, -1) > 0
        if len(features) == lanes:  # one step, as when acting
            outputs, state = lstm(
                features[None], (lstm_states[0] * ~starts, lstm_states[1] * ~starts)
            )
            return outputs[0], state
        outputs, _ = run_lstm(lstm, features.view(*starts.shape, -1), starts, lstm_states)
        return outputs.flatten(0, 1), lstm_states  # training has no use for the last state


class StretchBuffer(RecurrentRolloutBuffer):
    """A minibatch is the whole of some environments' steps, so it needs no padding."""

    stops: Sequence[np.ndarray] = ()
    """In a trial, for each step: whether one of its episodes terminated."""

    def compute_returns_and_advantage(self, last_values: Tensor, dones: np.ndarray) -> None:
        """A return ends at such a step, though memory goes on. Otherwise a fall would cost nothing,
        since it only brings on the next episode.
        """
        starts = self.episode_starts
        if self.stops:
            self.episode_starts = np.maximum(starts, [starts[0], *self.stops[:-1]])
            dones = dones | self.stops[-1]
        super().compute_returns_and_advantage(last_values, dones)
        self.episode_starts = starts

    def reset(self) -> None:
        RolloutBuffer.reset(self)

    def add(self, *arguments: Any, lstm_states: RNNStates, **named: Any) -> None:  # type: ignore[override]
        if self.pos == 0:
            self.first_states = lstm_states
        RolloutBuffer.add(self, *arguments, **named)

    def get(  # type: ignore[override]
        self, batch_size: int | None = None
    ) -> Generator[RecurrentRolloutBufferSamples]:
        order, width = (
            np.random.permutation(self.n_envs),
            (batch_size or 0) // self.buffer_size or self.n_envs,
        )
        columns = (
            self.observations,
            self.actions,
            self.values,
            self.log_probs,
            self.advantages,
            self.returns,
            self.episode_starts,
        )
        for first in range(0, self.n_envs, width):
            lanes = order[first : first + width]
            seen, actions, values, log_probs, advantages, returns, starts = (
                self.to_torch(column.swapaxes(0, 1)[lanes], copy=False).flatten(0, 1)
                for column in columns
            )
            states = RNNStates(*((h[:, lanes], c[:, lanes]) for h, c in self.first_states))
            yield RecurrentRolloutBufferSamples(
                seen,
                actions.float(),
                values,
                log_probs,
                advantages,
                returns,
                states,
                starts,
                torch.ones_like(starts),
            )
