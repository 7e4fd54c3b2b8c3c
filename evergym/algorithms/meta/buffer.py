"""An iteration's episodes, and the minibatches that are drawn from them."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from evergym.learning.actor_critic import STRETCH, Batch, packed, standardised


def _stacked(parts: Sequence[Tensor]) -> Tensor:
    """Padded to one length, after a blank that stands for the episodes before the first."""
    size = max(part.shape[1] for part in parts)
    padded = [pad(part, [0, 0] * (part.ndim - 2) + [0, size - part.shape[1]]) for part in parts]
    return torch.stack([torch.zeros_like(padded[0]), *padded])


class Passes:
    """Consecutive episodes of each lane. One is named by its number, from 1, and its lane.

    Where the drift has rounds, a whole round counts as one episode here.
    """

    def __init__(
        self, batches: Sequence[Batch], log_gains: Sequence[Tensor], credits: Tensor, adapts: Tensor
    ) -> None:
        """`credits` are added to the advantages of each episode, and `adapts` is for each lane."""
        self.data = Batch(*map(_stacked, zip(*batches, strict=True)))
        self.log_gains, self.adapts = _stacked(log_gains), adapts
        self.shape, real = (len(batches), len(adapts)), self.data.real
        credited = self.data.advantages + pad(credits, [0, 0, 1, 0])[..., None]
        self.outer = self.data._replace(
            advantages=standardised(credited.flatten(), real.flatten()).view_as(real)
        )

    def shuffled(
        self, size: int, rng: np.random.Generator, first: int = 1
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Groups of about `size` episodes, of those from number `first` on."""
        episodes, lanes = self.shape
        order = rng.permutation((episodes + 1 - first) * lanes)
        for chosen in np.array_split(order, -(-len(order) // size)):
            yield torch.as_tensor(chosen // lanes + first), torch.as_tensor(chosen % lanes)

    def episodes(self, numbers: Tensor, lanes: Tensor) -> Batch:
        return packed(Batch(*(column[numbers, lanes] for column in self.outer)))

    def history(self, numbers: Tensor, lanes: Tensor, length: int) -> Batch:
        """What each of these episodes was adapted from."""
        before = (numbers[:, None] + torch.arange(-min(length, self.shape[0]), 0)).clamp(min=0)
        history = Batch(*(column[before, lanes[:, None]].flatten(1, 2) for column in self.data))
        return packed(history._replace(real=history.real * self.adapts[lanes, None]))

    def stretches(self, size: int, rng: np.random.Generator) -> Iterator[Batch]:
        """Where no lane adapts: as many groups as `shuffled` gives, with the episodes mixed."""
        count = self.data.real.numel() // STRETCH
        columns = [
            column.view(count, column.shape[:3].numel() // count, *column.shape[3:])
            for column in self.outer
        ]
        real = Batch(*columns).real[:, 0].nonzero()[:, 0]
        for chosen in real[rng.permutation(len(real))].chunk(-(-math.prod(self.shape) // size)):
            yield Batch(*(column[chosen].flatten(0, 1)[None] for column in columns))
