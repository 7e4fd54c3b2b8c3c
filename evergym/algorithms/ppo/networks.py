"""Quicker parts for Stable-Baselines3's policies: a sparse first layer, and a fused LSTM."""

from typing import Any, override

from gymnasium import Space, spaces
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from evergym.learning.lstm import LSTMState, run_lstm
from evergym.learning.sparse import SparseInputLinear


class Encoder(BaseFeaturesExtractor):
    """The first layer that the actor and the critic share. It skips inputs that are zero."""

    def __init__(
        self, observation_space: Space[Any], units: int, activation: type[nn.Module]
    ) -> None:
        super().__init__(observation_space, units)
        self.layer = SparseInputLinear(spaces.flatdim(observation_space), units)
        self.activation = activation()

    @override
    def forward(self, observations: Tensor) -> Any:
        return self.activation(self.layer(observations))


class FusedLSTMPolicy(RecurrentActorCriticPolicy):
    """sb3-contrib's recurrent policy, with torch's fused LSTM in place of a loop over steps."""

    @staticmethod
    @override
    def _process_sequence(
        features: Tensor, lstm_states: LSTMState, episode_starts: Tensor, lstm: nn.LSTM
    ) -> tuple[Tensor, Any]:
        hidden, cell = lstm_states
        num_lanes = hidden.shape[1]
        starts = episode_starts.view(num_lanes, -1) > 0
        if len(features) == num_lanes:  # one step, as when acting
            outputs, next_states = lstm(features[None], (hidden * ~starts, cell * ~starts))
            return outputs[0], next_states
        outputs, _ = run_lstm(lstm, features.view(*starts.shape, -1), starts, lstm_states)
        return outputs.flatten(0, 1), lstm_states  # training has no use for the last state
