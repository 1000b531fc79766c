"""What `rows` and `points` share: telling a file's format, and knowing where each record came from.

The rule: a record is in its batch, or in the batch's `bad`, or an error. It is never just missing.
"""

import codecs
import re
from abc import abstractmethod
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from minihop.errors import InputError
from minihop.inputs.base import MB, BadRecord, Batch, Piece, Site
from minihop.inputs.files.allowance import Allowance
from minihop.inputs.files.file import File
from minihop.inputs.files.lines import Chunk, TextFile
from minihop.inputs.files.source import FileSource, Paths

PARQUET_MAGIC = b"PAR1\x15"
_MAGIC = {"parquet": PARQUET_MAGIC, "npy": b"\x93NUMPY", "zip": b"PK\x03\x04"}
_SUFFIXES = {"parquet": "parquet", "jsonl": "jsonl|ndjson|json", "csv": "csv|tsv"}
_EXAMINED_AT_ONCE = 100  # Files.


@dataclass(frozen=True)
class Hints:
    """What the user said about text files. None leaves it to be found out."""

    delimiter: str | None
    header: bool | None
    decimal: str | None
    encoding: str | None
    footer: bool | None

    def __post_init__(self) -> None:
        if self.delimiter is not None and not re.fullmatch(r"[\x01-\t\x0b\x0c\x0e-!#-~]", self.delimiter):
            raise InputError(f"delimiter is one ASCII character, such as ';', not {self.delimiter!r}")
        for name, given in {"header": self.header, "footer": self.footer}.items():
            if given is not None and not isinstance(given, bool):
                raise InputError(f"{name} is True, False or None, not {given!r}")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal is '.' or ',', not {self.decimal!r}")
        codecs.lookup(self.encoding or "utf-8")


class TableSource(FileSource):
    scans = True  # For quotes, in which a line end does not end a row.
    examined = 0  # Files.

    def __init__(self, paths: Iterable[Paths], split_size: int | None, hints: Hints) -> None:
        super().__init__(paths, split_size)
        self.hints = hints

    @abstractmethod
    def cut_file(self, file: File, format: str, piece_size: int) -> Iterable[Piece]: ...

    def has_columns(self) -> bool:
        """Whether no later file has a say in how the others are read."""
        return True

    def splits(self, site: Site) -> list[list[Piece]]:
        self.examined = 0
        vars(self).pop("_without_paths", None)
        return super().splits(site)

    def pieces(self, files: list[File], piece_size: int) -> Iterator[Piece]:
        """The first files are examined now, so that a mistake shows at once. Workers examine the rest."""
        for file in files:
            is_late = self.examined >= _EXAMINED_AT_ONCE and self.has_columns()
            if (format := self.format_of(file)) == "csv" and is_late and file.size <= piece_size:
                yield _Unexamined(self._without_paths, file, file.size, file.path)
            else:
                self.examined += 1
                yield from self.cut_file(file, format, piece_size)

    @cached_property
    def _without_paths(self) -> TableSource:
        """It goes with each split, and there may be thousands of them."""
        reader = copy(self)
        reader.paths = []
        return reader

    def files(self, path: str, site: Site | None) -> list[File]:
        return [_unpacked(file, site) for file in super().files(path, site)]

    def format_of(self, file: File) -> str:
        """Go by the first bytes, then the name, then the first character of text."""
        if binary := _binary_format(file):
            return binary
        for name, suffixes in _SUFFIXES.items():
            if re.search(rf"\.({suffixes})(\.(gz|bz2|xz))?$", file.name, re.IGNORECASE):
                return name
        head = next(TextFile.of(file, self.hints.encoding).chunks(4096)).data
        return "jsonl" if re.match(rb'\s*(\[\s*)?\{\s*["}]', head) else "csv"


@dataclass
class _Unexamined(Piece):
    source: TableSource
    file: File
    size: int
    path: str

    def batches(self, tolerate: int) -> Iterator[Batch]:
        for piece in self.source.cut_file(self.file, "csv", self.size):
            yield from piece.batches(tolerate)


