"""The compiled approximations of sin, cos and tanh."""

import numpy as np

from evergym.compiled.jit import kernel
from evergym.compiled.maths import cos_sin, tanh


@kernel
def _tabulate(x, table):
    for i in range(len(x)):
        table[i, 0], table[i, 1] = cos_sin(x[i])
        table[i, 2] = tanh(x[i])


def test_polynomials_match_numpy():
    x = np.linspace(-100, 100, 400_001, dtype="f")
    table = np.empty((len(x), 3), "f")
    _tabulate(x, table)
    exact = np.column_stack([function(x.astype(float)) for function in (np.cos, np.sin, np.tanh)])
    assert (abs(table - exact).max(axis=0) < [2e-7, 2e-7, 4e-7]).all()
