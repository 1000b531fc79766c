"""Turns a snapshot into estimates of the final values, with 95% confidence intervals.

The input was dealt into rounds, each a random sample. The reducer runs on all the complete rounds for the
estimate, and on each of some groups of them alone. How those answers scatter gives the interval, so it
works for any reducer.

The rule: a key that too few of the groups have a number for gets no interval.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from numbers import Real
from typing import Any

from minihop.data.codec import Codec
from minihop.errors import JobError
from minihop.tasks.buffer import Spill
from minihop.tasks.calls import brief
from minihop.tasks.map_task import Body

LEAST_ROUNDS = 10
_LEAST_GROUPS, _MOST_GROUPS = 8, 20
# Student's t for 95%, by the number of groups.
_T = {8: 2.365, 9: 2.306, 10: 2.262, 11: 2.228, 12: 2.201, 13: 2.179, 14: 2.160, 15: 2.145, 16: 2.131}
_T |= {17: 2.120, 18: 2.110, 19: 2.101, 20: 2.093}


class Estimator:
    """`reduce` runs a fresh job on the blocks of some rounds. `shares` are those of the complete rounds."""

    def __init__(
        self, reduce: Callable[[Iterable[int]], Body], codec: Codec, scales: bool, shares: Sequence[float]
    ) -> None:
        self.reduce = reduce
        self.codec = codec
        self.scales = scales
        self.shares = shares
        self.margin: float | None = None  # The widest half interval, as a share of its estimate.

    def run(self) -> Body:
        """The value of each pair becomes (estimate, low, high)."""
        rounds = range(len(self.shares))
        count = min(len(rounds), _MOST_GROUPS) if len(rounds) >= LEAST_ROUNDS else 0
        groups = [rounds[first::count] for first in range(count)]
        weights = [sum(self.shares[round] for round in group) for group in groups]
        seen: defaultdict[Any, dict[int, float]] = defaultdict(dict)
        for number, group in enumerate(groups):
            for key, value in (yield from self._pairs(group)).items():
                if _is_number(value):
                    seen[key][number] = value / weights[number] if self.scales else value
        pairs = yield from self._pairs(rounds)
        values = [self._estimate(value, seen.get(key, {}), weights) for key, value in pairs.items()]
        return Spill([self.codec.encode(list(pairs), values) if pairs else b""], None)

    def _pairs(self, rounds: Iterable[int]) -> Generator[int, None, dict[Any, Any]]:
        pairs: dict[Any, Any] = {}
        body, last = self.reduce(rounds), False
        while not last:
            try:
                step = next(body)
            except StopIteration as stop:
                step, last = stop.value, True
            if isinstance(step, Spill) and step.blocks[0]:
                for key, value in zip(*self.codec.decode(step.blocks[0]), strict=True):
                    if key in pairs:
                        raise JobError(
                            f"the reducer yielded {brief.repr(key)} twice, so it has no one estimate"
                        )
                    pairs[key] = value
            yield 0
        return pairs

    def _estimate(self, value: Any, answers: dict[int, float], weights: list[float]) -> tuple[Any, Any, Any]:
        if not _is_number(value):
            return value, None, None
        share = sum(self.shares)
        estimate = float(value / share if self.scales else value)
        if len(answers) < _LEAST_GROUPS:
            self.margin = math.inf
            return estimate, None, None
        if self.scales:  # A group that lacks the key has a total of nothing.
            answers = dict.fromkeys(range(len(weights)), 0.0) | answers
        scatter = sum(weights[group] * (answer - estimate) ** 2 for group, answer in answers.items())
        variance = scatter / sum(weights[group] for group in answers) / (len(answers) - 1)
        half = _T[len(answers)] * math.sqrt(variance * max(0.0, 1 - share))
        margin = half / abs(estimate) if estimate else math.inf if half else 0.0
        self.margin = max(self.margin or 0.0, math.inf if math.isnan(margin) else margin)
        return estimate, estimate - half, estimate + half


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
