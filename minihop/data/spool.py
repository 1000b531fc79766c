"""Two ways to keep blocks on disk.

The rule: a block that was cut short is an error, never a shorter result.
"""

import tempfile
import threading
import weakref
from collections.abc import Iterator
from dataclasses import dataclass

from minihop.errors import MinihopError


@dataclass(frozen=True)
class Extent:
    """Where a block lies in a named file, so that another process on the host can read it."""

    path: str
    offset: int
    size: int

    @classmethod
    def append(cls, path: str, block: bytes) -> Extent:
        with open(path, "ab") as file:
            offset = file.tell()
            file.write(block)
        return cls(path, offset, len(block))

    def read(self) -> bytes:
        with open(self.path, "rb") as file:
            file.seek(self.offset)
            block = file.read(self.size)
        if len(block) != self.size:
            raise MinihopError(f"{self.path} is cut short: a block has {len(block)} of {self.size} bytes")
        return block


def load(block: bytes | Extent) -> bytes:
    return block if isinstance(block, bytes) else block.read()


def size_of(block: bytes | Extent) -> int:
    return len(block) if isinstance(block, bytes) else block.size


class Spool:
    """A list of blocks that moves to disk past `budget` bytes. The file has no name, so it cannot leak."""

    reads = 0  # By all spools. While it rises, a task that merges or streams is not stuck.

    def __init__(self, budget: int = 1) -> None:
        self._file = tempfile.SpooledTemporaryFile(budget)  # noqa: SIM115 (it lives as long as the spool)
        self._offsets = [0]
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def append(self, block: bytes) -> int:
        """Add a block and return its index."""
        with self._lock:
            self._file.seek(self._offsets[-1])
            self._offsets.append(self._offsets[-1] + self._file.write(block))
            return len(self) - 1

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: int) -> bytes:
        Spool.reads += 1
        with self._lock:
            self._file.seek(self._offsets[index])
            return self._file.read(self._offsets[index + 1] - self._offsets[index])

    def __iter__(self) -> Iterator[bytes]:
        return map(self.__getitem__, range(len(self)))
