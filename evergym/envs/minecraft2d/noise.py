"""Smooth random fields, made a row at a time.

Each is a cubic B-spline through normal numbers on a lattice, scaled so that every cell has the same
spread. That takes a few multiplications a cell, where gradient noise takes dozens.
"""

from typing import Annotated

import numpy as np

from evergym.compiled.jit import inline, routine
from evergym.compiled.maths import normal, random_bits
from evergym.compiled.simd import broadcast, fma, load, store
from evergym.compiled.structs import Bits64, Struct, data_pointer, floats, offset_by
from evergym.envs.minecraft2d.task import MAX_SIZE

WIDTH = 16  # cells computed at once

# OpenSimplex's standard deviation, and the lattice that gives features of about its size.
_SPREAD, _SPACING = 0.32, 0.5

# The size of each field's features, across and down.
_SCALES = {
    "clearing": (3, 3),
    "lakes": (15, 15),
    "shores": (5, 5),
    "ranges": (15, 15),
    "crags": (5, 5),
    "caves": (7, 7),
    "tunnels_down": (1.5, 15),
    "tunnels_across": (15, 1.5),
    "cobblestone": (8, 8),
    "iron": (6, 6),
    "lava": (5, 5),
    "sand": (9, 9),
    "woods": (7, 7),
}
NUM_FIELDS = len(_SCALES)
(
    CLEARING, LAKES, SHORES, RANGES, CRAGS, CAVES, TUNNELS_DOWN, TUNNELS_ACROSS,
    COBBLESTONE_VEINS, IRON_VEINS, LAVA_POOLS, BEACHES, WOODS,
) = range(NUM_FIELDS)  # fmt: skip

_MAX_KNOTS = MAX_SIZE + 12  # in a row of a lattice
_MAX_TAPS = WIDTH + 4  # knots that reach WIDTH cells


def _spline(scale: float) -> tuple[np.ndarray, np.ndarray]:
    """For each cell along an axis: the first of its four knots, and their weights."""
    places = np.arange(MAX_SIZE) / max(scale * _SPACING, 1)
    t = places % 1
    weights = np.array([(1 - t) ** 3, 4 - 6 * t**2 + 3 * t**3, 1 + 3 * (t + t**2 - t**3), t**3]).T
    return places.astype(int), weights / np.sqrt((weights**2).sum(axis=1, keepdims=True))


def _tables() -> tuple[np.ndarray, ...]:
    across = np.zeros((NUM_FIELDS, MAX_SIZE // WIDTH, _MAX_TAPS, WIDTH), np.float32)
    columns, rows, down = [], [], []
    for field, (wide, tall) in enumerate(_SCALES.values()):
        knots, weights = _spline(wide)
        for x in range(MAX_SIZE):
            tap = knots[x] - knots[x - x % WIDTH]
            across[field, x // WIDTH, tap : tap + 4, x % WIDTH] = weights[x]
        columns.append(knots)
        knots, weights = _spline(tall)
        rows.append(knots)
        down.append(weights * _SPREAD)
    return across, np.array(columns), np.array(rows), np.array(down, np.float32)


_ACROSS, _KNOT_OF_COLUMN, _KNOT_OF_ROW, _DOWN = _tables()


class Row(Struct):
    cells: Annotated[list[float], MAX_SIZE]


class Field(Struct):
    """The last four rows of a lattice, each already interpolated across."""

    rows: Annotated[list[Row], 4]
    made: int


@routine
def _extend(field: Field, which: int, size: int, stream: list[Bits64]) -> None:
    knots, row = floats(_MAX_KNOTS), field.rows[field.made % 4]
    chunks = (size + WIDTH - 1) // WIDTH
    for start in range(0, _KNOT_OF_COLUMN[which, chunks * WIDTH - 1] + 4, 6):
        bits = random_bits(stream, 0)
        for index in range(6):
            knots[start + index] = normal(bits, index)
    for chunk in range(chunks):
        weights, x = data_pointer(_ACROSS[which, chunk]), chunk * WIDTH
        first = _KNOT_OF_COLUMN[which, x]
        own, total = offset_by(knots, first), broadcast(0, load(weights, 0, WIDTH))
        for tap in range(_KNOT_OF_COLUMN[which, x + WIDTH - 1] - first + 4):
            total = fma(own[tap], load(weights, tap * WIDTH, WIDTH), total)
        store(row.cells, x, total)
    field.made += 1


@inline
def reach_row(fields: list[Field], y: int, size: int, stream: list[Bits64]) -> None:
    """Make all that `noise` needs for row `y`. Rows come in order, from 0."""
    for which in range(NUM_FIELDS):
        if y == 0:
            fields[which].made = 0
        while fields[which].made < _KNOT_OF_ROW[which, y] + 4:
            _extend(fields[which], which, size, stream)


@inline
def noise(fields: list[Field], which: int, y: int, x: int) -> float:
    """A field's values at WIDTH cells of a row, from column `x` on."""
    rows, first = fields[which].rows, _KNOT_OF_ROW[which, y]
    total = load(rows[first % 4].cells, x, WIDTH) * _DOWN[which, y, 0]
    for tap in range(1, 4):
        total = fma(_DOWN[which, y, tap], load(rows[(first + tap) % 4].cells, x, WIDTH), total)
    return total
