"""Text files as an input: a record is a line, and its key is the line's byte offset."""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from minihop.errors import InputError
from minihop.inputs.base import BadRecord, Batch, Piece, Source
from minihop.inputs.files.encoding import is_plain
from minihop.inputs.files.file import File
from minihop.inputs.files.lines import Chunk, TextFile
from minihop.inputs.files.pieces import text_pieces
from minihop.inputs.files.source import FileSource, Paths

# Opening so small a file again, after a look at its encoding, is much of the cost of reading it.
_TINY = 64 << 10


def text(*paths: Paths, split_size: int | None = None, encoding: str | None = None) -> Source:
    """The lines of files, folders and globs, compressed or not. "-" is standard input.

    A `mapper` gets a byte offset and the line without its line end; a `batch_mapper` gets an Arrow
    string array of lines.
    """
    return _Text(paths, split_size, encoding)


class _Text(FileSource):
    def __init__(self, paths: Iterable[Paths], split_size: int | None, encoding: str | None) -> None:
        super().__init__(paths, split_size)
        self.encoding = encoding and codecs.lookup(encoding).name

    def pieces(self, files: list[File], piece_size: int) -> Iterator[Piece]:
        for file in files:
            # A file that stays whole leaves its encoding to the worker, so many small ones plan quickly.
            if file.size > piece_size and (opened := TextFile.of(file, self.encoding)).splittable:
                yield from text_pieces(opened, piece_size, Lines)
            else:
                yield _Whole(file, self.encoding, file.size, file.path)


@dataclass
class _Whole(Piece):
    file: File
    encoding: str | None
    size: int
    path: str

    def batches(self, tolerate: int) -> Iterator[Batch]:
        file = self.file
        if (
            file.size < _TINY
            and not (file.compression or self.encoding)
            and is_plain(data := file.read(0, _TINY))
        ):
            chunks: Iterable[Chunk] = [Chunk(TextFile(file, "utf-8"), data, 0, file.size, is_last=True)]
        else:
            chunks = TextFile.of(file, self.encoding).chunks()
        return (Lines(chunk, tolerate) for chunk in chunks)


class Lines(Batch):
    """Lines stay bytes until they are asked for: a few thousand fresh strings fit the processor's cache."""

    def __init__(self, chunk: Chunk, tolerate: int) -> None:
        self.chunk = chunk
        self.size = chunk.size
        self.starts = self.places = chunk.line_starts()  # In `data`, and in the chunk as it was read.
        self.utf8 = chunk.data
        if not chunk.data.isascii() or chunk.file.chunk_encoding != "utf-8":
            self._decode(tolerate)
        self.nbytes = len(self.utf8) + self.starts.nbytes

    def _decode(self, tolerate: int) -> None:
        chunk = self.chunk
        data = chunk.data
        bad: list[BadRecord] = []
        parts, kept, position = [], np.ones(len(self.places), bool), 0
        while True:
            try:
                parts.append(data[position:].decode(chunk.file.chunk_encoding).encode())
                break
            except UnicodeDecodeError as error:
                message = chunk.file.not_text(chunk.offset + position + error.start)
                if len(bad) == tolerate:
                    raise InputError(message) from None
                line = int(np.searchsorted(self.places, position + error.start, "right")) - 1
                bad.append(BadRecord(line, message))
                parts.append(data[position : self.places[line]].decode(chunk.file.chunk_encoding).encode())
                kept[line], position = False, self.places[line + 1]
        self.bad, self.places = bad, self.places[kept]
        self.utf8 = b"".join(parts)
        self.starts = Chunk(chunk.file, self.utf8, 0, 0).line_starts()

    def __len__(self) -> int:
        return len(self.starts) - 1

    def data(self) -> Any:
        offsets = pa.py_buffer(self.starts.astype("int32"))
        lines = pa.StringArray.from_buffers(len(self), offsets, pa.py_buffer(self.utf8))
        return pc.ascii_rtrim(lines, "\r\n")

    def records(self, start: int, stop: int) -> Iterable[tuple[int, str]]:
        text = self.utf8[self.starts[start] : self.starts[stop]].decode()
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        offsets = (self.places[start:stop] + self.chunk.offset).tolist()
        return zip(offsets, text.split("\n"), strict=False)  # The split has one more if a line end closes it.

    def locate(self, index: int) -> str:
        return self.chunk.locate(int(self.places[index]))

    def size_of(self, count: int) -> int:
        return self.size * int(self.places[count]) // len(self.chunk.data)
