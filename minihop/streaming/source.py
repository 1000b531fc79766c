"""A streaming mapper's input: a batch is whole lines, as bytes, each ending in LF."""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

lazy import numpy as np

from minihop.errors import InputError
from minihop.hadoop.writables import WRITABLES, writable
from minihop.inputs import sequences
from minihop.inputs.base import Batch, Piece
from minihop.inputs.files.file import File
from minihop.inputs.files.lines import Chunk, TextFile
from minihop.inputs.files.pieces import TextPiece, line_spans
from minihop.inputs.files.source import FileSource, Paths
from minihop.streaming.aggregate import java_double

_SMALLEST_CUT = 16 << 20  # Scripts often take it that a small file reaches one process whole.
_UNREAD = ".deflate", ".snappy", ".lz4", ".lzo", ".zst"


class RawLines(FileSource):
    def __init__(self, paths: Iterable[Paths], split_size: int | None, format: str, cuts_small: bool) -> None:
        super().__init__(paths, split_size)
        self.format = format
        self.smallest_cut = 0 if split_size or cuts_small else _SMALLEST_CUT

    def pieces(self, files: list[File], piece_size: int) -> Iterator[Piece]:
        for file in files:
            if self.format == "sequence":
                yield from sequences.pieces(file, max(piece_size, self.smallest_cut), _of_pairs)
            elif file.name.endswith(_UNREAD):
                raise InputError(f"{file.name} has a compression that is not read; use gzip, bzip2 or xz")
            else:
                text = TextFile(file, "latin-1")
                parse = _of_keyed_chunk if self.format == "keyed" else _of_chunk
                for start, stop in line_spans(text, max(piece_size, self.smallest_cut)):
                    yield TextPiece(stop - start, text, start, text.chunks, parse)


@dataclass
class _Lines(Batch):
    text: bytes
    size: int
    chunk: Chunk | None = None
    nbytes = 0

    def __len__(self) -> int:
        return bool(self.text)  # They are never taken apart.

    def data(self) -> bytes:
        return self.text

    def records(self, start: int, stop: int) -> Iterable[tuple[Any, Any]]:
        return [(None, self.text)][start:stop]

    def locate(self, index: int) -> str:
        return self.chunk.locate(0) if self.chunk else "a SequenceFile"


def _of_chunk(chunk: Chunk, tolerate: int) -> _Lines:
    text = chunk.data if chunk.offset else chunk.data.removeprefix(codecs.BOM_UTF8)
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return _Lines(text if not text or text.endswith(b"\n") else text + b"\n", chunk.size, chunk)


def _of_keyed_chunk(chunk: Chunk, tolerate: int) -> _Lines:
    lines = _of_chunk(chunk, tolerate).text.splitlines()
    return _Lines(b"".join(line + (b"\n" if b"\t" in line else b"\t\n") for line in lines), chunk.size, chunk)


def _of_pairs(
    keys: list[Any], values: list[Any], classes: tuple[str, str], size: int, tolerate: int
) -> _Lines:
    text = "".join(map("{}\t{}\n".format, *map(_as_texts, (keys, values), classes, strict=True), strict=True))
    return _Lines(text.encode(errors="surrogateescape"), size)


def _as_texts(items: Iterable[Any], class_name: str) -> Iterator[str]:
    """A FloatWritable keeps its own shortest digits: 0.1, and not 0.10000000149011612."""
    if writable(class_name) is WRITABLES["FloatWritable"]:
        items = (float(str(np.float32(item))) for item in items)
    return map(_as_text, items)


def _as_text(item: Any) -> str:
    """As its Writable would say it."""
    match item:
        case None:
            return "(null)"
        case bool():
            return str(item).lower()
        case float():
            return java_double(item).decode()
        case bytes():
            return item.hex(" ")
    return str(item)
