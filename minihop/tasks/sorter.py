"""Groups a partition by key and sorts it, in bounded memory.

Pairs are grouped by hashing, so that each key is sorted once, here, and not again in every spill.
Groups that outgrow the budget go to disk as a sorted run, and the runs are merged at the end.

The rule: the groups, their order and the order of their values are the same with or without runs.
"""

import heapq
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any, NamedTuple

from minihop.data.codec import Codec
from minihop.data.footprint import footprint
from minihop.data.keys import canonical, canonical_keys, ordered, rank
from minihop.data.spool import Spool
from minihop.job import Job, hook
from minihop.tasks.calls import Handful
from minihop.tasks.groups import Groups

# A merge holds one block of each run, so a block is a small share of the budget.
_BLOCKS_PER_BUDGET = 512

Group = tuple[Any, Collection[Any]]


class _Part(NamedTuple):
    """Some of a key's values, as they lie in a run."""

    order: Any
    run: int
    key: Any
    values: list[Any]
    nbytes: int


class Sorter:
    def __init__(self, job: Job, codec: Codec, budget: int) -> None:
        self.codec = codec
        self.budget = budget
        self.sort_key = hook(job, "sort_key")
        self.value_sort_key = hook(job, "value_sort_key")
        self.memory = Groups(job, budget)
        self.spool = Spool()
        self.runs: list[range] = []  # Each run's blocks in the spool.

    def add(self, pairs: Handful) -> None:
        self.memory.add(pairs)
        if self.memory.overflows():
            self._write_run()

    def groups(self) -> Iterator[Group]:
        if not self.runs:
            return self._drain_sorted()
        self._write_run()
        return self._merge()

    def _drain_sorted(self) -> Iterator[tuple[Any, list[Any]]]:
        groups = self.memory.drain()
        keys = list(groups)
        keys = ordered(keys, canonical_keys(keys))
        if self.sort_key:
            keys = ordered(keys, [self.sort_key(key) for key in canonical_keys(keys)])
        values = map(groups.pop, keys)
        return zip(keys, map(self._sort_values, values) if self.value_sort_key else values, strict=True)

    def _sort_values(self, values: list[Any]) -> list[Any]:
        if self.value_sort_key is None or len(values) == 1:
            return values
        return ordered(values, [self.value_sort_key(value) for value in values])

    def _write_run(self) -> None:
        """Write blocks of equally many values. A long group goes on in the next block."""
        per_block = max(
            1, self.memory.pairs * self.budget // _BLOCKS_PER_BUDGET // max(1, self.memory.nbytes)
        )
        first = len(self.spool)
        keys, counts, values = [], [], list[Any]()
        for key, group in self._drain_sorted():
            start = 0
            while start < len(group):
                part = group[start : start + per_block - len(values)]
                keys.append(key)
                counts.append(len(part))
                values += part
                start += len(part)
                if len(values) == per_block:
                    self.spool.append(self.codec.encode(keys, counts, values))
                    keys, counts, values = [], [], []
        if keys:
            self.spool.append(self.codec.encode(keys, counts, values))
        self.runs.append(range(first, len(self.spool)))

    def _read_run(self, run: int) -> Iterator[_Part]:
        for block in self.runs[run]:
            keys, counts, values = self.codec.decode(self.spool[block])
            size, remaining = footprint(values) // len(values), iter(values)
            for key, count in zip(keys, counts, strict=True):
                yield _Part(self._order(key), run, key, list(islice(remaining, count)), size * count)

    def _order(self, key: Any) -> Any:
        key = canonical(key)
        return (rank(self.sort_key(key)), rank(key)) if self.sort_key else rank(key)

    def _merge(self) -> Iterator[Group]:
        # No two runs tie on (order, run), so the rest of a part is never compared.
        merged = heapq.merge(*map(self._read_run, range(len(self.runs))))
        return (self._gather(parts) for _, parts in groupby(merged, itemgetter(0)))

    def _gather(self, parts: Iterator[_Part]) -> Group:
        held, nbytes = [], 0
        for part in parts:
            held.append(part)
            nbytes += part.nbytes
            if nbytes > self.budget // 2:
                return held[0].key, StreamedValues(chain(held, parts), self.codec, self.value_sort_key)
        return held[0].key, self._sort_values([value for part in held for value in part.values])


class StreamedValues:
    """The values of a key that has more than fit in memory. Each pass reads them from disk again."""

    def __init__(self, parts: Iterable[_Part], codec: Codec, sort_key: Callable[[Any], Any] | None) -> None:
        self._codec = codec
        self._sort_key = sort_key
        self._spool = Spool()
        self._runs: dict[int, list[int]] = {}
        self._count = 0
        for part in parts:
            self._runs.setdefault(part.run, []).append(self._spool.append(codec.encode(part.values)))
            self._count += len(part.values)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Any]:
        runs = [
            chain.from_iterable(self._codec.decode(self._spool[block])[0] for block in blocks)
            for blocks in self._runs.values()
        ]
        if sort_key := self._sort_key:
            return heapq.merge(*runs, key=lambda value: rank(sort_key(value)))
        return chain(*runs)

    def __contains__(self, wanted: object) -> bool:
        return any(value == wanted for value in self)

    def __getitem__(self, index: int | slice) -> Any:
        """Index as a list would, so that `values[0]` does not start to fail as the data grows."""
        chosen = range(self._count)[index]
        if isinstance(chosen, int):
            return next(islice(self, chosen, None))
        if chosen.step < 0:
            return list(self)[index]
        return list(islice(self, chosen.start, chosen.stop, chosen.step))
