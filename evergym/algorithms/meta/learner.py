"""The outer loop: PPO on each episode of a pass, through the adaptation that came before it."""

from contextlib import closing
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, flatdim
from stable_baselines3.common.running_mean_std import RunningMeanStd
from torch import Tensor
from torch.nn.functional import pad

from evergym.algorithms.meta.config import MetaConfig
from evergym.algorithms.meta.inner import Adapter, Adapting
from evergym.core.network import Network
from evergym.core.passes import begin, play
from evergym.core.policy import Policy
from evergym.core.rollout import Rollout
from evergym.core.spaces import check_actions
from evergym.core.strategy import Experience
from evergym.nets.actor_critic import (
    ActorCritic,
    Batch,
    average,
    clipped_loss,
    discounted,
    standardised,
)
from evergym.nets.chance import seeded
from evergym.nets.functional import first_weights, forward
from evergym.nets.layers import adam_state, restore_adam

_VARIANCE_FLOOR = 1e-4
_STEP_SIZE_PACE = 3  # their logarithms learn this many times as fast as the weights


def _flat(size: int) -> Box:
    return Box(-np.inf, np.inf, (size,))


def _stacked(batches: list[Batch], blanks: int) -> Batch:
    """By [episode, lane, step], after some episodes with no real steps."""
    columns = []
    for parts in zip(*batches, strict=True):
        size = max(part.shape[1] for part in parts)
        padded = [pad(p, [0, 0] * (p.ndim - 2) + [0, size - p.shape[1]]) for p in parts]
        columns.append(torch.stack([torch.zeros_like(padded[0])] * blanks + padded))
    return Batch(*columns)


