"""The sums that facility location needs. `near` is what `two_nearest` gave for the points."""

from typing import Any

import numpy as np

from .compiler import inlined, kernel
from .distances import roots, squares
from .wide import WIDE, four_squares


def score(
    points: Any, weights: Any, near: Any, order: Any, candidates: Any, chosen: Any, starts: Any, radius: float
) -> Any:
    """Stage 1. chosen[starts[j] : starts[j + 1]] are the candidates for cluster j. Return their
    AF, SC, SF and RF, as `stages.Scores` describes them. An `order` by cluster keeps those in cache."""
    if points.shape[1] < WIDE:
        return _score(points, weights, near, order, candidates[chosen].T, starts, radius)
    return _score_wide(points, weights, near, order, candidates, chosen, starts)


@kernel
def _score(points: Any, weights: Any, near: Any, order: Any, columns: Any, starts: Any, radius: float) -> Any:
    labels, firsts, seconds = near
    sums, out = np.zeros((4, columns.shape[1])), np.empty(columns.shape[1])
    for i in order:
        start, count = starts[labels[i]], starts[labels[i] + 1] - starts[labels[i]]
        squares(columns, start, count, points, i, out)
        roots(out, count, radius)
        _add_client(sums, start, count, out, weights[i], firsts[i], seconds[i])
    return sums


@kernel
def _score_wide(
    points: Any, weights: Any, near: Any, order: Any, candidates: Any, chosen: Any, starts: Any
) -> Any:
    labels, firsts, seconds = near
    sums, out, place = np.zeros((4, len(chosen))), np.empty((4, len(chosen))), 0
    while place < len(order):
        cluster, rows = labels[order[place]], order[place : place + 4]
        while labels[rows[-1]] != cluster:
            rows = rows[:-1]
        start, count = starts[cluster], starts[cluster + 1] - starts[cluster]
        four_squares(points, rows, candidates, chosen[start : start + count], out)
        for row, i in enumerate(rows):
            roots(out[row], count, 0.0)
            _add_client(sums, start, count, out[row], weights[i], firsts[i], seconds[i])
        place += len(rows)
    return sums


@inlined
def _add_client(
    sums: Any, start: int, count: int, distances: Any, weight: float, first: float, second: float
) -> None:
    for c in range(np.uint64(count)):
        pair, distance = np.uint64(start) + np.uint64(c), distances[c]
        moved = weight if distance < first else 0.0
        sums[0, pair] += weight * distance
        sums[1, pair] += moved * first
        sums[2, pair] += moved * distance
        sums[3, pair] += weight * (distance if distance < second else second)


@kernel
def serve(points: Any, weights: Any, near: Any, facilities: Any) -> Any:
    """Stage 2. Return each cluster's sums and its reach, as `stages.Solution` describes them."""
    labels, firsts, seconds = near
    sums, reaches = np.zeros((len(facilities), 4 + points.shape[1])), np.zeros(len(facilities))
    for i in range(len(points)):
        j, weight, first = labels[i], weights[i], firsts[i]
        if weight > 0:
            pull = weight / first if first > 0 else 0.0
            sums[j, 0] += weight
            sums[j, 1] += weight * first
            sums[j, 2] += weight * (seconds[i] - first)
            sums[j, 3] += pull
            for axis in range(points.shape[1]):
                sums[j, 4 + axis] += pull * (points[i, axis] - facilities[j, axis])
            reaches[j] = max(reaches[j], first + seconds[i])
    return sums, reaches


@kernel
def open_at_random(points: Any, weights: Any, order: Any, bars: Any, radius: float, most: int) -> Any:
    """Open each point in turn, if its weight times its distance to the open ones passes its bar.
    Return those that opened, and the weight that each then served."""
    most = min(most, len(points))
    columns, out = np.empty((points.shape[1], most)), np.empty(most)
    opened, served, count = np.empty(most, np.int64), np.zeros(most), 0
    for i in order:
        squares(columns, 0, count, points, i, out)
        nearest = out[:count].argmin() if count else 0
        out[0] = out[nearest] if count else np.inf
        roots(out, 1, radius)
        if count < most and weights[i] * out[0] > bars[i]:
            for axis in range(len(columns)):
                columns[axis, count] = points[i, axis]
            opened[count], nearest, count = i, count, count + 1
        served[nearest] += weights[i]
    return opened[:count], served[:count]
