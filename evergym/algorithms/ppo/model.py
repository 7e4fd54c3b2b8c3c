"""Builds the Stable-Baselines3 model for a config, and exports its networks."""

import math
import warnings
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import RolloutBufferSamples
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor, nn

from evergym.algorithms.ppo.config import LearnerConfig
from evergym.algorithms.ppo.recurrent import FusedPolicy, StretchBuffer
from evergym.core.errors import EvergymError
from evergym.learning.functional import critic_network
from evergym.learning.sparse import InputLayer
from evergym.policies.network import Network

_PASSED_ON = {
    *("n_steps", "batch_size", "n_epochs", "learning_rate", "gamma", "gae_lambda"),
    *("clip_range", "ent_coef", "vf_coef", "max_grad_norm", "device"),
}


class Encoder(BaseFeaturesExtractor):
    def __init__(
        self, observation_space: Space[Any], units: int, activation: type[nn.Module]
    ) -> None:
        super().__init__(observation_space, units)
        self.layer, self.activation = (
            InputLayer(spaces.flatdim(observation_space), units),
            activation(),
        )

    def forward(self, observations: Tensor) -> Any:
        return self.activation(self.layer(observations))


class _Buffer(RolloutBuffer):
    """The same minibatches. `take` gathers rows several times as fast as indexing."""

    def _get_samples(self, batch_inds: np.ndarray, env: Any = None) -> RolloutBufferSamples:
        numbers = self.values, self.log_probs, self.advantages, self.returns
        columns = self.observations, self.actions, *(own.ravel() for own in numbers)
        seen, actions, *rest = (self.to_torch(own.take(batch_inds, 0), False) for own in columns)
        return RolloutBufferSamples(seen, actions.float(), *rest)


def arguments(config: LearnerConfig) -> dict[str, Any]:
    """Those of `PPO` or `RecurrentPPO`, after the policy and the environment."""
    activation = nn.ReLU if config.relu else nn.Tanh
    policy: dict[str, Any] = {
        "net_arch": list(config.hidden),
        "activation_fn": activation,
        "log_std_init": config.log_std_init,
        "optimizer_kwargs": {"eps": 1e-5, "fused": True},
    }
    if config.encoder:
        policy["features_extractor_class"] = Encoder
        policy["features_extractor_kwargs"] = {"units": config.encoder, "activation": activation}
    if config.recurrent:
        policy["lstm_hidden_size"] = config.lstm_hidden_size
        policy |= {
            "shared_lstm": config.critic == "shared",
            "enable_critic_lstm": config.critic == "lstm",
        }
    return config.model_dump(include=_PASSED_ON) | {"policy_kwargs": policy}


def build(config: LearnerConfig, env: VecEnv) -> Any:
    space = env.action_space
    if len(space.shape or ()) > 1 and not isinstance(space, spaces.Box):
        raise EvergymError(f"PPO needs discrete actions to be flat, not {space}")
    model: Any
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "You are trying to run .* on the GPU|You have specified a mini-batch"
        )
        if config.recurrent:
            model = RecurrentPPO(FusedPolicy, env, **arguments(config))
            names = "gae_lambda", "gamma", "n_envs"
            shared = {name: getattr(model, name) for name in names}
            model.rollout_buffer = StretchBuffer(
                config.n_steps, env.observation_space, space, (0, 0, 0, 0), model.device, **shared
            )
        else:
            model = PPO("MlpPolicy", env, rollout_buffer_class=_Buffer, **arguments(config))
    model._update_info_buffer = lambda *_: None  # the environment keeps the episodes' statistics
    model.set_logger(Logger(None, []))
    return model


def network(
    config: LearnerConfig, observation_space: Space[Any], action_space: Space[Any]
) -> Network:
    first, memory = (
        [config.encoder] * bool(config.encoder),
        [config.lstm_hidden_size] * config.recurrent,
    )
    return Network(
        observation_space,
        action_space,
        [*first, *memory, *config.hidden],
        normalised=config.normalise,
        lstm=len(first) if memory else None,
        relu=config.relu,
        clipped=True,
        samples=not isinstance(action_space, spaces.Box),
    )


def critic(actor: Network, config: LearnerConfig) -> Network:
    hidden, lstm = list(actor.hidden), actor.lstm
    if lstm is not None and config.critic == "feedforward":
        del hidden[lstm]
        lstm = None
    return critic_network(actor, hidden, lstm)


def _layers(policy: Any, lstm: Any, linears: Iterable[Any]) -> list[Tensor]:
    """In the order of `Network`."""
    parts: list[Tensor] = []
    if isinstance(encoder := policy.features_extractor, Encoder):
        parts += [encoder.layer.weight, encoder.layer.bias]
    if lstm is not None:
        parts += [lstm.weight_ih_l0.T, lstm.weight_hh_l0.T, lstm.bias_ih_l0 + lstm.bias_hh_l0]
    return parts + [part for layer in linears for part in (layer.weight.T, layer.bias)]


def _actor_layers(policy: Any) -> list[Tensor]:
    linears = *policy.mlp_extractor.policy_net[::2], policy.action_net
    return _layers(policy, getattr(policy, "lstm_actor", None), linears)


@torch.no_grad()
def set_actor_weights(model: Any, network: Network, weights: Tensor) -> None:
    parts, lstm = _actor_layers(model.policy), getattr(model.policy, "lstm_actor", None)
    if lstm is not None and network.lstm is not None:  # its two biases are one in a `Network`
        parts[2 * network.lstm + 2] = lstm.bias_ih_l0
        lstm.bias_hh_l0.zero_()
    if isinstance(model.action_space, spaces.MultiBinary):
        rest, pairs = weights.tensor_split([-math.prod(network.matrices[-1])])
        weights = torch.cat([rest, pairs.view(-1, 2).diff().flatten()])
    for part, own in zip(parts, weights.split([part.numel() for part in parts]), strict=True):
        part.copy_(own.view(part.shape))


@torch.no_grad()
def actor_weights(model: Any) -> Tensor:
    parts = _actor_layers(model.policy)
    if isinstance(model.action_space, spaces.MultiBinary):  # a logit becomes the outputs 0 and it
        parts[-2:] = (torch.stack([0 * part, part], dim=-1) for part in parts[-2:])
    return torch.cat([part.flatten() for part in parts])


@torch.no_grad()
def critic_weights(model: Any) -> Tensor:
    policy, lstm = model.policy, None
    linears = [*policy.mlp_extractor.value_net[::2], policy.value_net]
    if isinstance(policy, FusedPolicy):
        lstm = policy.lstm_actor if policy.shared_lstm else policy.lstm_critic
        if lstm is None:  # a linear layer with no activation stands in for it, and joins the next
            first: Any = policy.critic
            weight, bias = linears[0].weight @ first.weight, linears[0](first.bias)
            linears[0] = SimpleNamespace(weight=weight, bias=bias)
    return torch.cat([part.flatten() for part in _layers(policy, lstm, linears)])
