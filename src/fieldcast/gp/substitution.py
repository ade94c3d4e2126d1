"""Solve a factored tridiagonal system as LAPACK's `pttrs` does, while other threads carry on.

SciPy holds Python's lock for the whole of that call, which would stop a fill from using its cores.
"""

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.data.compiled import compiled


@compiled
def substitute(pivots: Array, ties: Array, rows: Array) -> Array:
    """Return the solution of L D L' x = b for each of the `rows`.

    `ties` is the subdiagonal of L with a zero at either end, and `pivots` is the diagonal of D.
    """
    result, size = np.empty_like(rows), rows.shape[1]
    for at in range(len(rows)):
        row, solution, last = rows[at], result[at], ties[0]
        for step in range(size):
            last = row[step] - ties[step] * last
            solution[step] = last / pivots[step]
        for step in range(size - 1, -1, -1):
            last = solution[step] - ties[step + 1] * last
            solution[step] = last
    return result
