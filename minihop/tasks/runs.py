"""Groups that do not fit in memory: a sorted run of them, and the values of one key that is too large.

The rule: just one block of a run is in memory at a time.
"""

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, chain, islice, pairwise
from typing import Any, NamedTuple

from minihop.data.codec import Codec
from minihop.data.footprint import footprint
from minihop.data.order import rank
from minihop.data.spool import Spool

Order = Callable[[Any], Any]  # Gives what a key sorts by.


class Part(NamedTuple):
    """Some of a key's values, as they lie in a run."""

    run: Run
    key: Any
    values: list[Any]

    @property
    def nbytes(self) -> int:
        return footprint(self.values)


class Run:
    """Sorted groups on disk, in blocks of equally many values. A long group goes on in the next block."""

    def __init__(
        self, spool: Spool, codec: Codec, keys: list[Any], groups: list[list[Any]], per_block: int
    ) -> None:
        ends = list(accumulate(map(len, groups)))
        values = chain.from_iterable(groups)
        first_block = len(spool)
        for start in range(0, ends[-1] if ends else 0, per_block):
            inside = slice(bisect_right(ends, start), bisect_left(ends, start + per_block) + 1)
            stops = [end - start for end in ends[inside]]
            spool.append(codec.encode(keys[inside], stops, list(islice(values, per_block))))
        self._blocks = map(codec.decode, map(spool.__getitem__, range(first_block, len(spool))))
        self.keys: list[Any] = []  # What is left of the block that is being read.
        self.groups: list[list[Any]] = []

    def has_more(self) -> bool:
        if not self.keys and (block := next(self._blocks, None)):
            self.keys, stops, values = block
            self.groups = [values[start:stop] for start, stop in pairwise([0, *stops])]
        return bool(self.keys)

    def take_before(self, bound: Any, order: Order) -> Iterable[tuple[Any, list[Any]]]:
        count = bisect_left(self.keys, bound, key=order)
        taken = zip(self.keys[:count], self.groups[:count], strict=True)
        del self.keys[:count], self.groups[:count]
        return taken

    def take_at(self, bound: Any, order: Order) -> Iterator[Part]:
        while self.has_more() and not bound < order(self.keys[0]):
            yield Part(self, self.keys.pop(0), self.groups.pop(0))


class StreamedValues:
    """The values of a key that has more than fit in memory. Each pass reads them from disk again."""

    def __init__(self, parts: Iterable[Part], codec: Codec, sort_key: Callable[[Any], Any] | None) -> None:
        self._codec = codec
        self._sort_key = sort_key
        self._spool = Spool()
        self._runs: dict[Run, list[int]] = {}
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
