"""BYOL-Explore (Guo et al. 2022)."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from evergym.bonuses.settings import BYOLExplore
from evergym.core.bonus import Steps
from evergym.learning.layers import Learner, Moments, mlp
from evergym.learning.sequences import CarriedLSTM

_MEMORY = 0.9  # share of the errors' running moments that each rollout keeps
_SCALE = 0.1  # of the bonus, as in the paper


class WorldModel(Learner):
    """A closed-loop RNN forms a belief; from it, an open-loop RNN predicts the next embeddings."""

    last_actions: Tensor

    def __init__(self, config: BYOLExplore, num_envs: int, inputs: int, actions: int) -> None:
        super().__init__()
        self.config, belief = config, config.belief
        self.encoder = mlp(inputs, config.bonus_width, config.embedding, sparse=True)
        self.target = copy.deepcopy(self.encoder).requires_grad_(False)
        self.closed_loop = CarriedLSTM(config.embedding + actions, belief, num_envs)
        self.open_loop = nn.GRUCell(actions, belief)
        self.errors, self.centre = Moments(memory=_MEMORY), Moments(config.embedding, _MEMORY)
        self.seen = Moments(inputs)
        self.register_buffer("last_actions", torch.zeros(num_envs, 1, actions))
        self.optimise(self.add_heads())

    def add_heads(self) -> list[tuple[nn.Module, float]]:
        """Gives what is trained, with each part's learning rate."""
        self.predictor = mlp(self.config.belief, self.config.bonus_width, self.config.embedding)
        return [(self, self.config.bonus_learning_rate)]

    def compare(self, states: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """For rows of open-loop states and of unit targets: each one's loss, and its error."""
        losses = (normalize(self.predictor(states), dim=1) - targets).square().sum(dim=1)
        return losses, losses

    def _embed(self, encoder: nn.Sequential, observations: Tensor) -> Tensor:
        scale = 1 / self.seen.deviation.clamp(min=self.config.least_deviation)
        embedded: Tensor = encoder[1:](encoder[0](observations, scale))
        return embedded

    def _beliefs(self, steps: Steps) -> Tensor:
        earlier = torch.cat([self.last_actions[steps.lanes], steps.actions[:, :-1]], dim=1)
        inputs = torch.cat(
            [self._embed(self.encoder, steps.observations), earlier * ~steps.starts[..., None]],
            dim=2,
        )
        self.last_actions[steps.lanes] = steps.actions[:, -1:]
        beliefs: Tensor = self.closed_loop(inputs, steps.starts, steps.lanes)
        return beliefs

    def learn(self, steps: Steps) -> Tensor:
        with torch.no_grad():
            # Without centring, all embeddings drift into one direction, which is easy to predict.
            self.seen.update(steps.next_observations[:, ::8].flatten(0, 1))
            embedded = self._embed(self.target, steps.next_observations)
            self.centre.update(embedded.flatten(0, 1))
            offset = self.config.offset * self.centre.variance.mean().sqrt()
            targets = normalize(embedded - self.centre.mean + offset, dim=2)
        states, valid = self._beliefs(steps), torch.ones_like(steps.starts)
        errors, losses = torch.zeros_like(steps.starts, dtype=torch.float32), []
        for ahead in range(min(self.config.horizon, valid.shape[1])):
            # Column t now predicts what the action at t + ahead leads to.
            if ahead:
                states, valid = states[:, :-1], valid[:, :-1] & ~steps.starts[:, ahead:]
            rows = self.open_loop(steps.actions[:, ahead:].flatten(0, 1), states.flatten(0, 1))
            states = rows.view_as(states)
            loss, error = self.compare(rows, targets[:, ahead:].flatten(0, 1))
            losses.append((loss * valid.flatten()).mean())
            errors += pad(error.detach().view_as(valid) * valid, (ahead, 0))
        self.descend(torch.stack(losses).mean())
        with torch.no_grad():
            for slow, online in zip(
                self.target.parameters(), self.encoder.parameters(), strict=True
            ):
                slow.lerp_(online, 1 - self.config.target_rate)
        return errors

    def rewards(self, errors: Tensor) -> Tensor:
        self.errors.update(errors.flatten())
        return _SCALE * ((errors - self.errors.mean) / self.errors.deviation).clamp(min=0)
