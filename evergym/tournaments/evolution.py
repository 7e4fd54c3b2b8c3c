"""Population evolution: random pairs play, and the winner's copy takes the loser's place.

Each agent in the population is a copy of one of the tournament's entrants, whose index is its type.
An outcome is 1 if the first of a pair wins, -1 if it loses, and 0 for a draw.
"""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

type Referee = Callable[[int, int, np.ndarray], int]
"""Given two types and the number alive of each type, returns the outcome of a game between them."""

_MAX_GAMES_AHEAD = 200  # the games of an epoch that are played before they are needed


def evolve(
    num_types: int,
    population: int,
    epochs: int,
    epoch_games: int,
    referee: Referee,
    rng: np.random.Generator,
) -> np.ndarray:
    """Evolve a population that starts with equally many of each type.

    Returns:
        The number alive, by [epoch, type]. The first row is the start.
    """
    types = np.arange(population) % num_types
    counts = np.bincount(types, minlength=num_types)
    history = [counts.copy()]
    for _ in range(epochs):
        firsts = rng.integers(population, size=epoch_games)
        offsets = rng.integers(1, population, size=epoch_games)  # so that no agent meets itself
        seconds = (firsts + offsets) % population
        for first, second in zip(firsts.tolist(), seconds.tolist(), strict=True):
            first_type = types.item(first)
            second_type = types.item(second)
            if first_type == second_type:
                continue  # no outcome would change anything
            outcome = referee(first_type, second_type, counts)
            if outcome == 0:
                continue
            winner = first if outcome > 0 else second
            loser = second if outcome > 0 else first
            counts[types[winner]] += 1
            counts[types[loser]] -= 1
            types[loser] = types[winner]
        history.append(counts.copy())
    return np.array(history)


def resampling_referee(
    pairs: np.ndarray, outcomes: np.ndarray, rng: np.random.Generator
) -> Referee:
    """Make a referee that draws each outcome from games already played between the two types.

    Args:
        pairs: The types that played, by [game, player].
        outcomes: The outcome of each game.
        rng: The generator that draws the games.
    """
    outcomes_by_pair = _group_by_pair(pairs, outcomes)

    def referee(first: int, second: int, _counts: np.ndarray) -> int:
        candidates = outcomes_by_pair[min(first, second), max(first, second)]
        outcome = candidates[rng.integers(len(candidates))]
        return outcome if first < second else -outcome

    return referee


def playing_referee(
    play: Callable[[np.ndarray], np.ndarray], epoch_games: int, rng: np.random.Generator
) -> Referee:
    """Make a referee that takes each outcome from a game of its own.

    A batch of games is much quicker than as many single ones. So whenever a game has to be played,
    those that are likely to be needed next are played with it, and their outcomes are kept.

    Args:
        play: Given pairs of types, plays a game for each and returns the outcomes.
        epoch_games: The games in an epoch.
        rng: The generator that guesses the next games.
    """
    unused_outcomes: dict[tuple[int, int], list[int]] = defaultdict(list)

    def play_ahead(needed_pair: tuple[int, int], counts: np.ndarray) -> None:
        num_guesses = min(epoch_games, _MAX_GAMES_AHEAD)
        guesses = rng.choice(len(counts), (num_guesses, 2), p=counts / counts.sum())
        batch = [needed_pair]
        for pair, expected_games in _group_by_pair(guesses, np.zeros(num_guesses)).items():
            if pair[0] != pair[1]:
                shortfall = len(expected_games) - len(unused_outcomes[pair])
                batch += [pair] * max(shortfall, 0)
        pairs = np.array(batch)
        for pair, outcomes in _group_by_pair(pairs, play(pairs)).items():
            unused_outcomes[pair] += outcomes

    def referee(first: int, second: int, counts: np.ndarray) -> int:
        pair = (min(first, second), max(first, second))
        if not unused_outcomes[pair]:
            play_ahead(pair, counts)
        outcome = unused_outcomes[pair].pop()
        return outcome if first < second else -outcome

    return referee


def _group_by_pair(pairs: np.ndarray, outcomes: np.ndarray) -> dict[tuple[int, int], list[int]]:
    """Group outcomes by their pair of types, with the lower type as the first player."""
    groups = defaultdict(list)
    for (first, second), outcome in zip(pairs.tolist(), outcomes.tolist(), strict=True):
        if first < second:
            groups[first, second].append(outcome)
        else:
            groups[second, first].append(-outcome)
    return groups
