"""A film of the population's mutation ellipses: the whole field, a close-up, and the step size."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from evergym.rendering.figures import FigureRecorder
from evergym.rendering.film import write_film

if TYPE_CHECKING:
    from evergym.algorithms.evolution.self_adaptive.tracking import (
        Generation,
        Objective,
        TrackConfig,
    )

_FPS, _MAX_FRAMES, _GRID, _TRAIL = 12, 200, 96, 40
_CLOSE_UP = 12  # of the fittest children
_TURN = np.linspace(0, 2 * np.pi, 32)
_OUTLINE = np.column_stack([np.cos(_TURN), np.sin(_TURN)])  # one standard deviation
_BEST, _OTHERS = "#ff4d4d", "white"


def _heights(objective: Objective, box: np.ndarray, generation: int) -> np.ndarray:
    points = np.stack(np.meshgrid(*np.linspace(box[:, 0], box[:, 1], _GRID).T), axis=2).reshape(
        -1, 2
    )
    return np.reshape(objective(points, generation), (_GRID, _GRID))


def _frames(
    objective: Objective, box: np.ndarray, steps: Iterator[Generation], config: TrackConfig
) -> Iterator[np.ndarray]:
    figure = Figure((7.2, 4.8), 100, layout="constrained")
    axes = figure.subplot_mosaic("wc;ss", height_ratios=[3.2, 1])
    images, trails = [], []
    shapes: list[Any] = []
    for own, title in (
        (axes["w"], "every child's mutation ellipse"),
        (axes["c"], "the fittest, close up"),
    ):
        # Both views are drawn in the unit square, so that their frames never need redrawing.
        images.append(own.imshow(np.zeros((2, 2)), extent=(0, 1, 0, 1), origin="lower"))
        shapes.append(
            own.add_collection(PolyCollection([], facecolors="none", linewidths=0.9), autolim=False)
        )
        trails += own.plot([], [], ".", color=_BEST, markersize=2.5)
        own.set(xticks=[], yticks=[], xlim=(0, 1), ylim=(0, 1))
        own.set_title(title, fontsize=10)
    limits = config.sigma_min / 2, config.sigma_max * 2
    axes["s"].set(xlim=(0, config.generations), ylim=limits, yscale="log", xlabel="generation")
    axes["s"].set_ylabel("step size\nof the fittest", fontsize=9)
    [curve] = axes["s"].plot([], [], color=_BEST, linewidth=1)
    note = axes["c"].text(0.03, 0.03, "", color="white", fontsize=9)
    camera = FigureRecorder(figure, [*images, *shapes, *trails, curve, note])

    every, sigmas, zoom = -(-config.generations // _MAX_FRAMES), [], 0.0
    path: list[np.ndarray] = []
    for generation, (children, fitness, parents) in enumerate(steps):
        sigmas.append(np.exp(parents.log_sigmas[0].mean()))
        path = [*path[-_TRAIL:], parents.positions[0]]
        wanted = np.log(5) + parents.log_sigmas[0].max()
        zoom += (wanted - zoom) * (0.15 if generation else 1)
        if generation % every:
            continue
        everyone = (children.positions[:, None] + _OUTLINE @ children.axes())[np.argsort(fitness)]
        close = parents.positions[0][:, None] + np.exp(zoom) * np.array([-1, 1])
        views = (box, everyone), (close, everyone[-_CLOSE_UP:])
        for (view, outlines), image, shape, trail in zip(
            views, images, shapes, trails, strict=True
        ):
            heights, low, size = (
                _heights(objective, view, generation),
                view[:, 0],
                np.ptp(view, axis=1),
            )
            image.set_data(heights)
            image.set_clim(*np.quantile(heights[np.isfinite(heights)], [0.1, 1]))
            shape.set_verts((outlines - low) / size)
            shape.set_edgecolor([_OTHERS] * (len(outlines) - 1) + [_BEST])
            trail.set_data(*((np.array(path) - low) / size).T)
        curve.set_data(np.arange(len(sigmas)), sigmas)
        note.set_text(f"{2 * np.exp(zoom):.2g} across")
        yield camera.picture()


def animate(
    path: Path,
    objective: Objective,
    box: np.ndarray,
    steps: Iterator[Generation],
    config: TrackConfig,
) -> None:
    write_film(path, _frames(objective, box, steps, config), _FPS)
