"""What runs in Spark's Python workers: minihop's attempts, between Spark's shuffles.

When an executor is lost, Spark runs its maps again, and keeps the reduces that had already read the first
attempts. With a random mapper that loses and doubles records. So each task's output ends in a `Seal`, with
a checksum of that output, and a reduce says which seals it read.

The rule: a task's spills depend on its input alone, so a deterministic task has the same seal every time.
"""

import gc
import os
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from typing import Any

lazy from pyspark import TaskContext

from minihop.data.spool import Extent
from minihop.inputs.files.file import File
from minihop.onspark.storage import BroadcastFiles, HostCache
from minihop.protocol.messages import Execute, Launch
from minihop.protocol.work import JobSpec, MapWork, ReduceWork, Split
from minihop.shipping.modules import Importer
from minihop.shipping.shared import forget_shared
from minihop.tasks.buffer import Spill
from minihop.tasks.log import Log
from minihop.version import BUILD
from minihop.worker.attempt import AttemptBody, Means, Observer
from minihop.worker.machine import describe

FAILURE = "minihop-failure:"  # Before the hex of an error, in whatever Spark wraps it in.
_SMALL = 256 << 10  # Bytes of a task's result, which come to the driver with its seal.
_LONGEST_LOG = 1 << 20

_importer = Importer()


@dataclass
class Part:
    """The final output of one attempt."""

    index: int  # Of its split or its partition.
    attempt: str
    size: int = 0


@dataclass
class Seal:
    """It ends the output of one Spark task. The totals are of this task, and of those that told it theirs."""

    task: int
    checksum: int = 0
    read: int = 0  # A checksum of the seals that this task read.
    mixed: bool = False  # Whether any two tasks before it read different ones.
    counters: Counter[str] = field(default_factory=Counter)
    skipped: list[tuple[int, str]] = field(default_factory=list)
    logs: dict[str, str] = field(default_factory=dict)
    parts: list[Part] = field(default_factory=list)
    small: list[tuple[int, list[bytes]]] | None = None

    def take_totals(self, other: Seal) -> None:
        self.counters.update(other.counters)
        self.skipped += other.skipped
        if sum(map(len, self.logs.values())) < _LONGEST_LOG:
            self.logs |= other.logs


@dataclass
class Stage:
    """A stage yields (partition, (source, blocks)) for the next, or if it is the last, (index, blocks)."""

    spec: JobSpec
    number: int  # 0 is the maps.
    memory: int
    files: BroadcastFiles
    client: str
    live: frozenset[str]  # The client's caches and tables that have not been let go.
    build: str = BUILD

    def map(
        self, splits: list[tuple[int, Split]], kept: Iterable[Any] = (), checksum: int = 0
    ) -> Iterator[Any]:
        """`kept` is one task's share of an earlier result, if the splits are parts of that."""
        with tempfile.TemporaryDirectory() as folder:
            held = _Held(folder, self.memory)
            blocks: dict[int, list[bytes | Extent]] = {}
            for record in kept:
                if not isinstance(record, Seal):
                    blocks.setdefault(record[0], []).append(held.keep(record[1][0]))
                elif record.checksum != checksum:
                    raise _failure(
                        "an earlier job's output was lost, and came out otherwise when Spark made it again"
                    )
            work = [
                (index, MapWork(it, None), blocks.get(int(it.kept[1]), []) if it.kept else [])
                for index, it in splits
            ]
            yield from self._run(Seal(splits[0][0] if splits else -1), work, folder)

    def reduce(self, partition: int, records: Iterable[Any]) -> Iterator[Any]:
        with tempfile.TemporaryDirectory() as folder:
            held = _Held(folder, self.memory)
            seal = Seal(partition)
            sources: list[Seal] = []
            blocks: list[tuple[tuple[int, int], bytes | Extent]] = []
            for _, record in records:
                if isinstance(record, Seal):
                    sources.append(record)
                else:
                    blocks.append((record[0], held.keep(record[1])))
            for source in sorted(sources, key=lambda it: it.task):
                seal.read = zlib.crc32(b"%d %d" % (source.checksum, source.read), seal.read)
                seal.mixed |= source.mixed or source.read != sources[0].read
                seal.take_totals(source)
            work = ReduceWork("", self.number - 1, partition, True, {})
            in_order = [block for _, block in sorted(blocks, key=lambda it: it[0])]
            yield from self._run(seal, [(partition, work, in_order)], folder)

    def _run(self, seal: Seal, work: list[Any], folder: str) -> Iterator[Any]:
        means = self._prepare(folder)
        stages = self.spec.stages
        is_last = self.number == len(stages)
        small: list[tuple[int, list[bytes]]] = []
        for index, what, blocks in work:
            name = f"{'reduce' if self.number else 'map'}-{index}.{TaskContext.get().taskAttemptId()}"
            part = Part(index, name)
            seal.parts.append(part)
            task = Execute(self.spec, Launch(self.spec.job, name, 0, what, is_last), blocks)
            for number, spill in enumerate(_spills(task, means, seal, index)):
                for block in spill.blocks[: 1 if is_last else None]:
                    seal.checksum = zlib.crc32(block, zlib.crc32(b"%d" % len(block), seal.checksum))
                if not is_last:
                    yield from (
                        (to, ((index, number), block)) for to, block in enumerate(spill.blocks) if block
                    )
                elif any(spill.blocks):
                    part.size += sum(map(len, spill.blocks))
                    if sum(it.size for it in seal.parts) <= _SMALL:
                        small.append((index, spill.blocks))
                    yield index, spill.blocks
        if is_last:
            seal.small = small if sum(part.size for part in seal.parts) <= _SMALL else None
            yield seal
        else:
            bare = Seal(seal.task, seal.checksum, seal.read, seal.mixed)
            yield from ((to, bare if to else seal) for to in range(stages[self.number]))

    def _prepare(self, folder: str) -> Means:
        if self.build != BUILD:
            raise _failure(f"the executors have {BUILD}, and the driver has {self.build}; install the same")
        gc.set_threshold(200_000, 50, 50)  # As in minihop's own workers.
        _importer.use(self.spec.modules)
        forget_shared(lambda name: name not in self.live)
        self.files.folder = folder
        File.courier = self.files
        return Means(
            HostCache(self.client, self.live), self.memory // 2, lambda: 0.0, lambda: False, Observer()
        )


def _spills(task: Execute, means: Means, seal: Seal, index: int) -> Iterator[Spill]:
    body = AttemptBody(task, means)
    log = Log()
    while True:
        try:
            with redirect_stdout(log.stream), redirect_stderr(log.stream):
                step = next(body.steps)
        except StopIteration as stop:
            yield stop.value
            break
        except Exception as error:
            raise _failure(describe(error)) from None
        if isinstance(step, Spill):
            yield step
    logs = {task.launch.attempt: log.take()} if log.unread else {}
    seal.take_totals(
        Seal(0, counters=Counter(body.counters()), skipped=[(index, it) for it in body.skipped], logs=logs)
    )


def _failure(message: str) -> RuntimeError:
    return RuntimeError(f"{message}\n{FAILURE}{message.encode(errors='backslashreplace').hex()}")


class _Held:
    """Blocks in memory up to a budget, and then on disk."""

    def __init__(self, folder: str, memory: int) -> None:
        self.path = os.path.join(folder, "blocks")
        self.room = memory // 4

    def keep(self, block: bytes) -> bytes | Extent:
        self.room -= len(block)
        return block if self.room > 0 else Extent.append(self.path, block)


def only_seals(records: Iterable[Any]) -> Iterator[Seal]:
    return (record for record in records if isinstance(record, Seal))
