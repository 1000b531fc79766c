"""K-means by Lloyd's method: one MapReduce job for each iteration.

The rule: the batches' totals are added in input order, with no combiner. So the result is the same,
to the last bit, on any number of workers and through any failure.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import minihop

from ..common.assignment import Centers
from ..common.clusters import Clusters
from ..common.passes import Step
from ..common.sampling import Pick, Picked, weights_of
from ..common.space import Array, Space
from .driver import Driver

_CLUSTERS_PER_KEY = 256  # One pair for each cluster would cost more than the distances do.


@dataclass
class LloydStep(minihop.Job):
    """Assign every point to its nearest centre, and add up each cluster."""

    centers: Centers

    def batch_mapper(self, points: Array) -> Iterator[tuple[int, Array]]:
        _, totals = self.centers.assign(points, self.context)
        for first in range(0, len(totals), _CLUSTERS_PER_KEY):
            yield first, totals[first : first + _CLUSTERS_PER_KEY]

    def reducer(self, first: int, totals: Iterable[Array]) -> Iterator[tuple[int, Any]]:
        yield first, sum(totals)


@dataclass
class Farthest(Pick):
    """The points that lie farthest from their centres, embedded."""

    centers: Centers

    def batch_mapper(self, points: Array) -> Iterator[tuple[None, Picked]]:
        labels, _ = self.centers.assign(points, self.context, add_up=False)
        moments = self.context.moments
        space = self.centers.space
        weights = weights_of(points, self.context)
        points = space.embed(points if moments is None else moments[:, 0])
        offsets = points - space.embed(self.centers.points).take(labels, axis=0)
        distances = np.einsum("ij,ij->i", offsets, offsets)
        yield None, Picked(points, weights, labels, distances * (weights > 0)).best(self.count)


@dataclass
class Lloyd(Driver):
    """Iterates until no centre moves more than `delta`, or without one, until the sum of their squared
    moves is at most `tol` times the data's variance, as in scikit-learn."""

    space: Space
    tol: float
    delta: float | None

    def job(self, centers: Array) -> tuple[minihop.Job, int]:
        return LloydStep(Centers(centers, self.space)), min(8, -(-len(centers) // _CLUSTERS_PER_KEY))

    def judge(self, number: int, centers: Array, answer: minihop.Result) -> Step | None:
        parts, progress = dict(answer), answer.progress
        if not any(totals[:, 1].any() for totals in parts.values()):
            return None
        clusters = Clusters(self.space.embed(centers), np.vstack([parts[it] for it in sorted(parts)]))
        old, variance = clusters.centers, clusters.variance()
        new = clusters.means if progress < 1 or clusters.weights.all() else self._reseed(clusters)
        moves = np.linalg.norm(new - old, axis=1)
        # When no point changes sides, rounding still nudges the centres.
        grain = np.spacing(self.space.unscaled(old)) / (self.space.scale or 1)
        nudge = 4 * np.linalg.norm(grain, axis=1) + 1e-13 * np.sqrt(clusters.ssq / clusters.weights.sum())
        if self.delta is not None:
            converged = moves <= np.maximum(self.delta, nudge)
        else:
            allowed = self.tol * variance
            converged = (moves <= nudge) | (moves**2 <= allowed / len(moves)) | (moves @ moves <= allowed)
        return Step("iteration", number, self.space.unscaled(new), clusters.ssq, progress, moves, converged)

    def _reseed(self, clusters: Clusters) -> Array:
        """Give each empty cluster one of the points that lie farthest from their centres."""
        empty = np.flatnonzero(clusters.weights == 0)
        totals, centers = clusters.totals.copy(), clusters.centers.copy()
        far = self.passes.only(Farthest(len(empty), Centers(self.space.unscaled(centers), self.space)))
        for cluster, point, weight, label in zip(empty, far.points, far.weights, far.labels, strict=False):
            if totals[label, 0] > 1 and totals[label, 1] > weight:
                totals[label, :2] -= 1, weight
                totals[label, 3:] -= weight * (point - clusters.centers[label])
                centers[cluster] = point
        return Clusters(centers, totals).means
