"""K-means with scikit-learn's names."""

from functools import partial, reduce
from typing import Any, Literal

import numpy as np

import minihop

from ..common.assignment import Assign, Centers, Description, labels_in
from ..common.canopy import check_thresholds
from ..common.clusterer import Clusterer, Found, Problem
from ..common.clusters import Clusters
from ..common.passes import Step
from ..common.sampling import Sample
from ..common.space import Array, Space
from ..common.summary import NO_POINTS, Summary
from ..stream.scheme import Scheme
from .appending import Appending
from .breathing import Breathing
from .lloyd import Lloyd
from .seeding import by_canopies, plus_plus

MOST_CLUSTERS = 100_000  # Every task holds all the centres, and a sum for each.
INITS = "search", "k-means++", "canopy", "random"
_MOST_SEEDED = 1000  # Past this many centres, a search starts from the summary's own cells, which is quicker.


class KMeans(Clusterer):
    """Finds `n_clusters` centres that make the sum of squared distances to the points small.

    init            "search", "k-means++", "canopy", "random", or the first centres as a (k, d) array
    canopy          (T1, T2), which also chooses that init. By default they are found
    n_init          how many starts to try, of which the best is kept; "auto" is 10 for "random", else 1
    max_iter, tol   when to stop, as in scikit-learn; `delta` instead stops when no centre moves more
    scheme          for `partial_fit`: "coreset", or the thesis's "appending"

    docs/clustering.md has the other settings, and the fitted attributes.
    """

    _by_position = False

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "search",
        canopy: tuple[float, float] | None = None,
        n_init: int | Literal["auto"] = 1,
        max_iter: int = 300,
        tol: float = 1e-4,
        delta: float | None = None,
        standardize: bool = False,
        scheme: str = "coreset",
        chunk_size: int | None = None,
        summary_size: int | None = None,
        half_life: float | None = None,
        random_state: Any = None,
        compute_labels: bool = True,
        skip_bad: int = 0,
        engine: minihop.Engine | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.canopy = canopy
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.delta = delta
        self.standardize = standardize
        self.scheme = scheme
        self.chunk_size = chunk_size
        self.summary_size = summary_size
        self.half_life = half_life
        self.random_state = random_state
        self.compute_labels = compute_labels
        self.skip_bad = skip_bad
        self.engine = engine

    def _find(self, problem: Problem) -> Found:
        space = problem.space()
        lloyd = Lloyd(
            problem.passes, self.max_iter, problem.watch, problem.snapshots, space, self.tol, self.delta
        )
        given = (
            problem.carried
            if problem.carried is not None and len(problem.carried) == self.n_clusters
            else self._given()
        )
        starts = (
            [given]
            if given is not None
            else (self._first_centers(problem, space) for _ in range(self._starts()))
        )
        return min(
            (_finish(problem, space, lloyd.iterate(it)) for it in starts), key=lambda found: found["ssq_"]
        )

    def _first_centers(self, problem: Problem, space: Space) -> Array:
        k, rng = self.n_clusters, problem.rng
        if self.init == "random":
            if not len(centers := problem.passes.only(Sample(k, int(rng.integers(1 << 63)))).points):
                raise minihop.InputError(NO_POINTS)
            return np.asarray(centers, np.float64)
        summary = self._searched(problem, space)
        points = space.scaled(summary.means)
        weights = summary.weights
        within = space.squared(summary.scatter).sum()
        if self.init == "canopy" or self.canopy is not None:
            return space.unscaled(by_canopies(points, weights, k, self.canopy, rng))
        if self.init == "search" and k > _MOST_SEEDED:
            centers = space.scaled(summary.condensed(k, space).means)
        else:
            centers = plus_plus(points, weights, k, rng)
        if self.init == "search":
            for number, clusters in enumerate(Breathing(points, weights, rng).search(centers), 1):
                centers = clusters.centers[np.lexsort(clusters.centers.T[::-1])]
                if problem.watch:
                    problem.watch(Step("search", number, space.unscaled(centers), clusters.ssq + within))
        return space.unscaled(centers)

    def _scheme(self, **settings: Any) -> Scheme:
        if self.scheme == "coreset":
            return Scheme(**settings)
        return Appending(**settings, cluster=partial(_cluster_chunk, self.get_params() | {"engine": None}))

    def _costs(self, found: Description) -> Found:
        return dict.fromkeys(["cost_", "inertia_", "ssq_"], found.ssq)

    def _starts(self) -> int:
        return (10 if self.init == "random" else 1) if self.n_init == "auto" else self.n_init

    def _given(self) -> Array | None:
        return None if isinstance(self.init, str) else np.array(self.init, np.float64)

    def check_settings(self) -> None:
        super().check_settings()
        self._check_count("n_clusters", MOST_CLUSTERS)
        self._check_count("n_init", 10**6, unless=["auto"])
        self._check_count("max_iter", 10**9)
        self._check_number("tol")
        self._check_number("delta")
        check_thresholds(self.canopy)
        self._check_choice("scheme", ["coreset", "appending"])
        if (centers := self._given()) is None:
            self._check_choice("init", INITS)
        elif centers.ndim != 2 or len(centers) != self.n_clusters or not np.isfinite(centers).all():
            raise ValueError(
                f"init should be {self.n_clusters} rows of finite numbers; its shape is {centers.shape}"
            )


def _finish(problem: Problem, space: Space, last: Step) -> Found:
    """Assign the points once more, so that the labels and the cost describe the centres returned."""
    assert last.converged is not None
    assignment = problem.passes.run(Assign(Centers(last.centers, space), problem.with_labels))
    clusters = Clusters(
        last.centers, reduce(np.add, (totals for kind, totals in assignment if kind == "totals"))
    )
    if not (used := clusters.weights > 0).all() and not clusters.ssq:
        # Every point lies on a centre, so none is left with which to seed the empty clusters.
        last.centers, last.converged = last.centers[used], last.converged[used]
        return _finish(problem, space, last)
    found: Found = {"cluster_centers_": last.centers, "sizes_": clusters.sizes, "weights_": clusters.weights}
    found |= {"converged_": last.converged, "n_iter_": last.number, "space_": space}
    if problem.with_labels:
        found["labels_"] = np.concatenate(list(labels_in(assignment)), dtype=np.int32)
    return found | dict.fromkeys(["cost_", "inertia_", "ssq_"], clusters.ssq)


def _cluster_chunk(
    settings: dict[str, Any], summary: Summary, scheme: Scheme, carried: Array | None
) -> Summary:
    return KMeans(**settings)._solve(summary, scheme, carried)[1]
