"""Holds a task's output until it leaves as a spill: one block for each partition.

The rule: a key or value that cannot travel is refused here, naming the method that yielded it.
"""

import operator
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from minihop.data.codec import Codec
from minihop.data.keys import canonical_keys, partitions_of
from minihop.errors import JobError, Unsupported
from minihop.job import Job, hook
from minihop.tasks.calls import Handful, brief
from minihop.tasks.groups import Groups

AsFile = Callable[[Sequence[Any], Sequence[Any]], bytes]

# Without a combiner nothing is gained by waiting, so a spill leaves as soon as it is worth a message.
_RIPE = 2 << 20
_RIPE_PER_PARTITION = 256 << 10
_SLICE = 8192  # Pairs.
_SLICE_PER_PARTITION = 256
_KEYS_COMPARED = 200  # Of a handful. Keys that repeat enough to be worth combining do so among these.


@dataclass(frozen=True)
class Spill:
    """Some of an attempt's output. With the spills before it, it is all that came of the first
    `covered` bytes of the split. Where that is not so of any number, `covered` is None."""

    blocks: list[bytes]
    covered: int | None


class Buffer:
    """Pairs in the order of their yielding. With no partitions they are final, and make one block."""

    def __init__(
        self, job: Job, codec: Codec, budget: int, partitions: int = 0, as_file: AsFile | None = None
    ) -> None:
        self.job = job
        self.codec = codec
        self.budget = budget
        self.partitions = partitions
        self.as_file = as_file  # If any, final pairs make a second block, for a part file.
        self.methods: list[str] = []  # Those that the pairs came from.
        self.keys: list[Any] = []
        self.values: list[Any] = []
        self.nbytes = 0

    def begin_step(self) -> None:
        """Note that the pairs to come are of other records than those so far."""

    def add(self, method: str, pairs: Handful) -> None:
        if method not in self.methods:
            self.methods.append(method)
        with self._blame():
            self._keep(pairs)

    def __len__(self) -> int:
        """How many pairs a spill would have now, which is what making one costs."""
        return len(self.keys)

    def is_ripe(self) -> bool:
        return self.nbytes > max(_RIPE, _RIPE_PER_PARTITION * self.partitions)

    def is_full(self) -> bool:
        return self.nbytes > self.budget

    def spill(self, covered: int | None) -> Spill:
        keys, values = self._drain()
        with self._blame():
            blocks = self._encode(keys, values)
        if self.as_file:
            blocks.append(self.as_file(keys, values))
        return Spill(blocks, covered)

    def _keep(self, pairs: Handful) -> None:
        self.keys += pairs.keys
        self.values += pairs.values
        self.nbytes += pairs.key_bytes + pairs.value_bytes

    def _drain(self) -> tuple[list[Any], list[Any]]:
        columns = self.keys, self.values
        self.keys, self.values, self.nbytes = [], [], 0
        return columns

    def _encode(self, keys: list[Any], values: list[Any]) -> list[bytes]:
        """Partition and encode a slice at a time, so that its keys are fetched from memory once."""
        slices: list[list[bytes]] = [[] for _ in range(self.partitions or 1)]
        step = max(_SLICE, _SLICE_PER_PARTITION * self.partitions)
        for start in range(0, len(keys), step):
            parts = self._partition(keys[start : start + step], values[start : start + step])
            for encoded, part in zip(slices, parts, strict=True):
                if part[0]:
                    encoded.append(self.codec.encode(*part))
        return [self.codec.join(encoded) if encoded else b"" for encoded in slices]

    def _partition(self, keys: list[Any], values: list[Any]) -> list[tuple[list[Any], list[Any]]]:
        canonical = canonical_keys(keys)
        if not self.partitions:
            return [(keys, values)]
        parts: list[list[Any]] = [[] for _ in range(self.partitions)]
        homes = map(parts.__getitem__, self._partitions_of(canonical))
        pairs = zip(keys, values, strict=True)
        deque(map(list.extend, homes, pairs, strict=True), 0)  # `home += key, value`, but in C.
        return [(part[::2], part[1::2]) for part in parts]

    def _partitions_of(self, keys: Sequence[Any]) -> list[int]:
        if (partitioner := hook(self.job, "partitioner")) is None:
            return partitions_of(keys, self.partitions)
        partitions = []
        for key in keys:
            try:
                partition = partitioner(key, self.partitions)
                if not hasattr(partition, "__index__") or not 0 <= partition < self.partitions:
                    raise JobError(f"partitioner returned {partition!r}, not one of range({self.partitions})")
            except Exception as error:
                error.add_note(f"while partitioning the key {brief.repr(key)}")
                raise
            partitions.append(operator.index(partition))
        return partitions

    @contextmanager
    def _blame(self) -> Iterator[None]:
        try:
            yield
        except Unsupported as error:
            raise JobError(f"{' or '.join(self.methods)} yielded {error}") from None


class CombiningBuffer(Buffer):
    """Pairs grouped by key. The longer they are held back, the more the combiner makes of them.

    A batch mapper has often combined its own batch. So a first batch stays as it came for as long as it
    shows no key twice, and is grouped only if more follows.
    """

    def __init__(self, job: Job, codec: Codec, budget: int, partitions: int) -> None:
        super().__init__(job, codec, budget, partitions)
        self.groups = Groups(job, budget)
        self.steps = 0

    def __len__(self) -> int:
        return len(self.keys) + len(self.groups)

    def begin_step(self) -> None:
        self.steps += 1

    def is_ripe(self) -> bool:
        return False

    def is_full(self) -> bool:
        return super().is_full() or self.groups.overflows()

    def _keep(self, pairs: Handful) -> None:
        if self.steps == 1 and not self.groups and _all_differ(pairs.keys[:_KEYS_COMPARED]):
            super()._keep(pairs)
            return
        if self.keys:
            self.groups.add(Handful.of(*super()._drain()))
        self.groups.add(pairs)

    def _drain(self) -> tuple[list[Any], list[Any]]:
        self.steps = 0
        if not self.groups:
            return super()._drain()
        if "combiner" not in self.methods:
            self.methods.append("combiner")
        return self.groups.drain_combined()


def _all_differ(keys: list[Any]) -> bool:
    try:
        return len(set(keys)) == len(keys)
    except TypeError:
        return False  # Grouping will name the key that cannot be hashed.
