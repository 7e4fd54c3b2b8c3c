"""The episode loop for strategies, which Python steps."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from evergym.core.simulator import RESET, Simulator
from evergym.core.strategy import Experience, Strategy
from evergym.rollout.player import Seat


def step_episodes(
    simulator: Simulator, strategy: Strategy, number: int
) -> Iterator[Experience | None]:
    """Plays an episode in every lane. Gives None before each step, and at last the episodes.

    `number` counts the episodes since the strategy was reset.
    """
    count, spaces = simulator.num_lanes, (simulator.observation_space, simulator.action_space)
    simulator.advance(np.full(count, RESET, np.uint8), None)
    seat = Seat(strategy, *spaces, simulator.observations, count)
    while seat.running.any():
        yield None
        simulator.advance(seat.running.view(np.uint8), seat.act())  # True is STEP
        ended = simulator.terminated | simulator.truncated
        seat.settle(simulator.observations, simulator.rewards, ended)
    ends_round = not simulator.drift or (number + 1) % simulator.drift.round == 0
    yield seat.finish(simulator.terminated, simulator.success, ends_round)


def play_episodes(simulator: Simulator, strategy: Strategy, number: int = 0) -> Experience:
    """An episode in every lane, which the strategy then learns from."""
    [episodes] = deque(step_episodes(simulator, strategy, number), maxlen=1)
    assert episodes
    return episodes
