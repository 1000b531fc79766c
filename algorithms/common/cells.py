"""Which points a summary pools: rough k-means divides them into regions, and cuts divide those into cells.

Cuts alone would do in a few dimensions. In many, each of the first cuts goes through most of the clusters,
and every cell ends up a mixture of them.
"""

import numpy as np

from .. import kernels
from .clusters import Clusters
from .space import Array

_NARROW = 4  # Dimensions.
_CELLS_PER_REGION = 10
_SAMPLED_PER_REGION = 32
_FIRST_PER_REGION = 8  # Of those, for the cuts that the iterations begin with.
_ITERATIONS = 4


def into_cells(points: Array, weights: Array, most: int) -> Array:
    """Return each point's cell. They are numbered from 0, with no gap."""
    regions = most // _CELLS_PER_REGION
    if points.shape[1] <= _NARROW or regions < 2 or np.count_nonzero(weights) <= most:
        return _cut(points, weights, most)
    nearest, _ = kernels.assign(points, None, _middles(points, weights, regions), add_up=False)
    return _cut(points, weights, most, nearest)


def _middles(points: Array, weights: Array, count: int) -> Array:
    """Lloyd's method, briefly, on a sample. That is the same every time, so a summary needs no seed."""
    rows = np.flatnonzero(weights)
    rows = np.random.default_rng(0).choice(rows, min(len(rows), _SAMPLED_PER_REGION * count), replace=False)
    points, weights = points[rows], weights[rows]
    few = slice(_FIRST_PER_REGION * count)
    middles = _means_of_cells(points[few], weights[few], count)
    for _ in range(_ITERATIONS):
        clusters = Clusters(middles, kernels.assign(points, weights, middles)[1])
        middles = clusters.means[clusters.weights > 0]
    return middles


def _means_of_cells(points: Array, weights: Array, most: int) -> Array:
    cells = _cut(points, weights, most)
    means: Array = kernels.pool(cells, int(cells.max()) + 1, weights, points, np.zeros(points.shape))[1]
    return means


def _cut(points: Array, weights: Array, most: int, regions: Array | None = None) -> Array:
    cells: Array = kernels.cut(
        points, weights, np.zeros(len(points), np.int32) if regions is None else regions, most
    )
    return cells
