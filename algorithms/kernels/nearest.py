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
from .screening import capacity, fill, room_for, screen_of, two_least
from .threads import stretches, summed

Floats = NDArray[np.floating[Any]]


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
    screen = screen_of((centers - middle) * scale)
    labels = np.empty(len(points), np.uint32)
    points, weights, centers = map(frozen, (points, np.empty(0) if weights is None else weights, centers))

    def stretch(rows: slice) -> NDArray[np.float64]:
        room, totals = room_for(d), np.zeros((k * add_up, 3 + d))
        check_finite(
            _assign(points[rows], weights[rows], centers, middle, scale, screen, room, labels[rows], totals)
        )
        return totals

    return labels.view(np.int32), summed(stretch, stretches(len(points), k, d))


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
    tile, spare = room
    scores, best, second, winner, squares = spare[:4], spare[4], spare[5], spare[6], spare[7]
    # Each score is off by at most (d + 3) roundings of 2|x||c| + |c|², which is below |x|² + 2.
    rounding = np.float32(2 * (points.shape[1] + 4) * 2.0**-24)
    step, settled = capacity(tile), 0.0
    for start in range(0, len(points), step):
        block, chosen = points[start : start + step], labels[start : start + step]
        fill(tile, squares, block, middle, scale)
        two_least(screen, tile, scores, best, second, winner)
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
            _add_up(block, weights[start : start + step], chosen, centers, totals)
    return settled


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
            prefetch((points, i + len(points), first))  # The next tile comes from memory meanwhile.
            distance += add_offsets((totals, j, 3 + first), (points, i, first), (centers, j, first), weight)
        for rest in range(d % LANES):
            axis = np.uint64(in_fours + rest)
            offset = points[i, axis] - centers[j, axis]
            distance += offset * offset
            totals[j, np.uint64(3) + axis] += weight * offset
        totals[j, 0] += 1
        totals[j, 1] += weight
        totals[j, 2] += weight * distance
