"""Jobs that pick a few points out of many: each batch offers its best, and the reducer keeps the best.

The rule: a point's priority depends on the input and the seed alone, never on which worker saw it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

import minihop

from .clusters import Array, assign


@dataclass
class Picked:
    """Points in order of falling priority."""

    points: Array
    weights: Array
    labels: Array  # Of the nearest centre, where the job has centres.
    importance: Array
    priority: Array

    def best(self, count: int) -> "Picked":
        """Keep at most `count`, and none whose priority is 0."""
        floor = np.partition(self.priority, -count)[-count] if count < len(self.priority) else 0
        chosen = np.flatnonzero((self.priority >= floor) & (self.priority > 0))
        chosen = chosen[np.argsort(-self.priority[chosen], kind="stable")[:count]]
        return Picked(*(column[chosen] for column in vars(self).values()))

    def __add__(self, other: "Picked") -> "Picked":
        return Picked(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


@dataclass
class Farthest(minihop.Job):
    """The `count` points that lie farthest from their centres."""

    count: int
    centers: Array | None

    def batch_mapper(self, points: Array) -> Iterator[tuple[None, Picked]]:
        weights = np.ones(len(points)) if self.context.weights is None else self.context.weights
        if self.centers is None:
            labels, distances = np.zeros(len(points), np.int32), np.zeros(len(points))
        else:
            labels, _ = assign(self, points, self.centers)
            offsets = points - self.centers.take(labels, axis=0)
            distances = np.einsum("ij,ij->i", offsets, offsets)
        yield None, Picked(points, weights, labels, *self.rate(weights, labels, distances)).best(self.count)

    def rate(self, weights: Array, labels: Array, distances: Array) -> tuple[Array, Array]:
        """Return each point's importance and its priority."""
        return distances, distances * (weights > 0)

    def reducer(self, key: None, offers: Iterable[Picked]) -> Iterator[tuple[None, Any]]:
        yield key, reduce(lambda best, offer: (best + offer).best(self.count), offers)


@dataclass
class Sample(Farthest):
    """A random sample, by priority sampling: a point's chance follows its importance.

    That is its weight. With centres, it is multiplied by the `rarity` of the point's cluster plus its
    squared distance over the `typical` one. So a small, distant cluster is not missed, whether or not a
    centre lies in it.
    """

    seed: int
    typical: float = 1.0
    rarity: Array | None = None

    def rate(self, weights: Array, labels: Array, distances: Array) -> tuple[Array, Array]:
        rng = np.random.default_rng([self.seed, int(self.context.rng.integers(1 << 63))])
        importance = weights * (
            (1 if self.rarity is None else self.rarity[labels]) + distances / self.typical
        )
        return importance, importance / (1 - rng.random(len(weights)))

    def stand_ins(self, picked: Picked) -> tuple[Array, Array]:
        """Return points, and weights with which they stand for the whole input without bias."""
        if len(picked.points) < self.count:
            return picked.points, picked.weights  # They are the whole input.
        threshold = picked.priority[-1]
        return picked.points[:-1], (picked.weights * np.maximum(1, threshold / picked.importance))[:-1]
