"""A large table that jobs refer to, in place of each carrying a copy.

The rule: a worker loads a table once. Its arrays are mapped read-only, so a host holds them once.
"""

import mmap
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, BinaryIO

from minihop.inputs.files.file import File
from minihop.shipping.parcel import Handle, Packer

_ALIGNMENT = 64
_loaded: dict[str, Any] = {}


@dataclass(frozen=True, eq=False)
class Shared[T](Handle):
    """What `engine.share` returns. Keep it in an attribute of a job, and read `.value` in its methods."""

    name: str
    file: File
    parts: tuple[tuple[int, int], ...]  # The offset and size of the pickle, and then of its arrays.
    classes: tuple[type, ...]  # Those in the table. Being here, they are shipped with the job.

    @classmethod
    def write(cls, value: T, name: str, path: str, packer: Packer) -> Shared[T]:
        buffers: list[pickle.PickleBuffer] = []
        data = packer.pack(value, "the shared table", buffers.append)
        with open(path, "wb") as file:
            parts = write_aligned(file, data, buffers)
        return cls(
            name, File.written(path, "a shared table"), tuple(parts), tuple(packer.definitions.values())
        )

    @property
    def value(self) -> T:
        if self.name not in _loaded:
            courier = None if self.file.is_here() else File.courier
            with open(courier.copy(self.file, self.name) if courier else self.file.path, "rb") as file:
                view = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            data, *buffers = (view[offset : offset + size] for offset, size in self.parts)
            _loaded[self.name] = pickle.loads(data, buffers=buffers)
        return _loaded[self.name]  # type: ignore[no-any-return]


def write_aligned(file: BinaryIO, data: bytes, buffers: list[pickle.PickleBuffer]) -> list[tuple[int, int]]:
    """Write a pickle and its arrays so that they can be mapped. Return the offset and the size of each."""
    parts = []
    for part in [memoryview(data), *(buffer.raw() for buffer in buffers)]:
        file.write(bytes(-file.tell() % _ALIGNMENT))
        parts.append((file.tell(), file.write(part)))
    return parts


def forget_shared(is_dropped: Callable[[str], bool]) -> None:
    for name in list(_loaded):
        if is_dropped(name):
            _loaded.pop(name, None)
