"""Lays out a state graph, and draws it."""

from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.path import Path
from scipy.optimize import minimize
from scipy.sparse.csgraph import shortest_path

if TYPE_CHECKING:
    from evergym.evaluation.automaton import StateGraph

_INK = "#262c3a"
_RADIUS = 0.2  # of a state, where a move is about 1 long
_MAX_LABELS = 3  # on one arrow
_LAYOUT_TRIES = 12


def _layout(lengths: np.ndarray) -> np.ndarray:
    """Places whose distances are near those in the graph (Kamada and Kawai), the start leftmost."""
    count, apart = len(lengths), shortest_path(lengths, directed=False)
    weights = np.divide(1, apart**2, out=np.zeros_like(apart), where=apart > 0)

    def stress(flat: np.ndarray) -> tuple[float, np.ndarray]:
        offsets = flat.reshape(-1, 1, 2) - flat.reshape(-1, 2)
        lengths = np.linalg.norm(offsets, axis=2) + np.eye(count) + 1e-9
        # A dense graph would pile up, so states closer than one move also repel.
        misses, crowding = weights * (lengths - apart), 20 * np.minimum(lengths - 0.9, 0)
        gradient = (((misses + crowding) / lengths)[..., None] * offsets).sum(axis=1)
        return (misses * (lengths - apart) + crowding**2 / 20).sum() / 4, gradient.ravel()

    rng, tries = np.random.default_rng(0), max(1, min(_LAYOUT_TRIES, 600 // count))
    starts = [np.column_stack([apart[0], rng.normal(0, 2, count)]).ravel() for _ in range(tries)]
    fits = [
        minimize(stress, x, jac=True, method="L-BFGS-B", options={"maxiter": 300}) for x in starts
    ]
    places = min(fits, key=lambda fit: fit.fun).x.reshape(-1, 2) @ [1, 1j]
    places *= np.exp(-1j * np.angle(places.mean() - places[0]))
    return np.asarray(places)


def _arrow(axes: Axes, points: list[complex], label: str, width: float) -> None:
    """A cubic Bézier curve, with its label near the middle, or faint if it has none."""
    curve = Path([(p.real, p.imag) for p in points], [Path.MOVETO, *[Path.CURVE4] * 3])
    style: dict[str, Any] = {"color": _INK, "linewidth": width, "alpha": 0.85 if label else 0.08}
    axes.add_patch(FancyArrowPatch(path=curve, arrowstyle="-|>", mutation_scale=12, **style))
    if label:
        at = np.dot([0.166, 0.408, 0.334, 0.092], points)
        box = {"boxstyle": "round,pad=0.12", "facecolor": "white", "linewidth": 0, "alpha": 0.9}
        text: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 9, "parse_math": False}
        axes.text(at.real, at.imag, label, color="#b02a4c", bbox=box, **text)


def draw(graph: StateGraph, title: str) -> Figure:
    """For each state and input, the commonest move is labelled. Any others are faint."""
    arrows: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
    totals, usual = np.zeros((graph.num_states,) * 2), graph.transitions()
    lengths = totals.copy()
    for (state, heard, target), count in graph.moves.items():
        own = arrows[state, target]
        if usual[state, heard] == target:
            own[heard] = count
        totals[state, target] += count
        lengths[state, target] = 1 if own else 3
    # The more labelled arrows a state has, the more room they need.
    room = max(1, (lengths == 1).sum() / graph.num_states / 1.5)
    places = _layout(lengths) * room
    spans = np.array([np.ptp(places.real), np.ptp(places.imag)]) + 1.5
    inches = min(max(1.05, 6.5 / spans.max()), 30 / spans.max())
    lines = title.count("\n") + 1
    size = max(spans[0] * inches, 7.5), spans[1] * inches + 0.22 * lines
    axes = (figure := Figure(size, 110, layout="constrained")).subplots()
    axes.set(aspect="equal", xlim=(places.real.min() - 0.7, places.real.max() + 0.7))
    axes.set_ylim(places.imag.min() - 0.7, places.imag.max() + 0.7)
    axes.set_axis_off()
    figure.suptitle(title, x=0.02, ha="left", fontsize=10, parse_math=False)

    for (state, target), inputs in arrows.items():
        a, b = places[state], places[target]
        if state == target:  # a loop points into the widest gap between the state's other moves
            others = np.flatnonzero(((lengths == 1) | (lengths.T == 1))[state] * (places != a))
            angles = np.sort(np.angle(places[others] - a)) if len(others) else np.zeros(1)
            gaps = np.diff(angles, append=angles[0] + 2 * np.pi)
            out = _RADIUS * np.exp(1j * (angles + gaps / 2)[gaps.argmax()])
            points = [
                a + out * np.exp(1j * t) * r
                for t, r in ((0.4, 1), (0.6, 3.2), (-0.6, 3.2), (-0.4, 1))
            ]
        else:
            bend = (a + b) / 2 + (b - a) * (0.2j if totals[target, state] else 0.06j)
            a, b = (p + _RADIUS * (bend - p) / abs(bend - p) for p in (a, b))
            points = [a, (a + 2 * bend) / 3, (b + 2 * bend) / 3, b]
        names = [name for name, _ in inputs.most_common(_MAX_LABELS)] + ["…"] * (
            len(inputs) > _MAX_LABELS
        )
        width = 0.7 + 1.8 * (totals[state, target] / totals.max()) ** 0.5
        _arrow(axes, points, " ".join(names), width)

    kinds = sorted(set(graph.outputs[1:]))
    for state, (place, output) in enumerate(zip(places, graph.outputs, strict=True)):
        paint = mpl.colormaps["Set3"](kinds.index(output) % 12) if state else "white"
        axes.add_patch(Circle((place.real, place.imag), _RADIUS, facecolor=paint, edgecolor=_INK))
        axes.text(
            place.real, place.imag, output, ha="center", va="center", fontsize=8, parse_math=False
        )
    return figure
