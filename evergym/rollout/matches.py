"""Iterated games in which both players adapt: rounds of bouts, with many games side by side."""

import copy
from contextlib import closing
from typing import NamedTuple, cast

import numpy as np

from evergym.core.environment import Environment
from evergym.core.game import PLAYERS, Game
from evergym.core.seeding import draw_seeds
from evergym.core.strategy import Strategy
from evergym.policies.network import Network
from evergym.rollout.players import GamePlayer
from evergym.rollout.strategy_loop import run_episodes


class Contestant(NamedTuple):
    """An agent that can take either side of a game."""

    strategy: Strategy
    network: Network
    """Any network that has the spaces which the strategy was made for."""


class GameBatch(NamedTuple):
    """Games that one simulator plays together, one in each lane."""

    env: Environment
    contestants: dict[int, Contestant]
    """The contestants, by their numbers."""

    pairs: np.ndarray
    """For each game, the numbers of the contestants who are player 0 and player 1."""

    rounds: int
    bouts: int
    """The number of bouts, which are episodes, in each round."""

    seed: int


def _make_players(game: Game, batch: GameBatch, rng: np.random.Generator) -> list[GamePlayer]:
    """Give each contestant, on each side, a fresh copy of its strategy for all its lanes there."""
    players = []
    for side, numbers in enumerate(batch.pairs.T):
        for number in np.unique(numbers).tolist():
            contestant = batch.contestants[number]
            lanes = np.flatnonzero(numbers == number)
            strategy = copy.copy(contestant.strategy)
            strategy.reset(len(lanes), rng.spawn(1)[0])
            view = game.view_for(PLAYERS[side], contestant.network)
            players.append(GamePlayer(game, strategy, side, lanes, view))
    return players


def play_games(threads: int, batch: GameBatch) -> np.ndarray:
    """Play a batch of games, and give the number of bouts won, by [game, round, player]."""
    rng = np.random.default_rng(batch.seed)
    num_games = len(batch.pairs)
    wins = np.zeros((num_games, batch.rounds, len(PLAYERS)), int)
    with closing(cast(Game, batch.env.simulator(num_games, threads))) as game:
        for lane, seed in enumerate(draw_seeds(rng, num_games)):
            game.seed(lane, seed)
        players = _make_players(game, batch, rng)
        for round_number, bout in np.ndindex(batch.rounds, batch.bouts):
            for _ in run_episodes(game, players):
                pass
            for player in players:
                player.finish_episodes(ends_round=bout + 1 == batch.bouts)
            wins[:, round_number] += game.success
    return wins


def game_results(wins: np.ndarray) -> np.ndarray:
    """Give, for each game, 1 if player 0 won it, -1 if it lost, and 0 for a draw.

    The player with most bouts wins a round, and the one with most rounds wins the game.
    """
    round_results = np.sign(wins[..., 0] - wins[..., 1])
    return np.asarray(np.sign(round_results.sum(axis=-1)))
