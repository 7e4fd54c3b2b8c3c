"""Population evolution: random pairs play, and the winner's copy takes the loser's place."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

Referee = Callable[[int, int, np.ndarray], int]
"""Given two types and the number alive of each: 1 if the first wins, -1 if it loses, or 0."""

_MOST_AHEAD = 200  # the games of an epoch that are played before they are needed


def evolve(
    types: int, size: int, epochs: int, games: int, referee: Referee, rng: np.random.Generator
) -> np.ndarray:
    """The number of each type, by [epoch, type], from the start on."""
    agents = np.arange(size) % types
    counts = np.bincount(agents, minlength=types)
    history = [counts.copy()]
    for _ in range(epochs):
        firsts = rng.integers(size, size=games)
        seconds = (firsts + rng.integers(1, size, size=games)) % size
        for first, second in zip(firsts.tolist(), seconds.tolist(), strict=True):
            # Between two of one type, no result would change anything.
            if (a := agents.item(first)) != (b := agents.item(second)) and (
                result := referee(a, b, counts)
            ):
                winner, loser = (first, second)[::result]
                counts[agents[winner]] += 1
                counts[agents[loser]] -= 1
                agents[loser] = agents[winner]
        history.append(counts.copy())
    return np.array(history)


def _by_pair(pairs: np.ndarray, results: np.ndarray) -> dict[tuple[int, int], list[int]]:
    """Under the lower type first, and from its side."""
    found = defaultdict(list)
    for (a, b), result in zip(pairs.tolist(), results.tolist(), strict=True):
        found[min(a, b), max(a, b)].append(result if a < b else -result)
    return found


def drawing(pairs: np.ndarray, results: np.ndarray, rng: np.random.Generator) -> Referee:
    """Each result is that of one of these games between the two types, drawn at random."""
    played = _by_pair(pairs, results)

    def referee(a: int, b: int, _: np.ndarray) -> int:
        own = played[min(a, b), max(a, b)]
        return own[rng.integers(len(own))] * (1 if a < b else -1)

    return referee


def playing(
    play: Callable[[np.ndarray], np.ndarray], games: int, rng: np.random.Generator
) -> Referee:
    """Each result is that of a game of its own. They are played ahead, in batches."""
    stock: dict[tuple[int, int], list[int]] = defaultdict(list)

    def referee(a: int, b: int, counts: np.ndarray) -> int:
        if not stock[key := (min(a, b), max(a, b))]:
            likely = rng.choice(len(counts), (min(games, _MOST_AHEAD), 2), p=counts / counts.sum())
            wanted = _by_pair(likely, np.zeros(len(likely)))
            lacking = [
                pair
                for pair, own in wanted.items()
                for _ in own[len(stock[pair]) :]
                if pair[0] != pair[1]
            ]
            pairs = np.array([key, *lacking])
            for pair, own in _by_pair(pairs, play(pairs)).items():
                stock[pair] += own
        return stock[key].pop() * (1 if a < b else -1)

    return referee
