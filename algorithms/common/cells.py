"""Which points a summary pools: rough k-means divides them into regions, and cuts divide those into cells.

Cuts alone would do in a few dimensions. In many, each of the first cuts goes through most of the clusters,
and every cell ends up a mixture of them.
"""

import numpy as np

from .. import kernels
from .space import Array

_NARROW = 4  # Dimensions.
_CELLS_PER_REGION = 10
_SAMPLED_PER_REGION = 32
_ITERATIONS = 4


def into_cells(points: Array, weights: Array, most: int) -> Array:
    """Return each point's cell. They are numbered from 0, with no gap."""
    regions = most // _CELLS_PER_REGION
    if points.shape[1] <= _NARROW or regions < 2 or np.count_nonzero(weights) <= most:
        return _cut(points, weights, most)
    return _cut(points, weights, most, _nearest(points, _middles(points, weights, regions)))


def _middles(points: Array, weights: Array, count: int) -> Array:
    """Lloyd's method, briefly, on a sample. That is the same every time, so a summary needs no seed."""
    rows = np.flatnonzero(weights)
    rows = np.random.default_rng(0).choice(rows, min(len(rows), _SAMPLED_PER_REGION * count), replace=False)
    points, weights = points[rows], weights[rows]
    middles = _means(points, weights, _cut(points, weights, count))
    for _ in range(_ITERATIONS):
        middles = _means(points, weights, _nearest(points, middles))
    return middles


def _cut(points: Array, weights: Array, most: int, regions: Array | None = None) -> Array:
    cells: Array = kernels.cut(
        points, weights, np.zeros(len(points), np.int32) if regions is None else regions, most
    )
    return cells


def _nearest(points: Array, middles: Array) -> Array:
    return kernels.assign(points, None, middles, add_up=False)[0]


def _means(points: Array, weights: Array, labels: Array) -> Array:
    totals, means, _ = kernels.pool(labels, int(labels.max()) + 1, weights, points, np.zeros(points.shape))
    return np.compress(totals > 0, means, axis=0)
