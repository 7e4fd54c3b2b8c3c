"""A recurrent network's hidden vectors, clustered into the states of a finite automaton."""

import warnings
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.cluster.vq import kmeans2, vq

from evergym.core.errors import EvergymError

MAX_STATES = 500
START = 0
_MAX_CLUSTERED = 20_000  # distinct points that place the centres


def cluster(
    points: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """K-means: at most `count` centres, and each point's nearest."""
    points = np.asarray(points, float)
    centres = np.unique(points, axis=0)
    if len(centres) > count:
        sample = rng.permutation(centres)[:_MAX_CLUSTERED]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "One of the clusters is empty")  # dropped below
            centres, _ = kmeans2(sample, _spread_out(sample, count, rng), 20, minit="matrix")
    used, labels = np.unique(vq(points, centres)[0], return_inverse=True)
    return centres[used], labels


def _spread_out(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The k-means++ start. SciPy's own takes time in the square of `count`."""
    chosen, nearest = [], np.ones(len(points))
    for index in range(count):
        chosen.append(points[rng.choice(len(points), p=nearest / nearest.sum())])
        distances = ((points - chosen[-1]) ** 2).sum(axis=1)
        nearest = np.minimum(nearest, distances) if index else distances
    return np.array(chosen)


@dataclass(frozen=True)
class StateGraph:
    """State 0 is the start, before any input."""

    moves: Counter[tuple[int, str, int]]
    """How often each (state, input, next state) was seen."""

    outputs: list[str]
    """The commonest output in each state."""

    centres: np.ndarray
    path: Path | None = None

    @classmethod
    def from_sequences(
        cls,
        hidden: Sequence[np.ndarray],
        inputs: Sequence[Sequence[Any]],
        outputs: Sequence[Sequence[Any]],
        states: int = 20,
        seed: int = 0,
    ) -> Self:
        """From any recurrent network, with at most `states` clusters besides the start.

        For each sequence and each step of it: the hidden vector after the step, a label for the
        step's input, and one for its output.
        """
        lengths = [list(map(len, part)) for part in (hidden, inputs, outputs)]
        if not sum(lengths[0]) or not lengths[0] == lengths[1] == lengths[2]:
            raise EvergymError("give a hidden vector, an input and an output for each step")
        if not 1 <= states <= MAX_STATES:
            raise EvergymError(f"states must be from 1 to {MAX_STATES}, not {states}")
        points = np.concatenate([np.asarray(own) for own in hidden])
        if points.ndim != 2 or not np.isfinite(points).all():
            raise EvergymError("each hidden vector must be a row of finite numbers")
        centres, labels = cluster(points, states, np.random.default_rng(seed))
        moves: Counter[tuple[int, str, int]] = Counter()
        said: list[Counter[str]] = [Counter() for _ in centres]
        paths = np.split(labels + 1, np.cumsum(lengths[0])[:-1])
        for path, heard, answers in zip(paths, inputs, outputs, strict=True):
            moves.update(zip([START, *path.tolist()], map(str, heard), path.tolist(), strict=False))
            for state, answer in zip(path.tolist(), answers, strict=True):
                said[state - 1][str(answer)] += 1
        common = ["start", *(own.most_common(1)[0][0] for own in said)]
        return cls(moves, common, np.vstack([np.zeros(points.shape[1]), centres]))

    @property
    def num_states(self) -> int:
        return len(self.outputs)

    @property
    def visits(self) -> np.ndarray:
        visits = np.zeros(self.num_states, int)
        for (state, _, target), count in self.moves.items():
            visits[target] += count
            visits[START] += count * (state == START)
        return visits

    def transitions(self) -> dict[tuple[int, str], int]:
        """Where each input most often leads from each state."""
        return {(state, heard): to for (state, heard, to), _ in self.moves.most_common()[::-1]}

    def minimised(self) -> StateGraph:
        """With states merged that no inputs tell apart, by Moore's algorithm on `transitions`.

        A state that never saw an input is taken to act like the nearest in its group that did.
        """
        leads, everyone = self.transitions(), range(self.num_states)
        groups, size = _numbered([(s == START, self.outputs[s]) for s in everyone]), 0
        distances = np.linalg.norm(self.centres[:, None] - self.centres, axis=2)
        while size < (size := max(groups) + 1):
            for heard in sorted({heard for _, heard in leads}):
                keys = []
                for state in everyone:
                    peers = [
                        s for s in everyone if groups[s] == groups[state] and (s, heard) in leads
                    ]
                    nearest = min(peers, key=distances[state].__getitem__, default=None)
                    keys.append(
                        (groups[state], None if nearest is None else groups[leads[nearest, heard]])
                    )
                groups = _numbered(keys)
        moves: Counter[tuple[int, str, int]] = Counter()
        for (state, heard, target), count in self.moves.items():
            moves[groups[state], heard, groups[target]] += count
        members = [np.flatnonzero(np.equal(groups, group)) for group in range(size)]
        centres = np.array([self.centres[own].mean(axis=0) for own in members])
        return StateGraph(moves, [self.outputs[own[0]] for own in members], centres)

    def save(self, path: str | PathLike[str], title: str = "") -> None:
        """Draw it, as a .png, .svg or .pdf."""
        from evergym.evaluation.graph_drawing import draw
        from evergym.rendering.figures import save_figure

        save_figure(draw(self, title), Path(path).expanduser())


def _numbered(keys: Sequence[Hashable]) -> list[int]:
    """A number for each key, from 0 in order of first appearance."""
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return [numbers[key] for key in keys]
