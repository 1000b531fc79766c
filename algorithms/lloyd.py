"""K-means by Lloyd's method: one MapReduce job for each iteration, and a last one to assign the points.

The rule: the batches' totals are added in input order, with no combiner. So the result is the same,
to the last bit, on any number of workers and through any failure.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import minihop

from .clusters import Array, Clusters, assign
from .sampling import Farthest

_CLUSTERS_PER_KEY = 256  # One pair for each cluster would cost more than the distances do.


@dataclass
class LloydStep(minihop.Job):
    """Assign every point to its nearest centre, and add up each cluster."""

    centers: Array

    def batch_mapper(self, points: Array) -> Iterator[tuple[int, Array]]:
        _, totals = assign(self, points, self.centers)
        for first in range(0, len(totals), _CLUSTERS_PER_KEY):
            yield first, totals[first : first + _CLUSTERS_PER_KEY]

    def reducer(self, first: int, totals: Iterable[Array]) -> Iterator[tuple[int, Any]]:
        yield first, sum(totals)


@dataclass
class Assign(minihop.Job):
    """The last assignment: each batch's totals, and if wanted its labels, with -1 for a skipped row."""

    centers: Array
    with_labels: bool

    def batch_mapper(self, points: Array) -> Iterator[tuple[str, Array]]:
        labels, totals = assign(self, points, self.centers)
        yield "totals", totals
        if self.with_labels:
            places = [index - earlier for earlier, index in enumerate(self.context.skipped)]
            yield "labels", np.insert(labels.astype(np.min_scalar_type(-len(totals))), places, -1)


@dataclass
class Iteration:
    """What a watcher is shown. While `progress` is below 1, it is what the input so far would give."""

    number: int
    progress: float
    centers: Array  # The new ones.
    moves: Array  # How far each has come.
    converged: Array  # Whether each has come to rest.
    ssq: float  # Around the old ones.


@dataclass
class Lloyd:
    """Iterates until no centre moves more than `delta`, or without one, until the sum of their squared
    moves is at most `tol` times the data's variance, as in scikit-learn."""

    submit: Callable[..., minihop.Run]  # Takes a job and options, and runs it on the points.
    max_iter: int
    tol: float
    delta: float | None
    watch: Callable[[Iteration], object] | None = None
    snapshots: str | None = None

    def iterate(self, centers: Array) -> Iteration:
        """Return the last iteration."""
        for number in range(1, self.max_iter + 1):
            reducers = min(8, -(-len(centers) // _CLUSTERS_PER_KEY))
            for answer in self.submit(
                LloydStep(centers), reducers=reducers, snapshots=self.snapshots
            ).snapshots():
                if not (parts := dict(answer)):
                    continue
                clusters = Clusters(centers, np.vstack([parts[first] for first in sorted(parts)]))
                if clusters.weights.any():
                    iteration = self._judge(number, answer.progress, clusters)
                    if self.watch:
                        self.watch(iteration)
            if not parts or not clusters.weights.any():
                raise minihop.InputError("there are no points to cluster, or their weights are all 0")
            if iteration.converged.all():
                break
            centers = iteration.centers
        return iteration

    def _judge(self, number: int, progress: float, clusters: Clusters) -> Iteration:
        old, variance = clusters.centers, clusters.variance()
        new = clusters.means if progress < 1 or clusters.weights.all() else self._reseed(clusters)
        moves = np.linalg.norm(new - old, axis=1)
        # When no point changes sides, rounding still nudges the centres.
        nudge = 4 * np.linalg.norm(np.spacing(old), axis=1) + 1e-13 * np.sqrt(
            clusters.ssq / clusters.weights.sum()
        )
        if self.delta is not None:
            converged = moves <= np.maximum(self.delta, nudge)
        else:
            allowed = self.tol * variance
            converged = (moves <= nudge) | (moves**2 <= allowed / len(moves)) | (moves @ moves <= allowed)
        return Iteration(number, progress, new, moves, converged, clusters.ssq)

    def _reseed(self, clusters: Clusters) -> Array:
        """Give each empty cluster one of the points that lie farthest from their centres."""
        empty = np.flatnonzero(clusters.weights == 0)
        totals, centers = clusters.totals.copy(), clusters.centers.copy()
        for _, far in self.submit(Farthest(len(empty), centers), reducers=1).result():
            for cluster, point, weight, label in zip(
                empty, far.points, far.weights, far.labels, strict=False
            ):
                if totals[label, 0] > 1 and totals[label, 1] > weight:
                    totals[label, :2] -= 1, weight
                    totals[label, 3:] -= weight * (point - clusters.centers[label])
                    centers[cluster] = point
        return Clusters(centers, totals).means