def _binary_format(file: File) -> str | None:
    with file.open() as (stream, _):
        head = stream.read(8)
    found = next((name for name, magic in _MAGIC.items() if head.startswith(magic)), None)
    if found == "zip":
        raise InputError(f"{file.name} is a zip archive (as .xlsx and .npz are); unpack it or save it as CSV")
    return found


def _unpacked(file: File, site: Site | None) -> File:
    """Parquet and .npy are read out of order, which a compressed stream does not allow."""
    if not (file.compression and _binary_format(file)):
        return file
    if site is None:
        raise InputError(f"{file.name} is read out of order, so it cannot be read in place; decompress it")
    allowance = Allowance(file.name, file.size)
    with file.open() as (stream, _), open(path := site.new_path(), "wb") as copy:
        while data := stream.read(MB):
            allowance.spend(copy.write(data))
    return File.written(path, file.name)


@dataclass
class Places:
    """Where the records of one batch are, and which were left out. Here a key is a row's index."""

    source: str
    size: int
    tolerate: int
    every_key: Sequence[int]  # Those of bad records too.
    bad: list[BadRecord] = field(default_factory=list)
    nbytes = 0

    def where(self, key: int) -> str:
        return f"{self.source}, row {key} (counting from 0)"

    def reject(self, index: int, problem: str) -> None:
        """Leave out the record at `index` in `every_key`, or raise if that is one too many."""
        message = f"{self.where(self.every_key[index])}: {problem}"
        if len(self.bad) >= self.tolerate:
            raise InputError(f"{message}, or skip such rows with --skip-bad")
        self.bad.append(BadRecord(index, message))

    def kept(self) -> list[int]:
        """The indexes in `every_key` of the records that are still in."""
        bad = {record.index for record in self.bad}
        return [index for index in range(len(self.every_key)) if index not in bad]

    def kept_keys(self) -> Sequence[int]:
        return [self.every_key[index] for index in self.kept()] if self.bad else self.every_key


class LinePlaces(Places):
    """Places in text, where a key is a byte offset. Finding them is slow, so it waits until one is needed."""

    def __init__(self, chunk: Chunk, tolerate: int, find_starts: Callable[[bytes], Iterable[int]]) -> None:
        self.source, self.size, self.tolerate, self.bad = chunk.file.file.name, chunk.size, tolerate, []
        self._find_starts, self._length = find_starts, len(chunk.data)
        # Text that is quick to read again is let go, so that a cached batch holds only its values.
        self._chunk = replace(chunk, data=b"") if chunk.file.splittable else chunk
        self.nbytes = len(self._chunk.data)

    @cached_property
    def every_key(self) -> Sequence[int]:  # type: ignore[override]
        return array("q", map(self._chunk.offset.__add__, self._find_starts(self._text().data)))

    def where(self, key: int) -> str:
        first, starts = self._lines
        return f"{self.source}, line {first + starts.searchsorted(key - self._chunk.offset)}"

    @cached_property
    def _lines(self) -> tuple[int, Any]:
        return self._chunk.file.line_number(self._chunk.offset), self._text().line_starts()

    def _text(self) -> Chunk:
        if not self._chunk.file.splittable:
            return self._chunk
        with self._chunk.file.file.open() as (stream, _):
            stream.seek(self._chunk.offset)
            return replace(self._chunk, data=stream.read(self._length))


class TableBatch(Batch):
    """A batch whose keys, size and bad records are those of its places."""

    def __init__(self, places: Places, nbytes: int) -> None:
        self.places, self.size, self.nbytes = places, places.size, nbytes + places.nbytes
        self.bad = sorted(places.bad, key=lambda record: record.index)

    @cached_property
    def keys(self) -> Sequence[int]:
        return self.places.kept_keys()

    def locate(self, index: int) -> str:
        return self.places.where(self.keys[index])


# Makes a batch of an Arrow table. This is where `rows` and `points` part ways.
Finish = Callable[[Any, Places], Batch]
