"""A bonus, for the PPO learners. It needs evergym's sb3 extra."""

from typing import Any

from pydantic import Field

import evergym


class Counts(evergym.Bonus):
    """Rewards rare observations, counted by the signs of random projections."""

    bits: int = Field(12, ge=1, le=20, description="of each observation's code")

    def build(self, num_envs: int, observation_size: int, action_size: int) -> Any:
        from evergym_puck.tally import Tally  # so that `evergym list` loads no torch

        return Tally(observation_size, self.bits)
