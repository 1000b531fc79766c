"""Which centre is nearest to each point, and what each cluster adds up to.

Centres are screened in float32, by a matrix product on coordinates moved to the centres' middle. That
is quick, but it rounds. So wherever the runner-up is within the rounding error of the winner, the
point is settled by plain float64 distances.

The rule: the answer is the one that float64 distances give, ties going to the first centre.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .compiler import compiled, frozen, inner
from .lanes import LANES, add_offsets, prefetch
from .overflow import check_finite
from .threads import each, stretches

Floats = NDArray[np.floating[Any]]

# Points at a time: they stay in cache, and rows of this length do not collide in it. A tile has a row for
# each axis. The loops take four axes and four centres at once, which is what the registers hold.
_TILE = 240
_SPARE_ROWS = 8
_CACHE_LINE = 64


def assign(
    points: Floats, weights: Floats | None, centers: Floats, add_up: bool = True
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """Give each of (n, d) points to the nearest of (k, d) centres.

    Returns the n labels, and if it is to `add_up`, (k, 3 + d) totals. A row of those has the number of
    points, their weight, their weighted squared distance, and their weighted offsets from the centre.
    Offsets, unlike raw sums, do not cancel when the points lie far from the origin.
    """
    k, d = centers.shape
    middle = centers.mean(axis=0)
    scale = 1 / (np.linalg.norm(centers - middle, axis=1).max() or 1)
    near = (centers - middle) * scale
    # |x - c|² = |x|² - 2 x·c + |c|², and |x|² is the same for all c. The last column is |c|².
    screen = np.zeros((k + -k % 4, d + -d % 4 + 1), np.float32)
    screen[:k, :d], screen[:k, -1] = -2 * near, (near**2).sum(axis=1)
    screen[k:, -1] = np.finfo(np.float32).max
    labels = np.empty(len(points), np.uint32)
    points, weights, centers = map(frozen, (points, np.empty(0) if weights is None else weights, centers))

    def stretch(rows: slice) -> NDArray[np.float64]:
        room, totals = _aligned(_SPARE_ROWS + d + -d % 4), np.zeros((k * add_up, 3 + d))
        check_finite(
            _assign(points[rows], weights[rows], centers, middle, scale, screen, room, labels[rows], totals)
        )
        return totals

    totals, *others = each(stretch, stretches(len(points), k, d))
    return labels.view(np.int32), sum(others, totals)


def _aligned(rows: int) -> NDArray[np.float32]:
    """Zeros in which no vector straddles two cache lines."""
    cells = np.zeros(rows * _TILE + _CACHE_LINE, np.float32)
    return cells[-cells.ctypes.data % _CACHE_LINE // 4 :][: rows * _TILE].reshape(rows, _TILE)


@compiled
def _assign(
    points: Any,
    weights: Any,
    centers: Any,
    middle: Any,
    scale: float,
    screen: Any,
    room: Any,
    labels: Any,
    totals: Any,
) -> float:
    """Return a sum that is finite if every point has a nearest centre."""
    scores, tile = room[:4], room[_SPARE_ROWS:]
    best, second, winner, squares = room[4], room[5], room[6], room[7]
    # Each score is off by at most (d + 3) roundings of 2|x||c| + |c|², which is below |x|² + 2.
    rounding = np.float32(2 * (points.shape[1] + 4) * 2.0**-24)
    settled = 0.0
    for start in range(0, len(points), _TILE):
        block, chosen = points[start : start + _TILE], labels[start : start + _TILE]
        _fill(tile, squares, block, middle, scale)
        _two_least(screen, tile, scores, best, second, winner)
        doubtful = 0
        for i in range(len(block)):
            chosen[i] = np.int32(winner[i])
            best[i] += rounding * (squares[i] + np.float32(2))
            doubtful += not second[i] > best[i]
        for i in range(len(block) if doubtful else 0):
            if not second[i] > best[i]:
                chosen[i], distance = _nearest(block, i, centers)
                settled += distance
        if len(totals):
            _add_up(block, weights[start : start + _TILE], chosen, centers, totals)
    return settled


@inner
def _fill(tile: Any, squares: Any, points: Any, middle: Any, scale: float) -> None:
    """Move and scale the points into the tile, and find their squared lengths there."""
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
        for i in range(_TILE):
            squares[i] = (squares[i] if axis else np.float32(0)) + tile[axis, i] * tile[axis, i]


@inner
def _two_least(screen: Any, tile: Any, scores: Any, best: Any, second: Any, winner: Any) -> None:
    """For each column of screen @ tile, find the two least and the row of the least, with no branch."""
    for i in range(_TILE):
        best[i], second[i], winner[i] = np.inf, np.inf, 0
    for row in range(0, len(screen), 4):
        _multiply(screen, row, tile, scores)
        for i in range(_TILE):
            least, next_least, nearest = best[i], second[i], winner[i]
            for j in range(4):
                score = scores[j, i]
                loser = score if score > least else least
                next_least = loser if loser < next_least else next_least
                nearest = np.float32(row + j) if score < least else nearest
                least = score if score < least else least
            best[i], second[i], winner[i] = least, next_least, nearest


@inner
def _multiply(screen: Any, row: int, tile: Any, scores: Any) -> None:
    """Score four centres. On matrices as small as these, BLAS spends as long on packing them."""
    for j in range(4):
        square = screen[row + j, -1]
        for i in range(_TILE):
            scores[j, i] = square
    for axis in range(0, len(tile), 4):
        a, b = _four(screen, row, axis), _four(screen, row + 1, axis)
        c, d = _four(screen, row + 2, axis), _four(screen, row + 3, axis)
        for i in range(_TILE):
            x = tile[axis, i], tile[axis + 1, i], tile[axis + 2, i], tile[axis + 3, i]
            scores[0, i], scores[1, i] = _plus_dot(scores[0, i], a, x), _plus_dot(scores[1, i], b, x)
            scores[2, i], scores[3, i] = _plus_dot(scores[2, i], c, x), _plus_dot(scores[3, i], d, x)


@inner
def _four(screen: Any, row: int, axis: int) -> Any:
    return screen[row, axis], screen[row, axis + 1], screen[row, axis + 2], screen[row, axis + 3]


@inner
def _plus_dot(start: Any, a: Any, x: Any) -> Any:
    return start + a[0] * x[0] + a[1] * x[1] + a[2] * x[2] + a[3] * x[3]


@inner
def _nearest(points: Any, i: int, centers: Any) -> tuple[int, float]:
    nearest, least = 0, np.inf
    for j in range(len(centers)):
        distance = 0.0
        for axis in range(points.shape[1]):
            offset = points[i, axis] - centers[j, axis]
            distance += offset * offset
        if distance < least:
            nearest, least = j, distance
    return nearest, least


@inner
def _add_up(points: Any, weights: Any, labels: Any, centers: Any, totals: Any) -> None:
    d = points.shape[1]
    in_fours = d - d % LANES
    for i in range(len(points)):
        j, weight, distance = labels[i], weights[i] if len(weights) else 1.0, 0.0
        for first in range(0, in_fours, LANES):
            prefetch((points, i + _TILE, first))  # The next tile comes from memory meanwhile.
            distance += add_offsets((totals, j, 3 + first), (points, i, first), (centers, j, first), weight)
        for rest in range(d % LANES):
            axis = np.uint64(in_fours + rest)
            offset = points[i, axis] - centers[j, axis]
            distance += offset * offset
            totals[j, np.uint64(3) + axis] += weight * offset
        totals[j, 0] += 1
        totals[j, 1] += weight
        totals[j, 2] += weight * distance
