"""What one pass over the points finds out about the clusters around some centres."""

from dataclasses import dataclass

import numpy as np

from .space import Array


@dataclass
class Clusters:
    """(k, d) embedded centres, and the (k, 3 + d) totals that `kernels.assign` gives for them."""

    centers: Array
    totals: Array

    @property
    def sizes(self) -> Array:
        return self.totals[:, 0].astype(np.int64)

    @property
    def weights(self) -> Array:
        return self.totals[:, 1]

    @property
    def ssq(self) -> float:
        """The cost: each point's weight times its squared distance to its centre, summed."""
        return float(self.totals[:, 2].sum())

    @property
    def steps(self) -> Array:
        """How far each centre is from its cluster's mean, as (k, d) vectors. An empty cluster's stays."""
        weights = self.weights[:, None]
        return np.divide(self.totals[:, 3:], weights, out=np.zeros_like(self.centers), where=weights > 0)  # type: ignore[no-any-return, unused-ignore]

    @property
    def means(self) -> Array:
        return self.centers + self.steps  # type: ignore[no-any-return, unused-ignore]

    def variance(self) -> float:
        """The variance of all the points, averaged over the dimensions."""
        within = self.ssq - self.weights @ (self.steps**2).sum(axis=1)
        spread = self.means - np.average(self.means, axis=0, weights=self.weights)
        between = self.weights @ (spread**2).sum(axis=1)
        return float(max(0.0, within) + between) / float(self.weights.sum() * self.centers.shape[1])
