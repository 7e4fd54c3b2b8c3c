"""Learning curves, and the look that all charts share."""

import io
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from evergym.rendering.pages import data_uri

_MAX_CURVE_POINTS = 400
_MAX_LEGEND_ENTRIES = 12
_MIN_POINTS_WITHOUT_MARKERS = 3
_PROGRESS_KEYS = "iteration", "steps", "seconds"  # in every row of metrics, and never plotted
_RIGHT_OF_AXES: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}


def new_axes(width: float, height: float) -> Axes:
    """Make a figure of this size in inches, and return its axes, with environment steps as x."""
    axes = Figure((width, height), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("environment steps")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return axes


def to_data_uri(chart: Axes | Figure) -> str:
    """Return a chart as an SVG image for a page. The same chart always gives the same text."""
    figure = chart.get_figure(root=True)
    assert figure is not None
    svg = io.BytesIO()
    with mpl.rc_context({"svg.hashsalt": "evergym"}):
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return data_uri("image/svg+xml", svg.getvalue())


def side_legend(axes: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """Add a legend to the right of the axes."""
    _add_legend(axes, handles, labels, fontsize=9, **_RIGHT_OF_AXES)


def _add_legend(axes: Axes, handles: Sequence[Any], labels: Sequence[str], **style: Any) -> None:
    legend = axes.legend(handles, labels, frameon=False, **style)
    for text in legend.get_texts():
        text.set_parse_math(False)  # a label may be a folder's name, with a $ in it


def metric_curves(rows: Sequence[Mapping[str, Any]]) -> dict[tuple[str, str], np.ndarray]:
    """Turn a run's rows of metrics into curves of (steps, value) points.

    The keys are (metric, entry). A metric that is a dict has a curve for each of its entries, and
    any other has one, whose entry is "". A long curve keeps evenly spaced points, with its first
    and last.
    """
    points: dict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)
    for row in rows:
        for metric, logged in row.items():
            if metric in _PROGRESS_KEYS:
                continue
            entries = logged if isinstance(logged, dict) else {"": logged}
            for entry, value in entries.items():
                if value is not None:
                    points[metric, entry].append((row["steps"], value))
    return {key: _subsample(np.array(curve)) for key, curve in points.items()}


def _subsample(points: np.ndarray) -> np.ndarray:
    indices = np.linspace(0, len(points) - 1, min(len(points), _MAX_CURVE_POINTS))
    return points[indices.astype(int)]


def smoothed(points: np.ndarray, window: int = 8) -> np.ndarray:
    """Replace each group of up to `window` consecutive points by its mean."""
    groups = np.array_split(points, math.ceil(len(points) / window))
    return np.array([group.mean(axis=0) for group in groups])


def plot_curves(title: str, curves: Mapping[str, np.ndarray], compared: Sequence[str] = ()) -> str:
    """Plot the curves of one metric, and return the chart as an image for a page.

    Args:
        title: The metric's name.
        curves: The points of each curve, by its label. A point is (steps, value), or
            (steps, value, low, high) for a curve with a band around it.
        compared: Where runs are compared, all their labels. Each then has the same colour in
            every chart.
    """
    axes = new_axes(4.6, 2.9)
    lines: dict[str, Line2D] = {}
    for position, (label, points) in enumerate(curves.items()):
        steps, values, *band = points.T
        colour = f"C{compared.index(label) if compared else position}"
        marker = "." if len(steps) < _MIN_POINTS_WITHOUT_MARKERS else ""
        [lines[label]] = axes.plot(steps, values, color=colour, lw=1.3, marker=marker)
        if band:
            low, high = band
            axes.fill_between(steps, low, high, color=colour, alpha=0.18, lw=0)

    axes.set_title(title, loc="left", fontsize=11, parse_math=False)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    are_whole_numbers = all((points[:, 1] % 1 == 0).all() for points in curves.values())
    if are_whole_numbers:
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.grid(alpha=0.25)

    are_levels = not compared and len(lines) > 1 and all(label.isdigit() for label in lines)
    if are_levels:
        _colour_by_level(axes, {int(label): line for label, line in lines.items()})
    elif (compared or len(lines) > 1) and len(lines) <= _MAX_LEGEND_ENTRIES:
        _add_legend(axes, list(lines.values()), list(lines), fontsize=8)
    return to_data_uri(axes)


def _colour_by_level(axes: Axes, lines: Mapping[int, Line2D]) -> None:
    """Colour the lines along a scale, and list them in order."""
    levels = sorted(lines)
    for level in levels:
        lines[level].set_color(mpl.colormaps["turbo"](level / (levels[-1] + 1)))
    handles = [lines[level] for level in levels]
    labels = [str(level) for level in levels]
    _add_legend(axes, handles, labels, fontsize=8, handlelength=1, **_RIGHT_OF_AXES)
