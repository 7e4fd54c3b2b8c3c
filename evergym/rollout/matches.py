"""Iterated games in which both players adapt: rounds of bouts, many games side by side."""

import copy
from collections.abc import Sequence
from contextlib import closing
from typing import Any, NamedTuple, cast

import numpy as np
from gymnasium import Space
from gymnasium.vector.utils import create_empty_array

from evergym.core.environment import Environment
from evergym.core.game import PLAYERS, Game
from evergym.core.simulator import RESET
from evergym.core.strategy import Strategy
from evergym.policies.network import Network
from evergym.rollout.player import Seat


class Contestant(NamedTuple):
    strategy: Strategy
    network: Network
    """Any that has the spaces which the strategy was made for."""


class GameBatch(NamedTuple):
    """Games that one simulator plays together."""

    env: Environment
    contestants: dict[int, Contestant]
    pairs: np.ndarray
    """For each game, the numbers of player 0 and of player 1."""

    rounds: int
    bouts: int
    seed: int


class _Side(NamedTuple):
    """One contestant as one player, in all the lanes where it is that."""

    player: int
    lanes: np.ndarray
    strategy: Strategy
    space: Space[object]
    observations: np.ndarray


def _bout(game: Game, sides: Sequence[_Side], ends_round: bool) -> None:
    game.advance(np.full(game.num_lanes, RESET, np.uint8), None)
    seats = [
        Seat(strategy, space, game.action_space[PLAYERS[player]], seen[lanes], len(lanes))
        for player, lanes, strategy, space, seen in sides
    ]
    actions: Any = create_empty_array(game.action_space, game.num_lanes)
    running, playing = np.ones(game.num_lanes, bool), list(zip(sides, seats, strict=True))
    while playing := [(side, seat) for side, seat in playing if seat.running.any()]:
        for side, seat in playing:
            actions[PLAYERS[side.player]][side.lanes] = seat.act()
        game.advance(running.view(np.uint8), actions)  # True is STEP
        running = ~(game.terminated | game.truncated)
        for (player, lanes, _, _, seen), seat in playing:
            seat.settle(seen[lanes], game.rewards[lanes, player], ~running[lanes])
    for (player, lanes, *_), seat in zip(sides, seats, strict=True):
        seat.finish(game.terminated[lanes], game.success[lanes, player], ends_round)


def play_games(threads: int, heat: GameBatch) -> np.ndarray:
    """The bouts that were won, by [game, round, player]."""
    rng, count = np.random.default_rng(heat.seed), len(heat.pairs)
    wins = np.zeros((count, heat.rounds, len(PLAYERS)), int)
    with closing(cast(Game, heat.env.simulator(count, threads))) as game:
        for lane, seed in enumerate(rng.integers(2**63, size=count).tolist()):
            game.seed(lane, seed)
        sides = []
        for player, numbers in enumerate(heat.pairs.T):
            for number in np.unique(numbers).tolist():
                strategy, network = heat.contestants[number]
                strategy, lanes = copy.copy(strategy), np.flatnonzero(numbers == number)
                strategy.reset(len(lanes), rng.spawn(1)[0])
                space, observations, _ = game.view_for(PLAYERS[player], network)
                sides.append(_Side(player, lanes, strategy, space, observations))
        for number, bout in np.ndindex(heat.rounds, heat.bouts):
            _bout(game, sides, bout + 1 == heat.bouts)
            wins[:, number] += game.success
    return wins


def game_results(wins: np.ndarray) -> np.ndarray:
    """For each game, 1 if player 0 won it, -1 if it lost, and 0 for a draw.

    Most bouts wins a round, and most rounds the game.
    """
    return np.asarray(np.sign(np.sign(wins[..., 0] - wins[..., 1]).sum(axis=-1)))
