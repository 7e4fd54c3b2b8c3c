"""A recurrent network's hidden vectors, clustered into the states of a finite automaton."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from evergym.core.errors import EvergymError
from evergym.evaluation.clustering import k_means

MAX_STATES = 500
START = 0


@dataclass(frozen=True)
class StateGraph:
    """A finite automaton that approximates a recurrent network. State 0 is the start.

    Args:
        moves: How often each (state, input, next state) occurred.
        outputs: The commonest output in each state.
        centres: Each state's centre among the hidden vectors.
        path: The picture that `state_graph` wrote, if it wrote one.
    """

    moves: Counter[tuple[int, str, int]]
    outputs: list[str]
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
        """Build the graph of any recurrent network, from sequences that it has processed.

        Args:
            hidden: For each sequence, the hidden vector after each step.
            inputs: For each sequence, a label for each step's input.
            outputs: For each sequence, a label for each step's output.
            states: The most states, besides the start.
            seed: The seed of the clustering.
        """
        lengths = _lengths(hidden)
        if sum(lengths) == 0 or not lengths == _lengths(inputs) == _lengths(outputs):
            raise EvergymError("give a hidden vector, an input and an output for each step")
        if not 1 <= states <= MAX_STATES:
            raise EvergymError(f"states must be from 1 to {MAX_STATES}, not {states}")
        vectors = np.concatenate([np.asarray(sequence) for sequence in hidden])
        if vectors.ndim != 2 or not np.isfinite(vectors).all():
            raise EvergymError("each hidden vector must be a row of finite numbers")

        centres, clusters = k_means(vectors, states, np.random.default_rng(seed))
        moves: Counter[tuple[int, str, int]] = Counter()
        output_counts: list[Counter[str]] = [Counter() for _ in centres]
        cluster_sequences = np.split(clusters, np.cumsum(lengths)[:-1])
        for sequence in zip(cluster_sequences, inputs, outputs, strict=True):
            state = START
            for cluster, symbol, output in zip(*sequence, strict=True):
                next_state = int(cluster) + 1
                moves[state, str(symbol), next_state] += 1
                output_counts[cluster][str(output)] += 1
                state = next_state

        commonest_outputs = [max(counts, key=counts.__getitem__) for counts in output_counts]
        start_centre = np.zeros(vectors.shape[1])
        return cls(moves, ["start", *commonest_outputs], np.vstack([start_centre, centres]))

    @property
    def num_states(self) -> int:
        """The number of states, with the start."""
        return len(self.outputs)

    @property
    def visits(self) -> np.ndarray:
        """How often the network was in each state."""
        visits = np.zeros(self.num_states, int)
        for (state, _, next_state), count in self.moves.items():
            visits[next_state] += count
            if state == START:
                visits[START] += count
        return visits

    def transitions(self) -> dict[tuple[int, str], int]:
        """Return the next state that each (state, input) most often leads to."""
        transitions = {}
        for (state, symbol, next_state), _ in reversed(self.moves.most_common()):
            transitions[state, symbol] = next_state  # a commoner move comes later, and wins
        return transitions

    def minimised(self) -> StateGraph:
        """Merge the states that no inputs tell apart, by Moore's algorithm on `transitions`.

        A state that never had some input is taken to act like the nearest in its block that did.
        """
        blocks = self._equivalence_blocks()
        moves: Counter[tuple[int, str, int]] = Counter()
        for (state, symbol, next_state), count in self.moves.items():
            moves[blocks[state], symbol, blocks[next_state]] += count
        members = [np.flatnonzero(np.equal(blocks, block)) for block in range(max(blocks) + 1)]
        outputs = [self.outputs[states[0]] for states in members]
        centres = np.array([self.centres[states].mean(axis=0) for states in members])
        return StateGraph(moves, outputs, centres)

    def save(self, path: str | PathLike[str], title: str = "") -> None:
        """Draw the graph, as a .png, .svg or .pdf file."""
        # Imported here, so that building a graph does not load matplotlib.
        from evergym.evaluation.graph_drawing import draw_graph
        from evergym.rendering.figures import save_figure

        save_figure(draw_graph(self, title), Path(path).expanduser())

    def _equivalence_blocks(self) -> list[int]:
        """Partition the states by output, and split the blocks until no input splits any more."""
        transitions = self.transitions()
        symbols = sorted({symbol for _, symbol in transitions})
        distances = np.linalg.norm(self.centres[:, None] - self.centres, axis=2)
        blocks = _number_by_first_appearance(
            [(state == START, output) for state, output in enumerate(self.outputs)]
        )
        while True:
            previous_blocks = blocks
            for symbol in symbols:
                blocks = _split_blocks(blocks, symbol, transitions, distances)
            if blocks == previous_blocks:
                return blocks


def _split_blocks(
    blocks: Sequence[int],
    symbol: str,
    transitions: Mapping[tuple[int, str], int],
    distances: np.ndarray,
) -> list[int]:
    """Separate the states of a block that this input symbol leads to different blocks."""
    states_with_symbol = [state for state in range(len(blocks)) if (state, symbol) in transitions]
    signatures = []
    for state, block in enumerate(blocks):
        peers = [peer for peer in states_with_symbol if blocks[peer] == block]
        next_block = None
        if peers:
            nearest_peer = peers[distances[state, peers].argmin()]
            next_block = blocks[transitions[nearest_peer, symbol]]
        signatures.append((block, next_block))
    return _number_by_first_appearance(signatures)


def _number_by_first_appearance(keys: Sequence[Hashable]) -> list[int]:
    """Give equal keys the same number, counting from 0."""
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return [numbers[key] for key in keys]


def _lengths(sequences: Sequence[Any]) -> list[int]:
    return [len(sequence) for sequence in sequences]
