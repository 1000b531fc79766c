"""LSEARCH: local search at a facility cost z, and the search for the z that leaves about k facilities.

It is written once, over `run`, which makes a pass: as a job on the input, or as a call on a summary.
Where z is None, the number of facilities is fixed, and the only move is a swap.

The rule: a solution is replaced only by one that stage 2 has found to cost less.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import minihop

from .. import kernels
from ..common.space import Array, Space
from ..common.summary import NO_POINTS
from ..kernels.overflow import check_finite
from .candidates import MOST_FACILITIES, Initial, Proposal, Propose
from .moves import Scores
from .stages import Clients, Pairs, Pass, Solution, Stage1, Stage2

_ROUGH = 0.02  # While z is sought, a round must gain this share, and the interval for z be this wide.
_ROUNDING = 1e-12
_MOST_NUMBERS = 8_000_000  # For the pairs of one pass. Past that, it takes fewer candidates.


def enough_candidates(k: int) -> int:
    """About (1/p) log k, where the smallest cluster is taken to have a quarter of an even share, p."""
    return max(64, round(4 * k * math.log(k)))


@dataclass
class Search:
    run: Callable[[Pass], Any]
    space: Space
    rng: np.random.Generator
    candidates: Callable[[int], int] = enough_candidates  # For a round, given the number of facilities.
    epsilon: float = 1e-4
    max_rounds: int = 300
    watch: Callable[[Solution], object] = id
    rounds: int = 0
    converged: bool = False  # Whether the last descent ended before `max_rounds`.

    @classmethod
    def of(cls, clients: Clients, **settings: Any) -> Search:
        return cls(lambda job: job.measure(clients), clients.space, clients.rng, **settings)

    def for_cost(self, z: float) -> Solution:
        return self.descend(self.initial(z), z)

    def for_count(self, k: int) -> Solution:
        return self.descend(self.exactly(self.about(k), k), None)

    def initial(self, z: float) -> Solution:
        facilities, _ = self.run(Initial(self.space, self._seed(), z))
        if not len(facilities):
            raise minihop.InputError(NO_POINTS)
        return self.serve(facilities)

    def about(self, k: int) -> Solution:
        """Bisect z, from 0 to the total distance to one point, for k to 2k facilities. It may miss."""
        solution = self.initial(np.finfo(float).max)
        low, high = 0.0, solution.cost()
        solution = self.initial(high / 2) if k > 1 else solution
        while not k <= len(solution) <= 2 * k and low < (1 - _ROUGH) * high:
            solution = self.descend(solution, z := (low + high) / 2, _ROUGH, swaps=False)
            low, high = (z, high) if len(solution) > k else (low, z)
            if len(solution) < k and not solution.cost():
                break  # There are no more distinct points.
        return solution

    def exactly(self, solution: Solution, k: int) -> Solution:
        """Close the facilities that are least missed, or open the candidates that save most."""
        while (excess := len(solution) - k) > 0:
            idlest = np.argsort(solution.losses, kind="stable")[: 1 + excess // 4]
            solution = self.serve(np.delete(solution.facilities, idlest, axis=0))
        while len(solution) < k and solution.cost():
            scores = self.score(solution, self.propose(solution).points, 0)
            moves = scores.together([move._replace(closes=[]) for move in scores.openings(0)])
            solution = self.serve(scores.after(moves[: k - len(solution)]))
        return solution

    def descend(
        self, solution: Solution, z: float | None, epsilon: float = 0, swaps: bool = True
    ) -> Solution:
        """The thesis's FL: go on while a round lowers the cost by more than a share epsilon."""
        if z and len(solution) == 1 and z > solution.cost():
            z = None  # No other can open, and beside so great a cost, a swap's gain may be lost to rounding.
        for _ in range(self.max_rounds):
            before, solution = solution.cost(z), self.improve(solution, z, swaps)
            self.rounds += 1
            self.watch(solution)
            self.converged = not solution.cost(z) < (1 - (epsilon or self.epsilon)) * before
            if self.converged:
                break
        return solution

    def improve(self, solution: Solution, z: float | None, swaps: bool) -> Solution:
        """One round. Moves that touch no cluster in common may still hinder each other, so if together
        they gain less than the best would alone, that one is made alone."""
        scores = self.score(solution, self.propose(solution).points, z)
        cost = solution.cost(z)
        moves = [
            *(scores.swaps() if swaps else ()),
            *(() if z is None else (*scores.openings(z), *scores.closings(z))),
        ]
        moves = sorted((move for move in moves if move.gain > _ROUNDING * cost), key=lambda move: -move.gain)
        moves = scores.together(moves)
        while moves:
            if len(facilities := scores.after(moves)):
                better = self.serve(facilities)
                if better.cost(z) < cost - moves[0].gain / 2:
                    return better
            moves = moves[: len(moves) // 4 or min(1, len(moves) - 1)]
        return solution

    def propose(self, solution: Solution) -> Proposal:
        middles = self.space.embed(solution.facilities) + solution.pulls
        job = Propose(self.space, self._seed(), solution.facilities, middles, self.candidates(len(solution)))
        return self.run(job)  # type: ignore[no-any-return]

    def score(self, solution: Solution, candidates: Array, z: float | None) -> Scores:
        """Stage 1, for the pairs that can matter. By the triangle inequality, moving all of a cluster to a
        candidate at a distance D adds at least weight x D - 2 AC, so from further off it cannot close."""
        with np.errstate(all="ignore"):
            reaches = np.fmax(solution.reaches, (z + 2 * solution.costs) / solution.weights if z else 0)
        columns = self.space.embed(candidates).T
        facilities = self.space.embed(solution.facilities)
        reaches, most = reaches * (1 + 1e-9), _MOST_NUMBERS // (4 + len(columns))
        while (pairs := Pairs(*kernels.within(columns, facilities, reaches, most))).starts[-1] > most:
            columns = columns[:, : columns.shape[1] // 2]
        sums = self.run(Stage1(self.space, None, solution.facilities, candidates, pairs))
        return Scores(solution, candidates, pairs, sums)

    def serve(self, facilities: Array) -> Solution:
        if len(facilities) > 3 * MOST_FACILITIES:
            raise minihop.InputError(
                f"more than {3 * MOST_FACILITIES:,} facilities would open; raise their cost"
            )
        solution: Solution = self.run(Stage2(self.space, None, facilities))
        check_finite(solution.costs)
        return solution

    def _seed(self) -> int:
        return int(self.rng.integers(1 << 63))
