"""Plain float64 distances, from one point to many.

The many are stored as (d, n) `columns`, one axis after another, which is what vector units read best.
Points of many dimensions go to `wide` instead.
"""

import math
from typing import Any

import numpy as np

from .compiler import inlined, kernel
from .threads import each, slices, stretches
from .wide import WIDE, wide_squares

TILE = 248
_WIDE_STRETCH = 1 << 22  # Points times centres times axes. It is short, so that a batch has several.


@inlined
def squares(columns: Any, start: int, count: int, origins: Any, row: int, out: Any) -> None:
    """Put in `out` the squared distances from origins[row] to `count` of the columns."""
    first, d = np.uint64(start), len(columns)  # An index that cannot be negative needs no check.
    for i in range(np.uint64(count)):
        offset = columns[0, first + np.uint64(i)] - origins[row, 0]
        out[i] = offset * offset
    for axis in range(1, d - 3, 4):
        origin = origins[row, axis], origins[row, axis + 1], origins[row, axis + 2], origins[row, axis + 3]
        for i in range(np.uint64(count)):
            at = first + np.uint64(i)
            a, b = columns[axis, at] - origin[0], columns[axis + 1, at] - origin[1]
            c, e = columns[axis + 2, at] - origin[2], columns[axis + 3, at] - origin[3]
            out[i] += a * a + b * b + c * c + e * e
    for axis in range(d - (d - 1) % 4, d):
        coordinate = origins[row, axis]
        for i in range(np.uint64(count)):
            offset = columns[axis, first + np.uint64(i)] - coordinate
            out[i] += offset * offset


@inlined
def roots(out: Any, count: int, radius: float) -> None:
    """Turn squared distances into distances: straight ones, or along a sphere if there is a radius."""
    for i in range(count):
        out[i] = math.sqrt(out[i])
    for i in range(count if radius else 0):
        if out[i] < np.inf:
            out[i] = 2 * radius * math.asin(min(1.0, out[i] / (2 * radius)))


def laid_out(points: Any) -> Any:
    """The same (n, d) points, in the order in which `squared_distances` reads its `others` with no copy."""
    return np.asarray(points, np.float64, "F" if points.shape[1] < WIDE else "C")


def squared_distances(origins: Any, others: Any) -> Any:
    """A row for each origin."""
    others = laid_out(others)
    return _narrow_squares(origins, others.T) if others.shape[1] < WIDE else wide_squares(origins, others)


@kernel
def _narrow_squares(origins: Any, columns: Any) -> Any:
    out = np.empty((len(origins), columns.shape[1]))
    for start in range(0, columns.shape[1], TILE):
        for row in range(len(origins)):
            squares(columns, start, min(TILE, columns.shape[1] - start), origins, row, out[row, start:])
    return out


def two_nearest(points: Any, centers: Any, radius: float) -> Any:
    """Return each point's nearest centre, its distance to that, and its distance to the next."""
    n, (k, d) = len(points), centers.shape
    if d < WIDE:
        parts = each(lambda rows: _two_nearest(points[rows], centers, radius), stretches(n, k, d))
    else:
        length = 4 + _WIDE_STRETCH // (k * d) // 4 * 4
        parts = each(lambda rows: _two_least(wide_squares(points[rows], centers)), slices(n, length))
    return parts[0] if len(parts) == 1 else tuple(map(np.concatenate, zip(*parts, strict=True)))


def _two_least(table: Any) -> Any:
    nearest = np.arange(len(table)), table.argmin(axis=1)
    firsts, table[nearest] = table[nearest], np.inf
    return nearest[1].astype(np.int32), np.sqrt(firsts), np.sqrt(table.min(axis=1))


@kernel
def _two_nearest(points: Any, centers: Any, radius: float) -> Any:
    n, d = points.shape
    labels, firsts, seconds = np.empty(n, np.int32), np.empty(n), np.empty(n)
    tile, out = np.zeros((d, TILE)), np.empty(TILE)
    winner, best, second = np.empty(TILE, np.int64), np.empty(TILE), np.empty(TILE)
    for start in range(0, n, TILE):
        count = min(TILE, n - start)
        for i in range(count):
            winner[i], best[i], second[i] = 0, np.inf, np.inf
            for axis in range(d):
                tile[axis, i] = points[start + i, axis]
        for j in range(len(centers)):
            squares(tile, 0, count, centers, j, out)
            for i in range(count):
                new, least, next_least = out[i], best[i], second[i]
                loser = new if new > least else least
                second[i] = loser if loser < next_least else next_least
                winner[i] = j if new < least else winner[i]
                best[i] = new if new < least else least
        for i in range(count):
            labels[start + i], firsts[start + i], seconds[start + i] = winner[i], best[i], second[i]
    roots(firsts, n, radius)
    roots(seconds, n, radius)
    return labels, firsts, seconds


@kernel
def within(columns: Any, origins: Any, reaches: Any, most: int) -> Any:
    """Find the columns within each origin's reach. Those of origin j are found[starts[j] : starts[j + 1]].
    If they are more than `most`, the last start says so, and the rest is no use."""
    n = columns.shape[1]
    out, found, starts = np.empty(n), np.empty(16 * n, np.int32), np.zeros(len(origins) + 1, np.int64)
    for j in range(len(origins)):
        count, reach = starts[j], reaches[j] ** 2
        if count > most:
            starts[-1] = count
            break
        if count + n > len(found):
            found = np.concatenate((found, found))
        squares(columns, 0, n, origins, j, out)
        for i in range(n):
            found[count] = i
            count += out[i] <= reach
        starts[j + 1] = count
    return found[: starts[-1]], starts
