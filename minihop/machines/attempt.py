"""Unpacks an `Execute` message into a task body that a worker can step through.

The rule: each attempt gets a fresh job object, and a part file under its own name.
"""

import math
import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import ExitStack

from minihop.data.spool import load
from minihop.inputs.base import Batch
from minihop.job import Context, hook
from minihop.machines.messages import Execute, MapWork, Split
from minihop.shipping.parcel import unpack_job
from minihop.tasks.buffer import Buffer, CombiningBuffer
from minihop.tasks.cache import BatchCache
from minihop.tasks.map_task import Body, Skipped, run_map
from minihop.tasks.pace import Pace
from minihop.tasks.reduce_task import run_reduce
from minihop.tasks.sorter import Sorter


class AttemptBody:
    def __init__(
        self,
        task: Execute,
        cache: BatchCache,
        budget: int,
        clock: Callable[[], float],
        lagging: Callable[[], bool],
    ) -> None:
        self.context = Context()
        self.skipped = Skipped(task.spec.skip_bad)
        self.steps = self._steps(task, cache, budget, clock, lagging)

    def counters(self) -> dict[str, int]:
        return {str(name): total for name, total in self.context.counters.items()}

    def _steps(
        self,
        task: Execute,
        cache: BatchCache,
        budget: int,
        clock: Callable[[], float],
        lagging: Callable[[], bool],
    ) -> Body:
        spec, work = task.spec, task.launch.work
        job, codec = unpack_job(spec.code)
        job.context = self.context
        with ExitStack() as stack:
            part = None
            if spec.output and (not spec.partitions if isinstance(work, MapWork) else work.final):
                part = stack.enter_context(open(os.path.join(spec.output, task.launch.attempt), "xb"))
            if isinstance(work, MapWork):
                self.context.input, self.context.position = work.split.input, work.split.position
                if spec.partitions and hook(job, "combiner"):
                    buffer: Buffer = CombiningBuffer(job, codec, budget, spec.partitions)
                else:
                    buffer = Buffer(job, codec, budget, spec.partitions, part)
                # Spills come twice as often as snapshots, so that each finds something new.
                pace = Pace(
                    clock, lagging, work.spill_every or math.inf, (spec.snapshot_seconds or math.inf) / 2
                )
                last = yield from run_map(job, self._batches(work.split, cache), buffer, pace, self.skipped)
            else:
                self.context.partition = work.partition
                sorter, buffer = Sorter(job, codec, budget), Buffer(job, codec, budget, 0, part)
                last = yield from run_reduce(job, map(load, task.blocks), sorter, buffer)
            if part:
                part.flush()
                os.fsync(part.fileno())
        return last

    def _batches(self, split: Split, cache: BatchCache) -> Iterator[Batch]:
        for index, piece in enumerate(pickle.loads(split.pieces)):
            self.context.path, self.context.position = piece.path, split.position + index
            if split.cache:
                yield from cache.batches(
                    split.cache, split.cache_position + index, piece, self.skipped.allowed
                )
            else:
                yield from piece.batches(self.skipped.allowed)
