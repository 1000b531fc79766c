"""A table that arrives as a stream of lines, and is read a portion at a time.

The rule: its layout is decided once, by its first lines, which are kept with the position.
"""

import re
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from minihop.errors import InputError
from minihop.inputs.base import MB, Piece, Site, Source
from minihop.inputs.files.file import File
from minihop.inputs.files.lines import TextFile
from minihop.inputs.streams.base import Stream

_HEAD_LINES, _HEAD_BYTES = 110, MB
_ENOUGH_LINES = 8  # To tell a header from a title. With fewer, wait for more, but only...
_PATIENCE = 2.0  # ... for this many seconds.
_PORTION_SECONDS, _PORTION_BYTES = 0.2, 32 * MB
_POLL = 0.002
_WORD = re.compile(rb"[\w\x80-\xff]+")


@dataclass(frozen=True)
class _Excerpt(TextFile):
    lines_before: int

    @classmethod
    def write(cls, data: bytes, path: str, name: str, lines_before: int = 0) -> _Excerpt:
        with open(path, "wb") as file:
            file.write(data)
        return cls(File.written(path, name), "utf-8", lines_before)

    @property
    def has_first_line(self) -> bool:
        return not self.lines_before

    def line_number(self, offset: int) -> int:
        return self.lines_before + super().line_number(offset)


class Endless(Source):
    def __init__(self, stream: Stream) -> None:
        if not stream.is_text:
            raise TypeError(f"{stream} is not a stream of lines")
        self.stream = stream

    @abstractmethod
    def body_of(self, head: TextFile) -> int:
        """The offset of the first row, below any titles and header."""

    @abstractmethod
    def cut(self, head: TextFile, text: TextFile) -> list[list[Piece]]:
        """Make splits of some rows, which are laid out as the head is."""

    def splits(self, site: Site) -> list[list[Piece]]:
        raise InputError(f"{self.stream} is a stream, with no end; use engine.portions, or partial_fit")

    def portions(
        self, position: dict[str, Any] | None, new_path: Callable[[], str]
    ) -> Iterator[tuple[list[list[Piece]], dict[str, Any], float | None]]:
        """Yield the splits of what has come, even of nothing, and the position after them."""
        name = str(self.stream)
        position = position or {"input": name, "at": None, "lines": 0, "head": ""}
        if position["input"] != name:
            raise InputError(f"the position to resume from is in {position['input']}, and not in {name}")
        try:
            ended = False
            while not ended:
                data, at, ended = self._gather(position["at"], is_first=not position["head"])
                before, position = position["lines"], position | {"at": at}
                position["lines"] += data.count(b"\n")
                if not data.strip():
                    yield [], position, None
                    continue
                is_first, position["head"] = not position["head"], position["head"] or _head_of(data)
                head = _Excerpt.write(position["head"].encode(), new_path(), name)
                data = _without(position["head"].encode()[: self.body_of(head)], data, is_first, name)
                yield self.cut(head, _Excerpt.write(data, new_path(), name, before)), position, None
        finally:
            self.stream.close()

    def _gather(self, at: Any, is_first: bool) -> tuple[bytes, Any, bool]:
        data, count, began = bytearray(), 0, time.monotonic()
        while found := self.stream.read(at):
            _, lines, at = found
            if lines:
                began = began if count else time.monotonic()
                data += "\n".join(lines).encode() + b"\n"
                count += len(lines)
            is_early = is_first and 0 < count < _ENOUGH_LINES
            waited = time.monotonic() - began > (_PATIENCE if is_early else _PORTION_SECONDS)
            if len(data) >= _PORTION_BYTES or (waited and not (is_early and _may_be_header(data))):
                break
            if not lines:
                time.sleep(_POLL if count else 10 * _POLL)
        return bytes(data), at, not found


def _may_be_header(data: bytearray) -> bool:
    return data.count(b"\n") == 1 or not re.search(rb"\d", data.splitlines()[-1])


def _without(top: bytes, data: bytes, is_first: bool, name: str) -> bytes:
    """Leave blank lines in place of the titles and the header, which come again in each file of a folder
    and after a rotation."""
    if is_first:
        data = b"\n" * top.count(b"\n") + data[len(top) :]
    for line in top.split(b"\n"):
        words = _WORD.findall(line.lower())
        if mark := max((word for word in words if re.search(rb"[^\de]", word)), key=len, default=None):
            for other in (
                {it for it in data.split(b"\n") if mark in it.lower()} if mark in data.lower() else ()
            ):
                if (theirs := _WORD.findall(other.lower())) == words:
                    data = (b"\n" + data).replace(b"\n%b\n" % other, b"\n\n")[1:]
                elif sorted(theirs) == sorted(words):
                    raise InputError(
                        f"{name} has the header {line.decode()!r}, and later {other.decode()!r}; "
                        "give its files one order of columns"
                    )
    return data


def _head_of(data: bytes) -> str:
    start = data[: data.index(b"\n", min(_HEAD_BYTES, len(data) - 1))]
    return b"".join(line + b"\n" for line in start.split(b"\n")[:_HEAD_LINES]).decode()
