"""Cuts points into small cells, and adds each cell up. That is how a summary is made smaller.

The rule: sums are of offsets from a point of the cell, so they do not cancel far from the origin.
"""

import heapq
from typing import Any

import numpy as np

from .compiler import inlined, kernel


@kernel
def cut(points: Any, weights: Any, regions: Any, most: int) -> Any:
    """Begin with a cell for each region that has points. Halve the cell with the greatest squared error,
    until there are `most` or each is one point. Return each point's cell.

    The cut goes through the cell's mean, square to the point that adds most to the error. So a lone, far
    point soon has a cell to itself.
    """
    n, d = points.shape
    most = min(most, n)
    order, ends = _grouped(regions, most)
    spare = np.empty(n, np.uint32)
    starts, stops = np.empty(most, np.int64), np.empty(most, np.int64)
    means, directions = np.empty((most, d)), np.empty((most, d))
    errors, count, start = [(0.0, 0)], 0, 0  # The heap's first entry gives its type, and is never cut.
    for stop in ends:
        if start < stop:
            starts[count], stops[count] = start, stop
            error = _measure(points, weights, order, start, stop, means, directions, count)
            heapq.heappush(errors, (-error, count))
            count, start = count + 1, stop
    while count < most and errors[0][0] < 0:
        cell = heapq.heappop(errors)[1]
        start, stop = starts[cell], stops[cell]
        middle = _divide(points, order, spare, start, stop, means, directions, cell)
        if start < middle < stop:  # Rounding may leave a side empty.
            stops[cell], starts[count], stops[count] = middle, middle, stop
            for half in (cell, count):
                error = _measure(points, weights, order, starts[half], stops[half], means, directions, half)
                heapq.heappush(errors, (-error, half))
            count += 1
    labels = np.empty(n, np.int32)
    for cell in range(count):
        for place in range(starts[cell], stops[cell]):
            labels[order[place]] = cell
    return labels


@inlined
def _grouped(labels: Any, count: int) -> Any:
    """A counting sort. Return the points' numbers in order of label, and where each label's end."""
    order, places = np.empty(len(labels), np.uint32), np.zeros(count + 1, np.int64)
    for label in labels:
        places[label + 1] += 1
    for label in range(count):  # Each numpy function that a kernel calls is one more to compile.
        places[label + 1] += places[label]
    for i in range(len(labels)):
        order[places[labels[i]]] = i
        places[labels[i]] += 1
    return order, places


@inlined
def _measure(
    points: Any, weights: Any, order: Any, start: int, stop: int, means: Any, directions: Any, cell: int
) -> float:
    """Find a cell's mean and the direction to cut it in, and return its error."""
    d, total, origin = points.shape[1], 0.0, order[start]
    for axis in range(d):
        means[cell, axis] = 0.0
    for place in range(np.uint64(start), np.uint64(stop)):
        i = order[place]
        total += weights[i]
        for axis in range(d):
            means[cell, axis] += weights[i] * (points[i, axis] - points[origin, axis])
    for axis in range(d):
        means[cell, axis] = points[origin, axis] + (means[cell, axis] / total if total else 0.0)
    error, worst, farthest = 0.0, 0.0, origin
    for place in range(np.uint64(start), np.uint64(stop)):
        i, square = order[place], 0.0
        for axis in range(d):
            square += (points[i, axis] - means[cell, axis]) ** 2
        error += weights[i] * square
        if weights[i] * square > worst:
            worst, farthest = weights[i] * square, i
    for axis in range(d):
        directions[cell, axis] = points[farthest, axis] - means[cell, axis]
    return error


@inlined
def _divide(
    points: Any, order: Any, spare: Any, start: int, stop: int, means: Any, directions: Any, cell: int
) -> int:
    """Put the points on one side of the cut first, with no branch, and return where the others begin."""
    near, far = np.uint64(start), np.uint64(0)
    for place in range(np.uint64(start), np.uint64(stop)):
        i, side = order[place], 0.0
        for axis in range(points.shape[1]):
            side += (points[i, axis] - means[cell, axis]) * directions[cell, axis]
        order[near] = spare[far] = i
        near += np.uint64(not side > 0)
        far += np.uint64(side > 0)
    for place in range(far):
        order[near + np.uint64(place)] = spare[place]
    return np.int64(near)  # type: ignore[return-value]


@kernel
def pool(labels: Any, count: int, weights: Any, means: Any, scatter: Any) -> Any:
    """Return each cell's weight, its mean, and for each axis the sum of squared deviations from that."""
    d = means.shape[1]
    totals, middles, spread = np.zeros(count), np.zeros((count, d)), np.zeros((count, d))
    for i in range(len(labels)):
        if weights[i] > 0:
            j = labels[i]
            before = totals[j]
            totals[j] += weights[i]
            share = weights[i] / totals[j]
            for axis in range(d):
                offset = means[i, axis] - middles[j, axis]
                middles[j, axis] += share * offset
                spread[j, axis] += scatter[i, axis] + before * share * offset * offset
    return totals, middles, spread


@kernel
def most_central(points: Any, labels: Any, middles: Any) -> Any:
    """Return each cell's point that is nearest to its middle, or -1, and each point's squared distance."""
    chosen, squares = np.empty(len(middles), np.int64), np.empty(len(points))
    for j in range(len(middles)):
        chosen[j] = -1
    for i in range(len(points)):
        j, square = labels[i], 0.0
        for axis in range(points.shape[1]):
            square += (points[i, axis] - middles[j, axis]) ** 2
        squares[i] = square
        if chosen[j] < 0 or square < squares[chosen[j]]:
            chosen[j] = i
    return chosen, squares
