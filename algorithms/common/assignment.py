"""The jobs that give each point to its nearest centre, once the centres are known.

A record that stands for many points is placed by its mean for k-means, and `by_position` for facility
location, where a facility has to be a point of the input.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

import minihop

from .. import kernels
from ..kernels.overflow import check_finite
from ..kernels.threads import each, slices, stretches
from .space import Array, Space
from .summary import Summary

_DESCRIBED_AT_ONCE = 1 << 16  # Rows. Describing takes three times their memory.


@dataclass
class Centers:
    points: Array  # As the user sees them.
    space: Space
    by_position: bool = False

    def check(self, points: Array) -> None:
        if points.shape[1] != self.points.shape[1]:
            raise minihop.InputError(
                f"the points have {points.shape[1]} dimensions and the centres {self.points.shape[1]}; "
                "choose the same columns for both"
            )

    def assign(self, points: Array, context: minihop.Context, add_up: bool = True) -> tuple[Array, Array]:
        """Return a batch's labels and totals, as `kernels.assign` does."""
        self.check(points)
        self.space.check(points, context)
        space, moments = self.space, None if self.by_position else context.moments
        embedded = space.embed(points if moments is None else moments[:, 0])
        labels, totals = kernels.assign(embedded, context.weights, space.embed(self.points), add_up)
        if moments is not None and add_up:
            totals[:, 2] += np.bincount(labels, space.squared(moments[:, 1]), len(totals))
        check_finite(totals)
        return labels, totals

    def describe(self, summary: Summary) -> Description:
        space, centers = self.space, self.space.embed(self.points)
        means = space.scaled(summary.means)
        placed = space.embed(summary.points) if self.by_position else means
        labels, _ = kernels.assign(placed, None, centers, add_up=False)
        offsets, weights = means - centers.take(labels, axis=0), summary.weights
        spread = space.squared(summary.scatter) / np.where(weights > 0, weights, 1)
        distances = space.along(np.sqrt(np.einsum("ij,ij->i", offsets, offsets) + spread))
        ssq = float((weights * distances**2).sum())
        distance = float((weights * distances).sum())
        return Description(summary.pooled(labels, self.points), ssq, distance)


@dataclass
class Description:
    clusters: Summary
    ssq: float
    distance: float  # Weighted and summed. For a record that stands for many, the most that it can be.

    def __add__(self, other: Description) -> Description:
        labels = np.tile(np.arange(len(self.clusters), dtype=np.int32), 2)
        clusters = Summary.join([self.clusters, other.clusters]).pooled(labels, self.clusters.points)
        return Description(clusters, self.ssq + other.ssq, self.distance + other.distance)


@dataclass
class Assign(minihop.Job):
    """Each batch's totals, or its labels with -1 for a skipped row, or both."""

    centers: Centers
    with_labels: bool
    with_totals: bool = True

    depends_on_splits = True  # It yields for each batch.

    def batch_mapper(self, points: Array) -> Iterator[tuple[str, Array]]:
        labels, totals = self.centers.assign(points, self.context, self.with_totals)
        if self.with_totals:
            yield "totals", totals
        if self.with_labels:
            labels = labels.astype(np.min_scalar_type(-len(self.centers.points)))
            yield "labels", _with_gaps(labels, self.context, -1)


def _with_gaps(rows: Array, context: minihop.Context, filler: float) -> Array:
    places = [index - earlier for earlier, index in enumerate(context.skipped)]
    return np.insert(rows, places, filler, axis=0) if places else rows


def labels_in(assignment: Iterable[tuple[str, Array]]) -> Iterator[Array]:
    return (labels for kind, labels in assignment if kind == "labels")


@dataclass
class Distances(minihop.Job):
    """Each batch's distances to all the centres, as precise as its own type. A skipped row has NaN."""

    centers: Centers

    def batch_mapper(self, points: Array) -> Iterator[tuple[None, Array]]:
        space = self.centers.space
        self.centers.check(points)
        space.check(points, self.context)
        centers = kernels.laid_out(space.embed(self.centers.points))
        distances = np.empty((len(points), len(centers)), points.dtype)

        def measure(rows: slice) -> None:
            squares = kernels.squared_distances(space.embed(np.asarray(points[rows], np.float64)), centers)
            check_finite(squares.max(initial=0))
            distances[rows] = space.along(np.sqrt(squares, out=squares))

        each(measure, stretches(len(points), 8 * len(centers), centers.shape[1]))  # Eight times a screening.
        yield None, _with_gaps(distances, self.context, np.nan)


@dataclass
class Describe(minihop.Job):
    """Each cluster as a weighted point. It is slower than `Assign`."""

    centers: Centers

    def batch_mapper(self, points: Array) -> Iterator[tuple[None, Description]]:
        self.centers.check(points)
        summary = Summary.of_batch(points, self.context, self.centers.space)
        parts = slices(len(summary), _DESCRIBED_AT_ONCE)
        yield None, reduce(add, (self.centers.describe(summary[rows]) for rows in parts))

    def reducer(self, key: None, parts: Iterable[Description]) -> Iterator[tuple[None, Description]]:
        yield key, reduce(add, parts)
