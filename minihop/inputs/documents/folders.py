"""Many small files: a folder's, which workers read where they lie, or an archive's, which are packed first.

The rule: listing costs one `stat` for a file, and a piece holds just its files' names.
"""

import os
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO
lazy import lzma

from minihop.errors import InputError
from minihop.hadoop.writer import SequenceFormat, Writer
from minihop.inputs.base import Batch, Piece
from minihop.inputs.documents.prose import LARGEST_DOCUMENT, Decoder
from minihop.inputs.files.allowance import Allowance
from minihop.inputs.files.file import File
from minihop.inputs.files.find import walk
from minihop.inputs.sequences import BATCH_BYTES, BATCH_RECORDS

Entry = tuple[str, int, int]  # A path below the folder, its size, and its time.

_NOT_DOCUMENTS = "_SUCCESS", "_logs", "_temporary", "__MACOSX", "__pycache__"
_OPENING = 200  # Bytes that a file counts for beside its own, so that empty ones have a size.


@dataclass(frozen=True)
class Folder(File):
    entries: tuple[Entry, ...] = ()

    @classmethod
    def listed(cls, path: str) -> Folder:
        root = os.path.join(os.path.abspath(os.path.expanduser(path)), "")
        entries = tuple(_entry(root, it) for it in walk(root, _is_document))
        return cls(
            path, root, sum(map(_weight, entries)), "", None, File.written(root, path).identity, 0, entries
        )

    def pieces(self, piece_size: int, decoder: Decoder) -> Iterator[Piece]:
        for run in runs(self.entries, piece_size, len(self.entries)):
            yield _Files(sum(map(_weight, run)), run, decoder, self.path)

    def contents(self) -> Iterator[tuple[str, bytes]]:
        for entry in self.entries:
            if isinstance(content := _read(self.path, entry), ValueError):
                raise InputError(f"{self.name}, {entry[0]}: {content}")
            yield entry[0], content


def _is_document(name: str) -> bool:
    """Hadoop leaves out all that begins with _, but among people's own files that would be much."""
    return not name.startswith(".") and name not in _NOT_DOCUMENTS


def _entry(root: str, path: str) -> Entry:
    try:
        return path[len(root) :], (status := os.stat(path)).st_size, status.st_mtime_ns
    except OSError:
        return path[len(root) :], 0, 0  # Reading it will say what is wrong.


def _weight(entry: Entry) -> int:
    return min(entry[1], LARGEST_DOCUMENT) + _OPENING


def runs(entries: Iterable[Entry], size: int, count: int) -> Iterator[list[Entry]]:
    run, held = [], 0
    for entry in entries:
        run.append(entry)
        if (held := held + _weight(entry)) >= size or len(run) == count:
            yield run
            run, held = [], 0
    if run:
        yield run


@dataclass
class _Files(Piece):
    size: int
    entries: list[Entry]
    decoder: Decoder
    path: str

    def batches(self, tolerate: int) -> Iterator[Batch]:
        for run in runs(self.entries, BATCH_BYTES, BATCH_RECORDS):
            contents = [_read(self.path, entry) for entry in run]
            yield self.decoder([name for name, _, _ in run], contents, sum(map(_weight, run)), tolerate)


def _read(root: str, entry: Entry) -> bytes | ValueError:
    """Of a file that is too large, just enough to know that."""
    name, size, time = entry
    try:
        with open(root + name, "rb", buffering=0) as file:
            data = file.read(min(size, LARGEST_DOCUMENT + 1))
            status = os.fstat(file.fileno())
    except (FileNotFoundError, PermissionError) as error:
        why = "it is a link to nothing" if os.path.islink(root + name) and not time else error.strerror
        return ValueError(f"it cannot be read ({why}); mend or remove it")
    if (status.st_size, status.st_mtime_ns) != (size, time):
        raise InputError(f"{root + name} changed while the job was running; run the job on a copy")
    return data


def is_archive(path: str) -> bool:
    if not os.path.isfile(path) or not os.path.getsize(path):
        return False
    try:
        with open(path, "rb") as file:
            is_zip = file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
        return (
            not path.lower().endswith((".docx", ".xlsx", ".pptx", ".odt", ".ods", ".epub"))
            if is_zip
            else tarfile.is_tarfile(path)
        )
    except EOFError, zlib.error:
        return False  # Reading it as a file will say that it is damaged.


def members(path: str, names: list[str]) -> Iterator[tuple[str, bytes]]:
    """An archive's files, by the rule for a folder's. Their names go in `names`, and never make paths."""
    allowance = Allowance(path, os.path.getsize(path))
    try:
        for name, size, file in _tar_members(path) if tarfile.is_tarfile(path) else _zip_members(path):
            allowance.spend(size)
            parts = [part for part in name.split("/") if part not in ("", ".", "..")]
            if all(map(_is_document, parts)):
                names.append("/".join(parts))
                yield names[-1], file.read(min(size, LARGEST_DOCUMENT + 1))
    except (
        tarfile.TarError,
        zipfile.BadZipFile,
        EOFError,
        KeyError,
        OSError,
        RuntimeError,
        zlib.error,
        lzma.LZMAError,
    ) as error:
        raise InputError(
            f"{path} cannot be unpacked ({error}); copy it again, or unpack it yourself"
        ) from None


def _tar_members(path: str) -> Iterator[tuple[str, int, IO[bytes]]]:
    with tarfile.open(path) as archive:
        for member in archive:
            if (member.isfile() or member.islnk()) and (file := archive.extractfile(member)):
                yield (
                    member.name,
                    member.size if member.isfile() else archive.getmember(member.linkname).size,
                    file,
                )
        # It takes a damaged header, or a cut between two members, for the end.
        assert archive.fileobj
        archive.fileobj.seek(archive.offset)
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("it is cut short or damaged")
        while archive.fileobj.read(1 << 20):  # The checksum is at the end.
            pass


def _zip_members(path: str) -> Iterator[tuple[str, int, IO[bytes]]]:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if not member.is_dir():
                with archive.open(member) as file:
                    yield member.filename, member.file_size, file


def pack(contents: Iterable[tuple[str, bytes]], path: str, name: str) -> File:
    """Write files, as they are, into one SequenceFile."""
    writer = Writer(SequenceFormat("Text", "BytesWritable"))
    with open(path, "wb") as file:
        for key, content in contents:
            file.write(writer.write([key], [content]))
        file.write(writer.finish())
    return File.written(path, name)
