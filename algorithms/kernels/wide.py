"""Float64 distances in many dimensions, where the vector units run along a point's own row.

Four points meet four others at once, so each coordinate that is loaded serves four sums. That is as quick as
a matrix product, and does not cancel for near points as one does.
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
    a, b, c, d = _four(rows, 0)
    for start in range(0, len(columns), 4):
        e, f, g, h = _four(columns, start)
        first = second = third = fourth = (0.0, 0.0, 0.0, 0.0)
        for axis in range(origins.shape[1]):
            ys = others[e, axis], others[f, axis], others[g, axis], others[h, axis]
            first, second = _plus(first, origins[a, axis], ys), _plus(second, origins[b, axis], ys)
            third, fourth = _plus(third, origins[c, axis], ys), _plus(fourth, origins[d, axis], ys)
        sums = first, second, third, fourth
        for i in range(len(rows)):
            for j in range(min(4, len(columns) - start)):
                out[i, start + j] = sums[i][j]


@inner
def _four(indexes: Any, start: int) -> Any:
    """Past the end, the last one stands in."""
    last = len(indexes) - 1
    a, b = indexes[start], indexes[min(start + 1, last)]
    c, d = indexes[min(start + 2, last)], indexes[min(start + 3, last)]
    return np.uint64(a), np.uint64(b), np.uint64(c), np.uint64(d)


@inner
def _plus(sums: Any, x: Any, ys: Any) -> Any:
    a, b, c, d = x - ys[0], x - ys[1], x - ys[2], x - ys[3]
    return sums[0] + a * a, sums[1] + b * b, sums[2] + c * c, sums[3] + d * d
