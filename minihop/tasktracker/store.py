"""The blocks that lie on one tasktracker: its attempts' output, and what was pushed to its partitions.

The rule: small blocks stay in memory up to a budget, and all others go to disk as they are. So storing
one never waits for a worker.
"""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from minihop.data.spool import Extent, load, size_of
from minihop.errors import MinihopError, disk_trouble
from minihop.protocol.machine import is_under
from minihop.protocol.work import Cut

_BUDGET = 32 << 20
_LARGEST_IN_MEMORY = 64 << 10  # A worker reads a larger one faster from a file than from a message.


class DiskError(Exception):
    def __init__(self, job: str, problem: str) -> None:
        super().__init__(problem)
        self.job = job


@dataclass(eq=False, repr=False)
class _Output:
    """What is here of one attempt's spills."""

    path: str
    blocks: defaultdict[int, dict[int, bytes | Extent]] = field(default_factory=lambda: defaultdict(dict))
    nbytes: int = 0  # In memory.
    on_disk: bool = False
    names: int = 1  # A kept output has another, beside its job's.


class Store:
    def __init__(self, prefix: str, budget: int = _BUDGET) -> None:
        self.prefix = prefix  # Of its files' paths.
        self.room = budget
        self.jobs: dict[str, dict[str, _Output]] = {}
        self.kept: dict[str, dict[str, _Output]] = {}  # Outputs that outlast their jobs, by name.
        self.outputs_made = 0

    def put(self, job: str, attempt: str, spill: int, partition: int, block: bytes) -> None:
        output = self._output(job, attempt)
        if spill in output.blocks[partition]:
            return  # It was sent again.
        if len(block) <= min(self.room, _LARGEST_IN_MEMORY):
            output.blocks[partition][spill] = block
            output.nbytes += len(block)
            self.room -= len(block)
        else:
            output.on_disk = True
            try:
                output.blocks[partition][spill] = Extent.append(output.path, block)
            except OSError as error:
                raise DiskError(job, disk_trouble(os.path.dirname(self.prefix), error)) from None

    def lacking(self, job: str, cut: Cut, partition: int) -> Cut:
        """The part of a cut that may not be here. An attempt's blocks come in order, so the last tells."""
        attempts = self.jobs.get(job, {})
        return {
            attempt: spills
            for attempt, spills in cut.items()
            if spills and (attempt not in attempts or spills - 1 not in attempts[attempt].blocks[partition])
        }

    def get(self, job: str, attempt: str, spill: int, partition: int) -> bytes | Extent:
        return self.jobs[job][attempt].blocks[partition][spill]

    def load(self, job: str, block: bytes | Extent) -> bytes:
        try:
            return load(block)
        except (MinihopError, OSError) as error:
            raise DiskError(job, f"cannot read a block back: {error}") from None

    def read(self, job: str, cut: Cut, partition: int) -> list[bytes | Extent]:
        """List a partition's blocks within a cut, in its order. An empty block was never stored."""
        attempts = self.jobs.get(job, {})
        return [
            block
            for attempt, spills in cut.items()
            if attempt in attempts
            for spill, block in sorted(attempts[attempt].blocks.get(partition, {}).items())
            if spill < spills
        ]

    def drop(self, job: str, attempts: Iterable[str] | None = None) -> None:
        outputs = self.jobs.get(job, {})
        for attempt in list(outputs) if attempts is None else attempts:
            if output := outputs.pop(attempt, None):
                self._release(output)
        if not outputs:
            self.jobs.pop(job, None)

    def keep(self, job: str, attempt: str, name: str) -> int:
        """Give an attempt's final output a second name, and return the size of its pairs."""
        if attempt not in (kept := self.kept.setdefault(name, {})):
            kept[attempt] = self._output(job, attempt)
            kept[attempt].names += 1
        blocks = kept[attempt].blocks[0].values()
        return sum(map(size_of, blocks))

    def read_kept(self, name: str, attempt: str) -> list[bytes | Extent] | None:
        output = self.kept.get(name, {}).get(attempt)
        return [block for _, block in sorted(output.blocks[0].items())] if output else None

    def forget(self, owner: str) -> None:
        for name in [name for name in self.kept if is_under(name, owner)]:
            for output in self.kept.pop(name).values():
                self._release(output)

    def _output(self, job: str, attempt: str) -> _Output:
        attempts = self.jobs.setdefault(job, {})
        if attempt not in attempts:
            self.outputs_made += 1
            attempts[attempt] = _Output(f"{self.prefix}-{self.outputs_made}.spills")
        return attempts[attempt]

    def _release(self, output: _Output) -> None:
        output.names -= 1
        if not output.names:
            self.room += output.nbytes
            if output.on_disk:
                with suppress(FileNotFoundError):
                    os.unlink(output.path)
