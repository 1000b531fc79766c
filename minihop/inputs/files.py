"""Finds the files behind paths, folders and globs, and opens them.

The rule: a job sees each file as it was at submission. One that changes in mid-job fails the job.
"""

import glob
import importlib
import os
import re
import shutil
import stat
import sys
import zlib
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import BinaryIO

from minihop.errors import InputError
from minihop.inputs.base import NewPath, Piece, Source, checked_split_size, plan

Path = str | os.PathLike[str]
Paths = Path | Iterable[Path]

# A compressed file is known by its first bytes, so that its name does not matter and a pipe needs none.
_COMPRESSION = {"gzip": rb"\x1f\x8b", "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P)", "lzma": rb"\xfd7zXZ\x00"}


@dataclass(frozen=True)
class File:
    name: str  # As the user wrote it, for messages.
    path: str
    size: int
    modified: int
    compression: str | None  # The standard module that reads it.

    @classmethod
    def at(cls, path: str, name: str | None = None) -> "File":
        with open(path, "rb", buffering=0) as file:
            status, head = os.fstat(file.fileno()), file.read(10)
        compression = next((module for module, magic in _COMPRESSION.items() if re.match(magic, head)), None)
        return cls(name or path, os.path.abspath(path), status.st_size, status.st_mtime_ns, compression)

    @contextmanager
    def open(self) -> Iterator[tuple[BinaryIO, BinaryIO]]:
        """Give the decompressed stream, and the file under it, whose position tells the progress."""
        self.check_unchanged()
        with open(self.path, "rb") as raw:
            if self.compression is None:
                yield raw, raw
            else:
                import lzma

                try:
                    with importlib.import_module(self.compression).open(raw) as stream:
                        yield stream, raw
                except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
                    raise InputError(
                        f"{self.name} is cut short or damaged ({error}); copy it again"
                    ) from None
        self.check_unchanged()

    def check_unchanged(self) -> None:
        try:
            status = os.stat(self.path)
        except FileNotFoundError:
            raise InputError(f"{self.name} was removed while the job was running") from None
        if (status.st_size, status.st_mtime_ns) != (self.size, self.modified):
            raise InputError(f"{self.name} changed while the job was running; run the job on a copy")


class FileSource(Source):
    """An input made of files. A subclass says how to cut one file into pieces."""

    def __init__(self, paths: Iterable[Paths], split_size: int | None) -> None:
        self.split_size = checked_split_size(split_size)
        self.paths = [
            os.fspath(path)
            for given in paths
            for path in ([given] if isinstance(given, str | os.PathLike) else given)
        ]
        if not self.paths:
            raise ValueError("name at least one file, folder or glob")

    @abstractmethod
    def pieces(self, files: list[File], piece_size: int) -> Iterable[Piece]:
        """Cut the files, none of which is empty, into pieces of about `piece_size` bytes."""

    def files(self, new_path: NewPath) -> list[File]:
        return [file for path in self.paths for file in find(path, new_path) if file.size]

    def splits(self, new_path: NewPath) -> list[list[Piece]]:
        files = self.files(new_path)
        return plan(lambda size: self.pieces(files, size), sum(file.size for file in files), self.split_size)


def find(path: str, new_path: NewPath) -> Iterator[File]:
    """Yield the files that a path, a folder or a glob stands for, in order of their names."""
    if path == "-":
        yield _spool(None, new_path())
        return
    path = os.path.expanduser(path)
    matches = [path] if os.path.exists(path) else _matches(path)
    if not matches:
        raise FileNotFoundError(f"the input {path} does not exist")
    for match in matches:
        mode = os.stat(match).st_mode
        if stat.S_ISDIR(mode):
            yield from map(File.at, _walk(match, {os.path.realpath(match)}))
        else:
            yield File.at(match) if stat.S_ISREG(mode) else _spool(match, new_path())


def _matches(pattern: str) -> list[str]:
    """Expand a glob. `**` matches both a folder and what is in it, which must not be read twice."""
    matches = sorted(glob.glob(pattern, recursive=True))
    if "**" in pattern:
        matches = [match for match in matches if not os.path.isdir(match)]
    return [match for match in matches if _is_data(os.path.basename(match), os.path.basename(pattern))]


def _walk(folder: str, ancestors: set[str]) -> Iterator[str]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if not _is_data(entry.name):
            continue
        if entry.is_dir():
            if (real := os.path.realpath(entry)) not in ancestors:  # A link may lead back up.
                yield from _walk(entry.path, ancestors | {real})
        elif entry.is_file() or not os.path.exists(entry):  # A broken link is an error, not a gap.
            yield entry.path


def _is_data(name: str, pattern: str = "") -> bool:
    """As in Hadoop, names such as _SUCCESS and .DS_Store are not data, unless they are asked for."""
    return not name.startswith(("_", ".")) or name[0] == pattern[:1]


def _spool(pipe: str | None, path: str) -> File:
    """Copy a pipe (standard input, if None) to a file: a task that runs again must read it again."""
    with open(pipe, "rb") if pipe else nullcontext(sys.stdin.buffer) as source, open(path, "wb") as copy:
        shutil.copyfileobj(source, copy)
    return File.at(path, pipe or "standard input")
