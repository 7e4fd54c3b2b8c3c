"""The torch module of the `counts` bonus. Its buffers are saved with a run."""

import torch

import evergym

REWARD_SCALE = 0.1


class HashCounter(torch.nn.Module):
    """Counts observations by a hash code, whose bits are the signs of random projections."""

    def __init__(self, observation_size: int, bits: int):
        super().__init__()
        self.projection = torch.nn.Linear(observation_size, bits).requires_grad_(False)
        self.register_buffer("places", 2 ** torch.arange(bits))  # each bit's place value
        self.register_buffer("counts", torch.zeros(2**bits))

    def learn(self, steps: evergym.Steps) -> torch.Tensor:
        """Count the steps' observations, and return how novel each was before."""
        bits = self.projection(steps.next_observations) > 0
        codes = (bits * self.places).sum(-1)
        novelty = (1 + self.counts[codes]).rsqrt()
        self.counts += torch.bincount(codes.flatten(), minlength=len(self.counts))
        return novelty

    def rewards(self, errors: torch.Tensor) -> torch.Tensor:
        """Turn what `learn` returned into intrinsic rewards."""
        return REWARD_SCALE * errors
