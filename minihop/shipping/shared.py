"""A large table that jobs refer to, in place of each carrying a copy.

The rule: a worker loads a table once. Its arrays are mapped read-only, so a host holds them once.
"""

import mmap
import pickle
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from minihop.data.spool import Extent
from minihop.shipping.parcel import Handle, Packer

T = TypeVar("T")

_ALIGNMENT = 64
_loaded: dict[str, Any] = {}


@dataclass(frozen=True, eq=False)
class Shared(Handle, Generic[T]):
    """What `engine.share` returns. Keep it in an attribute of a job, and read `.value` in its methods."""

    name: str
    pickled: Extent
    buffers: tuple[Extent, ...]
    classes: tuple[type, ...]  # Those in the table. Being here, they are shipped with the job.

    @classmethod
    def write(cls, value: T, name: str, path: str, packer: Packer) -> "Shared[T]":
        buffers: list[pickle.PickleBuffer] = []
        data = packer.pack(value, "the shared table", buffers.append)
        extents = []
        with open(path, "wb") as file:
            for part in [memoryview(data), *(buffer.raw() for buffer in buffers)]:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                extents.append(Extent(path, file.tell(), file.write(part)))
        return cls(name, extents[0], tuple(extents[1:]), tuple(packer.definitions.values()))

    @property
    def value(self) -> T:
        if self.name not in _loaded:
            with open(self.pickled.path, "rb") as file:
                view = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            data, *buffers = (view[at.offset : at.offset + at.size] for at in (self.pickled, *self.buffers))
            _loaded[self.name] = pickle.loads(data, buffers=buffers)
        return _loaded[self.name]  # type: ignore[no-any-return]


def forget_shared(name: str) -> None:
    _loaded.pop(name, None)
