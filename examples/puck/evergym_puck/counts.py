"""A bonus, for the PPO learners. It needs evergym's sb3 extra."""

from typing import Any, override

from pydantic import Field

import evergym


class Counts(evergym.Bonus):
    """Rewards rare observations, counted by the signs of random projections."""

    bits: int = Field(12, ge=1, le=20, description="the length of each observation's hash code")

    @override
    def build(self, num_envs: int, observation_size: int, action_size: int) -> Any:
        # Imported here, so that `evergym list` does not load torch.
        from evergym_puck.hash_counter import HashCounter

        return HashCounter(observation_size, self.bits)
