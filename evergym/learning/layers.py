"""Small networks, running moments, and modules that train themselves."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from evergym.learning.sparse import InputLayer

_MAX_GRADIENT = 1.0


def mlp(*sizes: int, sparse: bool = False) -> nn.Sequential:
    """Linear layers with ReLU between. `sparse` is for one that takes observations."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes):
        kind = InputLayer if sparse and not layers else nn.Linear
        layers += [kind(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers[:-1])


class Moments(nn.Module):
    """The running mean and deviation of rows. Each update keeps `memory` of the earlier weight."""

    mean: Tensor
    variance: Tensor
    weight: Tensor

    def __init__(self, size: int = 1, memory: float = 1) -> None:
        super().__init__()
        self.memory = memory
        for name, length in ("mean", size), ("variance", size), ("weight", 1):
            self.register_buffer(name, torch.zeros(length))

    def update(self, rows: Tensor) -> None:
        share = 1 / self.weight.mul_(self.memory).add_(1)
        mean = rows.mean(dim=0)
        variance, shift = (rows - mean).square().mean(dim=0), mean - self.mean
        self.variance.lerp_(variance + (1 - share) * shift**2, share)
        self.mean += share * shift

    @property
    def deviation(self) -> Tensor:
        return self.variance.sqrt() + 1e-8


class Learner(nn.Module):
    """A module with its own Adam, whose state is part of the module's."""

    def optimise(self, parts: Sequence[tuple[nn.Module, float]]) -> None:
        """Each weight that is not frozen learns at the rate of the first part that holds it."""
        groups, taken = [], set[int]()
        for part, rate in parts:
            own = [p for p in part.parameters() if p.requires_grad and id(p) not in taken]
            taken.update(map(id, own))
            groups.append({"params": own, "lr": rate})
        self.optimiser = torch.optim.Adam(groups, fused=True)

    def descend(self, loss: Tensor) -> None:
        self.optimiser.zero_grad()
        loss.backward()
        for group in self.optimiser.param_groups:
            nn.utils.clip_grad_norm_(group["params"], _MAX_GRADIENT)
        self.optimiser.step()

    def get_extra_state(self) -> dict[str, Any]:
        return adam_state(self.optimiser)

    def set_extra_state(self, state: dict[str, Any]) -> None:
        restore_adam(self.optimiser, state)


def adam_state(optimiser: torch.optim.Optimizer) -> dict[str, Any]:
    return {str(index): own for index, own in optimiser.state_dict()["state"].items()}


def restore_adam(optimiser: torch.optim.Optimizer, state: dict[str, Any]) -> None:
    moments = {int(index): {**own, "step": own["step"].reshape(())} for index, own in state.items()}
    optimiser.load_state_dict({**optimiser.state_dict(), "state": moments})
