"""What a user writes: a Job. And what the engine tells it while it runs: a Context."""

import inspect
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

lazy import numpy as np

FLUSH = "minihop: flush"  # The counter by which a flush reaches a continuous query.
Pairs = Iterable[tuple[Any, Any]]


class Context:
    """Where in the job a method is being called. What does not apply to the method is None."""

    input: str | None = None  # The input's name, when the job reads a dict of inputs.
    path: str | None = None  # The file that is being mapped.
    position: int | None = None  # The piece's place in the whole input, from 0.
    weights: Any = None  # The batch's weights, if its points have any.
    moments: Any = None  # If each stands for many: (n, 2, d) means, and sums of squared deviations.
    locate: Callable[[int], str]  # Names the file and line of the batch's record at an index.
    skipped: Sequence[int] = ()  # Where the batch's bad records would have been, under `skip_bad`.
    partition: int | None = None  # The partition that is being reduced.

    ticks = 0  # Of all contexts in the process.

    def __init__(self) -> None:
        self.counters: Counter[str] = Counter()
        self.flushed = False
        self._rngs: dict[tuple[int, int], np.random.Generator] = {}

    def count(self, name: str, n: int = 1) -> None:
        """Add to a counter. `run.counters` has the totals of the attempts that were committed."""
        self.counters[name] += operator.index(n)

    def progress(self) -> None:
        """Say that a long call is getting somewhere, so that it is not killed as stuck."""
        Context.ticks += 1

    def flush(self) -> None:
        """In a continuous query, ask for an early look at the open window."""
        self.flushed = True

    @property
    def has_drawn(self) -> bool:
        """Whether a number has been drawn from `rng`."""
        return any(
            it.bit_generator.state != type(it.bit_generator)(seed).state for seed, it in self._rngs.items()
        )

    @property
    def rng(self) -> np.random.Generator:
        """Random numbers seeded by the piece (or the partition), so every attempt draws the same ones."""
        seed = (0, self.position or 0) if self.partition is None else (1, self.partition)
        if seed not in self._rngs:
            self._rngs = {seed: np.random.default_rng(seed)}
        return self._rngs[seed]


class Job:
    """A MapReduce job. Its attributes travel with it, and each attempt gets a fresh copy.

    Define one of these two, which yield (key, value) pairs:

        mapper(self, key, value)        called for each record
        batch_mapper(self, batch)       called for many records at once

    and any of these:

        reducer(self, key, values)      yields the result's pairs; without it the job is map-only
        combiner(self, key, values)     shrinks a key's values early; runs 0..n times; keeps the key
        partitioner(self, key, n)       returns the key's partition, in range(n)
        sort_key(self, key)             orders the keys within a partition
        value_sort_key(self, value)     orders the values that a reducer gets
        event_time(self, key, value)    a record's time, for a continuous query's windows
    """

    context: Context

    def setup(self) -> None:
        """Called at the start of every attempt, map or reduce."""

    def teardown(self) -> Pairs | None:
        """Called at the end of a map attempt. What it yields is map output."""
        return None

    def reducer_teardown(self) -> Pairs | None:
        """Called at the end of a reduce attempt. What it yields is part of the result.

        By default it cleans up with `teardown`, unless that yields: map output has no place here.
        """
        return None if emits_in_teardown(self) else self.teardown()


def emits_in_teardown(job: Job) -> bool:
    return inspect.isgeneratorfunction(inspect.unwrap(job.teardown))


def hook(job: Job, name: str) -> Any:
    """Return one of the job's optional methods, or None."""
    return getattr(job, name, None)


class Chain:
    """Jobs of which each maps the pairs that the one before gives. It is submitted like one job."""

    def __init__(self, jobs: Iterable[Job | Chain]) -> None:
        self.jobs: list[Job] = [job for it in jobs for job in (it.jobs if isinstance(it, Chain) else [it])]

    @property
    def name(self) -> str:
        return " | ".join(type(job).__name__ for job in self.jobs)

    @property
    def combines(self) -> bool:
        """Whether a combiner works on the map output of the input."""
        return any(hook(self.jobs[first], "combiner") for first in self.shuffles()[:1])

    def shuffles(self) -> list[int]:
        """The positions of the jobs that have a reducer. Each begins a stage."""
        return [position for position, job in enumerate(self.jobs) if hook(job, "reducer")]

    def jobs_of(self, stage: int) -> list[Job]:
        """The jobs that have a part in one task. In stage 0 it maps the input, and in any other it reduces
        the first job's partition. It goes on through each later job's mapper, as far as the next shuffle."""
        bounds = [0, *self.shuffles(), len(self.jobs)]
        return self.jobs[bounds[stage] : bounds[stage + 1] + 1]


def chain(first: Job | Chain, *others: Job | Chain) -> Chain:
    """Join jobs, so that each one's reducers feed the next one's mappers with no file between them."""
    return Chain([first, *others])
