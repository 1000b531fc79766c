"""One job as Spark's stages, run until all of its partitions have read the same attempts."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

lazy from pyspark import StorageLevel

from minihop.errors import MinihopError
from minihop.inputs.base import MB, spans
from minihop.onspark.tasks import FAILURE, Seal, Stage, only_seals
from minihop.protocol.work import Split

_FETCHED = 64 * MB  # At a time.
_BYTES_IN_A_TASK = 256 * MB
_SPLITS_IN_A_TASK = 16


@dataclass
class Outcome:
    """A job's result. It lies with the executors, and Spark makes it again if they are lost."""

    records: Any  # An RDD.
    seals: list[Seal]  # One for each of its partitions.

    def blocks(self, task: int, index: int, text: bool, start: int) -> tuple[list[bytes], bool]:
        """Return some of a part's blocks, and whether there are more."""
        seal = self.seals[task]
        page = partial(_page, index, int(text), start)
        if seal.small is not None:
            ((blocks, more, _),) = page([*seal.small, seal])
            return blocks, more
        ((blocks, more, checksum),) = self.records.context.runJob(self.records, page, [task])
        if checksum != seal.checksum:
            raise MinihopError("its result was lost, and came out otherwise when Spark made it again")
        return blocks, more


def _page(
    index: int, column: int, start: int, records: Iterable[Any]
) -> Iterator[tuple[list[bytes], bool, int]]:
    blocks: list[bytes] = []
    count = 0
    size = 0
    for record in records:
        if isinstance(record, Seal):
            yield blocks, count > start + len(blocks), record.checksum
        elif record[0] == index and (block := record[1][column]):
            count += 1
            if count > start and size < _FETCHED:
                blocks.append(block)
                size += len(block)


def run(
    context: Any, maps: Stage, splits: list[Split], kept: dict[str, Outcome], anchors: dict[Any, Any]
) -> Outcome:
    for _ in range(maps.spec.max_attempts):
        records = _mapped(context, maps, splits, kept, anchors)
        for number, partitions in enumerate(maps.spec.stages, 1):
            records = records.partitionBy(partitions, int).mapPartitionsWithIndex(
                replace(maps, number=number).reduce
            )
        records = records.persist(StorageLevel.MEMORY_AND_DISK)
        try:
            seals = records.mapPartitions(only_seals).collect()
        except BaseException:
            records.unpersist()
            raise
        if not any(seal.mixed or seal.read != seals[0].read for seal in seals):
            return Outcome(records, seals)
        records.unpersist()
    raise MinihopError("executors kept being lost under a job that gives other pairs each time")


def _mapped(
    context: Any, maps: Stage, splits: list[Split], kept: dict[str, Outcome], anchors: dict[Any, Any]
) -> Any:
    sources = []
    for name, outcome in kept.items():
        task_of = {part.index: task for task, seal in enumerate(outcome.seals) for part in seal.parts}
        shares: dict[int, list[tuple[int, Split]]] = {}
        for index, split in enumerate(splits):
            if split.kept and split.kept[0] == name:
                shares.setdefault(task_of[int(split.kept[1])], []).append((index, split))
        checksums = [seal.checksum for seal in outcome.seals]
        sources.append(outcome.records.mapPartitionsWithIndex(partial(_map_kept, maps, shares, checksums)))
    if others := [(index, split) for index, split in enumerate(splits) if not split.kept]:
        # A task costs Spark tens of milliseconds, so it takes several splits while every core has work.
        size = sum(split.size for _, split in others)
        count = max(context.defaultParallelism, size // _BYTES_IN_A_TASK, len(others) // _SPLITS_IN_A_TASK)
        groups = [others[start:stop] for start, stop in spans(len(others), -(-len(others) // count))]
        # Spark sends a task to where its partition is cached, and that is where its batches are.
        key = frozenset(split.cache for _, split in others if split.cache), len(groups)
        anchor = anchors.get(key) or context.parallelize(range(len(groups)), len(groups))
        if key[0]:
            anchors[key] = anchor.cache()
        sources.append(anchor.mapPartitionsWithIndex(partial(_map_group, maps, groups)))
    return sources[0] if len(sources) == 1 else context.union(sources or [context.emptyRDD()])


def _map_group(
    maps: Stage, groups: list[list[tuple[int, Split]]], task: int, numbers: Iterable[int]
) -> Iterator[Any]:
    return (record for number in numbers for record in maps.map(groups[number]))


def _map_kept(
    maps: Stage, shares: dict[int, Any], checksums: list[int], task: int, records: Iterable[Any]
) -> Iterator[Any]:
    return maps.map(shares[task], records, checksums[task]) if task in shares else maps.map([])


def why(error: Exception) -> str:
    """A task's own words, if it had any. Otherwise Spark's, without Java's frames."""
    if found := re.findall(rf"{FAILURE}([0-9a-f]+)", text := str(error)):
        return bytes.fromhex(found[0]).decode()
    if "No module named 'minihop'" in text:
        return "the executors' Python lacks minihop; install it there, or choose one with PYSPARK_PYTHON"
    return "\n".join(line for line in text.splitlines() if not re.match(r"\s+(at |\.\.\. )", line))[:4000]
