"""Reads a text file as chunks of whole lines.

The rule: a line belongs to the byte range in which it starts, so ranges of any size give the same
lines. LF, CRLF and CR end a line.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO

from minihop.errors import InputError
from minihop.inputs.base import MB
from minihop.inputs.file import File

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

LONGEST_LINE = 64 * MB
_SAMPLE = 64 * 1024  # How much of a file decides its encoding.
_STREAM_CHUNK = 8 * MB  # How much of a file that cannot be cut is read at a time.
_LINE_END = re.compile(rb"\r\n?|\n")


@dataclass(frozen=True)
class Chunk:
    """Whole lines, with their line ends, in an encoding that agrees with ASCII."""

    file: "TextFile"
    data: bytes
    offset: int  # Of `data` in the file's text.
    size: int  # Its share of the file's bytes on disk.

    def line_starts(self) -> "NDArray[np.intp]":
        """The index in `data` of each line, and then len(data)."""
        import numpy as np

        codes = np.frombuffer(self.data, np.uint8)
        is_start = np.empty(len(codes) + 1, bool)
        is_start[[0, -1]] = True
        np.equal(codes[:-1], ord("\n"), out=is_start[1:-1])
        if b"\r" in self.data:
            is_start[1:-1] |= (codes[:-1] == ord("\r")) & (codes[1:] != ord("\n"))
        return np.flatnonzero(is_start)

    def text(self, start: int = 0, stop: int | None = None) -> str:
        """Decode data[start:stop]."""
        try:
            return self.data[start:stop].decode(self.file.chunk_encoding)
        except UnicodeDecodeError as error:
            raise InputError(self.file.not_text(self.offset + start + error.start, error)) from None

    def locate(self, index: int) -> str:
        """Say which file and line data[index] is in."""
        return self.file.locate(self.offset + index)


@dataclass(frozen=True)
class TextFile:
    file: File
    encoding: str

    @classmethod
    def of(cls, file: File, encoding: str | None = None) -> "TextFile":
        """Settle the file's encoding, once for all its pieces."""
        name = codecs.lookup(encoding or _guess_encoding(file)).name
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
            return self._chunk(stream.read(stop - start), start, stop - start)

    def chunks(self, length: int = _STREAM_CHUNK) -> Iterator[Chunk]:
        """Read any file from its start, about `length` bytes at a time."""
        offset = counted = 0
        rest = b""
        for data, position in self._reads(length):
            rest += data
            end = len(rest) if position == self.file.size else whole_lines(rest)
            if end or position == self.file.size:
                yield self._chunk(rest[:end], offset, position - counted)
                rest, offset, counted = rest[end:], offset + end, position
            elif len(rest) > LONGEST_LINE:
                raise self._too_long(offset)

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

    def not_text(self, offset: int, error: UnicodeError) -> str:
        return (
            f"{self.locate(offset)}: not valid {self.encoding} ({error}); name the file's encoding with "
            "encoding= or --encoding, such as cp1252, or latin-1 to accept any byte"
        )

    def _chunk(self, data: bytes, offset: int, size: int) -> Chunk:
        if offset == 0 and self.chunk_encoding == "utf-8" and data.startswith(codecs.BOM_UTF8):
            offset = len(codecs.BOM_UTF8)
            data = data[offset:]
        return Chunk(self, data, offset, size)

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
                        raise InputError(self.not_text(offset + len(good), error)) from None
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
        raise self._too_long(offset)

    def _too_long(self, offset: int) -> InputError:
        return InputError(
            f"{self.locate(offset)}: longer than the limit of {LONGEST_LINE // MB} MB; "
            "check that the file is text with one record to a line"
        )


def whole_lines(data: bytes | bytearray) -> int:
    """Count the bytes up to the last line end. A CR at the very end may be half of a CRLF, so it waits."""
    return max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1


def _guess_encoding(file: File) -> str:
    from charset_normalizer import from_bytes

    with file.open() as (stream, _):
        sample = stream.read(_SAMPLE)
        while sample[-1:] >= b"\x80" and len(sample) < 2 * _SAMPLE and (more := stream.read(4)):
            sample += more  # Not to end in the middle of a character.
    # Left to choose among all code pages, or by how odd the text looks, it misreads short files.
    fits = from_bytes(sample, cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"], threshold=100)
    guess = min(fits, key=lambda fit: fit.encoding != "utf_8", default=None)
    if guess is None or (guess.encoding == "cp1252" and guess.chaos > 1):
        raise InputError(
            f"{file.name} is not text in UTF-8, UTF-16 or Windows-1252; "
            "if it is text, name its encoding with encoding= or --encoding"
        )
    return guess.encoding
