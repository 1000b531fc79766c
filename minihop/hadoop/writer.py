"""Writes pairs as a SequenceFile. `reader` has the layout."""

import os
import reprlib
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from minihop.errors import JobError
from minihop.hadoop import compression, writables
from minihop.hadoop.reader import ESCAPE, LARGEST, MAGIC
from minihop.hadoop.writables import WRITABLES, write_vint

COMPRESSIONS = "none", "record", "block"
_SYNC_EVERY, _BLOCK = 100 << 10, 1 << 20  # Bytes, as in Hadoop.
_MOST_IN_A_BLOCK = 1 << 20


@dataclass(frozen=True)
class SequenceFormat:
    """`key` and `value` name Writables, such as "IntWritable". By default the first pair's types decide.
    For a class of your own, give its full name, and yield its bytes."""

    key: str | None = None
    value: str | None = None
    compression: str = "none"
    codec: str = "zlib"

    def __post_init__(self) -> None:
        for name in filter(None, (self.key, self.value)):
            if name not in WRITABLES and "." not in name:
                raise ValueError(f"{name} is not one of {', '.join(WRITABLES)}, nor a class's full name")
        if self.compression not in COMPRESSIONS or self.codec not in compression.CODECS:
            raise ValueError(
                f"compression is one of {COMPRESSIONS}, and codec one of {tuple(compression.CODECS)}"
            )


class Writer:
    """Each call returns the next bytes of one file."""

    def __init__(self, format: SequenceFormat) -> None:
        self.format, self.sync = format, ESCAPE + os.urandom(16)
        self.classes: list[str] = []

    def write(self, keys: Sequence[Any], values: Sequence[Any]) -> bytes:
        if not keys:
            return b""
        header = self._header(keys[0], values[0])
        records = list(zip(*map(_encoded, self.classes, (keys, values), strict=True), strict=True))
        in_blocks = self.format.compression == "block"
        runs = _runs(records, _BLOCK if in_blocks else _SYNC_EVERY)
        return header + b"".join(
            self.sync + (self._block(run) if in_blocks else self._records(run)) for run in runs
        )

    def finish(self) -> bytes:
        return self._header("", "")

    def _header(self, key: Any, value: Any) -> bytes:
        if self.classes:
            return b""
        form, text = self.format, WRITABLES["Text"].write
        self.classes = [_class_of(form.key, key), _class_of(form.value, value)]
        flags = bytes([form.compression != "none", form.compression == "block"])
        codec = text(compression.PACKAGE + compression.CODECS[form.codec]) * flags[0]
        return b"".join([MAGIC, *map(text, self.classes), flags, codec, bytes(4), self.sync[4:]])

    def _records(self, run: list[tuple[bytes, bytes]]) -> bytes:
        if self.format.compression == "record":
            run = [(key, compression.compress(self.format.codec, value)) for key, value in run]
        return b"".join(
            struct.pack(">ii", len(key) + len(value), len(key)) + key + value for key, value in run
        )

    def _block(self, run: list[tuple[bytes, bytes]]) -> bytes:
        parts = [write_vint(len(run))]
        for column in zip(*run, strict=True):
            for buffer in map(write_vint, map(len, column)), column:
                packed = compression.compress(self.format.codec, b"".join(buffer))
                parts += write_vint(len(packed)), packed
        return b"".join(parts)


def _class_of(given: str | None, first: Any) -> str:
    if not (name := given or writables.class_for(first)):
        raise JobError(
            f"a SequenceFile has no Writable for {reprlib.repr(first)}; yield text, bytes or a number"
        )
    return name if "." in name else writables.PACKAGE + name


def _encoded(name: str, column: Sequence[Any]) -> list[bytes]:
    write, encoded = writables.writable(name).write, list[bytes]()
    try:
        encoded += map(write, column)
    except (TypeError, ValueError, OverflowError, struct.error) as error:
        raise JobError(
            f"{reprlib.repr(column[len(encoded)])} does not fit a {name} ({error}); keep to one type, or "
            "name the classes with SequenceFormat or --writables"
        ) from None
    if max(map(len, encoded)) >= LARGEST // 2:
        raise JobError(f"a key or value passes the limit of {LARGEST >> 21} MB in a SequenceFile")
    return encoded


def _runs(records: list[tuple[bytes, bytes]], size: int) -> Iterator[list[tuple[bytes, bytes]]]:
    start = held = 0
    for stop, (key, value) in enumerate(records, 1):
        held += len(key) + len(value)
        if held >= size or stop - start == _MOST_IN_A_BLOCK or stop == len(records):
            yield records[start:stop]
            start, held = stop, 0
