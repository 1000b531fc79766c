"""Reads a text file as chunks of whole lines.

The rule: a line belongs to the byte range in which it starts, so ranges of any size give the same
lines. LF, CRLF and CR end a line.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

lazy import numpy as np
lazy from numpy.typing import NDArray

from minihop.errors import InputError
from minihop.inputs.base import MB
from minihop.inputs.files.encoding import encoding_of, not_valid, refuse_utf_16
from minihop.inputs.files.file import File

# A line is held whole, in a few copies. This has room for a book, and stops a file with no line ends.
LONGEST_LINE = 64 * MB
_STREAM_CHUNK = 8 * MB  # How much of a file that cannot be cut is read at a time.
_LINE_END = re.compile(rb"\r\n?|\n")


@dataclass(frozen=True)
class Chunk:
    """Whole lines, with their line ends, in an encoding that agrees with ASCII."""

    file: TextFile
    data: bytes
    offset: int  # Of `data` in the file's text.
    size: int  # Its share of the file's bytes on disk.
    is_last: bool = False

    def line_starts(self) -> NDArray[np.intp]:
        """The index in `data` of each line, and then len(data)."""
        codes = np.frombuffer(self.data, np.uint8)
        is_start = np.empty(len(codes) + 1, bool)
        is_start[[0, -1]] = True
        np.equal(codes[:-1], ord("\n"), out=is_start[1:-1])
        if b"\r" in self.data:
            is_start[1:-1] |= (codes[:-1] == ord("\r")) & (codes[1:] != ord("\n"))
        return np.flatnonzero(is_start)

    def locate(self, index: int) -> str:
        """Say which file and line data[index] is in."""
        return self.file.locate(self.offset + index)


@dataclass(frozen=True)
class TextFile:
    file: File
    encoding: str

    @property
    def has_first_line(self) -> bool:
        """A later portion of a stream has not."""
        return True

    @classmethod
    def of(cls, file: File, encoding: str | None = None) -> TextFile:
        """Settle the file's encoding, once for all its pieces."""
        name = codecs.lookup(encoding or encoding_of(file)).name
        return cls(file, "utf-8" if name == "utf-8-sig" else name)

    @property
    def chunk_encoding(self) -> str:
        """UTF-16 and its like are turned into UTF-8 as they are read, and offsets count those bytes."""
        agrees_with_ascii = "\n".encode(self.encoding) == b"\n" and not self.encoding.startswith("iso2022")
        return self.encoding if agrees_with_ascii else "utf-8"

    @property
    def splittable(self) -> bool:
        return self.file.compression is None and self.chunk_encoding == self.encoding

    def chunk(self, start: int, stop: int) -> Chunk:
        """Read the lines of a splittable file that start in range(start, stop)."""
        with self.file.open() as (stream, _):
            start, stop = self._next_line(stream, start), self._next_line(stream, stop)
            stream.seek(start)
            return self._chunk(stream.read(stop - start), start, stop - start, stop == self.file.size)

    def chunks(self, length: int = _STREAM_CHUNK) -> Iterator[Chunk]:
        """Read any file from its start, about `length` bytes at a time."""
        offset = counted = 0
        held: list[bytes] = []  # The start of a line. Its parts are joined once, however many they are.
        size = 0
        for data, position in self._reads(length):
            is_last = position == self.file.size
            end = len(data) if is_last else whole_lines(data)
            if end or is_last:
                lines, held = b"".join([*held, memoryview(data)[:end]]), []
                yield self._chunk(lines, offset, position - counted, is_last)
                offset, counted, size = offset + len(lines), position, 0
            held.append(data[end:])
            if (size := size + len(data) - end) > LONGEST_LINE + 1:  # The one may be a CR that waits.
                raise too_long(self.locate(offset))

    def locate(self, offset: int) -> str:
        return f"{self.file.name}, line {self.line_number(offset)}"

    def line_number(self, offset: int) -> int:
        """Number the line at an offset. It takes a count of the lines before, so only errors ask."""
        number, last = 1, b""
        remaining = offset
        for data, _ in self._reads(MB, errors="replace"):
            data = data[:remaining]
            pairs = (last + data).count(b"\r\n")
            number += data.count(b"\n") + data.count(b"\r") - pairs
            remaining, last = remaining - len(data), data[-1:]
            if not remaining:
                break
        return number

    def not_text(self, offset: int) -> str:
        return f"{self.locate(offset)}: {not_valid(self.encoding)}"

    def _chunk(self, data: bytes, offset: int, size: int, is_last: bool) -> Chunk:
        if offset == 0 and self.chunk_encoding == self.encoding:
            refuse_utf_16(data, self.file.name)
        if offset == 0 and self.chunk_encoding == "utf-8" and data.startswith(codecs.BOM_UTF8):
            offset = len(codecs.BOM_UTF8)
            data = data[offset:]
        chunk = Chunk(self, data, offset, size, is_last)
        if len(data) > LONGEST_LINE and (start := _long_line(data)) is not None:
            raise too_long(chunk.locate(start))
        return chunk

    def _reads(self, length: int, errors: str = "strict") -> Iterator[tuple[bytes, int]]:
        """Yield the text in parts, each with the position reached on disk. Only the last reaches the end."""
        decoder = codecs.getincrementaldecoder(self.encoding)(errors)
        offset, last = 0, False
        with self.file.open() as (stream, raw):
            while not last:
                data = stream.read(length)
                last = len(data) < length
                if self.chunk_encoding != self.encoding:
                    try:
                        data = decoder.decode(data, last).encode()
                    except UnicodeError as error:
                        good = data[: getattr(error, "start", 0)].decode(self.encoding, "ignore").encode()
                        raise InputError(self.not_text(offset + len(good))) from None
                yield data, self.file.size if last else min(raw.tell(), self.file.size - 1)
                offset += len(data)

    def _next_line(self, stream: BinaryIO, offset: int) -> int:
        """Find the first line that starts at or after `offset`."""
        if offset == 0 or offset >= self.file.size:
            return min(offset, self.file.size)
        position, length = offset - 1, 256
        while position - offset < LONGEST_LINE:
            stream.seek(position)
            data = stream.read(length + 1)  # One more, to see the LF of a CRLF.
            if (end := _LINE_END.search(data)) and end.start() < length:
                return position + end.end()
            if len(data) <= length:
                return self.file.size
            position, length = position + length, min(length * 4, MB)
        raise too_long(self.locate(offset))


def too_long(where: str) -> InputError:
    return InputError(
        f"{where}: a line is longer than the limit of {LONGEST_LINE // MB} MB; "
        "check that this is text with one record to a line"
    )


def _long_line(data: bytes) -> int | None:
    """Find the start of a line that is past the limit."""
    start = 0
    while (stop := start + LONGEST_LINE + 1) <= len(data):
        if (end := max(data.rfind(b"\n", start, stop), data.rfind(b"\r", start, stop))) < 0:
            return start
        start = end + 1
    return None


def whole_lines(data: bytes | bytearray) -> int:
    """Count the bytes up to the last line end. A CR at the very end may be half of a CRLF, so it waits."""
    return max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
