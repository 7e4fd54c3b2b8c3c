"""The value of a bonus, and the advantages that follow from it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from evergym.core.bonus import Bonus
from evergym.learning.layers import Learner, mlp

_LEARNING_RATE, _WIDTH = 1e-3, 128


class IntrinsicCritic(Learner):
    def __init__(self, bonus: Bonus, inputs: int, gae_lambda: float) -> None:
        super().__init__()
        self.gamma, self.episodic, self.gae_lambda = (
            bonus.intrinsic_gamma,
            bonus.episodic,
            gae_lambda,
        )
        self.value = mlp(inputs, _WIDTH, _WIDTH // 2, 1, sparse=True)
        self.optimise([(self, _LEARNING_RATE)])

    def learn(
        self,
        before: Tensor,
        after: Tensor,
        latest: Tensor,
        bonuses: Tensor,
        ends: Tensor,
        cut: Tensor,
        groups: Sequence[slice],
    ) -> Tensor:
        """Generalised advantages, by [environment, step]; then a step of training for each group.

        `ends` marks each episode's last step, and `cut` those that a time limit ended.
        """
        with torch.no_grad():
            values = self.value(before)[..., 0]
            ahead, carried = (
                torch.cat([values[:, 1:], self.value(latest)], dim=1),
                torch.ones_like(values),
            )
            if self.episodic:
                ahead[ends], carried[ends] = 0, 0
                ahead[cut] = self.value(after[cut])[:, 0]
            advantages = bonuses + self.gamma * ahead - values
            carried *= self.gamma * self.gae_lambda
            for step in reversed(range(values.shape[1] - 1)):
                advantages[:, step].addcmul_(carried[:, step], advantages[:, step + 1])
        returns = advantages + values
        for group in groups:
            self.descend((self.value(before[group])[..., 0] - returns[group]).square().mean())
        return advantages
