"""Episodes as padded tensors to train on, and statistics that ignore the padding."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

SEGMENT_LENGTH = 10
"""Episodes are cut into segments of this many steps. An LSTM's gradient stays within a segment."""


class Batch(NamedTuple):
    """Each lane's experience, indexed by [lane, step] and padded to whole segments."""

    observations: Tensor
    """The observations, normalised as the networks take them."""

    observation_changes: Tensor
    """The next observation less this one, divided by `ActorCritic.change_scale`."""

    actions: Tensor
    """One-hot where they are discrete, and otherwise in the learner's units."""

    mask: Tensor
    """1 at the steps that were played, and 0 in the padding."""

    log_probs: Tensor
    """The log probability of each entry of the action, under the policy that took it."""

    advantages: Tensor
    returns: Tensor
    """The targets of the value function."""

    actor_memory: Tensor
    """The state of the actor's LSTM as each segment began, indexed by [lane, segment]."""

    critic_memory: Tensor
    """The state of the critic's LSTM as each segment began, indexed by [lane, segment]."""


def drop_empty_segments(batch: Batch) -> Batch:
    """Remove as many segments of mere padding as the lane with the most steps allows."""
    segment_mask = batch.mask[:, ::SEGMENT_LENGTH]
    num_lanes, num_segments = segment_mask.shape
    num_kept = max(int(segment_mask.sum(1).max()), 1)
    kept_segments = segment_mask.argsort(dim=1, descending=True, stable=True)[:, :num_kept]
    lanes = torch.arange(num_lanes)[:, None]

    def select(column: Tensor) -> Tensor:
        by_segment = column.unflatten(1, (num_segments, -1))
        return by_segment[lanes, kept_segments].flatten(1, 2)

    return Batch(*map(select, batch))


def concatenate(batches: Sequence[Batch]) -> Batch:
    """Join batches in time, so that each lane holds its episodes one after another."""
    columns = [torch.cat(parts, 1) for parts in zip(*batches, strict=True)]
    return drop_empty_segments(Batch(*columns))


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Average over the last axis where `mask` is 1. The mean of no steps is 0."""
    return (values * mask).sum(-1) / mask.sum(-1).clamp(min=1)


def masked_standardise(values: Tensor, mask: Tensor) -> Tensor:
    """Shift and scale along the last axis, to mean 0 and variance 1 where `mask` is 1."""
    centred = values - masked_mean(values, mask).unsqueeze(-1)
    variance = masked_mean(centred.square(), mask).unsqueeze(-1)
    return centred * (variance + 1e-8).rsqrt()
