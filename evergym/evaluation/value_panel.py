"""A table policy's values, with the current cell lit."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from evergym.core.spaces import flatten_observations
from evergym.policies.policy import Policy
from evergym.rendering.figures import FigureRecorder

_WIDTH, _HEIGHT = 520, 400
_MAX_LINES = 40


class ValuePanel:
    """The grid, flattened: every other input runs across and the rest run up, in nested blocks."""

    def __init__(self, policy: Policy, names: Sequence[str] | None) -> None:
        self.network = network = policy.network
        grid, count = network.grid, network.num_inputs
        names = names or [f"input {index}" for index in range(count)]
        across, up = list(range(0, count, 2)), list(range(1, count, 2))
        cells = np.arange(math.prod(grid)).reshape(grid).transpose(up + across)
        cells = cells.reshape(-1, math.prod(grid[axis] for axis in across))
        self._places = np.argsort(cells.ravel())
        self._columns = cells.shape[1]
        values = policy.weights.reshape(-1, network.num_outputs).max(axis=1)

        figure = Figure((_WIDTH / 100, _HEIGHT / 100), 100, layout="constrained")
        axes = figure.subplots()
        # Most cells are nearly safe, so colours go by rank, or they would all look alike.
        levels = np.unique(np.quantile(values, np.linspace(0, 1, 33)))
        norm = BoundaryNorm(levels, 256) if len(levels) > 2 else None
        image = axes.imshow(values[cells], origin="lower", aspect="auto", norm=norm)
        bar = figure.colorbar(image, label="value of the best action", format="%.4g")
        bar.minorticks_off()
        for own, axis, draw in (across, axes.xaxis, axes.axvline), (up, axes.yaxis, axes.axhline):
            axis.set_ticks([])
            label = "; within each, ".join(f"{grid[i]} cells of {names[i]}" for i in own)
            axis.set_label_text(label + " →" * bool(own), fontsize=9, wrap=True, parse_math=False)
            if len(own) > 1 and grid[own[0]] <= _MAX_LINES:
                block = math.prod(grid[i] for i in own[1:])
                for index in range(1, grid[own[0]]):
                    draw(index * block - 0.5, color="white", linewidth=2)
        self._light = Rectangle((0, 0), 1, 1, facecolor="white", edgecolor="red", linewidth=2.5)
        self._camera = FigureRecorder(figure, [axes.add_patch(self._light)])

    def beside(self, picture: np.ndarray, observations: np.ndarray) -> np.ndarray:
        """`picture`, and to its right the panel for the first of a batch of observations."""
        cell = self.network.cells(
            flatten_observations(self.network.observation_space, observations)[0]
        )[0]
        row, column = divmod(self._places[cell], self._columns)
        self._light.set_xy((column - 0.5, row - 0.5))
        parts, height = [picture, self._camera.picture()], max(len(picture), _HEIGHT)
        spare = [height - len(part) for part in parts]
        pads = [((rows // 2, rows - rows // 2), (0, 0), (0, 0)) for rows in spare]
        return np.hstack([np.pad(part, pad, "edge") for part, pad in zip(parts, pads, strict=True)])
