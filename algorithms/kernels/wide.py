"""Float64 distances in many dimensions, where the vector units run along a point's own row.

Four points meet two others at once: with AVX2, more sums than those leave the registers. That is nearly as
quick as a matrix product, and does not cancel for near points as one does.
"""

from typing import Any

import numpy as np

from .compiler import inner, kernel

WIDE = 24  # Dimensions. With fewer, columns are quicker. A sphere has three, so there is no radius here.


@kernel
def wide_squares(origins: Any, others: Any) -> Any:
    out = np.empty((len(origins), len(others)))
    rows, columns = np.arange(len(origins)), np.arange(len(others))
    for row in range(0, len(origins), 4):
        four_squares(origins, rows[row : row + 4], others, columns, out[row:])
    return out


@inner
def four_squares(origins: Any, rows: Any, others: Any, columns: Any, out: Any) -> None:
    """Set out[i, j] to the squared distance from origins[rows[i]] to others[columns[j]], for up to 4 rows."""
    a, b, c, d = _at(rows, 0), _at(rows, 1), _at(rows, 2), _at(rows, 3)
    for start in range(0, len(columns), 2):
        e, f = _at(columns, start), _at(columns, start + 1)
        first = second = (0.0, 0.0, 0.0, 0.0)
        for axis in range(origins.shape[1]):
            xs = origins[a, axis], origins[b, axis], origins[c, axis], origins[d, axis]
            first, second = _plus(first, others[e, axis], xs), _plus(second, others[f, axis], xs)
        for i in range(len(rows)):
            out[i, start], out[i, min(start + 1, len(columns) - 1)] = first[i], second[i]


@inner
def _at(indexes: Any, place: int) -> Any:
    """Past the end, the last one stands in."""
    return np.uint64(indexes[min(place, len(indexes) - 1)])


@inner
def _plus(sums: Any, x: Any, ys: Any) -> Any:
    a, b, c, d = x - ys[0], x - ys[1], x - ys[2], x - ys[3]
    return sums[0] + a * a, sums[1] + b * b, sums[2] + c * c, sums[3] + d * d
