"""Facility location with scikit-learn's names."""

from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np

import minihop

from ..common.assignment import Assign, Centers, Describe, Description, labels_in
from ..common.clusterer import Clusterer, Found, Problem
from ..common.passes import Step
from ..common.space import Space
from ..stream.scheme import Scheme
from .candidates import MOST_FACILITIES
from .jolts import jolted
from .medians import Medians, SampledMedians
from .search import Search, enough_candidates
from .stages import Clients, Solution

SCHEMES = {"coreset": Scheme, "medians": Medians, "sampled": SampledMedians}
_EXPECTED = 100  # Facilities, when their cost decides how many there are.
_EFFORT = 200_000_000  # Coordinates times sampled candidates, in a round that only polishes.


class FacilityLocation(Clusterer):
    """Opens `n_clusters` of the points as facilities, so that the sum of distances to them is small.

    facility_cost   what each facility adds to the cost. If it is given, it decides their number
    metric          "euclidean", or "great-circle" for latitude and longitude, in kilometres
    init            "search" begins on a summary; "lsearch" makes every pass over all the points
    candidates      how many points to try in a round. As many as there are points makes the search CG
    max_iter, tol   a descent ends after so many rounds, or at one that gains less than this share
    scheme, levels  for `partial_fit`: "coreset", or the thesis's "medians" or "sampled"; and a fixed
                    number of levels, where 2 is Small-Space and more is Smaller-Space

    docs/clustering.md has the other settings, and the fitted attributes.
    """

    _by_position = True

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        facility_cost: float | None = None,
        metric: str = "euclidean",
        init: str = "search",
        candidates: int | None = None,
        max_iter: int = 300,
        tol: float = 1e-4,
        standardize: bool = False,
        scheme: str = "coreset",
        levels: int | None = None,
        chunk_size: int | None = None,
        summary_size: int | None = None,
        half_life: float | None = None,
        random_state: Any = None,
        compute_labels: bool = True,
        skip_bad: int = 0,
        engine: minihop.Engine | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.facility_cost = facility_cost
        self.metric = metric
        self.init = init
        self.candidates = candidates
        self.max_iter = max_iter
        self.tol = tol
        self.standardize = standardize
        self.scheme = scheme
        self.levels = levels
        self.chunk_size = chunk_size
        self.summary_size = summary_size
        self.half_life = half_life
        self.random_state = random_state
        self.compute_labels = compute_labels
        self.skip_bad = skip_bad
        self.engine = engine

    def _find(self, problem: Problem) -> Found:
        space, passes = problem.space(), problem.passes
        search = Search(passes.only, space, problem.rng, self._candidates, self.tol, self.max_iter)
        search.watch = partial(self._show, problem, "round", count(1))
        if self.init == "lsearch":
            solution = self._lsearch(search)
        else:
            solution = search.serve(self._search_summary(problem, search).facilities)
            search.candidates = partial(
                self._few_candidates, int(problem.summary().counts.sum()) * solution.facilities.shape[1]
            )
            if self.facility_cost is None:
                solution = search.exactly(solution, self.n_clusters)
            solution = search.descend(solution, self.facility_cost)
        centers = Centers(
            solution.facilities[np.lexsort(solution.facilities.T[::-1])], space, by_position=True
        )
        described = replace(passes.only(Describe(centers)), distance=solution.cost())
        found: Found = {"cluster_centers_": centers.points, "space_": space, "n_iter_": search.rounds}
        found |= {"sizes_": described.clusters.counts, "weights_": described.clusters.weights}
        if problem.with_labels:
            found["labels_"] = np.concatenate(
                list(labels_in(passes.run(Assign(centers, True, with_totals=False)))), dtype=np.int32
            )
        return found | {"converged_": np.full(len(solution), search.converged)} | self._costs(described)

    def _lsearch(self, search: Search) -> Solution:
        return (
            search.for_count(self.n_clusters)
            if self.facility_cost is None
            else search.for_cost(self.facility_cost)
        )

    def _search_summary(self, problem: Problem, outer: Search) -> Solution:
        space = outer.space
        summary = self._searched(problem, space)
        clients = Clients(summary.points, summary.weights, space, problem.rng)
        show = partial(self._show, problem, "search", count(1))
        search = Search.of(clients, candidates=outer.candidates, epsilon=self.tol, max_rounds=self.max_iter)
        show(best := self._lsearch(search))
        for best in jolted(search, clients, best, self.facility_cost):  # noqa: B020 (the last is the best)
            show(best)
        return best

    def _show(self, problem: Problem, stage: str, numbers: count[int], solution: Solution) -> None:
        if problem.watch:
            problem.watch(Step(stage, next(numbers), solution.facilities, solution.cost(self.facility_cost)))

    def _candidates(self, k: int) -> int:
        return self.candidates or enough_candidates(k)

    def _few_candidates(self, coordinates: int, k: int) -> int:
        return self.candidates or max(32, min(4 * enough_candidates(k), _EFFORT // coordinates))

    def _scheme(self, **settings: Any) -> Scheme:
        return SCHEMES[self.scheme](**settings, levels=self.levels)

    def _costs(self, found: Description) -> Found:
        opening = (self.facility_cost or 0) * len(found.clusters)
        return {"cost_": found.distance + opening, "inertia_": found.distance, "ssq_": found.ssq}

    def _space(self) -> Space:
        return Space(bool(self.standardize), sphere=self.metric == "great-circle")

    def _expected(self) -> int:
        if self.facility_cost is None:
            return self.n_clusters
        return min(_EXPECTED, self.summary_size or _EXPECTED, (self.chunk_size or np.inf) // 4 or 1)  # type: ignore[return-value]

    def check_settings(self) -> None:
        super().check_settings()
        if self.facility_cost is None:
            self._check_count("n_clusters", MOST_FACILITIES)
        self._check_number("facility_cost", may_be_0=False)
        self._check_choice("metric", ["euclidean", "great-circle"])
        self._check_choice("init", ["search", "lsearch"])
        self._check_count("candidates", 10**9, unless=[None])
        self._check_count("max_iter", 10**9)
        self._check_number("tol")
        self._check_choice("scheme", SCHEMES)
        self._check_count("levels", 64, 2, unless=[None])
        if self.standardize and self.metric == "great-circle":
            raise ValueError("degrees on the Earth cannot be standardized; choose one or the other")
