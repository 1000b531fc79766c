"""Local search for centres, on a summary, after Fritzke's breathing k-means.

Lloyd's method cannot carry a centre from where it is spare to where one is lacking. So add a few beside
the centres with the greatest error, settle, remove as many of those that are least missed, and settle
again. When that gains nothing, take a shallower breath.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .. import kernels
from ..common.clusters import Clusters
from ..common.space import Array

_DEPTH = 6
_GAIN = 1e-4  # The least share of the cost that counts as progress.
_MOST_ITERATIONS = 100
_EFFORT = 3e10  # Points times centres times dimensions, over a whole search. It is a few seconds.


@dataclass
class Breathing:
    points: Array
    weights: Array
    rng: np.random.Generator
    spent: int = 0

    def search(self, centers: Array) -> Iterator[Clusters]:
        """Yield better and better clusters."""
        yield (best := self._settle(centers))
        depth = min(max(_DEPTH, len(centers) // 16), len(centers), len(self.points) - len(centers))
        while depth > 0 and best.ssq > 0 and self.spent < _EFFORT:
            tried = self._breathe_out(self._breathe_in(best, depth), depth)
            if not tried.ssq < (1 - _GAIN) * best.ssq:
                depth -= 1 + depth // 8
            if tried.ssq < best.ssq:
                yield (best := tried)

    def _settle(self, centers: Array) -> Clusters:
        ssq = np.inf
        for _ in range(_MOST_ITERATIONS):
            clusters = Clusters(centers, kernels.assign(self.points, self.weights, centers)[1])
            self.spent += self.points.size * len(centers)
            if not clusters.ssq < (1 - _GAIN) * ssq or self.spent > _EFFORT:
                break
            centers, ssq = clusters.means, clusters.ssq
        return clusters

    def _breathe_in(self, clusters: Clusters, depth: int) -> Clusters:
        worst = np.argsort(-clusters.totals[:, 2], kind="stable")[:depth]
        spread = np.sqrt(clusters.ssq / clusters.weights.sum() / self.points.shape[1])
        twins = clusters.centers[worst] + self.rng.normal(0, spread / 10, clusters.centers[worst].shape)
        return self._settle(np.vstack([clusters.centers, twins]))

    def _breathe_out(self, clusters: Clusters, depth: int) -> Clusters:
        """Two centres that stand together are each little missed, so the neighbour of one that goes stays."""
        centers, gone, staying = clusters.centers, list[int](), set[int]()
        labels, first, second = kernels.two_nearest(self.points, centers, 0.0)
        missed = np.bincount(labels, self.weights * (second**2 - first**2), len(centers))
        for center in np.argsort(missed, kind="stable").tolist():
            if center not in staying and len(gone) < depth:
                gone.append(center)
                distances = ((centers - centers[center]) ** 2).sum(axis=1)
                distances[center] = np.inf
                staying.add(int(distances.argmin()))
        return self._settle(np.delete(centers, gone, axis=0))
