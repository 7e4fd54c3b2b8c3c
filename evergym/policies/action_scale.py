"""Converts between an environment's continuous actions and a learner's, which span -1 to 1."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from evergym.policies.network import Network


class ActionScale:
    """Maps a learner's actions onto a Box, as `centre + radius * action`.

    With it, a learner's noise and step sizes suit any range, however wide or far from zero. An
    entry that lacks a bound keeps its units. For any other space, the map changes nothing.
    """

    def __init__(self, space: Space[Any]) -> None:
        self.is_identity = True
        if not isinstance(space, spaces.Box):
            return
        low = space.low.ravel().astype(np.float32)
        high = space.high.ravel().astype(np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            radius = (high - low) / 2
            is_bounded = np.isfinite(radius) & (radius > 0)
            self.centre = np.where(is_bounded, low + radius, np.zeros_like(low).clip(low, high))
        self.radius = np.where(is_bounded, radius, np.float32(1))
        self.is_identity = not self.centre.any() and bool((self.radius == 1).all())

    def to_env(self, actions: np.ndarray) -> np.ndarray:
        """Convert a learner's actions, flat along the last axis, to the environment's units."""
        return actions if self.is_identity else self.centre + self.radius * actions

    def to_learner(self, actions: np.ndarray) -> np.ndarray:
        """Convert the environment's actions to a learner's units: the inverse of `to_env`."""
        return actions if self.is_identity else (actions - self.centre) / self.radius

    def weights_to_env(self, network: Network, weights: np.ndarray) -> np.ndarray:
        """Return a learner's weights, with a last layer that gives the environment's actions."""
        if self.is_identity:
            return weights
        weights = weights.copy()
        layer = network.layers(weights)[-1]
        layer[:-1] *= self.radius
        layer[-1] = self.to_env(layer[-1])
        return weights

    def weights_to_learner(self, network: Network, weights: np.ndarray) -> np.ndarray:
        """Return weights whose last layer gives a learner's actions: undo `weights_to_env`."""
        if self.is_identity:
            return weights
        weights = weights.copy()
        layer = network.layers(weights)[-1]
        layer[:-1] /= self.radius
        layer[-1] = self.to_learner(layer[-1])
        return weights
