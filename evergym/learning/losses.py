"""PPO's policy loss (Schulman et al. 2017)."""

import torch
from torch import Tensor

_MAX_LOG_RATIO = 20  # a larger one would overflow, and is clipped anyway


def clipped_surrogate_loss(log_ratios: Tensor, advantages: Tensor, clip_range: float) -> Tensor:
    """Return the negative of PPO's clipped surrogate objective, for each step.

    Args:
        log_ratios: The new policy's log probability less the old one's, for each entry of each
            action, indexed by [..., step, entry].
        advantages: The advantage of each step.
        clip_range: The ε that bounds the probability ratio to 1 ± ε.
    """
    ratio = log_ratios.sum(-1).clamp(max=_MAX_LOG_RATIO).exp()
    unclipped = ratio * advantages
    clipped = ratio.clamp(1 - clip_range, 1 + clip_range) * advantages
    return -torch.minimum(unclipped, clipped)
