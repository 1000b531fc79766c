"""Counts keys, for a mapper that yields one value again and again.

A dict that has outgrown the processor's cache waits for memory several times for each key. So from then
on, if the keys repeat and are all strs, they wait as text, and Arrow counts a great many at once.
"""

from collections import Counter
from collections.abc import Collection
from typing import Any

lazy import numpy as np

from minihop.data import strs

_CACHED_KEYS = 50_000


class Tally:
    def __init__(self, room: int) -> None:
        self.room = room  # For the keys that wait, in the bytes that they would take if all were new.
        self.clear()

    def clear(self) -> None:
        self.counts: Counter[Any] = Counter()
        self.texts: _Texts | None = None
        self.total = 0
        self.may_be_text = True

    def __len__(self) -> int:
        """How many different keys have been counted. Those that wait have not."""
        return len(self.texts.counts if self.texts else self.counts)

    def waiting(self) -> int:
        return self.texts.waiting if self.texts else 0

    def add(self, keys: list[Any], nbytes: int) -> None:
        if self.texts:
            if (text := strs.join(keys)) is not None:
                self.texts.add(text, len(keys), nbytes)
                if self.texts.nbytes > self.room:
                    self.texts.catch_up()
                return
            self.counts, self.texts = Counter(dict(zip(*self.columns(), strict=True))), None
        self.counts.update(keys)
        self.total += len(keys)
        if self.may_be_text and _CACHED_KEYS < len(self.counts) <= self.total // 2:
            self.may_be_text = False  # It is tried once.
            if (text := strs.join(self.counts)) is not None:
                self.texts, self.counts = _Texts(text, list(self.counts.values())), Counter()

    def columns(self) -> tuple[Collection[Any], Collection[int]]:
        """Return the keys, and their counts."""
        return self.texts.columns() if self.texts else (self.counts.keys(), self.counts.values())


class _Texts:
    """Different keys with their counts, and the keys that wait."""

    def __init__(self, text: bytes, counts: list[int]) -> None:
        self.keys, _ = strs.numbered([text])
        self.counts = np.array(counts)
        self.texts: list[bytes] = []
        self.waiting = self.nbytes = 0

    def add(self, text: bytes, count: int, nbytes: int) -> None:
        self.texts.append(text)
        self.waiting += count
        self.nbytes += nbytes

    def catch_up(self) -> None:
        """The keys that were counted before go first, and so keep their places."""
        self.keys, numbers = strs.numbered([strs.text_of(self.keys), *self.texts])
        known = len(self.counts)
        counts = np.bincount(numbers[known:], minlength=len(self.keys))
        counts[:known] += self.counts
        self.texts, self.counts = [], counts
        self.waiting = self.nbytes = 0

    def columns(self) -> tuple[list[str], list[int]]:
        """They come in order. That is cheap here, and a reducer then walks its memory, and does not leap."""
        if self.waiting:
            self.catch_up()
        keys, order = strs.in_order(self.keys)
        return strs.split(strs.text_of(keys)), self.counts[order].tolist()
