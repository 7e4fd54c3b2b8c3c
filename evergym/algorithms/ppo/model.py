"""Builds the Stable-Baselines3 model that a config describes."""

import warnings
from typing import Any

from gymnasium import spaces
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv
from torch import nn

from evergym.algorithms.ppo.buffers import FastRolloutBuffer, SequenceRolloutBuffer
from evergym.algorithms.ppo.config import LearnerConfig
from evergym.algorithms.ppo.networks import Encoder, FusedLSTMPolicy
from evergym.core.errors import EvergymError

_SB3_SETTINGS = {
    "n_steps",
    "batch_size",
    "n_epochs",
    "learning_rate",
    "gamma",
    "gae_lambda",
    "clip_range",
    "ent_coef",
    "vf_coef",
    "max_grad_norm",
    "device",
}


def sb3_arguments(config: LearnerConfig) -> dict[str, Any]:
    """Return the keyword arguments of `PPO` or `RecurrentPPO`, after the policy and the env."""
    activation = nn.ReLU if config.relu else nn.Tanh
    policy_kwargs: dict[str, Any] = {
        "net_arch": list(config.hidden),
        "activation_fn": activation,
        "log_std_init": config.log_std_init,
        "optimizer_kwargs": {"eps": 1e-5, "fused": True},
    }
    if config.encoder:
        policy_kwargs |= {
            "features_extractor_class": Encoder,
            "features_extractor_kwargs": {"units": config.encoder, "activation": activation},
        }
    if config.recurrent:
        policy_kwargs |= {
            "lstm_hidden_size": config.lstm_hidden_size,
            "shared_lstm": config.critic == "shared",
            "enable_critic_lstm": config.critic == "lstm",
        }
    return config.model_dump(include=_SB3_SETTINGS) | {"policy_kwargs": policy_kwargs}


def build_model(config: LearnerConfig, env: VecEnv) -> Any:
    """Create a `PPO` or a `RecurrentPPO` that has our quicker parts, and prints nothing."""
    space = env.action_space
    if len(space.shape or ()) > 1 and not isinstance(space, spaces.Box):
        raise EvergymError(f"PPO needs discrete actions to be flat, not {space}")
    model: Any
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "You are trying to run .* on the GPU|You have specified a mini-batch"
        )
        if config.recurrent:
            model = _build_recurrent_model(config, env)
        else:
            model = PPO(
                "MlpPolicy", env, rollout_buffer_class=FastRolloutBuffer, **sb3_arguments(config)
            )
    model._update_info_buffer = lambda *_: None  # the environment keeps the episodes' statistics
    model.set_logger(Logger(folder=None, output_formats=[]))
    return model


def _build_recurrent_model(config: LearnerConfig, env: VecEnv) -> RecurrentPPO:
    model = RecurrentPPO(FusedLSTMPolicy, env, **sb3_arguments(config))
    model.rollout_buffer = SequenceRolloutBuffer(
        config.n_steps,
        env.observation_space,
        env.action_space,
        hidden_state_shape=(0, 0, 0, 0),  # it keeps no state for each step
        device=model.device,
        gae_lambda=model.gae_lambda,
        gamma=model.gamma,
        n_envs=model.n_envs,
    )
    return model
