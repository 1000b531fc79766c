"""Unpacks an `Execute` message into a task body that a worker can step through.

The rule: each attempt gets a fresh job object, and a part file under its own name.
"""

import math
import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from minihop.data.spool import load, size_of
from minihop.data.tsv import encode_lines, join_values
from minihop.errors import JobError
from minihop.inputs.base import Batch
from minihop.job import FLUSH, Context, Job, Pairs, emits_in_teardown, hook
from minihop.protocol.messages import Execute
from minihop.protocol.work import CopyWork, MapWork, PublishWork, ReduceWork, Split
from minihop.shipping.parcel import unpack_job
from minihop.tasks.buffer import AsFile, Buffer, CombiningBuffer, Spill
from minihop.tasks.cache import Cache
from minihop.tasks.estimates import Estimator
from minihop.tasks.map_task import Body, Skipped, run_map
from minihop.tasks.onward import Onward
from minihop.tasks.pace import Pace
from minihop.tasks.reduce_task import run_reduce
from minihop.tasks.sorter import Sorter
from minihop.worker.tags import Tagged, tag, with_each_spill
lazy from minihop.hadoop.writer import SequenceFormat, Writer

_COUNTER_BITS = 256


class Observer:
    """Lets a tool in the worker's own process see more than its messages tell. This one sees nothing."""

    def prepare(self, attempt: str, job: Job) -> None:
        """Called with each fresh copy of a job, before any of its methods."""

    def pace(self, usual: Pace) -> Pace:
        return usual

    def failed(self, error: BaseException) -> None:
        pass


class Means(NamedTuple):
    """What a worker lends to each of its attempts."""

    cache: Cache
    budget: int
    clock: Callable[[], float]
    lagging: Callable[[], bool]
    observer: Observer


class _AlreadyMapped(Job):
    """Stands in for the mappers, and gets their job ready to combine and partition."""

    def __init__(self, owner: Job | None) -> None:
        self.owner, self.context = owner, Context()

    def setup(self) -> None:
        if self.owner:
            self.owner.setup()

    def mapper(self, key: Any, value: Any) -> Pairs:
        yield key, value

    def teardown(self) -> None:
        if self.owner and not emits_in_teardown(self.owner):
            self.owner.teardown()


