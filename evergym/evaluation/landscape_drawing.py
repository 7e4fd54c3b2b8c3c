"""A fitness landscape, and its picture or film."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from evergym.rendering.figures import FigureRecorder, save_figure
from evergym.rendering.film import write_film

_FPS = 10
_DPI = 100
_LOG_SCALE_RATIO = 20  # positive returns that differ by more than this factor get a log scale

# The layout is fixed in pixels, so that no point of the grid is lost.
_MIN_IMAGE_SIDE = 600
_LEFT_MARGIN = 80
_RIGHT_MARGIN = 130
_VERTICAL_MARGIN = 60
_COLOUR_BAR_GAP = 16
_COLOUR_BAR_WIDTH = 20


@dataclass(frozen=True)
class Landscape:
    """A policy's mean return at each point of a grid over two or three of its weights.

    Args:
        fitness: The mean returns, by [second weight, first weight] or [third, second, first].
        values: For each weight, the values that were tried.
        names: For each weight, its index and the units that it joins.
        title: The picture's title.
        path: The picture or film that `landscape` wrote, if it wrote one.
    """

    fitness: np.ndarray
    values: list[np.ndarray]
    names: list[str]
    title: str
    path: Path | None

    def save(self, path: str | PathLike[str]) -> None:
        """Write a picture or, with a third weight, a film."""
        if self.fitness.ndim == 3:
            write_film(Path(path).expanduser(), _film_frames(self), _FPS)
        else:
            save_figure(_HeatMap(self).figure, Path(path).expanduser())


class _HeatMap:
    """The figure of a landscape's first frame, with the artists that a film redraws."""

    def __init__(self, landscape: Landscape) -> None:
        fitness = landscape.fitness
        side = max(fitness.shape[-1], _MIN_IMAGE_SIDE)
        padding = side % 2  # an MP4's sides are even
        width = _LEFT_MARGIN + side + _RIGHT_MARGIN + padding
        height = side + 2 * _VERTICAL_MARGIN + padding
        self.figure = figure = Figure((width / _DPI, height / _DPI), _DPI)

        left = _LEFT_MARGIN / width
        bottom = _VERTICAL_MARGIN / height
        bar_left = (_LEFT_MARGIN + side + _COLOUR_BAR_GAP) / width
        axes = figure.add_axes((left, bottom, side / width, side / height))
        bar_axes = figure.add_axes((bar_left, bottom, _COLOUR_BAR_WIDTH / width, side / height))

        low, high = fitness.min(), fitness.max()
        is_log_scale = 0 < _LOG_SCALE_RATIO * low < high
        x_range = _outer_edges(landscape.values[0])
        y_range = _outer_edges(landscape.values[1])
        self.image = axes.imshow(
            fitness[0] if fitness.ndim == 3 else fitness,
            norm=LogNorm(low, high) if is_log_scale else Normalize(low, high),
            extent=(*x_range, *y_range),
            origin="lower",
            aspect="auto",
            interpolation="nearest",
            cmap="magma",
        )
        [self.policy_marker] = axes.plot(
            np.mean(x_range), np.mean(y_range), "+", color="deepskyblue", markersize=14, mew=2
        )
        axes.set_xlabel(landscape.names[0], parse_math=False)
        axes.set_ylabel(landscape.names[1], parse_math=False)
        figure.colorbar(self.image, bar_axes, label="return")
        figure.text(left, 1 - 24 / height, landscape.title, fontsize=11, parse_math=False)
        self.subtitle = figure.text(
            left, 1 - 46 / height, "+ marks the saved policy", parse_math=False
        )


def _outer_edges(values: np.ndarray) -> tuple[float, float]:
    """Return the range of the cells that are centred on these evenly spaced values."""
    half_cell = (values[1] - values[0]) / 2
    return values[0] - half_cell, values[-1] + half_cell


def _film_frames(landscape: Landscape) -> Iterator[np.ndarray]:
    """Yield a picture for each value of the third weight."""
    heat_map = _HeatMap(landscape)
    changing = [heat_map.image, heat_map.policy_marker, heat_map.subtitle]
    recorder = FigureRecorder(heat_map.figure, changing)
    name = landscape.names[2]
    values = landscape.values[2]
    for fitness, value in zip(landscape.fitness, values, strict=True):
        heat_map.image.set_data(fitness)
        subtitle = f"{name} = {value:.3g}; the saved policy has {values.mean():.3g}"
        heat_map.subtitle.set_text(subtitle)
        yield recorder.picture()
