"""Turns Minecraft2D's options into a simulator."""

from collections.abc import Sequence
from typing import Any

from evergym.core.simulator import Simulator
from evergym.envs.minecraft2d.simulator import MinecraftSimulator
from evergym.envs.minecraft2d.tiles import TOP_LEVEL


def make_simulator(
    observation: str, reward_every: int, reward_levels: Sequence[int] | None, **arguments: Any
) -> Simulator:
    """Return a simulator with symbolic observations, or one that is wrapped to give pixels.

    Args:
        observation: "symbolic" or "pixels".
        reward_every: The spacing of the levels that are rewarded, or 0 for none.
        reward_levels: The levels that are rewarded, in place of `reward_every`.
        **arguments: The other arguments of `MinecraftSimulator`.
    """
    if reward_levels is None:
        reward_levels = range(reward_every, TOP_LEVEL + 1, reward_every) if reward_every else ()
    simulator = MinecraftSimulator(reward_levels=reward_levels, **arguments)
    if observation == "symbolic":
        return simulator

    from evergym.envs.minecraft2d.pixels import PixelObservations  # builds the sprites

    return PixelObservations(simulator)
