"""The settings and first weights of a policy, for the algorithms that evolve one."""

from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from evergym.core.settings import OneOrMore, Settings
from evergym.policies.network import Network
from evergym.policies.policy import Policy

if TYPE_CHECKING:
    from evergym.rollout.rollout import Rollout

Layers = Annotated[tuple[Annotated[int, Field(gt=0)], ...], OneOrMore]
"""The type of a setting that gives the number of units in each hidden layer."""


def layers_field(*default: int) -> Layers:
    """Declare a `Layers` setting whose default is hidden layers of these sizes."""
    return Field(
        default, max_length=16, description="the number of units in each hidden layer; [] for none"
    )


class NetworkConfig(Settings):
    """Holds the settings that choose the architecture of an evolved policy."""

    hidden: Layers = layers_field(8)
    recurrent: bool = Field(
        False, description="whether each hidden layer also takes its own last output"
    )
    biases: bool = Field(
        True,
        description="whether the layers have biases; a symmetric task is learned sooner without",
    )

    def network(self, rollout: Rollout, normalised: bool) -> Network:
        """Build the network for the spaces of a rollout's environment.

        Args:
            rollout: The rollout that will play the policy.
            normalised: Whether the network normalises its observations.
        """
        return Network(
            rollout.observation_space,
            rollout.action_space,
            self.hidden,
            recurrent=self.recurrent,
            normalised=normalised,
            biases=self.biases,
        )

    def zero_policy(self, rollout: Rollout) -> Policy:
        """Return a policy with the network's neutral weights, for a search to start from.

        Its inputs are divided by the environment's `observation_scale`, if there is one.
        """
        scale = rollout.traits.observation_scale
        network = self.network(rollout, normalised=scale is not None)
        normaliser = None
        if scale is not None:
            mean = np.zeros(len(scale))
            normaliser = np.array([mean, scale], np.float32)
        return Policy(network, network.neutral_weights(), normaliser)
