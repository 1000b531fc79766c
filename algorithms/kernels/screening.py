"""Finds the two nearest centres for a tile of points, roughly: in float32, by a matrix product.

|x - c|² = |x|² - 2 x·c + |c|², and |x|² is the same for all c. So a centre's score is |c|² - 2 x·c.
On matrices as small as a tile, BLAS would spend as long on packing them as on multiplying.

Vector units need long rows. A narrow tile has a row for each axis, and a wide one has a row for each point,
in pairs. numba tells the two apart by `ndim`, and compiles only the branch that it needs.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .compiler import inlined, inner

Singles = NDArray[np.float32]

_WIDE = 64  # Dimensions.
_COLUMNS, _PAIRS = 240, 24  # Points at a time: they stay in cache, and their rows do not collide in it.
_CACHE_LINE = 16  # In float32s.


def screen_of(centers: NDArray[Any]) -> tuple[Singles, Singles]:
    """Return -2 c and |c|², filled up to a multiple of four with centres that never win."""
    k, d = centers.shape
    factors = _aligned(k + -k % 4, _padded(d))
    squares = np.full(len(factors), np.finfo(np.float32).max, np.float32)
    factors[:k, :d], squares[:k] = -2 * centers, np.einsum("ij,ij->i", centers, centers)
    return factors, squares


def room_for(d: int) -> tuple[Singles, Singles]:
    """Return an empty tile, and eight spare rows with a place for each of its points."""
    tile = _aligned(_padded(d), _COLUMNS) if d < _WIDE else _aligned(_PAIRS, 2, _padded(d))
    return tile, _aligned(8, _COLUMNS)


def _padded(d: int) -> int:
    return d + -d % (4 if d < _WIDE else _CACHE_LINE)


def _aligned(*shape: int) -> Singles:
    """Zeros that begin where a cache line does."""
    cells = np.zeros((size := math.prod(shape)) + _CACHE_LINE, np.float32)
    return cells[-cells.ctypes.data // 4 % _CACHE_LINE :][:size].reshape(shape)


@inlined
def capacity(tile: Any) -> int:
    return _COLUMNS if tile.ndim == 2 else 2 * _PAIRS


@inner
def fill(tile: Any, squares: Any, points: Any, middle: Any, scale: float) -> None:
    """Move and scale the points into the tile, and find their squared lengths there."""
    if tile.ndim == 2:
        _fill_narrow(tile, squares, points, middle, scale)
    else:
        _fill_wide(tile, squares, points, middle, scale)


@inner
def two_least(screen: Any, tile: Any, scores: Any, best: Any, second: Any, winner: Any) -> None:
    """For each point, find the two least scores and the centre with the least, with no branch."""
    factors, squares = screen
    for i in range(capacity(tile)):
        best[i], second[i], winner[i] = np.inf, np.inf, 0
    for row in range(0, len(factors), 4):
        if tile.ndim == 2:
            _score_narrow(factors, squares, row, tile, scores)
        else:
            _score_wide(factors, squares, row, tile, scores)
        for i in range(capacity(tile)):
            least, next_least, nearest = best[i], second[i], winner[i]
            for j in range(4):
                score = scores[j, i]
                loser = score if score > least else least
                next_least = loser if loser < next_least else next_least
                nearest = np.float32(row + j) if score < least else nearest
                least = score if score < least else least
            best[i], second[i], winner[i] = least, next_least, nearest


@inlined
def _fill_narrow(tile: Any, squares: Any, points: Any, middle: Any, scale: float) -> None:
    last = len(middle) - 1
    for first in range(0, last + 1, 4):
        a, b = np.uint64(first), np.uint64(min(first + 1, last))  # Unsigned, an index needs no check.
        c, d = np.uint64(min(first + 2, last)), np.uint64(min(first + 3, last))
        origin = middle[a], middle[b], middle[c], middle[d]
        for i in range(len(points)):
            point = points[i, a], points[i, b], points[i, c], points[i, d]
            tile[a, i], tile[b, i] = (point[0] - origin[0]) * scale, (point[1] - origin[1]) * scale
            tile[c, i], tile[d, i] = (point[2] - origin[2]) * scale, (point[3] - origin[3]) * scale
    for axis in range(last + 1):
        for i in range(_COLUMNS):
            squares[i] = (squares[i] if axis else np.float32(0)) + tile[axis, i] * tile[axis, i]


@inner
def _score_narrow(factors: Any, squares: Any, row: int, tile: Any, scores: Any) -> None:
    """Four centres meet four axes at once, which is what the registers hold."""
    for j in range(4):
        square = squares[row + j]
        for i in range(_COLUMNS):
            scores[j, i] = square
    for axis in range(0, len(tile), 4):
        a, b = _four(factors, row, axis), _four(factors, row + 1, axis)
        c, d = _four(factors, row + 2, axis), _four(factors, row + 3, axis)
        for i in range(_COLUMNS):
            x = tile[axis, i], tile[axis + 1, i], tile[axis + 2, i], tile[axis + 3, i]
            scores[0, i], scores[1, i] = _plus_dot(scores[0, i], a, x), _plus_dot(scores[1, i], b, x)
            scores[2, i], scores[3, i] = _plus_dot(scores[2, i], c, x), _plus_dot(scores[3, i], d, x)


@inner
def _four(factors: Any, row: int, axis: int) -> Any:
    return factors[row, axis], factors[row, axis + 1], factors[row, axis + 2], factors[row, axis + 3]


@inner
def _plus_dot(start: Any, a: Any, x: Any) -> Any:
    return start + a[0] * x[0] + a[1] * x[1] + a[2] * x[2] + a[3] * x[3]


@inlined
def _fill_wide(tile: Any, squares: Any, points: Any, middle: Any, scale: float) -> None:
    for i in range(len(points)):
        square = np.float32(0)
        for axis in range(len(middle)):
            tile[i // 2, i % 2, axis] = x = np.float32((points[i, axis] - middle[axis]) * scale)
            square += x * x
        squares[i] = square


@inner
def _score_wide(factors: Any, squares: Any, row: int, tile: Any, scores: Any) -> None:
    """Four centres meet two points at once. With AVX2, more sums than those leave the registers."""
    for pair in range(_PAIRS):
        first = second = squares[row], squares[row + 1], squares[row + 2], squares[row + 3]
        for axis in range(tile.shape[2]):
            cs = factors[row, axis], factors[row + 1, axis], factors[row + 2, axis], factors[row + 3, axis]
            first, second = _plus(first, tile[pair, 0, axis], cs), _plus(second, tile[pair, 1, axis], cs)
        for j in range(4):
            scores[j, 2 * pair], scores[j, 2 * pair + 1] = first[j], second[j]


@inner
def _plus(sums: Any, x: Any, cs: Any) -> Any:
    return sums[0] + x * cs[0], sums[1] + x * cs[1], sums[2] + x * cs[2], sums[3] + x * cs[3]
