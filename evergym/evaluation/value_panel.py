"""Draws a tabular policy's values beside its environment, with the current cell highlighted."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from evergym.core.spaces import flatten_observations
from evergym.policies.policy import Policy
from evergym.rendering.figures import FigureRecorder

_WIDTH_PIXELS = 520
_HEIGHT_PIXELS = 400
_DPI = 100
_NUM_COLOURS = 32
_MAX_DIVIDED_BLOCKS = 40


class ValuePanel:
    """A heat map of the best action's value in each cell of a tabular policy.

    The table has an axis for each input. It is flattened into nested blocks, with inputs 0, 2, ...
    along the x axis and inputs 1, 3, ... along the y axis.

    Args:
        policy: A policy whose network is a table.
        names: The name of each input, if the environment has names.
    """

    def __init__(self, policy: Policy, names: Sequence[str] | None) -> None:
        self._network = network = policy.network
        grid = network.grid
        names = names or [f"input {index}" for index in range(network.num_inputs)]
        x_inputs = list(range(0, network.num_inputs, 2))
        y_inputs = list(range(1, network.num_inputs, 2))

        self._num_columns = math.prod(grid[index] for index in x_inputs)
        cells = np.arange(math.prod(grid)).reshape(grid).transpose(y_inputs + x_inputs)
        cells = cells.reshape(-1, self._num_columns)
        self._position_of_cell = np.argsort(cells.ravel())
        values = policy.weights.reshape(-1, network.num_outputs).max(axis=1)

        figure = Figure((_WIDTH_PIXELS / _DPI, _HEIGHT_PIXELS / _DPI), _DPI, layout="constrained")
        axes = figure.subplots()
        # Most cells are nearly safe, so colours go by rank, or they would all look alike.
        boundaries = np.unique(np.quantile(values, np.linspace(0, 1, _NUM_COLOURS + 1)))
        norm = BoundaryNorm(boundaries, 256) if len(boundaries) > 2 else None
        image = axes.imshow(values[cells], origin="lower", aspect="auto", norm=norm)
        colour_bar = figure.colorbar(image, label="value of the best action", format="%.4g")
        colour_bar.minorticks_off()
        _label_axis(axes, "x", [grid[i] for i in x_inputs], [names[i] for i in x_inputs])
        _label_axis(axes, "y", [grid[i] for i in y_inputs], [names[i] for i in y_inputs])

        self._highlight = Rectangle((0, 0), 1, 1, facecolor="white", edgecolor="red", linewidth=2.5)
        axes.add_patch(self._highlight)
        self._recorder = FigureRecorder(figure, [self._highlight])

    def beside(self, picture: np.ndarray, observations: np.ndarray) -> np.ndarray:
        """Return `picture` with the panel on its right, for a batch's first observation."""
        inputs = flatten_observations(self._network.observation_space, observations)[0]
        cell = self._network.cells(inputs)[0]
        row, column = divmod(self._position_of_cell[cell], self._num_columns)
        self._highlight.set_xy((column - 0.5, row - 0.5))
        panel = self._recorder.picture()
        height = max(len(picture), _HEIGHT_PIXELS)
        return np.hstack([_pad_to_height(picture, height), _pad_to_height(panel, height)])


def _label_axis(axes: Axes, direction: str, sizes: Sequence[int], names: Sequence[str]) -> None:
    """Name the inputs along the "x" or "y" axis, and draw lines between the outermost's blocks."""
    axis = axes.xaxis if direction == "x" else axes.yaxis
    axis.set_ticks([])
    if not sizes:
        return
    parts = [f"{size} cells of {name}" for size, name in zip(sizes, names, strict=True)]
    label = "; within each, ".join(parts) + " →"
    axis.set_label_text(label, fontsize=9, wrap=True, parse_math=False)

    num_blocks, *inner_sizes = sizes
    if inner_sizes and num_blocks <= _MAX_DIVIDED_BLOCKS:
        draw_line = axes.axvline if direction == "x" else axes.axhline
        for block in range(1, num_blocks):
            draw_line(block * math.prod(inner_sizes) - 0.5, color="white", linewidth=2)


def _pad_to_height(picture: np.ndarray, height: int) -> np.ndarray:
    """Centre a picture vertically, by repeating its top and bottom rows."""
    above = (height - len(picture)) // 2
    below = height - len(picture) - above
    return np.pad(picture, ((above, below), (0, 0), (0, 0)), "edge")
