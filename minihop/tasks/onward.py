"""Passes a task's pairs through the mappers of the next jobs in a chain, in the same attempt.

The rule: a job gets the pairs that its predecessor would have given as a result, in that order. So a chain
gives what its jobs give when run one after another, with no file between them.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from minihop.job import Job, emits_in_teardown, hook
from minihop.tasks.calls import Caller, Handful, brief, call_teardown

_BATCH = 8192  # Pairs for a `batch_mapper`. A fixed number, so that timing cannot change its batches.


class _Follower:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.takes_batches = hook(job, "batch_mapper") is not None
        self.method = "batch_mapper" if self.takes_batches else "mapper"
        self.call = Caller(self.method, hook(job, self.method))
        self.held: list[tuple[Any, Any]] = []

    def map(self, handfuls: Iterable[Handful]) -> Iterator[Handful]:
        for handful in handfuls:
            pairs = zip(handful.keys, handful.values, strict=True)
            if not self.takes_batches:
                yield from self.call(pairs, lambda _, pair: self._where(f"the pair {brief.repr(pair)}"))
                continue
            self.held += pairs
            while len(self.held) >= _BATCH:
                yield from self._map_batch()

    def finish(self) -> Iterator[Handful]:
        if self.held:
            yield from self._map_batch()
        yield from call_teardown("teardown", self.job.teardown, emits_in_teardown(self.job))

    def _map_batch(self) -> Iterator[Handful]:
        batch, self.held = self.held[:_BATCH], self.held[_BATCH:]
        first = brief.repr(batch[0])
        return self.call([(batch,)], lambda *_: self._where(f"the batch that starts with {first}"))

    def _where(self, what: str) -> str:
        return f"in {what}, which the job before {type(self.job).__name__} yielded"


class Onward:
    """With no jobs, pairs pass as they are."""

    def __init__(self, jobs: Sequence[Job] = ()) -> None:
        self.followers = list(map(_Follower, jobs))

    def holds_back(self) -> bool:
        """Whether some of what a record gives may come out only later."""
        return any(it.takes_batches or emits_in_teardown(it.job) for it in self.followers)

    def blame(self, method: str) -> str:
        return (
            f"{type(self.followers[-1].job).__name__}.{self.followers[-1].method}"
            if self.followers
            else method
        )

    def setup(self) -> None:
        for follower in self.followers:
            follower.job.setup()

    def __call__(self, handfuls: Iterable[Handful], start: int = 0) -> Iterable[Handful]:
        for follower in self.followers[start:]:
            handfuls = follower.map(handfuls)
        return handfuls

    def finish(self) -> Iterator[Handful]:
        for number, follower in enumerate(self.followers, 1):
            yield from self(follower.finish(), number)
