"""The episode loop that Python steps, for strategies and for films.

An agent that learns between its episodes is not a list of independent jobs, and a film needs a
picture at each step, so neither can use the compiled loop.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium.vector.utils import create_empty_array

from evergym.core.simulator import RESET, Simulator
from evergym.core.strategy import Experience, Strategy
from evergym.rollout.players import Player


def run_episodes(simulator: Simulator, players: Sequence[Player]) -> Iterator[int]:
    """Play an episode in every lane. Pauses before each step, and gives that step's number.

    Args:
        simulator: Its lanes are reset first. A lane whose episode has ended waits for the rest.
        players: Those who act: one or, in a game, enough to fill both sides of every lane.
    """
    simulator.advance(np.full(simulator.num_lanes, RESET, np.uint8), None)
    for player in players:
        player.begin_episodes()
    actions: Any = create_empty_array(simulator.action_space, simulator.num_lanes)
    running = np.ones(simulator.num_lanes, bool)
    step = 0
    while players:
        yield step
        for player in players:
            player.act(actions)
        simulator.advance(running.view(np.uint8), actions)  # True is STEP, and False is HOLD
        running = running & ~(simulator.terminated | simulator.truncated)
        for player in players:
            player.record_step(running)
        players = [player for player in players if player.running.any()]
        step += 1


def ends_round(simulator: Simulator, episode: int) -> bool:
    """Say whether a strategy may adapt after this episode, counted from 0 since its reset."""
    return not simulator.drift or (episode + 1) % simulator.drift.round == 0


def play_episodes(simulator: Simulator, strategy: Strategy, episode: int = 0) -> Experience:
    """Play an episode in every lane, let the strategy learn from them, and give them.

    Args:
        simulator: The simulator, with a lane for each of the strategy's agents.
        strategy: What acts and learns.
        episode: The number of episodes that it has played since it was reset.
    """
    player = Player(simulator, strategy)
    for _ in run_episodes(simulator, [player]):
        pass
    return player.finish_episodes(ends_round(simulator, episode))
