"""A film of the population's mutation ellipses: the whole field, a close-up, and the step size."""

import math
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from evergym.algorithms.evolution.self_adaptive.generations import (
    Generation,
    Objective,
    TrackConfig,
)
from evergym.rendering.figures import FigureRecorder
from evergym.rendering.film import write_film

_FPS = 12
_MAX_FRAMES = 200
_GRID_SIZE = 96  # points along each side of the picture of the objective
_COLOUR_QUANTILES = (0.1, 1)  # of the objective's values, which the colour scale spans
_TRAIL_LENGTH = 41  # generations for which the fittest child's position stays marked
_CLOSE_UP_CHILDREN = 12  # the close-up shows only this many of the fittest
_CLOSE_UP_SIGMAS = 5  # it reaches this many of the fittest child's largest step size to each side
_ZOOM_RATE = 0.15  # the share of the way to that reach by which it zooms in a generation
_BEST_COLOUR = "#ff4d4d"
_OTHER_COLOUR = "white"

_CIRCLE_ANGLES = np.linspace(0, 2 * np.pi, 32)
_UNIT_CIRCLE = np.column_stack([np.cos(_CIRCLE_ANGLES), np.sin(_CIRCLE_ANGLES)])


def film_ellipses(
    path: Path,
    objective: Objective,
    bounds: np.ndarray,
    generations: Iterator[Generation],
    config: TrackConfig,
) -> None:
    """Write a film of each child's mutation ellipse, at one standard deviation, on the objective.

    Args:
        path: The film's file.
        objective: The function that is drawn behind the ellipses.
        bounds: The region of the main view, as a row of (low, high) for x and one for y.
        generations: The run. It is drawn as it goes, since the objective may change with it.
        config: The run's settings, which set the axes of the plot of the step size.
    """
    write_film(path, _frames(objective, bounds, generations, config), _FPS)


class _View:
    """A panel that shows a region of the objective, with ellipses and the fittest child's trail.

    Every region is drawn in the unit square, so that the panel's frame never needs redrawing.
    """

    def __init__(self, axes: Axes, title: str, objective: Objective) -> None:
        self.objective = objective
        self.image = axes.imshow(np.zeros((2, 2)), extent=(0, 1, 0, 1), origin="lower")
        self.ellipses = PolyCollection([], facecolors="none", linewidths=0.9)
        axes.add_collection(self.ellipses, autolim=False)
        [self.trail] = axes.plot([], [], ".", color=_BEST_COLOUR, markersize=2.5)
        axes.set(xticks=[], yticks=[], xlim=(0, 1), ylim=(0, 1))
        axes.set_title(title, fontsize=10)

    def draw(
        self, region: np.ndarray, generation: int, ellipses: np.ndarray, trail: np.ndarray
    ) -> None:
        """Show a region, given as a row of (low, high) for each axis. The last ellipse is best."""
        heights = self._heights(region, generation)
        self.image.set_data(heights)
        self.image.set_clim(*np.quantile(heights[np.isfinite(heights)], _COLOUR_QUANTILES))

        corner = region[:, 0]
        size = np.ptp(region, axis=1)
        self.ellipses.set_verts((ellipses - corner) / size)
        self.ellipses.set_edgecolor([_OTHER_COLOUR] * (len(ellipses) - 1) + [_BEST_COLOUR])
        trail_x, trail_y = ((trail - corner) / size).T
        self.trail.set_data(trail_x, trail_y)

    def _heights(self, region: np.ndarray, generation: int) -> np.ndarray:
        """Evaluate the objective on a grid over the region. The result is by [y, x]."""
        xs, ys = np.linspace(region[:, 0], region[:, 1], _GRID_SIZE).T
        points = np.stack(np.meshgrid(xs, ys), axis=2).reshape(-1, 2)
        return np.reshape(self.objective(points, generation), (_GRID_SIZE, _GRID_SIZE))


def _add_sigma_curve(axes: Axes, config: TrackConfig) -> Line2D:
    """Set up the plot of the step size against the generations, and give its empty curve."""
    axes.set(
        xlim=(0, config.generations),
        ylim=(config.sigma_min / 2, config.sigma_max * 2),
        yscale="log",
        xlabel="generation",
    )
    axes.set_ylabel("step size\nof the fittest", fontsize=9)
    [curve] = axes.plot([], [], color=_BEST_COLOUR, linewidth=1)
    return curve


def _ellipses(generation: Generation) -> np.ndarray:
    """Give the outline of each child's ellipse, by [child, vertex, axis], with the fittest last."""
    children = generation.children
    outlines = children.positions[:, None] + _UNIT_CIRCLE @ children.principal_axes()
    return np.asarray(outlines[np.argsort(generation.fitness)])


def _frames(
    objective: Objective, bounds: np.ndarray, generations: Iterator[Generation], config: TrackConfig
) -> Iterator[np.ndarray]:
    figure = Figure(figsize=(7.2, 4.8), dpi=100, layout="constrained")
    panels = figure.subplot_mosaic(
        [["whole", "close-up"], ["sigma", "sigma"]], height_ratios=[3.2, 1]
    )
    whole = _View(panels["whole"], "every child's mutation ellipse", objective)
    close_up = _View(panels["close-up"], "the fittest, close up", objective)
    sigma_curve = _add_sigma_curve(panels["sigma"], config)
    scale_note = panels["close-up"].text(0.03, 0.03, "", color="white", fontsize=9)
    recorder = FigureRecorder(
        figure,
        [
            whole.image,
            close_up.image,
            whole.ellipses,
            close_up.ellipses,
            whole.trail,
            close_up.trail,
            sigma_curve,
            scale_note,
        ],
    )

    generations_per_frame = math.ceil(config.generations / _MAX_FRAMES)
    sigmas = []
    trail: deque[np.ndarray] = deque(maxlen=_TRAIL_LENGTH)
    log_reach = 0.0  # of the close-up, from its centre to its sides
    for index, generation in enumerate(generations):
        sigmas.append(generation.best_sigma)
        trail.append(generation.best_position)
        target_log_reach = np.log(_CLOSE_UP_SIGMAS) + generation.parents.log_sigmas[0].max()
        if index == 0:
            log_reach = target_log_reach
        else:
            log_reach += (target_log_reach - log_reach) * _ZOOM_RATE
        if index % generations_per_frame != 0:
            continue

        ellipses = _ellipses(generation)
        reach = np.exp(log_reach)
        close_region = generation.best_position[:, None] + np.array([-reach, reach])
        whole.draw(bounds, index, ellipses, np.array(trail))
        close_up.draw(close_region, index, ellipses[-_CLOSE_UP_CHILDREN:], np.array(trail))
        sigma_curve.set_data(np.arange(len(sigmas)), sigmas)
        scale_note.set_text(f"{2 * reach:.2g} across")
        yield recorder.picture()
