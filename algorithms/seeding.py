"""Chooses k-means' first centres.

K-means++ takes k passes, one for each centre. So it runs in a reducer, on a weighted sample: first on
a plain one, and then on one that favours the points far from those rough centres.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import minihop

from .clusters import Array, Clusters
from .sampling import Picked, Sample

_SAMPLE = 10_000
_SAMPLE_PER_CENTER = 10


@dataclass
class Seeds:
    centers: Array  # Fewer than were asked for, if the sample has no more distinct points.
    typical: float  # The mean squared distance to them.
    rarity: Array  # The mean weight of their clusters, over each one's own.
    saw_all: bool


@dataclass
class PlusPlus(Sample):
    k: int = 1

    def reducer(self, key: None, offers: Iterable[Picked]) -> Iterator[tuple[None, Any]]:
        from . import kernels

        for _, picked in super().reducer(key, offers):
            if len(picked.points):
                points, weights = self.stand_ins(picked)
                chosen = plus_plus(points, weights, self.k, np.random.default_rng(self.seed))
                centers = points[chosen].astype(np.float64)
                found = Clusters(centers, kernels.assign(points, weights, centers)[1])
                rarity = found.weights.mean() / found.weights
                yield key, Seeds(centers, found.ssq / weights.sum(), rarity, len(picked.points) < self.count)


def plus_plus(points: Array, weights: Array, k: int, rng: np.random.Generator) -> list[int]:
    """Greedy k-means++: draw a few candidates by weight times squared distance, and keep the one that
    lowers the cost most. Returns the chosen points' indexes."""
    from .kernels import distances_to

    columns = np.ascontiguousarray(points.T, np.float64)
    chosen = [int(rng.choice(len(points), p=weights / weights.sum()))]
    distances = distances_to(columns, chosen[0], np.full(len(points), np.inf))
    while len(chosen) < k and (shares := np.cumsum(weights * distances))[-1] > 0:
        if not np.isfinite(shares[-1]):
            raise minihop.InputError("the points' squared distances overflow; scale the data down")
        candidates = np.searchsorted(shares, (1 - rng.random(2 + int(np.log(k)))) * shares[-1])
        outcomes = {int(index): distances_to(columns, int(index), distances) for index in candidates}
        chosen.append(min(outcomes, key=lambda index: float(weights @ outcomes[index])))
        distances = outcomes[chosen[-1]]
    return chosen


def first_centers(submit: Callable[..., minihop.Run], method: str, k: int, rng: np.random.Generator) -> Array:
    """Return up to k centres by "k-means++" or "random"."""

    def only(job: Sample) -> Any:
        answers = [answer for _, answer in submit(job, reducers=1).result()]
        if not answers or (isinstance(answers[0], Picked) and not len(answers[0].points)):
            raise minihop.InputError("there are no points to cluster, or their weights are all 0")
        return answers[0]

    first_seed, second_seed = map(int, rng.integers(1 << 63, size=2))
    if method == "random":
        return only(Sample(k, None, first_seed)).points.astype(np.float64)  # type: ignore[no-any-return]
    count = max(_SAMPLE, _SAMPLE_PER_CENTER * k)
    seeds: Seeds = only(PlusPlus(count, None, first_seed, k=k))
    if not seeds.saw_all:
        # If the rough centres fit their sample exactly, any point that is off them matters most.
        typical = seeds.typical or 1e-30
        seeds = only(PlusPlus(count, seeds.centers, second_seed, typical, seeds.rarity, k))
    return seeds.centers
