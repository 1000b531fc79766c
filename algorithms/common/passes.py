"""Runs jobs on some points, on the caller's engine or on one that is started for them."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import minihop

from .small import are_small
from .space import Array
from .summary import NO_POINTS

_WORTH_WORKERS = 500_000_000  # Coordinates times centres. Less is done before they would have started.
_SMALLEST_SPLIT = 1 << 20  # Of an array. Launching a smaller one takes longer than its distances do.


@dataclass
class Step:
    """What a watcher is shown. While `progress` is below 1, it is what the input so far would give."""

    stage: str  # "search" on the summary; then "iteration" of k-means, or "round" of facility location.
    number: int
    centers: Array
    cost: float  # In an iteration, around the centres that it began with.
    progress: float = 1.0
    moves: Array | None = None  # In an iteration, how far each centre has come...
    converged: Array | None = None  # ... and whether it has come to rest.


Watch = Callable[[Step], object]


@dataclass
class Passes:
    engine: minihop.Engine
    source: minihop.Source
    skip_bad: int = 0
    skipped: list[str] = field(default_factory=list)  # What the last pass left out.

    def submit(self, job: minihop.Job, **options: Any) -> minihop.Run:
        return self.engine.submit(job, self.source, skip_bad=self.skip_bad, **options)

    def run(self, job: minihop.Job, **options: Any) -> minihop.Result:
        result = self.engine.run(job, self.source, skip_bad=self.skip_bad, **options)
        self.skipped = result.skipped
        return result

    def only(self, job: minihop.Job) -> Any:
        """Run a job that reduces the points to one value."""
        for _, value in self.run(job, reducers=1):
            return value
        raise minihop.InputError(NO_POINTS)

    @property
    def names(self) -> list[str]:
        """The names of the coordinates. The 0, 1, ... that pandas gives to unnamed columns are not names."""
        names = getattr(self.source, "names", None) or []
        return [] if names == list(map(str, range(len(names)))) else names


def as_points(X: Any, weights: Any = None, columns: list[str] | None = None) -> minihop.Source:
    if not isinstance(X, minihop.Source):
        is_little = hasattr(X, "shape") and np.size(X) < _SMALLEST_SPLIT  # So under eight splits of float64.
        split_size = _SMALLEST_SPLIT if is_little else None
        return minihop.points(X, columns=columns, weights=weights, split_size=split_size)
    if weights is not None:
        raise ValueError("for an input, name the column of weights: minihop.points(..., weights=COLUMN)")
    return X


def engine_for(X: Any, engine: minihop.Engine | None, k: int = 0) -> AbstractContextManager[minihop.Engine]:
    """`k` is for facility location, whose passes need workers to use every core: not all have threads."""
    if engine:
        return nullcontext(engine)
    if isinstance(X, list) or hasattr(X, "shape"):
        return minihop.inline(1) if not k or np.size(X) * k < _WORTH_WORKERS else minihop.local()
    return engine_for_input(X)


def engine_for_input(source: Any) -> minihop.Engine:
    return minihop.inline(1) if are_small(getattr(source, "paths", [])) else minihop.local()


@contextmanager
def cached(engine: minihop.Engine, source: minihop.Source, skip_bad: int = 0) -> Iterator[Passes]:
    points = engine.cache(source, join=True)
    try:
        with as_one_job():
            yield Passes(engine, points, skip_bad)
    finally:
        if points is not source:
            points.release()


@contextmanager
def as_one_job() -> Iterator[None]:
    """Report a failure without the name of the pass that met it, which means nothing to the caller."""
    try:
        yield
    except minihop.JobFailed as error:
        why = re.sub(r"^\w+ failed: ", "", str(error))
        if mismatch := re.match(r"the points have \d+ dimensions.*", why):
            raise minihop.InputError(mismatch[0]) from None
        error.args = (why,)
        raise
