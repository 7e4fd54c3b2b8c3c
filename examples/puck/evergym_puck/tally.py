"""The bonus's module. Its buffers are saved with a run."""

import torch

import evergym


class Tally(torch.nn.Module):
    def __init__(self, inputs: int, bits: int):
        super().__init__()
        self.projection = torch.nn.Linear(inputs, bits).requires_grad_(False)
        self.register_buffer("places", 2 ** torch.arange(bits))
        self.register_buffer("counts", torch.zeros(2**bits))

    def learn(self, steps: evergym.Steps) -> torch.Tensor:
        codes = ((self.projection(steps.next_observations) > 0) * self.places).sum(-1)
        errors = (1 + self.counts[codes]).rsqrt()
        self.counts += torch.bincount(codes.flatten(), minlength=len(self.counts))
        return errors

    def rewards(self, errors: torch.Tensor) -> torch.Tensor:
        return 0.1 * errors
