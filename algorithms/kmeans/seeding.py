"""K-means++ and canopies. They take a pass for each centre, so they run on a summary."""

from collections.abc import Sequence

import numpy as np

from .. import kernels
from ..common.canopy import canopies
from ..common.space import Array
from ..kernels.overflow import check_finite


def plus_plus(points: Array, weights: Array, k: int, rng: np.random.Generator) -> Array:
    """The greedy kind: draw a few candidates by weight times squared distance, and keep the one that
    lowers the cost most. There are fewer than k centres if there are no more distinct points."""
    others = kernels.laid_out(points)
    chosen = [int(rng.choice(len(points), p=weights / weights.sum()))]
    distances = kernels.squared_distances(points[chosen], others)[0]
    while len(chosen) < k and (shares := np.cumsum(weights * distances))[-1] > 0:
        check_finite(shares[-1])
        candidates = np.searchsorted(shares, (1 - rng.random(2 + int(np.log(k)))) * shares[-1])
        outcomes = kernels.squared_distances(points[candidates], others)
        best = np.einsum("ij,j->i", np.minimum(outcomes, distances, out=outcomes), weights).argmin()
        chosen.append(int(candidates[best]))
        distances = outcomes[best]
    return points[chosen]


def by_canopies(
    points: Array, weights: Array, k: int, thresholds: Sequence[float] | None, rng: np.random.Generator
) -> Array:
    others = kernels.laid_out(points)
    found = canopies(
        lambda row: np.sqrt(kernels.squared_distances(points[[row]], others)[0]),
        weights,
        k,
        thresholds,
        1,
        rng,
    )
    means, taken = zip(
        *((np.average(points[it], axis=0, weights=weights[it]), weight) for it, weight in found), strict=True
    )
    return plus_plus(np.array(means), np.array(taken), k, rng)  # The heaviest would leave out small clusters.
