"""Weighted points, each of which stands for one or more rows of the input.

The rule: a summary keeps means and squared deviations from them. Raw sums of squares would cancel.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from operator import is_

import numpy as np

import minihop

from .. import kernels
from ..kernels.overflow import check_finite
from .cells import into_cells
from .space import Array, Space

NO_POINTS = "there are no points to cluster, or their weights are all 0"


@dataclass
class Summary:
    points: Array  # (n, d): where each is said to be. Unless it is a k-means centre, a row of the input.
    weights: Array
    counts: Array  # Of rows.
    means: Array  # Of the rows, as `Space.lift` gives them...
    scatter: Array  # ... and along each axis, their weighted squared deviations from that.

    @classmethod
    def of(cls, points: Array, weights: Array | None, space: Space, moments: Array | None = None) -> Summary:
        points = np.asarray(points, np.float64)
        means = space.lift(points)
        means, scatter = (
            (means, np.zeros(means.shape)) if moments is None or space.sphere else moments.swapaxes(0, 1)
        )
        weights = np.ones(len(points)) if weights is None else weights
        return cls(points, weights, np.ones(len(points), np.int64), means, scatter)

    @classmethod
    def of_batch(cls, points: Array, context: minihop.Context, space: Space) -> Summary:
        space.check(points, context)
        return cls.of(points, context.weights, space, context.moments)

    @classmethod
    def join(cls, parts: Iterable[Summary]) -> Summary:
        first, *others = parts
        if not others:
            return first
        columns = zip(*(vars(part).values() for part in (first, *others)), strict=True)
        points, weights, counts, means, scatter = columns
        joined = np.concatenate(points)
        are_plain_rows = all(map(is_, points, means, strict=True))  # Then one array is points and means.
        return cls(
            joined,
            np.concatenate(weights),
            np.concatenate(counts),
            joined if are_plain_rows else np.concatenate(means),
            np.concatenate(scatter),
        )

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: slice | Array) -> Summary:
        return Summary(*(column[rows] for column in vars(self).values()))

    def times(self, factors: Array) -> Summary:
        """Multiply the weights by one factor, or by one for each."""
        return replace(self, weights=self.weights * factors, scatter=self.scatter * factors[:, None])

    def pooled(self, labels: Array, points: Array) -> Summary:
        """Make one of all that have the same label, and say that it is at points[label]."""
        weights, means, scatter = kernels.pool(labels, len(points), self.weights, self.means, self.scatter)
        check_finite(scatter)
        counts = np.bincount(labels, self.counts, len(points)).astype(np.int64)
        return Summary(points, weights, counts, means, scatter)

    def condensed(self, size: int, space: Space) -> Summary:
        """Pool the nearest together, until at most `size` are left. Each is at its most central row."""
        if not len(self):
            return self
        embedded = space.scaled(self.means)
        labels = into_cells(embedded, self.weights, size)
        cells = self.pooled(labels, np.empty((labels.max() + 1, 0)))
        central, _ = kernels.most_central(embedded, labels, space.scaled(cells.means))
        return replace(cells, points=self.points[central])

    def measured_in(self, space: Space) -> Space:
        """Give the space its scale, if it is one that is standardized."""
        if not space.standardize or not self.weights.any():
            return space
        whole = self.pooled(np.zeros(len(self), np.int32), self.points[:1])
        return space.fitted(whole.means[0], whole.scatter[0] / whole.weights[0])

    def lines(self) -> Iterator[str]:
        """The thesis's text form, as `minihop.points` reads it. Degrees have no sums."""
        sums = self.means * self.weights[:, None]
        fields = [self.points, self.weights[:, None], sums, self.scatter + sums * self.means]
        for row in zip(*fields[: 4 if self.means.shape == self.points.shape else 2], strict=True):
            yield " m".join(" ".join(repr(it).removesuffix(".0") for it in field.tolist()) for field in row)
