"""Draws a state graph. A point is the complex number x + iy, and a move is about 1 long."""

from collections import Counter, defaultdict
from typing import TYPE_CHECKING

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.path import Path

from evergym.evaluation.graph_layout import lay_out

if TYPE_CHECKING:
    from evergym.evaluation.automaton import StateGraph

_LINE_COLOUR = "#262c3a"
_LABEL_COLOUR = "#b02a4c"
_STATE_RADIUS = 0.2
_MARGIN = 0.7
_LABELLED_LENGTH = 1
_FAINT_LENGTH = 3
_MAX_INPUTS_IN_LABEL = 3

# A self-loop's Bézier control points: the angle from its direction, and the distance in radii.
_LOOP_SHAPE = (0.4, 1), (0.6, 3.2), (-0.6, 3.2), (-0.4, 1)
# The weights of a cubic Bézier curve's control points, 45% of the way along it.
_LABEL_WEIGHTS = 0.166, 0.408, 0.334, 0.092


def draw_graph(graph: StateGraph, title: str) -> Figure:
    """Draw a graph, with the commonest move for each state and input labelled, and others faint."""
    arrows = _inputs_by_arrow(graph)
    move_counts = np.zeros((graph.num_states, graph.num_states))
    for (state, _, next_state), count in graph.moves.items():
        move_counts[state, next_state] += count
    arrow_lengths = np.zeros_like(move_counts)
    for (state, next_state), inputs in arrows.items():
        arrow_lengths[state, next_state] = _LABELLED_LENGTH if inputs else _FAINT_LENGTH
    is_labelled = arrow_lengths == _LABELLED_LENGTH

    # The more labelled arrows a state has, the more room they need.
    spacing = max(1, is_labelled.sum() / graph.num_states / 1.5)
    positions = lay_out(arrow_lengths) * spacing
    figure, axes = _new_figure(positions, title)

    for (state, next_state), inputs in arrows.items():
        if state == next_state:
            is_neighbour = is_labelled[state] | is_labelled[:, state]
            curve = _loop_curve(positions[state], positions[is_neighbour])
        else:
            is_two_way = move_counts[next_state, state] > 0
            curve = _arc_curve(positions[state], positions[next_state], is_two_way)
        linewidth = 0.7 + 1.8 * (move_counts[state, next_state] / move_counts.max()) ** 0.5
        _draw_arrow(axes, curve, _label(inputs), linewidth)
    _draw_states(axes, positions, graph.outputs)
    return figure


def _inputs_by_arrow(graph: StateGraph) -> dict[tuple[int, int], Counter[str]]:
    """For each (state, next state) that occurred, count the inputs whose commonest move it is."""
    transitions = graph.transitions()
    arrows: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
    for (state, symbol, next_state), count in graph.moves.items():
        inputs = arrows[state, next_state]
        if transitions[state, symbol] == next_state:
            inputs[symbol] = count
    return arrows


def _new_figure(positions: np.ndarray, title: str) -> tuple[Figure, Axes]:
    """Make a figure that fits the states: about an inch for a move, and at most 30 inches."""
    x, y = positions.real, positions.imag
    width = np.ptp(x) + 1.5
    height = np.ptp(y) + 1.5
    longest_side = max(width, height)
    inches_per_move = min(max(1.05, 6.5 / longest_side), 30 / longest_side)
    title_inches = 0.22 * (title.count("\n") + 1)
    size = max(width * inches_per_move, 7.5), height * inches_per_move + title_inches

    figure = Figure(size, dpi=110, layout="constrained")
    axes = figure.subplots()
    axes.set_aspect("equal")
    axes.set_xlim(x.min() - _MARGIN, x.max() + _MARGIN)
    axes.set_ylim(y.min() - _MARGIN, y.max() + _MARGIN)
    axes.set_axis_off()
    figure.suptitle(title, x=0.02, ha="left", fontsize=10, parse_math=False)
    return figure, axes


def _loop_curve(position: complex, neighbours: np.ndarray) -> list[complex]:
    """Return the control points of a loop in the widest gap between a state's other arrows."""
    others = neighbours[neighbours != position]
    angles = np.sort(np.angle(others - position)) if len(others) else np.zeros(1)
    gaps = np.diff(angles, append=angles[0] + 2 * np.pi)
    widest = gaps.argmax()
    outwards = _STATE_RADIUS * np.exp(1j * (angles[widest] + gaps[widest] / 2))
    return [position + outwards * np.exp(1j * angle) * radii for angle, radii in _LOOP_SHAPE]


def _arc_curve(source: complex, target: complex, is_two_way: bool) -> list[complex]:
    """Return the control points of an arc between two states' rims. Opposite arcs bend apart."""
    sideways = 0.2j if is_two_way else 0.06j
    bend = (source + target) / 2 + (target - source) * sideways
    start = source + _STATE_RADIUS * (bend - source) / abs(bend - source)
    end = target + _STATE_RADIUS * (bend - target) / abs(bend - target)
    return [start, (start + 2 * bend) / 3, (end + 2 * bend) / 3, end]


def _label(inputs: Counter[str]) -> str:
    symbols = [symbol for symbol, _ in inputs.most_common(_MAX_INPUTS_IN_LABEL)]
    if len(inputs) > _MAX_INPUTS_IN_LABEL:
        symbols.append("…")
    return " ".join(symbols)


def _draw_arrow(axes: Axes, curve: list[complex], label: str, linewidth: float) -> None:
    """Draw a cubic Bézier curve, with its label near the middle, or faintly if it has none."""
    vertices = [(point.real, point.imag) for point in curve]
    arrow = FancyArrowPatch(
        path=Path(vertices, [Path.MOVETO, Path.CURVE4, Path.CURVE4, Path.CURVE4]),
        arrowstyle="-|>",
        mutation_scale=12,
        color=_LINE_COLOUR,
        linewidth=linewidth,
        alpha=0.85 if label else 0.08,
    )
    axes.add_patch(arrow)
    if label:
        position = np.dot(_LABEL_WEIGHTS, curve)
        axes.text(
            position.real,
            position.imag,
            label,
            color=_LABEL_COLOUR,
            bbox={"boxstyle": "round,pad=0.12", "facecolor": "white", "linewidth": 0, "alpha": 0.9},
            ha="center",
            va="center",
            fontsize=9,
            parse_math=False,
        )


def _draw_states(axes: Axes, positions: np.ndarray, outputs: list[str]) -> None:
    """Draw each state as a circle with its output, in a colour for that output."""
    palette = mpl.colormaps["Set3"]
    distinct_outputs = sorted(set(outputs[1:]))
    for state, (position, output) in enumerate(zip(positions, outputs, strict=True)):
        is_start = state == 0
        colour = "white" if is_start else palette(distinct_outputs.index(output) % palette.N)
        x, y = position.real, position.imag
        axes.add_patch(Circle((x, y), _STATE_RADIUS, facecolor=colour, edgecolor=_LINE_COLOUR))
        axes.text(x, y, output, ha="center", va="center", fontsize=8, parse_math=False)
