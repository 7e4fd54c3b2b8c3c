"""Plays a tournament's games in batches, on this machine or on a cluster."""

import math

import numpy as np
from pydantic import Field

from evergym.core.errors import EvergymError
from evergym.core.settings import Seed, Settings
from evergym.rollout.matches import GameBatch, play_games
from evergym.rollout.workers import current_workers
from evergym.runs.progress import progress_bar
from evergym.tournaments.entrants import Entrant, GameFactory

MAX_BOUTS = 10_000_000
_MAX_BATCH_GAMES = 100  # a meta-learner's history can take 15 MB in each game


class Rules(Settings):
    """Checks a tournament's sizes and seed. `tournament` says what each of them means."""

    games: int = Field(ge=1, le=10_000)
    rounds: int = Field(ge=1, le=1000)
    bouts: int = Field(ge=1, le=1000)
    population: int = Field(ge=2, le=1_000_000)
    epochs: int = Field(ge=1, le=1000)
    epoch_games: int = Field(ge=1, le=100_000)
    seed: Seed

    def check_size(self, total_games: int) -> None:
        """Refuse a number of games that has too many bouts in all."""
        total_bouts = total_games * self.rounds * self.bouts
        if total_bouts > MAX_BOUTS:
            raise EvergymError(f"that is {total_bouts:,} bouts, and the limit is {MAX_BOUTS:,}")


class GameScheduler:
    """Plays games between entrants, in batches whose games all have the same two bodies.

    Args:
        entrants: The agents, which pairs refer to by index.
        make_game: Makes the game between two bodies.
        rules: The rounds and bouts of a game.
        rng: The generator of the batches' seeds.
        threads: The threads that a batch uses on this machine.
        progress: Whether to show a progress bar.
    """

    def __init__(
        self,
        entrants: list[Entrant],
        make_game: GameFactory,
        rules: Rules,
        rng: np.random.Generator,
        threads: int,
        progress: bool,
    ) -> None:
        self._entrants = entrants
        self._bodies = np.array([entrant.body for entrant in entrants])
        self._make_game = make_game
        self._rules = rules
        self._rng = rng
        self._threads = threads
        self._progress = progress

    def play(self, pairs: np.ndarray) -> np.ndarray:
        """Play a game for each pair of entrants. Return the bouts won, by [game, round, player]."""
        # With the bodies in alphabetical order, ant against bug and bug against ant share a batch.
        is_swapped = self._bodies[pairs[:, 0]] > self._bodies[pairs[:, 1]]
        pairs = np.where(is_swapped[:, None], pairs[:, ::-1], pairs)
        batches, games_by_batch = self._make_batches(pairs)

        wins = np.zeros((len(pairs), self._rules.rounds, 2), int)
        workers = current_workers()
        with progress_bar("tournament", self._progress) as show_progress:
            if workers:
                results = workers.map(play_games, 1, batches)  # with one thread each
            else:
                results = (play_games(self._threads, batch) for batch in batches)
            num_played = 0
            for games, batch_wins in zip(games_by_batch, results, strict=True):
                wins[games] = batch_wins
                num_played += len(games)
                show_progress(num_played / len(pairs), {"games": num_played})
        return np.where(is_swapped[:, None, None], wins[..., ::-1], wins)

    def _make_batches(self, pairs: np.ndarray) -> tuple[list[GameBatch], list[np.ndarray]]:
        """Return the batches, and for each of them the indices in `pairs` of its games."""
        rules = self._rules
        body_pairs, group_of_game = np.unique(self._bodies[pairs], axis=0, return_inverse=True)
        batches = []
        games_by_batch = []
        for group, (first_body, second_body) in enumerate(body_pairs.tolist()):
            env = self._make_game(first_body, second_body)
            group_games = np.flatnonzero(group_of_game == group)
            num_batches = math.ceil(len(group_games) / _MAX_BATCH_GAMES)
            for games in np.array_split(group_games, num_batches):
                batch_pairs = pairs[games]
                contestants = {
                    index: self._entrants[index].contestant
                    for index in np.unique(batch_pairs).tolist()
                }
                seed = int(self._rng.integers(2**63))
                batch = GameBatch(env, contestants, batch_pairs, rules.rounds, rules.bouts, seed)
                batches.append(batch)
                games_by_batch.append(games)
        return batches, games_by_batch
