"""Runs Stable-Baselines3's PPO one iteration at a time, and gives all of its state as arrays."""

import contextlib
from collections.abc import Iterator
from typing import Any, override

import numpy as np
import torch
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecNormalize
from torch.distributions import Distribution

from evergym.algorithms.ppo.config import LearnerConfig
from evergym.algorithms.ppo.environment import TrainingEnv
from evergym.algorithms.ppo.episode_statistics import EPISODE_COLUMNS
from evergym.algorithms.ppo.model import build_model
from evergym.algorithms.ppo.weights import (
    actor_network,
    actor_weights,
    critic_network,
    critic_weights,
    set_actor_weights,
)
from evergym.bonuses.callback import Curiosity
from evergym.core.environment import Environment
from evergym.core.errors import EvergymError
from evergym.learning.actor_critic import ActorCritic
from evergym.learning.adam import adam_state, restore_adam
from evergym.learning.devices import check_device, one_thread, to_arrays, to_tensors
from evergym.learning.moments import VARIANCE_FLOOR, RunningMoments
from evergym.learning.seeding import seed_globally
from evergym.policies.forward import MAX_DEVIATIONS
from evergym.policies.policy import Policy

MAX_BUFFER_SIZE = 2**28  # numbers in an iteration's observations


class PPOLearner:
    """A Stable-Baselines3 model with its environments, its normalisers and any bonus.

    Args:
        config: PPO's settings.
        env: The environment to train on.
        threads: The number of threads for stepping the environments, and for training.
        rng: The source of all randomness, from which torch's and NumPy's generators are seeded.
    """

    def __init__(
        self, config: LearnerConfig, env: Environment, threads: int, rng: np.random.Generator
    ) -> None:
        self.config = config
        self.rng = rng
        bonus = config.intrinsic_bonus()
        check_device(config.device)
        self.env = TrainingEnv(env, config.num_envs, threads)
        simulator = self.env.simulator
        self.network = actor_network(config, simulator.observation_space, simulator.action_space)
        buffer_size = config.steps_per_iteration * self.network.num_inputs
        if buffer_size > MAX_BUFFER_SIZE:
            raise EvergymError(
                f"an iteration would hold {buffer_size:,} numbers, and the limit is "
                f"{MAX_BUFFER_SIZE:,}; lower num_envs or n_steps"
            )
        self.moments: dict[str, RunningMoments] = {}
        """The running moments of observations and returns, under `VecNormalize`'s names."""

        self.vec_normalize: VecNormalize | None = None
        if config.normalise or config.normalise_rewards:
            self.vec_normalize = self._normalised_env()
        with self._training_context():
            self.model = build_model(config, self.vec_normalize or self.env)
        self.callbacks: list[BaseCallback] = [_ThreadSwitch(threads)]
        self.curiosity: Curiosity | None = None
        if bonus is not None:
            self.curiosity = Curiosity(bonus)
            self.curiosity.rng = rng
            self.curiosity.init_callback(self.model)
            self.callbacks.append(self.curiosity)

    def _normalised_env(self) -> VecNormalize:
        """Wrap the environment to scale its observations or rewards by `moments`."""
        config = self.config
        wrapped: Any = VecNormalize(
            self.env,
            norm_obs=config.normalise,
            norm_reward=config.normalise_rewards,
            clip_obs=MAX_DEVIATIONS,
            gamma=config.gamma,
            epsilon=VARIANCE_FLOOR,
        )
        if config.normalise:
            self.moments["obs_rms"] = RunningMoments(shape=(self.network.num_inputs,))
            wrapped.obs_rms = self.moments["obs_rms"]
        self.moments["ret_rms"] = RunningMoments(shape=())
        wrapped.ret_rms = self.moments["ret_rms"]
        return wrapped

    @contextlib.contextmanager
    def _training_context(self) -> Iterator[None]:
        """Set torch's global state for Stable-Baselines3, and put it back afterwards."""
        # Distributions would check their numbers at every step. `learn` checks once, at its end.
        was_validating = Distribution._validate_args
        Distribution.set_default_validate_args(False)
        try:
            with one_thread(), seed_globally(self.rng):
                yield
        finally:
            Distribution.set_default_validate_args(was_validating)

    def learn(self, steps: int, rate_scale: float = 1) -> tuple[np.ndarray, dict[str, Any]]:
        """Collect one rollout, and train on it.

        Args:
            steps: The environment steps so far, which set the learning rate.
            rate_scale: A factor on that learning rate.

        Returns:
            A row of `EPISODE_COLUMNS` for each episode that ended, and the update's metrics.
        """
        env = self.env
        model = self.model
        learning_rate = rate_scale * self.config.learning_rate_at(steps)
        model.lr_schedule = lambda _: learning_rate
        env.finished_episodes = [np.zeros((0, len(EPISODE_COLUMNS)))]
        env.levels_gained = []
        env.episode_terminations = []
        model.rollout_buffer.episode_terminations = (
            env.episode_terminations
        )  # the rollout fills this list
        if not self.has_running_episodes:
            env.seed(int(self.rng.integers(2**62)))
        with self._training_context():
            # Asked for a single step, Stable-Baselines3 does one whole iteration.
            model.learn(1, self.callbacks, log_interval=None, reset_num_timesteps=False)
        if not all(parameter.isfinite().all() for parameter in model.policy.parameters()):
            raise EvergymError(
                "the network's weights are no longer finite: lower learning_rate, or check the "
                "environment's observations"
            )
        return np.vstack(env.finished_episodes), self._metrics()

    def _metrics(self) -> dict[str, Any]:
        logged = self.model.logger.name_to_value
        metrics = {"entropy": -logged["train/entropy_loss"], "approx_kl": logged["train/approx_kl"]}
        if self.curiosity is None or self.curiosity.bonus.extrinsic_weight:
            metrics["value_loss"] = logged["train/value_loss"]
        if self.curiosity is not None and self.curiosity.errors.any():
            errors = self.curiosity.errors
            metrics["model_error"] = errors.mean()
            levels_gained = np.array(self.env.levels_gained)
            if levels_gained.any():
                metrics["model_error_by_level"] = {
                    str(level): errors[levels_gained == level].mean()
                    for level in np.unique(levels_gained[levels_gained > 0])
                }
        return metrics

    @property
    def has_running_episodes(self) -> bool:
        """Whether the next iteration goes on with episodes that have begun."""
        return self.model._last_obs is not None

    def advantages(self) -> np.ndarray:
        """Return the advantages of the last iteration, indexed by [step, lane]."""
        advantages: np.ndarray = self.model.rollout_buffer.advantages
        if self.config.recurrent:
            return advantages
        # Stable-Baselines3 has laid its plain buffer out lane by lane, to train on it.
        return advantages.reshape(self.config.num_envs, -1).T

    def policy(self) -> Policy:
        """Return a copy of the actor as a policy, which runs without torch."""
        weights = to_arrays(actor_weights(self.model))
        env_weights = self.env.action_scale.weights_to_env(self.network, weights)
        return Policy(self.network, env_weights, self._observation_normaliser())

    def actor_critic(self) -> ActorCritic:
        """Return a copy of the actor and the critic, for a strategy to use."""
        config = self.config
        parameters = actor_weights(self.model)
        if hasattr(self.model.policy, "log_std"):
            parameters = torch.cat([parameters, self.model.policy.log_std.detach()])
        reward_scale = 1.0
        if config.normalise_rewards:
            reward_scale = float(self.moments["ret_rms"].std)
        return ActorCritic(
            actor=self.network,
            critic=critic_network(config, self.network),
            parameters=parameters,
            critic_weights=critic_weights(self.model),
            gamma=config.gamma,
            gae_lambda=config.gae_lambda,
            normaliser=self._observation_normaliser(),
            reward_scale=reward_scale,
        )

    def start_from(self, policy: Policy) -> None:
        """Take a trained policy's weights as the actor's, and its normaliser if it has one."""
        policy = policy.fitted_to(self.network)
        self._set_actor_weights(policy.weights)
        if self.config.normalise and policy.normaliser is not None:
            self.moments["obs_rms"].inherit(policy.normaliser)

    def _set_actor_weights(self, env_weights: np.ndarray) -> None:
        """Take weights whose outputs are in the environment's units."""
        weights = self.env.action_scale.weights_to_learner(self.network, env_weights)
        set_actor_weights(self.model, self.network, torch.tensor(weights))

    def _observation_normaliser(self) -> np.ndarray | None:
        """Return the observations' mean and standard deviation as two rows, if they are scaled."""
        return self.moments["obs_rms"].normaliser() if self.config.normalise else None

    def state(self) -> dict[str, Any]:
        """Return all that a checkpoint needs. Its arrays change as training goes on."""
        policy = self.model.policy
        curiosity = None
        if self.curiosity is not None:
            curiosity = to_arrays(self.curiosity.networks.state_dict())
        return {
            "policy": to_arrays(policy.state_dict()),
            "adam": to_arrays(adam_state(policy.optimizer)),
            "curiosity": curiosity,
            "moments": {name: moments.state() for name, moments in self.moments.items()},
            "episodes": self._running_episodes_state(),
            "scaled_actions": True,
        }

    def _running_episodes_state(self) -> dict[str, Any] | None:
        """Return the episodes in progress, or None if there are none or they cannot be saved."""
        if not self.has_running_episodes:
            return None
        simulator_state = self.env.simulator.state()
        if not simulator_state:
            return None
        lstm_states = tuple(self.model._last_lstm_states) if self.config.recurrent else ()
        return {
            "simulator": simulator_state,
            "running": self.env.running_totals,
            "observations": self.model._last_obs,
            "starts": self.model._last_episode_starts,
            "discounted": None if self.vec_normalize is None else self.vec_normalize.returns,
            "memory": to_arrays(lstm_states),
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Continue from what `state` gave."""
        policy = self.model.policy
        device = self.config.device
        policy.load_state_dict(to_tensors(state["policy"], device))
        restore_adam(policy.optimizer, to_tensors(state["adam"], device))
        if "scaled_actions" not in state and not self.env.action_scale.is_identity:
            # Release 0.1 learned in the environment's units.
            self._set_actor_weights(to_arrays(actor_weights(self.model)))
            radius = to_tensors(self.env.action_scale.radius, device)
            policy.log_std.detach().sub_(radius.log())
        if self.curiosity is not None:
            self.curiosity.networks.load_state_dict(to_tensors(state["curiosity"], device))
        for name, moments in self.moments.items():
            moments.restore(state["moments"][name])
        self.model._last_obs = None  # this makes Stable-Baselines3 begin new episodes
        if state["episodes"]:
            self._restore_running_episodes(state["episodes"])

    def _restore_running_episodes(self, episodes: dict[str, Any]) -> None:
        try:
            self.env.simulator.restore(episodes["simulator"])
        except EvergymError:  # nothing that was learned is lost: new episodes begin
            return
        self.env.running_totals = episodes["running"]
        self.model._last_obs = episodes["observations"]
        self.model._last_episode_starts = episodes["starts"]
        if self.vec_normalize is not None:
            self.vec_normalize.returns = episodes["discounted"]
        if self.config.recurrent:
            states = [to_tensors(tuple(pair), self.config.device) for pair in episodes["memory"]]
            self.model._last_lstm_states = RNNStates(*states)


class _ThreadSwitch(BaseCallback):
    """Gives the cores to the environments while they step, and to torch while it trains."""

    def __init__(self, num_threads: int) -> None:
        super().__init__()
        self.num_threads = num_threads

    @override
    def _on_rollout_start(self) -> None:
        torch.set_num_threads(1)

    @override
    def _on_step(self) -> bool:
        return True

    @override
    def _on_rollout_end(self) -> None:
        torch.set_num_threads(self.num_threads)
