"""An iteration's episodes, and the minibatches that are drawn from them."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from evergym.learning.batch import SEGMENT_LENGTH, Batch, drop_empty_segments, masked_standardise


class EpisodeBuffer:
    """Holds the consecutive episodes that each lane played in one pass of a drift.

    An episode is named by its number, from 1, and its lane. Number 0 is a blank that stands for the
    episodes before the first. Where the drift has rounds, a whole round counts as one episode here.

    Args:
        batches: The experience of all lanes, for each episode in turn.
        log_gains: The log gains that each episode was adapted with, indexed by [lane, action].
        credits: What is added to an episode's advantages, indexed by [episode, lane].
        adaptation_mask: 1 for each lane that adapted, and 0 for each that kept θ.

    Attributes:
        inner_data: The episodes as the inner loop met them, indexed by [number, lane, step].
        outer_data: The same episodes, with the credited and standardised advantages that the outer
            loop trains on.
    """

    def __init__(
        self,
        batches: Sequence[Batch],
        log_gains: Sequence[Tensor],
        credits: Tensor,
        adaptation_mask: Tensor,
    ) -> None:
        self.num_episodes = len(batches)
        self.num_lanes = len(adaptation_mask)
        self.adaptation_mask = adaptation_mask
        self.log_gains = _stack_after_blank(log_gains)
        self.inner_data = Batch(*map(_stack_after_blank, zip(*batches, strict=True)))
        mask = self.inner_data.mask
        credits_after_blank = pad(credits, [0, 0, 1, 0])
        advantages = self.inner_data.advantages + credits_after_blank[..., None]
        advantages = masked_standardise(advantages.flatten(), mask.flatten()).view_as(mask)
        self.outer_data = self.inner_data._replace(advantages=advantages)

    def episode_minibatches(
        self, size: int, rng: np.random.Generator, first_number: int = 1
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Shuffle the episodes from `first_number` on, and yield them about `size` at a time.

        Each minibatch is the episodes' numbers and their lanes.
        """
        order = rng.permutation((self.num_episodes + 1 - first_number) * self.num_lanes)
        for indices in np.array_split(order, math.ceil(len(order) / size)):
            numbers = indices // self.num_lanes + first_number
            lanes = indices % self.num_lanes
            yield torch.as_tensor(numbers), torch.as_tensor(lanes)

    def episodes(self, numbers: Tensor, lanes: Tensor) -> Batch:
        """Return these episodes, one in each row, for the outer loop to train on."""
        return drop_empty_segments(Batch(*(column[numbers, lanes] for column in self.outer_data)))

    def history(self, numbers: Tensor, lanes: Tensor, length: int) -> Batch:
        """Return what each of these episodes was adapted from: up to `length` episodes before it.

        A lane that did not adapt has its whole history masked out.
        """
        offsets = torch.arange(-min(length, self.num_episodes), 0)
        earlier = (numbers[:, None] + offsets).clamp(min=0)
        columns = [column[earlier, lanes[:, None]].flatten(1, 2) for column in self.inner_data]
        history = Batch(*columns)
        mask = history.mask * self.adaptation_mask[lanes, None]
        return drop_empty_segments(history._replace(mask=mask))

    def segment_minibatches(self, size: int, rng: np.random.Generator) -> Iterator[Batch]:
        """Yield minibatches that mix the segments of all episodes, for plain PPO.

        There are as many as `episode_minibatches` would give, and each is a batch of one row.
        """
        num_segments = self.inner_data.mask.numel() // SEGMENT_LENGTH

        def by_segment(column: Tensor) -> Tensor:
            # A segment has SEGMENT_LENGTH rows of most columns, but one row of an LSTM's memory.
            rows_per_segment = column.shape[:3].numel() // num_segments
            return column.view(num_segments, rows_per_segment, *column.shape[3:])

        segments = Batch(*map(by_segment, self.outer_data))
        played = segments.mask[:, 0].nonzero()[:, 0]
        shuffled = played[rng.permutation(len(played))]
        num_minibatches = math.ceil(self.num_episodes * self.num_lanes / size)
        for indices in shuffled.chunk(num_minibatches):
            yield Batch(*(column[indices].flatten(0, 1)[None] for column in segments))


def _stack_after_blank(episodes: Sequence[Tensor]) -> Tensor:
    """Pad tensors to one length along their second axis, and stack them after one of zeros."""
    length = max(episode.shape[1] for episode in episodes)
    padded = []
    for episode in episodes:
        later_axes = [0, 0] * (episode.ndim - 2)  # torch lists the last axis's padding first
        padded.append(pad(episode, [*later_axes, 0, length - episode.shape[1]]))
    return torch.stack([torch.zeros_like(padded[0]), *padded])
