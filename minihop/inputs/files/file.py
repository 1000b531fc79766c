"""One input file, opened from whichever host a task runs on.

The rule: a job sees each file as it was at submission, and one that changes in mid-job fails the job. A
file that merely has the same name on another host is never read in its place.
"""

import functools
import importlib
import io
import os
import re
import socket
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, ClassVar, Protocol
lazy import lzma
lazy import uuid

from minihop.data import urls
from minihop.errors import InputError, MinihopError

# A compressed file is known by its first bytes, so that its name does not matter and a pipe needs none.
_COMPRESSION = re.compile(rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8P))|(?P<lzma>\xfd7zXZ\x00)")
_TAR = re.compile(rb"(?s).{257}ustar(\x0000|  \x00)")
_MAGIC_BYTES = 265
_READ_AHEAD, _READ_AHEAD_COMPRESSED = 64 << 10, 2 << 20  # For a file on another host.
_SMALL = 1 << 20  # Up to this size, a URL is fetched whole.


class Courier(Protocol):
    """Brings the submitter's files to a worker."""

    def read(self, path: str, offset: int, size: int) -> bytes:
        """It may return fewer bytes than were asked for."""

    def copy(self, file: File, name: str) -> str:
        """Fetch all of a file, once for the host, and return the copy's path."""

    def forget(self, name: str) -> None: ...


@dataclass(frozen=True)
class File:
    name: str  # As the user wrote it, for messages.
    path: str  # Or URL.
    size: int
    stamp: str  # It changes when the file does.
    compression: str | None  # The standard module that reads it.
    identity: str | None  # Of the submitter's file. None if a task should trust the path, wherever it runs.
    found_at: float = 0.0  # So that what was fetched from a URL for one job is never given to the next.

    courier: ClassVar[Courier | None] = None  # Set in a worker that may be on another host.

    @classmethod
    def at(cls, path: str, name: str | None = None) -> File:
        with open(path, "rb", buffering=0) as file:
            return cls.written(path, name or path)._starting_with(file.read(_MAGIC_BYTES))

    @classmethod
    def at_url(cls, url: str, info: dict[str, Any]) -> File:
        if info["size"] is None:
            raise InputError(f"{urls.shown(url)} does not say its size, so it cannot be split; download it")
        file = cls(urls.shown(url), url, info["size"], urls.stamp(info), None, None, time.time())
        return file._starting_with(file.read_some(0, _MAGIC_BYTES)) if file.size else file

    @classmethod
    def written(cls, path: str, name: str) -> File:
        """A file of the engine's own, whose first bytes could be anything."""
        status = os.stat(path)
        stamp = str(status.st_mtime_ns)
        return cls(name, os.path.abspath(path), status.st_size, stamp, None, _identity(status))

    def _starting_with(self, head: bytes) -> File:
        self._refuse_tar(head)
        match = _COMPRESSION.match(head)
        return replace(self, compression=match.lastgroup) if match else self

    def _refuse_tar(self, head: bytes) -> None:
        """It would pass for text, with its headers among the lines."""
        if _TAR.match(head):
            raise InputError(f"{self.name} is a tar archive; unpack it, and read the files that it holds")

    def is_here(self) -> bool:
        """Whether this process may open it by its path."""
        if self.identity is None or File.courier is None:
            return not urls.is_url(self.path)
        return os.access(self.path, os.R_OK) and _identity(os.stat(self.path)) == self.identity

    @contextmanager
    def open(self) -> Iterator[tuple[BinaryIO, BinaryIO]]:
        """Give the decompressed stream, and the file under it, whose position tells the progress."""
        with self._raw() as raw:
            if self.compression is None:
                yield raw, raw
            else:
                try:
                    with importlib.import_module(self.compression).open(raw) as stream:
                        self._refuse_tar(stream.peek(_MAGIC_BYTES))
                        yield stream, raw
                except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
                    self.check_unchanged()
                    raise InputError(
                        f"{self.name} is cut short or damaged ({error}); copy it again"
                    ) from None

    @contextmanager
    def _raw(self) -> Iterator[BinaryIO]:
        if self.size <= _SMALL and urls.is_url(self.path):
            yield io.BytesIO(_fetched(self))
            return
        self.check_unchanged()
        ahead = _READ_AHEAD_COMPRESSED if self.compression else _READ_AHEAD
        with open(self.path, "rb") if self.is_here() else io.BufferedReader(_Faraway(self), ahead) as raw:
            yield raw
        self.check_unchanged()

    def read(self, offset: int, size: int) -> bytes:
        """Read bytes as they lie on disk."""
        with self._raw() as stream:
            stream.seek(offset)
            return stream.read(size)

    def read_some(self, offset: int, size: int) -> bytes:
        """Make one request for a file that is not here."""
        if not urls.is_url(self.path):
            assert File.courier
            return File.courier.read(self.path, offset, size)
        try:
            with urls.opened(self.path) as (store, path):
                return bytes(store.cat_file(path, start=offset, end=min(offset + size, self.size)))
        except OSError as error:
            self.check_unchanged()
            raise MinihopError(str(error)) from None  # Lest a decompressor take it for damage.

    def check_unchanged(self) -> None:
        try:
            if urls.is_url(self.path):
                with urls.opened(self.path) as (store, path):
                    now = (info := store.info(path))["size"], urls.stamp(info)
            elif self.is_here():
                now = (status := os.stat(self.path)).st_size, str(status.st_mtime_ns)
            else:
                return  # The client looks, at every read.
        except FileNotFoundError:
            if self.identity:
                raise InputError(f"{self.name} was removed while the job was running") from None
            raise MinihopError(f"{self.name} was removed, or this host cannot see it") from None
        except OSError as error:
            raise MinihopError(str(error)) from None
        if now != (self.size, self.stamp):
            elsewhere = "" if self.identity else ", or is another file on this host"
            raise InputError(
                f"{self.name} changed while the job was running{elsewhere}; run the job on a copy"
            )


class _Faraway(io.RawIOBase):
    def __init__(self, file: File) -> None:
        self.file = file
        self.position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self.position = offset + (0, self.position, self.file.size)[whence]
        return self.position

    def readinto(self, buffer: Any) -> int:
        if (size := min(len(buffer), self.file.size - self.position)) <= 0:
            return 0
        data = self.file.read_some(self.position, size)
        if not 0 < len(data) <= size:
            self.file.check_unchanged()
            raise InputError(f"{self.file.name} gave {len(data)} bytes when asked for {size}; download it")
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)


@functools.lru_cache(1)
def _fetched(file: File) -> bytes:
    """A file is opened several times in a row, for its format, encoding and header. One request serves."""
    data = file.read_some(0, file.size)
    file.check_unchanged()
    return data


def _identity(status: os.stat_result) -> str:
    return f"{_kernel()}:{status.st_dev}:{status.st_ino}"


@functools.cache
def _kernel() -> str:
    """Tell machines apart, even clones of one image. Containers on one share this, and their inodes."""
    try:
        with open("/proc/sys/kernel/random/boot_id") as file:
            return file.read().strip()
    except OSError:
        return f"{socket.gethostname()}-{uuid.getnode():x}"
