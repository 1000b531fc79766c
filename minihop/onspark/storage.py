"""What a Spark task has beside its input: the driver's files, and the batches of cached inputs."""

import mmap
import os
import pickle
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import cloudpickle
lazy from pyspark import SparkFiles

from minihop.errors import InputError
from minihop.inputs.base import Batch, Piece
from minihop.inputs.files.file import File
from minihop.shipping.shared import write_aligned
from minihop.tasks.cache import Cache


@dataclass
class BroadcastFiles:
    """The courier for an executor that cannot open the driver's files."""

    broadcasts: dict[str, Any]  # By path.
    folder: str = ""  # The task's own.

    def read(self, path: str, offset: int, size: int) -> bytes:
        if path not in self.broadcasts:
            raise InputError(f"{path} was removed or replaced while the job was running")
        return bytes(self.broadcasts[path].value[offset : offset + size])

    def copy(self, file: File, name: str) -> str:
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as copy:
            copy.write(self.read(file.path, 0, file.size))
        return copy.name

    def forget(self, name: str) -> None:
        pass


class HostCache(Cache):
    """Spark gives a task to any of an executor's Python workers. So parsed batches lie in its own folder,
    which goes when the application does, and each worker maps their arrays from there."""

    def __init__(self, client: str, live: frozenset[str]) -> None:
        self.root = os.path.join(SparkFiles.getRootDirectory(), f"minihop-{client}")
        os.makedirs(self.root, exist_ok=True)
        for name in set(os.listdir(self.root)) - {quote(name, safe="") for name in live}:
            shutil.rmtree(os.path.join(self.root, name), ignore_errors=True)

    def batches(self, cache: str, number: int, piece: Piece, tolerate: int) -> Iterator[Batch]:
        path = os.path.join(self.root, quote(cache, safe=""), str(number))
        try:
            with open(path, "rb") as file:
                view = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        except FileNotFoundError:
            yield from self._keeping(piece.batches(tolerate), path)
            return
        for parts in pickle.loads(view[int.from_bytes(view[-8:]) : -8]):
            data, *buffers = (view[start : start + size] for start, size in parts)
            yield pickle.loads(data, buffers=buffers)

    def _keeping(self, batches: Iterator[Batch], path: str) -> Iterator[Batch]:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with tempfile.TemporaryDirectory(dir=os.path.dirname(path), ignore_cleanup_errors=True) as folder:
            with open(draft := os.path.join(folder, "draft"), "wb") as file:
                index = []
                for batch in batches:
                    buffers: list[pickle.PickleBuffer] = []
                    data = cloudpickle.dumps(batch, protocol=5, buffer_callback=buffers.append)
                    index.append(write_aligned(file, data, buffers))
                    yield batch
                start = file.tell()
                file.write(pickle.dumps(index) + start.to_bytes(8))
            # A task of an older job may have taken the cache for one that was let go.
            with suppress(FileNotFoundError):
                os.replace(draft, path)
