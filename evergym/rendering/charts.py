"""Learning curves, and the look that all charts share."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from evergym.rendering.pages import data_uri

_MAX_POINTS = 400  # on one curve
_MAX_LEGEND = 12


def new_axes(width: float, height: float) -> Axes:
    """Axes with environment steps along the bottom."""
    axes = Figure((width, height), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("environment steps")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return axes


def to_data_uri(axes: Axes) -> str:
    picture, figure = io.BytesIO(), axes.get_figure(root=True)
    assert figure is not None
    with mpl.rc_context({"svg.hashsalt": "evergym"}):
        figure.savefig(picture, format="svg", metadata={"Date": None})
    return data_uri("image/svg+xml", picture.getvalue())


def side_legend(axes: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    place: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "frameon": False}
    for text in axes.legend(handles, labels, fontsize=9, **place).get_texts():
        text.set_parse_math(False)


def series(rows: Sequence[Mapping[str, Any]]) -> dict[tuple[str, str], np.ndarray]:
    """The (steps, value) points of each metric, and of each entry of one that is a dict."""
    found: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for row in rows:
        for name, value in row.items():
            for entry, number in value.items() if isinstance(value, dict) else [("", value)]:
                if number is not None and name not in ("iteration", "steps", "seconds"):
                    found.setdefault((name, entry), []).append((row["steps"], number))
    # A long curve keeps evenly spaced points, with its first and last.
    return {
        key: np.array(points)[
            np.linspace(0, len(points) - 1, min(len(points), _MAX_POINTS)).astype(int)
        ]
        for key, points in found.items()
    }


def smoothed(points: np.ndarray, run: int = 8) -> np.ndarray:
    """The mean of each run of points."""
    return np.array([part.mean(axis=0) for part in np.array_split(points, -(-len(points) // run))])


def curves(title: str, lines: Mapping[str, np.ndarray], rivals: Sequence[str] = ()) -> str:
    """A point is steps and a value, and may go on with the ends of a band.

    Each of `rivals` has the same colour in every chart.
    """
    axes = new_axes(4.6, 2.9)
    drawn: list[Any] = []
    for name, points in lines.items():
        steps, values, *band = points.T
        colour = f"C{rivals.index(name) if rivals else len(drawn)}"
        drawn += axes.plot(steps, values, color=colour, lw=1.3, marker="." * (len(steps) < 3))
        if band:
            axes.fill_between(steps, band[0], band[1], color=colour, alpha=0.18, lw=0)
    axes.set_title(title, loc="left", fontsize=11, parse_math=False)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    if all((points[:, 1] % 1 == 0).all() for points in lines.values()):
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.grid(alpha=0.25)
    if not rivals and len(lines) > 1 and all(name.isdigit() for name in lines):  # levels: in order
        pairs = sorted(zip(map(int, lines), drawn, strict=True))
        for level, line in pairs:
            line.set_color(mpl.colormaps["turbo"](level / (pairs[-1][0] + 1)))
        place: dict[str, Any] = {
            "loc": "center left",
            "bbox_to_anchor": (1, 0.5),
            "handlelength": 1,
        }
        axes.legend(
            *zip(*((line, str(n)) for n, line in pairs), strict=True),
            fontsize=8,
            frameon=False,
            **place,
        )
    elif (rivals or len(lines) > 1) and len(lines) <= _MAX_LEGEND:
        for text in axes.legend(drawn, list(lines), fontsize=8, frameon=False).get_texts():
            text.set_parse_math(False)
    return to_data_uri(axes)
