"""The two stages of a round of local search, as MapReduce jobs.

Stage 1 scores candidates, and stage 2 assigns the points to the facilities that are then open. The thesis
runs stage 1 once for each candidate. Its sums add up, so here one pass scores them all.

The rule: the batches' sums are added in input order, so a seed repeats on any engine.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

import minihop

from .. import kernels
from ..common.sampling import rng_for, weights_of
from ..common.space import Array, Space
from ..kernels.threads import each

_IN_CACHE = 1 << 16  # Coordinates of candidates.


class Clients:
    """Points to be served: a batch of the input, or all of a summary."""

    def __init__(self, points: Array, weights: Array, space: Space, rng: np.random.Generator) -> None:
        self.points, self.weights, self.space, self.rng = np.asarray(points, np.float64), weights, space, rng
        self.embedded = space.embed(self.points)
        self._facilities: Array | None = None

    def near(self, facilities: Array) -> tuple[Array, Array, Array]:
        """Each point's nearest facility, its distance to that, and its distance to the next."""
        if facilities is not self._facilities:
            self._near = kernels.two_nearest(self.embedded, self.space.embed(facilities), self.space.radius)
            self._facilities = facilities
        return self._near  # type: ignore[no-any-return]


@dataclass
class Pass(minihop.Job, ABC):
    """A job that measures each batch and adds the measures. On a summary, `measure` alone is the job."""

    space: Space
    seed: int | None  # If it draws at random.

    @abstractmethod
    def measure(self, clients: Clients) -> Any: ...

    def batch_mapper(self, points: Array) -> Iterator[tuple[None, Any]]:
        self.space.check(points, self.context)
        rng = np.random.default_rng(0) if self.seed is None else rng_for(self.seed, self.context)
        yield None, self.measure(Clients(points, weights_of(points, self.context), self.space, rng))

    def reducer(self, key: None, measures: Iterable[Any]) -> Iterator[tuple[None, Any]]:
        yield key, reduce(add, measures)


@dataclass
class Pairs:
    """The candidates that could change each cluster: for cluster j, candidate[starts[j] : starts[j + 1]]."""

    candidate: Array
    starts: Array

    @cached_property
    def cluster(self) -> Array:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


@dataclass
class Stage1(Pass):
    """Gives four sums of weight times distance for each pair of a cluster and a candidate.

    AF      from all the cluster's points to the candidate. Stage 2 gave AC, the same to their facility
    SC, SF  from those that are nearer to the candidate: to their facility, and to the candidate
    RF      from all its points to their nearest, if the candidate were to replace their facility
    """

    facilities: Array
    candidates: Array
    pairs: Pairs

    def measure(self, clients: Clients) -> Any:
        near, pairs = clients.near(self.facilities), self.pairs
        order = np.argsort(near[0].astype(np.min_scalar_type(len(self.facilities))), kind="stable")
        bounds = np.searchsorted(near[0], np.arange(len(self.facilities) + 1), sorter=order)
        candidates = self.space.embed(self.candidates)
        length = 32 * -(-_IN_CACHE // 32 // candidates.shape[1])

        def score(start: int) -> Any:
            """Some of the pairs, for the points of their clusters."""
            starts = np.clip(pairs.starts - start, 0, length)
            first, last = np.searchsorted(starts, [1, starts[-1]])
            served, chosen = order[bounds[first - 1] : bounds[last]], pairs.candidate[start : start + length]
            return kernels.score(
                clients.embedded, clients.weights, near, served, candidates, chosen, starts, self.space.radius
            )

        return np.hstack(each(score, range(0, max(1, len(pairs.candidate)), length)))


@dataclass
class Stage2(Pass):
    facilities: Array

    def measure(self, clients: Clients) -> Solution:
        near = clients.near(self.facilities)
        embedded = self.space.embed(self.facilities)
        return Solution(self.facilities, *kernels.serve(clients.embedded, clients.weights, near, embedded))


@dataclass
class Solution:
    """Open facilities, and what stage 2 found out about the cluster of each."""

    facilities: Array
    sums: Array
    reaches: Array  # A candidate that is further from the facility is of no use to any of its points.

    def __add__(self, other: Solution) -> Solution:
        return Solution(self.facilities, self.sums + other.sums, np.maximum(self.reaches, other.reaches))

    def __len__(self) -> int:
        return len(self.facilities)

    @property
    def weights(self) -> Array:
        return self.sums[:, 0]

    @property
    def costs(self) -> Array:
        """The thesis's AC."""
        return self.sums[:, 1]

    @property
    def losses(self) -> Array:
        """What closing each would add, as its points go to their next nearest."""
        return self.sums[:, 2]

    @property
    def pulls(self) -> Array:
        """From each facility toward its cluster's geometric median: one step of Weiszfeld's method."""
        return self.sums[:, 4:] / np.where(self.sums[:, 3:4] > 0, self.sums[:, 3:4], 1)

    def cost(self, z: float | None = None) -> float:
        return float(self.costs.sum()) + (z or 0) * len(self)