class AttemptBody:
    def __init__(self, task: Execute, means: Means) -> None:
        self.contexts: list[Context] = []  # Of each job that has a part in the attempt.
        self.skipped = Skipped(task.spec.skip_bad)
        self.may_flush = not task.spec.reduces
        self.estimator: Estimator | None = None
        self.steps = self._steps(task, means)

    def counters(self) -> dict[str, int]:
        totals: Counter[str] = Counter()
        for context in self.contexts:
            totals.update({str(name): total for name, total in list(context.counters.items())})
        if self.may_flush and any(context.flushed for context in self.contexts):
            totals[FLUSH] = 1
        return dict(totals)

    def check_counters(self) -> None:
        for name, total in self.counters().items():
            if total.bit_length() > _COUNTER_BITS:
                raise JobError(
                    f"the counter {name} is past {_COUNTER_BITS} bits; yield so large a sum as a pair"
                )

    def _steps(self, task: Execute, means: Means) -> Body:
        output, launch = task.spec.output, task.launch
        if isinstance(launch.work, PublishWork):
            assert output
            output.publish(launch.work.parts)
            return Spill([], None)
        assert not isinstance(launch.work, CopyWork)
        if isinstance(launch.work, ReduceWork) and launch.work.rounds:
            return (yield from self._estimate(task, launch.work, means))
        if not (output and launch.writes):
            if task.spec.text and launch.writes:
                return (yield from self._with_file(task, launch.work, means))
            return (yield from self._compute(task, launch.work, means, None))
        with output.part(launch.attempt) as part:
            body = self._with_file(task, launch.work, means)
            return (yield from with_each_spill(body, lambda blocks: part.write(blocks.pop())))

    def _with_file(self, task: Execute, work: MapWork | ReduceWork, means: Means) -> Body:
        """Each spill's second block is the next bytes of the part file."""
        if not task.spec.sequence:
            return (
                yield from self._compute(task, work, means, join_values if task.spec.raw else encode_lines)
            )
        fields: dict[str, Any] = task.spec.sequence
        writer = Writer(SequenceFormat(**fields))
        last = yield from self._compute(task, work, means, writer.write)
        last.blocks[1] += writer.finish()
        return last

    def _estimate(self, task: Execute, work: ReduceWork, means: Means) -> Body:
        spec, blocks = task.spec, Tagged(task.blocks)

        def reduce(rounds: Iterable[int]) -> Body:
            return self._compute(task, work, means, None, blocks.in_input_order(rounds))

        shares = (spec.shares or [])[: work.rounds]
        self.estimator = Estimator(reduce, unpack_job(spec.code)[1], spec.estimate == "total", shares)
        return self.estimator.run()

    def _compute(
        self,
        task: Execute,
        work: MapWork | ReduceWork,
        means: Means,
        as_file: AsFile | None,
        blocks: Iterable[bytes] | None = None,
    ) -> Body:
        spec, stage = task.spec, work.stage + 1 if isinstance(work, ReduceWork) else 0
        chain, codec = unpack_job(spec.code)
        jobs = chain.jobs_of(stage)
        for job in jobs:
            means.observer.prepare(task.launch.attempt, job)
            job.context = Context()
        owner, shuffles = jobs[-1], stage < len(chain.shuffles())  # The last job partitions and combines.
        if not stage and not spec.maps:
            jobs = [_AlreadyMapped(owner if shuffles else None)]
        self.contexts += (job.context for job in jobs)
        partitions = spec.stages[stage] if stage < len(spec.stages) else 0
        budget = means.budget // 2 if stage and partitions else means.budget  # It sorts and combines at once.
        if shuffles and hook(owner, "combiner"):
            buffer: Buffer = CombiningBuffer(owner, codec, budget, partitions)
        else:
            buffer = Buffer(owner, codec, budget, partitions, as_file)
        if isinstance(work, MapWork):
            return self._map(task, work, means, jobs, buffer)
        if blocks is None:
            is_tagged = spec.sampled and not work.stage
            blocks = Tagged(task.blocks).in_input_order() if is_tagged else map(load, task.blocks)
        job, *followers = jobs
        job.context.partition = work.partition
        self._locate(None, work.partition, self.contexts[1:])
        sorter = Sorter(job, codec, budget, sum(map(size_of, task.blocks)))
        return run_reduce(job, blocks, sorter, Onward(followers), buffer)

    def _map(self, task: Execute, work: MapWork, means: Means, jobs: list[Job], buffer: Buffer) -> Body:
        spec, split, (job, *followers) = task.spec, work.split, jobs
        job.context.input = split.input
        self._locate(None, split.position, self.contexts)
        pace = Pace(
            means.clock,
            means.lagging,
            every_bytes=work.spill_every or math.inf,
            every_seconds=(spec.snapshot_seconds or math.inf) / 2,  # So that each snapshot has something new.
            every_batch=spec.sampled and not spec.combines,  # Its values have an order to keep.
        )
        batches = self._batches(task, split, means.cache)
        body = run_map(job, batches, Onward(followers), buffer, means.observer.pace(pace), self.skipped)
        if not spec.sampled or not buffer.partitions:
            return body
        return with_each_spill(body, lambda blocks: tag(blocks, job.context.position or 0, split.turn))

    def _batches(self, task: Execute, split: Split, cache: Cache) -> Iterator[Batch]:
        pieces: list[Any] = (
            cache.pieces(split.cache, split.pieces) if split.cache else pickle.loads(split.pieces)
        )
        for index, piece in enumerate(pieces):
            self._locate(
                piece.path,
                split.positions[index] if split.positions else split.position + index,
                self.contexts,
            )
            if split.kept:
                piece.blocks = map(load, task.blocks)
            if split.cache:
                yield from cache.batches(
                    split.cache, split.cache_position + index, piece, self.skipped.allowed
                )
            else:
                yield from piece.batches(self.skipped.allowed)

    @staticmethod
    def _locate(path: str | None, position: int, contexts: list[Context]) -> None:
        for context in contexts:
            context.path, context.position = path, position
