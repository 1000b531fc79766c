"""Inputs without an end, for continuous queries: the contract, and those that cannot be read again.

The rule: a stream is read only when the query is ready for more, so a slow query slows its source.
"""

import queue
import socket
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any, NamedTuple

lazy import zmq

from minihop.data.copies import private_copy
from minihop.errors import InputError
from minihop.inputs.files.encoding import not_valid, refuse_utf_16
from minihop.inputs.files.lines import LONGEST_LINE, too_long, whole_lines

READ_BYTES = 1 << 20
_READ_ITEMS = 16_384


class Records(NamedTuple):
    keys: Sequence[Any]
    values: Sequence[Any]
    position: Any  # Where the next read begins. It must be fit for JSON, since a checkpoint keeps it.


class Stream(ABC):
    """The base of a source of your own.

    class Ticks(minihop.Stream):
        def read(self, position):
            tick = position or 0
            return [tick], ["tick"], tick + 1
    """

    is_text = False  # If so, a `batch_mapper` gets an Arrow string array, and not a list.

    @abstractmethod
    def read(self, position: Any) -> tuple[Sequence[Any], Sequence[Any], Any] | None:
        """Return the keys and values that are there after a position, which is None at first, and the
        position after them. Do not wait for any. Return None at the end of the stream."""

    def close(self) -> None:  # noqa: B027 (most have nothing to let go of)
        pass

    def __str__(self) -> str:
        return type(self).__name__


def split_lines(data: bytes, offset: int, encoding: str, name: str) -> tuple[list[int], list[str]]:
    """Return the offsets and the text of whole lines."""
    if offset == 0:
        refuse_utf_16(data, name)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        raise InputError(f"{name}, byte {offset + error.start}: {not_valid(encoding)}") from None
    if "\r" in text or len(text) != len(data):
        raw = data.splitlines(keepends=True)
        lines = [line.rstrip(b"\r\n").decode(encoding) for line in raw]
        lengths = map(len, raw)
        lines[0] = lines[0].removeprefix("\ufeff")
    else:
        lines = text.removesuffix("\n").split("\n") if text else []
        lengths = map((1).__add__, map(len, lines))
    return list(accumulate(lengths, initial=offset))[:-1], lines


class _Replayed(Stream):
    def __init__(self, values: Sequence[Any]) -> None:
        self.values = values

    def read(self, position: int | None) -> Records | None:
        keys = range(len(self.values))[position or 0 :][:_READ_ITEMS]
        return Records(keys, self.values[keys.start : keys.stop], keys.stop) if keys else None

    def __str__(self) -> str:
        return "a list"


class _Pushed(Stream):
    """A thread waits for the source, and hands over what comes through a short queue."""

    def __init__(self, name: str, source: Callable[[], Iterable[Any]], room: int, is_text: bool) -> None:
        self.name, self.source, self.is_text = name, source, is_text
        self.queue: queue.Queue[Any] = queue.Queue(room)
        self.thread: threading.Thread | None = None
        self.ending: BaseException | None = None
        self.closed = False

    def read(self, position: int | None) -> Records | None:
        if not self.thread:
            self.thread = threading.Thread(target=self._pump, daemon=True)
            self.thread.start()
        ending, count = self.ending, self.queue.qsize()
        taken = [self.queue.get() for _ in range(count)]
        if ending and not taken:
            if isinstance(ending, StopIteration):
                return None
            raise ending
        values = [line for lines in taken for line in lines] if self.is_text else taken
        keys = range(position or 0, (position or 0) + len(values))
        return Records(keys, values, keys.stop)

    def close(self) -> None:
        self.closed = True
        with suppress(queue.Empty):
            self.queue.get_nowait()

    def _pump(self) -> None:
        try:
            for item in self.source():
                self.queue.put(item)
                if self.closed:
                    break
            self.ending = StopIteration()
        except BaseException as error:
            self.ending = error

    def __str__(self) -> str:
        return self.name


def of_values(values: Iterable[Any]) -> Stream:
    if isinstance(values, list | tuple | range):
        return _Replayed(values)
    return _Pushed("an iterable", lambda: map(private_copy, values), _READ_ITEMS, is_text=False)


def of_stdin(encoding: str) -> Stream:
    def lines() -> Iterator[list[str]]:
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as raw:
            yield from _lines_of(raw.read, encoding, "standard input")

    return _Pushed("standard input", lines, 16, is_text=True)


def of_tcp(address: str, encoding: str) -> Stream:
    """Lines from a server, until it closes the connection."""

    def lines() -> Iterator[list[str]]:
        host, _, port = address.removeprefix("tcp://").rpartition(":")
        try:
            with socket.create_connection((host.strip("[]"), port)) as connection:
                yield from _lines_of(connection.recv, encoding, address)
        except OSError as error:
            raise InputError(f"cannot read {address}: {error}; check that a server listens there") from None

    return _Pushed(address, lines, 16, is_text=True)


def _lines_of(read: Callable[[int], bytes], encoding: str, name: str) -> Iterator[list[str]]:
    rest, offset = bytearray(), 0
    while data := read(READ_BYTES // 16):
        rest += data
        if (b"\n" in data or b"\r" in data) and (end := whole_lines(rest)):
            yield split_lines(bytes(rest[:end]), offset, encoding, name)[1]
            rest, offset = rest[end:], offset + end
        elif len(rest) > LONGEST_LINE:
            raise too_long(f"{name}, byte {offset}")
    yield split_lines(bytes(rest), offset, encoding, name)[1]


class Messages(Stream):
    """Each message of a ZeroMQ socket is a line. Given an address, it connects a PULL socket there."""

    is_text = True

    def __init__(self, source: Any, encoding: str) -> None:
        self.encoding, self.owned = encoding, isinstance(source, str)
        self.socket = zmq.Context.instance().socket(zmq.PULL) if self.owned else source
        if self.owned:
            self.socket.maxmsgsize = LONGEST_LINE
            self.socket.connect(source)

    def read(self, position: int | None) -> Records:
        lines, size = [], 0
        with suppress(zmq.Again):
            while size < READ_BYTES:
                frame = self.socket.recv_multipart(zmq.DONTWAIT)[-1]
                lines.append("\n".join(split_lines(frame, 1, self.encoding, "a message")[1]))
                size += len(frame) + 16
        keys = range(position or 0, (position or 0) + len(lines))
        return Records(keys, lines, keys.stop)

    def close(self) -> None:
        if self.owned:
            self.socket.close(0)
