"""Smooth random fields for the terrain, made a row at a time.

Each is a cubic B-spline whose knots are normal numbers on a lattice, scaled so that every cell has
the same standard deviation. That takes a few multiplications a cell, where gradient noise takes
dozens. The spline is separable: each row of knots is interpolated across once, and each row of
cells is then a weighted sum of four of those rows.
"""

from typing import Annotated

import numpy as np

from evergym.compiled.jit import inline, routine
from evergym.compiled.maths import normal, random_bits
from evergym.compiled.simd import Real, broadcast, fma, load, store
from evergym.compiled.structs import Bits64, Struct, data_pointer, offset_by, stack_floats
from evergym.envs.minecraft2d.task import MAX_SIZE

CHUNK = 16
"""The number of cells of a row that are computed at once, as one wide number."""

STANDARD_DEVIATION = 0.32  # that of OpenSimplex noise
_KNOT_SPACING = 0.5  # as a share of a feature's size; this gives features like OpenSimplex's

# The size of each field's features in cells, across and down. The constants below have its order.
_FEATURE_SIZES = {
    "clearing": (3, 3),
    "lakes": (15, 15),
    "shores": (5, 5),
    "ranges": (15, 15),
    "crags": (5, 5),
    "caves": (7, 7),
    "tunnels_down": (1.5, 15),
    "tunnels_across": (15, 1.5),
    "cobblestone_veins": (8, 8),
    "iron_veins": (6, 6),
    "lava_pools": (5, 5),
    "beaches": (9, 9),
    "woods": (7, 7),
}
NUM_FIELDS = len(_FEATURE_SIZES)
(
    CLEARING, LAKES, SHORES, RANGES, CRAGS, CAVES, TUNNELS_DOWN, TUNNELS_ACROSS,
    COBBLESTONE_VEINS, IRON_VEINS, LAVA_POOLS, BEACHES, WOODS,
) = range(NUM_FIELDS)  # fmt: skip

_SUPPORT = 4  # the knots along an axis that reach one cell
_NORMALS_PER_WORD = 6  # from 64 random bits
_MAX_KNOTS_PER_ROW = MAX_SIZE + 2 * _NORMALS_PER_WORD
_MAX_KNOTS_PER_CHUNK = CHUNK + _SUPPORT


def _spline_basis(feature_size: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the first of the four knots of each cell along an axis, and their four weights."""
    positions = np.arange(MAX_SIZE) / max(feature_size * _KNOT_SPACING, 1)
    t = positions % 1
    weights = np.array([(1 - t) ** 3, 4 - 6 * t**2 + 3 * t**3, 1 + 3 * (t + t**2 - t**3), t**3]).T
    unit_variance_weights = weights / np.sqrt((weights**2).sum(axis=1, keepdims=True))
    return positions.astype(int), unit_variance_weights


def _tables_across() -> tuple[np.ndarray, np.ndarray]:
    """Return first knots by [field, column], and weights by [field, chunk, knot, cell].

    A chunk's knots count from the first knot of its first cell, and one that does not reach a cell
    has no weight there. So each knot's weights for a whole chunk load as one wide number.
    """
    first_knots = np.zeros((NUM_FIELDS, MAX_SIZE), int)
    weights = np.zeros((NUM_FIELDS, MAX_SIZE // CHUNK, _MAX_KNOTS_PER_CHUNK, CHUNK), np.float32)
    for field, (width, _) in enumerate(_FEATURE_SIZES.values()):
        knots, cell_weights = _spline_basis(width)
        first_knots[field] = knots
        for x in range(MAX_SIZE):
            chunk, cell = divmod(x, CHUNK)
            knot = knots[x] - knots[chunk * CHUNK]
            weights[field, chunk, knot : knot + _SUPPORT, cell] = cell_weights[x]
    return first_knots, weights


def _tables_down() -> tuple[np.ndarray, np.ndarray]:
    """Return first knots by [field, row], and weights by [field, row, knot]."""
    first_knots = np.zeros((NUM_FIELDS, MAX_SIZE), int)
    weights = np.zeros((NUM_FIELDS, MAX_SIZE, _SUPPORT), np.float32)
    for field, (_, height) in enumerate(_FEATURE_SIZES.values()):
        first_knots[field], row_weights = _spline_basis(height)
        weights[field] = row_weights * STANDARD_DEVIATION
    return first_knots, weights


_FIRST_KNOT_ACROSS, _WEIGHTS_ACROSS = _tables_across()
_FIRST_KNOT_DOWN, _WEIGHTS_DOWN = _tables_down()


class _Row(Struct):
    cells: Annotated[list[float], MAX_SIZE]


class NoiseField(Struct):
    """A ring buffer of the last four rows of a field's knots, each interpolated across."""

    rows: Annotated[list[_Row], _SUPPORT]
    num_rows_drawn: int


@inline
def prepare_row(fields: list[NoiseField], y: int, size: int, stream: list[Bits64]) -> None:
    """Draw the knots that `noise_at` needs for row `y`. Call it for each row in order, from 0."""
    for field_id in range(NUM_FIELDS):
        field = fields[field_id]
        if y == 0:
            field.num_rows_drawn = 0
        while field.num_rows_drawn < _FIRST_KNOT_DOWN[field_id, y] + _SUPPORT:
            _draw_row_of_knots(field, field_id, size, stream)


@inline
def noise_at(fields: list[NoiseField], field_id: int, y: int, x: int) -> Real:
    """Return a field's values for the chunk of row `y` that begins at column `x`."""
    rows = fields[field_id].rows
    first_knot = _FIRST_KNOT_DOWN[field_id, y]
    total = load(rows[first_knot % _SUPPORT].cells, x, CHUNK) * _WEIGHTS_DOWN[field_id, y, 0]
    for knot in range(1, _SUPPORT):
        values = load(rows[(first_knot + knot) % _SUPPORT].cells, x, CHUNK)
        total = fma(_WEIGHTS_DOWN[field_id, y, knot], values, total)
    return total


@routine
def _draw_row_of_knots(field: NoiseField, field_id: int, size: int, stream: list[Bits64]) -> None:
    """Draw a field's next row of knots, and interpolate it across a world of this size."""
    num_chunks = (size + CHUNK - 1) // CHUNK
    num_knots = _FIRST_KNOT_ACROSS[field_id, num_chunks * CHUNK - 1] + _SUPPORT
    knots = stack_floats(_MAX_KNOTS_PER_ROW)
    for start in range(0, num_knots, _NORMALS_PER_WORD):
        word = random_bits(stream, 0)
        for index in range(_NORMALS_PER_WORD):
            knots[start + index] = normal(word, index)

    row = field.rows[field.num_rows_drawn % _SUPPORT]
    for chunk in range(num_chunks):
        x = chunk * CHUNK
        first_knot = _FIRST_KNOT_ACROSS[field_id, x]
        num_chunk_knots = _FIRST_KNOT_ACROSS[field_id, x + CHUNK - 1] + _SUPPORT - first_knot
        chunk_knots = offset_by(knots, first_knot)
        weights = data_pointer(_WEIGHTS_ACROSS[field_id, chunk])
        total = broadcast(0, load(weights, 0, CHUNK))
        for knot in range(num_chunk_knots):
            total = fma(chunk_knots[knot], load(weights, knot * CHUNK, CHUNK), total)
        store(row.cells, x, total)
    field.num_rows_drawn += 1
