"""The jobs that choose points: the initial solution, and each round's candidates."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import kernels
from ..common.sampling import Picked, at_random
from ..common.space import Array
from .stages import Clients, Pass

MOST_FACILITIES = 10_000  # The search takes minutes here, and grows with the square.
_CENTRAL = 4  # Candidates from the middle of each cluster.


@dataclass
class Initial(Pass):
    """In random order, open each point with the probability min(1, weight x distance / z).

    A mapper does that for its batch, and the reducer for the weighted facilities that the mappers opened.
    """

    z: float

    def measure(self, clients: Clients) -> tuple[Array, Array]:
        rng, weights = clients.rng, clients.weights
        order = rng.permutation(np.flatnonzero(weights))
        bars = self.z * rng.random(len(weights))
        opened, served = kernels.open_at_random(
            clients.embedded, weights, order, bars, self.space.radius, MOST_FACILITIES
        )
        return clients.points[opened], served

    def reducer(self, key: None, measures: Iterable[Any]) -> Iterator[tuple[None, Any]]:
        points, weights = map(np.concatenate, zip(*measures, strict=True))
        yield key, self.measure(Clients(points, weights, self.space, np.random.default_rng(self.seed)))


@dataclass
class Proposal:
    count: int
    sample: Picked
    central: Array
    offsets: Array  # How far each of those is from the middle. Infinite where there is none.

    def __add__(self, other: Proposal) -> Proposal:
        central = np.where((other.offsets < self.offsets)[:, None], other.central, self.central)
        sample = (self.sample + other.sample).best(self.count)
        return Proposal(self.count, sample, central, np.minimum(self.offsets, other.offsets))

    @property
    def points(self) -> Array:
        return np.vstack([self.sample.points, self.central[self.offsets < np.inf]])


@dataclass
class Propose(Pass):
    """Sample `count` points, far ones more readily, so that a small cluster is not missed. Add a few from
    the middle of each cluster, where its best facility is, and where a sample seldom falls."""

    facilities: Array
    middles: Array  # Embedded.
    count: int

    def measure(self, clients: Clients) -> Proposal:
        points, (labels, distances, _) = clients.points, clients.near(self.facilities)
        priority = at_random(clients.weights * np.sqrt(distances), clients.rng)
        sample = Picked(points, clients.weights, labels, priority).best(self.count)
        hands = labels * _CENTRAL + clients.rng.integers(_CENTRAL, size=len(points), dtype=np.int32)
        central, squares = kernels.most_central(
            clients.embedded, hands, self.middles.repeat(_CENTRAL, axis=0)
        )
        return Proposal(self.count, sample, points[central], np.where(central < 0, np.inf, squares[central]))
