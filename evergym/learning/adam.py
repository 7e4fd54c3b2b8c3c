"""Adam's state in a form that can be saved, and modules that carry their optimiser with them."""

from collections.abc import Sequence
from typing import Any, override

import torch
from torch import Tensor, nn

_MAX_GRAD_NORM = 1.0


def adam_state(optimiser: torch.optim.Optimizer) -> dict[str, Any]:
    """Return each parameter's moments and step count, under string keys as a checkpoint needs."""
    return {str(index): moments for index, moments in optimiser.state_dict()["state"].items()}


def restore_adam(optimiser: torch.optim.Optimizer, state: dict[str, Any]) -> None:
    """Load what `adam_state` gave. The optimiser keeps its present learning rates."""
    by_index = {
        int(index): moments | {"step": moments["step"].reshape(())}
        for index, moments in state.items()
    }
    optimiser.load_state_dict(optimiser.state_dict() | {"state": by_index})


class TrainableModule(nn.Module):
    """A module with an Adam optimiser, whose state is part of the module's `state_dict`."""

    def create_optimiser(self, learning_rates: Sequence[tuple[nn.Module, float]]) -> None:
        """Create the optimiser, once all submodules exist.

        Args:
            learning_rates: Pairs of a module and a learning rate. Each parameter that is not frozen
                learns at the rate of the first module that holds it.
        """
        groups = []
        assigned: set[int] = set()
        for module, learning_rate in learning_rates:
            parameters = [
                parameter
                for parameter in module.parameters()
                if parameter.requires_grad and id(parameter) not in assigned
            ]
            assigned.update(map(id, parameters))
            groups.append({"params": parameters, "lr": learning_rate})
        self.optimiser = torch.optim.Adam(groups, fused=True)

    def gradient_step(self, loss: Tensor) -> None:
        """Take one step of Adam on `loss`, clipping each group's gradient separately."""
        self.optimiser.zero_grad()
        loss.backward()
        for group in self.optimiser.param_groups:
            nn.utils.clip_grad_norm_(group["params"], _MAX_GRAD_NORM)
        self.optimiser.step()

    @override
    def get_extra_state(self) -> dict[str, Any]:
        return adam_state(self.optimiser)

    @override
    def set_extra_state(self, state: dict[str, Any]) -> None:
        restore_adam(self.optimiser, state)
