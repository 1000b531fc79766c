"""Unpacks an `Execute` message into a task body that a worker can step through.

The rule: each attempt gets a fresh job object, and a part file under its own name.
"""

import math
import pickle
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import BinaryIO, NamedTuple

from minihop.data.spool import load
from minihop.inputs.base import Batch
from minihop.job import Context, hook
from minihop.protocol.messages import Execute, MapWork, PublishWork, ReduceWork, Split
from minihop.shipping.parcel import unpack_job
from minihop.tasks.buffer import Buffer, CombiningBuffer, Spill
from minihop.tasks.cache import BatchCache
from minihop.tasks.map_task import Body, Skipped, run_map
from minihop.tasks.pace import Pace
from minihop.tasks.reduce_task import run_reduce
from minihop.tasks.sorter import Sorter


class Means(NamedTuple):
    """What a worker lends to each of its attempts."""

    cache: BatchCache
    budget: int
    clock: Callable[[], float]
    lagging: Callable[[], bool]


class AttemptBody:
    def __init__(self, task: Execute, means: Means) -> None:
        self.context = Context()
        self.skipped = Skipped(task.spec.skip_bad)
        self.steps = self._steps(task, means)

    def counters(self) -> dict[str, int]:
        return {str(name): total for name, total in self.context.counters.items()}

    def _steps(self, task: Execute, means: Means) -> Body:
        output, launch = task.spec.output, task.launch
        if isinstance(launch.work, PublishWork):
            assert output
            output.publish(launch.work.parts)
            return Spill([], None)
        if not (output and launch.writes):
            return (yield from self._compute(task, launch.work, means, task.spec.text and launch.writes))
        with output.part(launch.attempt) as part:
            return (yield from _divert_text(self._compute(task, launch.work, means, True), part))

    def _compute(self, task: Execute, work: MapWork | ReduceWork, means: Means, text: bool) -> Body:
        spec, budget = task.spec, means.budget
        job, codec = unpack_job(spec.code)
        job.context = self.context
        if isinstance(work, ReduceWork):
            self.context.partition = work.partition
            buffer = Buffer(job, codec, budget, 0, text)
            return run_reduce(job, map(load, task.blocks), Sorter(job, codec, budget), buffer)
        self.context.input, self.context.position = work.split.input, work.split.position
        if spec.partitions and hook(job, "combiner"):
            buffer = CombiningBuffer(job, codec, budget, spec.partitions)
        else:
            buffer = Buffer(job, codec, budget, spec.partitions, text)
        # Spills come twice as often as snapshots, so that each finds something new.
        every = work.spill_every or math.inf, (spec.snapshot_seconds or math.inf) / 2
        pace = Pace(means.clock, means.lagging, *every)
        return run_map(job, self._batches(work.split, means.cache), buffer, pace, self.skipped)

    def _batches(self, split: Split, cache: BatchCache) -> Iterator[Batch]:
        for index, piece in enumerate(pickle.loads(split.pieces)):
            self.context.path, self.context.position = piece.path, split.position + index
            if split.cache:
                yield from cache.batches(
                    split.cache, split.cache_position + index, piece, self.skipped.allowed
                )
            else:
                yield from piece.batches(self.skipped.allowed)


def _divert_text(body: Body, part: BinaryIO) -> Body:
    """Take the block of text out of each spill, and write it to a part file."""
    with closing(body):
        try:
            while True:
                if isinstance(step := next(body), Spill):
                    part.write(step.blocks.pop())
                yield step
        except StopIteration as stop:
            last: Spill = stop.value
    part.write(last.blocks.pop())
    return last