class MetaLearner:
    def __init__(self, config: MetaConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        self.config, self.rollout, self.rng = config, rollout, rng
        check_actions(rollout.action_space, "meta-ppo")
        size, actions = flatdim(rollout.observation_space), rollout.action_space
        inputs = _flat(size + config.context)
        self.shape: dict[str, Any] = {"hidden": config.hidden, "relu": config.relu}
        critic = Network(inputs, _flat(1), **self.shape)
        if config.recurrent:
            self.shape |= {
                "hidden": (*config.hidden[:1], config.lstm_hidden_size, *config.hidden[2:]),
                "lstm": len(config.hidden[:1]),
            }
        actor = Network(inputs, actions, **self.shape)
        model = Network(_flat(size + flatdim(actions)), _flat(size), config.model_hidden, relu=True)
        log_std = torch.full([actor.num_outputs * isinstance(actions, Box)], config.log_std_init)
        with seeded(rng):
            first = {
                "theta": torch.cat(
                    [first_weights(actor, 0.01), log_std, torch.zeros(config.context)]
                ),
                "critic": first_weights(critic, 1),
                "model": first_weights(model, 1),
                "log_steps": torch.tensor([config.step_size or 1, config.context_step_size])
                .log()
                .repeat(config.inner_steps, 1),
            }
        self.learned = {name: own.to(config.device).requires_grad_() for name, own in first.items()}
        theta, critic_weights, model_weights, log_steps = self.learned.values()
        self.agent = ActorCritic(
            rollout.observation_space,
            actor,
            critic,
            theta,
            critic_weights,
            None,
            1,
            config.gamma,
            config.gae_lambda,
            config.context,
        )
        self.adapter = Adapter(
            config, self.agent, log_steps, model, model_weights, self.agent.tensor(1)
        )
        self.learned["comp"] = self.agent.comp = torch.full(
            [config.context], 1.5, requires_grad=True
        )
        groups: Any = [
            {"params": [theta, critic_weights, model_weights, self.agent.comp]},
            {"params": [log_steps], "lr": _STEP_SIZE_PACE * config.learning_rate},
        ]
        self.adam = torch.optim.Adam(groups, config.learning_rate, eps=1e-5, fused=True)
        self.moments = {
            "seen": RunningMeanStd(shape=(size,)),
            "changes": RunningMeanStd(shape=(size,)),
            "returns": RunningMeanStd(),
        }
        self._rescale()

    def _rescale(self) -> None:
        seen, changes, returns = (np.sqrt(m.var + _VARIANCE_FLOOR) for m in self.moments.values())
        self.agent.normaliser = np.array([self.moments["seen"].mean, seen], np.float32)
        self.agent.reward_scale = float(returns)
        self.adapter.change_scale = self.agent.tensor(changes / seen)

    def _measure(self, episodes: Experience) -> None:
        real = np.arange(episodes.rewards.shape[1]) < episodes.lengths[:, None]
        self.moments["seen"].update(episodes.observations[:, :-1][real])
        self.moments["changes"].update(np.diff(episodes.observations, axis=1)[real])
        self.moments["returns"].update(discounted(episodes.rewards, self.config.gamma)[real])

    def gather(self) -> tuple[list[Batch], np.ndarray, np.ndarray]:
        """Consecutive episodes, adapting as at test time; their returns, and their lengths."""
        config, drift, strategy = self.config, self.rollout.drift, Adapting(self.adapter)
        assert drift
        count, batches, returns, lengths = min(config.horizon, drift.episodes), [], [], []
        order = self.rng.permutation(max(config.num_envs, len(drift.sequences)))
        with closing(
            self.rollout.env.simulator(config.num_envs, self.rollout.threads)
        ) as simulator:
            sequences = (order[: config.num_envs] % len(drift.sequences)).tolist()
            begin(simulator, strategy, sequences, self.rng, drift.episodes - count)
            for _ in range(count):
                episodes = play(simulator, strategy)
                self._measure(episodes)
                batches.append(strategy.history[-1])
                returns.append(episodes.returns)
                lengths.append(episodes.lengths)
        return batches, np.array(returns), np.array(lengths)

    def losses(self, history: Batch, batch: Batch) -> dict[str, Tensor]:
        """The meta-loss of adapting on each lane of `history`, and then playing that of `batch`."""
        real, context = batch.real.flatten(), batch.context[:, 0]
        if self.config.step_size:
            log_ratios = self.agent.log_ratios(self.adapter.adapt(history, context), batch)
        else:
            w, log_std, _ = self.agent.parts(self.agent.parameters)
            out, _ = forward(
                self.agent.actor, w, torch.cat([batch.seen, batch.context], -1), batch.memory
            )
            log_ratios = (
                self.agent._log_probs(out, log_std, batch.actions, batch.context) - batch.log_probs
            ) * batch.real[..., None]
        steps = {
            "policy_loss": clipped_loss(log_ratios, batch.advantages, self.config.clip_range),
            "value_loss": self.agent.value_errors(self.agent.critic_weights, batch),
        }
        found = {name: average(own.flatten(), real) for name, own in steps.items()}
        self.kl = average(log_ratios.detach().sum(-1).square().flatten() / 2, real)
        return found

    def learn(self) -> dict[str, Any]:
        config, is_first = self.config, self.moments["returns"].count < 1
        torch.set_num_threads(1)
        batches, returns, lengths = self.gather()
        self.rollout.steps += int(lengths.sum())
        metrics = {
            "mean_return": returns.mean(),
            "episode_length": lengths.mean(),
            "late": returns[-2:].mean(),
        }
        if not is_first:
            metrics |= self._update(batches, returns)
        self._rescale()
        return metrics

    def _update(self, batches: list[Batch], returns: np.ndarray) -> dict[str, Any]:
        config, blanks = self.config, self.config.history
        data = _stacked(batches, blanks)
        advantages = standardised(data.advantages.flatten(), data.real.flatten()).view_as(data.real)
        data = data._replace(advantages=advantages)
        rows = []

        def step(loss):
            self.adam.zero_grad()
            loss.backward()
            for own in self.learned.values():
                if own.grad is not None:
                    torch.nn.utils.clip_grad_norm_(own, config.max_grad_norm)
            self.adam.step()

        for group, pace in zip(self.adam.param_groups, (1, _STEP_SIZE_PACE)):
            group["lr"] = (
                pace * config.learning_rate * 0.5 ** (self.rollout.steps / config.half_life)
            )
        count = -(-returns.size // config.batch_episodes)
        for _ in range(config.n_epochs):
            if not config.step_size:
                keep = data.real.flatten().nonzero()[:, 0]
                flat = [c.flatten(0, 2) for c in data[:-2]]
                for chosen in keep[self.rng.permutation(len(keep))].chunk(count):
                    losses = self.losses(None, Batch(*(c[chosen][None] for c in flat), None, None))
                    step(sum(losses.values()))
                    rows.append(torch.stack([*losses.values(), self.kl]).detach())
                continue
            order = self.rng.permutation(returns.size)
            for chosen in np.array_split(order, count):
                episodes, lanes = torch.as_tensor(np.array(np.divmod(chosen, config.num_envs)))
                before = episodes[:, None] + torch.arange(blanks), lanes[:, None]
                history = Batch(*(column[before].flatten(1, 2) for column in data))
                losses = self.losses(history, Batch(*(c[episodes + blanks, lanes] for c in data)))
                step(sum(losses.values()))
                rows.append(torch.stack([*losses.values(), self.kl]).detach())
        ml = torch.zeros(1)
        if config.context:
            order = self.rng.permutation(returns.size - config.num_envs)
            for chosen in np.array_split(order, -(-len(order) // 6)):
                e, l = torch.as_tensor(np.array(np.divmod(chosen, config.num_envs)))
                context = self.adapter.infer(Batch(*(c[e + blanks, l] for c in data)))
                ml = self.adapter.model_loss(
                    context, Batch(*(c[e + blanks + 1, l] for c in data))
                ).mean()
                step(ml)
        found = dict(zip([*losses, "approx_kl"], torch.stack(rows).mean(0).tolist(), strict=True))
        found["ml"] = ml.item()
        found["comp"] = self.agent.comp.mean().item()
        found["|a|"] = average(data.actions.abs().mean(-1).flatten(), data.real.flatten()).item()
        found["ctx"] = data.context[blanks + 1 :, :, 0].std((0, 1)).mean().item()
        found["std"] = self.agent.parts(self.agent.parameters)[1].exp().mean().item()
        found["a"], found["ac"] = self.adapter.log_steps.exp().mean(0).tolist()
        return found
