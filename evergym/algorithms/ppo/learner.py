"""One iteration of Stable-Baselines3's own loop, and all of its state as arrays."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecNormalize
from torch.distributions import Distribution

from evergym.algorithms.ppo import model as models
from evergym.algorithms.ppo.config import LearnerConfig
from evergym.algorithms.ppo.environment import TrainingEnv
from evergym.bonuses.callback import Curiosity
from evergym.core.environment import Environment
from evergym.core.errors import EvergymError
from evergym.learning.actor_critic import VARIANCE_FLOOR, ActorCritic, inherit_moments
from evergym.learning.devices import arrays, check_device, one_thread, tensors
from evergym.learning.layers import adam_state, restore_adam
from evergym.learning.seeding import seeded
from evergym.policies.forward import MAX_DEVIATIONS
from evergym.policies.policy import Policy

MAX_BUFFER = 2**28  # numbers in an iteration's observations


class _Threads(BaseCallback):
    """The cores go to the environments while they step, and to torch while it trains."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.count = count

    def _on_rollout_start(self) -> None:
        torch.set_num_threads(1)

    def _on_step(self) -> bool:
        return True

    def _on_rollout_end(self) -> None:
        torch.set_num_threads(self.count)


class Learner:
    def __init__(
        self, config: LearnerConfig, env: Environment, threads: int, rng: np.random.Generator
    ) -> None:
        self.config, self.rng, bonus = config, rng, config.intrinsic()
        check_device(config.device)
        self.env = TrainingEnv(env, config.num_envs, threads)
        simulator = self.env.simulator
        self.network = models.network(config, simulator.observation_space, simulator.action_space)
        if (size := config.num_envs * config.n_steps * self.network.num_inputs) > MAX_BUFFER:
            raise EvergymError(
                f"an iteration would hold {size:,} numbers, and the limit is {MAX_BUFFER:,}; "
                "lower num_envs or n_steps"
            )
        self.scaled = None
        if config.normalise or config.normalise_rewards:
            self.scaled = VecNormalize(
                self.env,
                norm_obs=config.normalise,
                norm_reward=config.normalise_rewards,
                clip_obs=MAX_DEVIATIONS,
                gamma=config.gamma,
                epsilon=VARIANCE_FLOOR,
            )
        self.curiosity = None if bonus is None else Curiosity(bonus)
        self.callbacks = [_Threads(threads), *filter(None, [self.curiosity])]
        with self._turn():
            self.model = models.build(config, self.scaled or self.env)
        if self.curiosity:
            self.curiosity.rng = rng
            self.curiosity.init_callback(self.model)

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        # Distributions would check their numbers at every step. `learn` checks once, at its end.
        checks = Distribution._validate_args
        Distribution.set_default_validate_args(False)
        try:
            with one_thread(), seeded(self.rng):
                yield
        finally:
            Distribution.set_default_validate_args(checks)

    def learn(self, steps: int, share: float = 1) -> tuple[np.ndarray, dict[str, Any]]:
        """The episodes that ended, and the losses. `steps` are those taken so far, and `share`
        scales the learning rate.
        """
        env, model = self.env, self.model
        model.lr_schedule = lambda _: share * self.config.rate_after(steps)
        env.ended, env.gains, env.stops = [np.zeros((0, 4))], [], []
        model.rollout_buffer.stops = env.stops
        if model._last_obs is None:
            env.seed(int(self.rng.integers(2**62)))
        with self._turn():
            model.learn(1, self.callbacks, None, reset_num_timesteps=False)
        if not all(own.isfinite().all() for own in model.policy.parameters()):
            raise EvergymError(
                "the network's weights are no longer finite: lower learning_rate, or check the "
                "environment's observations"
            )
        logged = model.logger.name_to_value
        metrics = {"entropy": -logged["train/entropy_loss"], "approx_kl": logged["train/approx_kl"]}
        if not self.curiosity or self.curiosity.bonus.extrinsic_weight:
            metrics["value_loss"] = logged["train/value_loss"]
        if self.curiosity and (errors := self.curiosity.errors).any():
            metrics["model_error"], gains = errors.mean(), np.array(env.gains)
            if gains.any():
                metrics["model_error_by_level"] = {
                    str(n): errors[gains == n].mean() for n in np.unique(gains[gains > 0])
                }
        return np.vstack(env.ended), metrics

    @property
    def is_in_episodes(self) -> bool:
        """Whether the next iteration goes on with episodes that have begun."""
        return self.model._last_obs is not None

    def advantages(self) -> np.ndarray:
        """Those of the last iteration, by [step, lane]."""
        own, config = self.model.rollout_buffer.advantages, self.config
        # Stable-Baselines3 has laid its plain buffer out lane by lane, to train on it.
        return np.asarray(own if config.recurrent else own.reshape(config.num_envs, -1).T)

    def policy(self) -> Policy:
        normaliser = None
        if self.scaled and self.config.normalise:
            moments: Any = self.scaled.obs_rms
            normaliser = np.array([moments.mean, np.sqrt(moments.var + VARIANCE_FLOOR)], np.float32)
        weights = models.actor_weights(self.model).cpu().numpy()
        weights = self.env.action_scale.weights_to_env(self.network, weights)
        return Policy(self.network, weights, normaliser)

    def _set_actor(self, weights: np.ndarray) -> None:
        """Take weights whose outputs are in the environment's units."""
        weights = self.env.action_scale.weights_to_learner(self.network, weights)
        models.set_actor_weights(self.model, self.network, torch.tensor(weights))

    def start_from(self, policy: Policy) -> None:
        policy = policy.fitted_to(self.network)
        self._set_actor(policy.weights)
        if self.scaled and policy.normaliser is not None:
            inherit_moments(self.scaled.obs_rms, policy.normaliser)

    def actor_critic(self) -> ActorCritic:
        config, model, scale = self.config, self.model, 1.0
        if self.scaled and config.normalise_rewards:
            scale = float(np.sqrt(self.scaled.ret_rms.var + VARIANCE_FLOOR))
        log_std = [model.policy.log_std.detach()] if hasattr(model.policy, "log_std") else []
        return ActorCritic(
            self.network,
            models.critic(self.network, config),
            torch.cat([models.actor_weights(model), *log_std]),
            models.critic_weights(model),
            config.gamma,
            config.gae_lambda,
            self.policy().normaliser,
            scale,
        )

    def _moments(self) -> dict[str, Any]:
        return {
            name: vars(own)
            for name in ("obs_rms", "ret_rms")
            if (own := vars(self.scaled or self).get(name))
        }

    def state(self) -> dict[str, Any]:
        model, episodes = self.model, None
        if model._last_obs is not None and (saved := self.env.simulator.state()):
            episodes = {
                "simulator": saved,
                "running": self.env.running,
                "observations": model._last_obs,
                "starts": model._last_episode_starts,
                "discounted": self.scaled and self.scaled.returns,
                "memory": arrays(tuple(getattr(model, "_last_lstm_states", ()))),
            }
        return {
            "policy": arrays(model.policy.state_dict()),
            "adam": arrays(adam_state(model.policy.optimizer)),
            "curiosity": self.curiosity and arrays(self.curiosity.networks.state_dict()),
            "moments": self._moments(),
            "episodes": episodes,
            "scaled_actions": True,
        }

    def restore(self, state: dict[str, Any]) -> None:
        model, device = self.model, self.config.device
        model.policy.load_state_dict(tensors(state["policy"], device))
        restore_adam(model.policy.optimizer, tensors(state["adam"], device))
        if "scaled_actions" not in state and not self.env.action_scale.is_identity:
            # Release 0.1 learned in the environment's units.
            self._set_actor(models.actor_weights(model).cpu().numpy())
            radius = tensors(self.env.action_scale.radius, device)
            model.policy.log_std.detach().sub_(radius.log())
        if self.curiosity:
            self.curiosity.networks.load_state_dict(tensors(state["curiosity"], device))
        for name, own in self._moments().items():
            own.update(state["moments"][name])
        model._last_obs = None
        if not (episodes := state["episodes"]):
            return
        try:
            self.env.simulator.restore(episodes["simulator"])
        except EvergymError:  # nothing that was learned is lost: new episodes begin
            return
        self.env.running = episodes["running"]
        model._last_obs, model._last_episode_starts = episodes["observations"], episodes["starts"]
        if self.scaled:
            self.scaled.returns = episodes["discounted"]
        if self.config.recurrent:
            model._last_lstm_states = RNNStates(
                *(tensors(tuple(pair), device) for pair in episodes["memory"])
            )
