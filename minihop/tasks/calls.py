"""Calls a job's method on many records and gathers what it yields into columns.

The rule: only (key, value) pairs get past here, each as it was when it was yielded, and an exception
says which record raised it.
"""

import reprlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from types import GeneratorType
from typing import Any, NamedTuple

from minihop.data.copies import ATOMS, private_copy
from minihop.data.footprint import footprint
from minihop.errors import JobError

# A handful of pairs is passed on while it is still in the processor's cache.
_MOST_PAIRS = 2048
_MOST_BYTES = 1 << 20

brief = reprlib.Repr()
brief.maxstring = brief.maxother = 200


class Handful(NamedTuple):
    keys: list[Any]
    values: list[Any]
    key_bytes: int
    value_bytes: int
    alike: bool  # The values are known to be all one object, as when a mapper counts by yielding 1.

    @classmethod
    def of(cls, keys: list[Any], values: list[Any], *, alike: bool = False) -> Handful:
        return cls(keys, values, footprint(keys), footprint(values), alike)


class Caller:
    position: Callable[[], int] = int  # Gives the record that the latest caller has reached, in any thread.

    def __init__(self, name: str, method: Callable[..., Any]) -> None:
        self.name = name
        self.method = method
        self.limit = 8  # Pairs in a handful. It starts small, since nothing is known of their size.
        self.last_value: Any = None

    def __call__(
        self, records: Iterable[tuple[Any, ...]], describe: Callable[[int, Any], str]
    ) -> Iterator[Handful]:
        """Call the method with each record as its arguments. `describe` names a record that fails."""
        index, record = 0, None

        def results() -> Iterator[Iterable[Any]]:
            nonlocal index, record
            method = self.method
            for index, record in enumerate(records):  # noqa: B007 (`describe` reads it)
                result = method(*record)
                yield result if type(result) is GeneratorType else yielded(self.name, result)

        Caller.position = lambda: index
        pairs = chain.from_iterable(results())
        while True:
            keys, others, usual = [], list[Any](), self.last_value
            try:
                for pair in islice(pairs, self.limit):  # Every pair of every job passes through this loop.
                    try:
                        key, value = pair if type(pair) is tuple else as_pair(self.name, pair)
                    except ValueError:
                        key, value = as_pair(self.name, pair)
                    keys.append(key)
                    if value is not usual or others:
                        others.append(value if type(value) in ATOMS else private_copy(value))
            except Exception as error:
                if record:
                    error.add_note(describe(index, record))
                raise
            if not keys:
                return
            values = [usual] * (len(keys) - len(others)) + others
            self.last_value = values[-1] if type(values[-1]) in ATOMS else None
            handful = Handful.of(keys, values, alike=not others)
            affordable = _MOST_BYTES * len(keys) // (handful.key_bytes + handful.value_bytes)
            self.limit = max(1, min(self.limit * 8, _MOST_PAIRS, affordable))
            yield handful


def call_teardown(name: str, teardown: Callable[[], Any], may_emit: bool) -> Iterator[Handful]:
    for pairs in Caller(name, teardown)([()], lambda *_: name):
        if not may_emit:  # Its spills have been counted toward snapshots by now.
            raise JobError(f"{name} returned pairs; it should yield them")
        yield pairs


def yielded(method: str, result: Any) -> Iterable[Any]:
    """Accept what a method returned in place of yielding: a collection of pairs, or nothing."""
    if result is None:
        return ()
    if isinstance(result, str | bytes | dict) or not isinstance(result, Iterable):
        raise JobError(f"{method} returned {brief.repr(result)}; it should `yield key, value`")
    return result


def as_pair(method: str, pair: Any) -> tuple[Any, Any]:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise JobError(f"{method} yielded {brief.repr(pair)}; it should `yield key, value`") from None
    return pair[0], pair[1]
