"""Converts between a Stable-Baselines3 model's layers and a `Network`'s flat weights."""

import math
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

import torch
from gymnasium import Space, spaces
from torch import Tensor

from evergym.algorithms.ppo.config import LearnerConfig
from evergym.algorithms.ppo.networks import Encoder, FusedLSTMPolicy
from evergym.learning import functional
from evergym.policies.network import Network


def actor_network(
    config: LearnerConfig, observation_space: Space[Any], action_space: Space[Any]
) -> Network:
    """Return the architecture of the model's actor: its encoder, LSTM and hidden layers."""
    hidden = []
    lstm_layer = None
    if config.encoder:
        hidden.append(config.encoder)
    if config.recurrent:
        lstm_layer = len(hidden)
        hidden.append(config.lstm_hidden_size)
    hidden += config.hidden
    return Network(
        observation_space,
        action_space,
        hidden,
        normalised=config.normalise,
        lstm=lstm_layer,
        relu=config.relu,
        clipped=True,
        samples=not isinstance(action_space, spaces.Box),
    )


def critic_network(config: LearnerConfig, actor: Network) -> Network:
    """Return the architecture of the model's critic, which may lack the actor's LSTM."""
    hidden = list(actor.hidden)
    lstm_layer = actor.lstm
    if lstm_layer is not None and config.critic == "feedforward":
        del hidden[lstm_layer]
        lstm_layer = None
    return functional.critic_network(actor, hidden, lstm_layer)


@torch.no_grad()
def actor_weights(model: Any) -> Tensor:
    """Return a copy of the actor's weights, laid out for `actor_network`."""
    tensors = _actor_tensors(model.policy)
    if isinstance(model.action_space, spaces.MultiBinary):
        # The model has one logit for each switch. A `Network` has two outputs: 0, and that logit.
        output_layer = tensors[-2:]
        tensors[-2:] = [torch.stack([0 * tensor, tensor], dim=-1) for tensor in output_layer]
    return torch.cat([tensor.flatten() for tensor in tensors])


@torch.no_grad()
def set_actor_weights(model: Any, network: Network, weights: Tensor) -> None:
    """Copy weights that are laid out for `network` into the model's actor."""
    tensors = _actor_tensors(model.policy)
    if network.lstm is not None:
        # Torch's LSTM has two biases, and a `Network` has their sum, so the first takes it all.
        lstm = model.policy.lstm_actor
        bias_index = 2 * network.lstm + 2  # after two tensors for each earlier layer, and two here
        tensors[bias_index] = lstm.bias_ih_l0
        lstm.bias_hh_l0.zero_()
    if isinstance(model.action_space, spaces.MultiBinary):
        # A switch's logit is the difference of its two outputs.
        hidden_layers, output_layer = weights.tensor_split([-math.prod(network.matrices[-1])])
        weights = torch.cat([hidden_layers, output_layer.view(-1, 2).diff().flatten()])
    sizes = [tensor.numel() for tensor in tensors]
    for tensor, values in zip(tensors, weights.split(sizes), strict=True):
        tensor.copy_(values.view(tensor.shape))


@torch.no_grad()
def critic_weights(model: Any) -> Tensor:
    """Return a copy of the critic's weights, laid out for `critic_network`."""
    policy = model.policy
    linear_layers = [*policy.mlp_extractor.value_net[::2], policy.value_net]
    lstm = None
    if isinstance(policy, FusedLSTMPolicy):
        lstm = policy.lstm_actor if policy.shared_lstm else policy.lstm_critic
        if lstm is None:
            # sb3-contrib puts a linear layer with no activation in the LSTM's place.
            linear_layers[0] = _compose(policy.critic, linear_layers[0])
    return torch.cat([tensor.flatten() for tensor in _network_tensors(policy, lstm, linear_layers)])


def _compose(first: Any, second: Any) -> SimpleNamespace:
    """Return the weight and bias of the one linear layer that does what two do in turn."""
    return SimpleNamespace(weight=second.weight @ first.weight, bias=second(first.bias))


def _actor_tensors(policy: Any) -> list[Tensor]:
    linear_layers = [*policy.mlp_extractor.policy_net[::2], policy.action_net]
    return _network_tensors(policy, getattr(policy, "lstm_actor", None), linear_layers)


def _network_tensors(policy: Any, lstm: Any, linear_layers: Iterable[Any]) -> list[Tensor]:
    """List the matrices and biases of the encoder, LSTM and linear layers, as a `Network` does."""
    tensors: list[Tensor] = []
    encoder = policy.features_extractor
    if isinstance(encoder, Encoder):
        tensors += [encoder.layer.weight, encoder.layer.bias]
    if lstm is not None:
        tensors += [lstm.weight_ih_l0.T, lstm.weight_hh_l0.T, lstm.bias_ih_l0 + lstm.bias_hh_l0]
    for layer in linear_layers:
        tensors += [layer.weight.T, layer.bias]
    return tensors
