"""Picks a few points out of many: each batch offers its best, and the reducer keeps the best.

The rule: a point's priority depends on the input and the seed alone, never on which worker saw it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

import minihop

from .space import Array


@dataclass
class Picked:
    """Points in order of falling priority."""

    points: Array
    weights: Array
    labels: Array  # Of the nearest centre, where the job has centres.
    priority: Array

    def best(self, count: int) -> Picked:
        """Keep at most `count`, and none whose priority is 0."""
        floor = np.partition(self.priority, -count)[-count] if count < len(self.priority) else 0
        chosen = np.flatnonzero((self.priority >= floor) & (self.priority > 0))
        chosen = chosen[np.argsort(-self.priority[chosen], kind="stable")[:count]]
        return Picked(*(column[chosen] for column in vars(self).values()))

    def __add__(self, other: Picked) -> Picked:
        return Picked(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


def best_of(offers: Iterable[Picked], count: int) -> Picked:
    return reduce(lambda best, offer: (best + offer).best(count), offers)


def at_random(importance: Array, rng: np.random.Generator) -> Array:
    """Priorities of which the highest are a sample in proportion to importance."""
    return importance / (1 - rng.random(len(importance)))


def rng_for(seed: int, context: minihop.Context) -> np.random.Generator:
    return np.random.default_rng([seed, int(context.rng.integers(1 << 63))])


def weights_of(points: Array, context: minihop.Context) -> Array:
    return np.ones(len(points)) if context.weights is None else context.weights


@dataclass
class Pick(minihop.Job):
    """A subclass maps each batch to its best `count`."""

    count: int

    def reducer(self, key: None, offers: Iterable[Picked]) -> Iterator[tuple[None, Picked]]:
        yield key, best_of(offers, self.count)


@dataclass
class Sample(Pick):
    """A random sample, in which a point's chance follows its weight."""

    seed: int

    def batch_mapper(self, points: Array) -> Iterator[tuple[None, Picked]]:
        weights = weights_of(points, self.context)
        priority = at_random(weights, rng_for(self.seed, self.context))
        yield None, Picked(points, weights, np.zeros(len(points), np.int32), priority).best(self.count)
