"""Counts keys, for a mapper that yields one value again and again.

A dict that has outgrown the processor's cache waits for memory several times for each key. So from then
on, if the keys repeat and are all strs, they wait as text, and Arrow counts a great many at once.
"""

from array import array
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from operator import countOf
from typing import Any

_CACHED_KEYS = 50_000
_BETWEEN = "\0"


class Tally:
    def __init__(self, room: int) -> None:
        self.room = room  # For the keys that wait, in the bytes that they would take if all were new.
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
            if (text := _as_text(keys)) is not None:
                self.texts.add(text, len(keys), nbytes)
                if self.texts.nbytes > self.room:
                    self.texts.catch_up()
                return
            self.counts, self.texts = Counter(dict(zip(*self.columns(), strict=True))), None
        self.counts.update(keys)
        self.total += len(keys)
        if self.may_be_text and _CACHED_KEYS < len(self.counts) <= self.total // 2:
            self.may_be_text = False  # It is tried once.
            if (text := _as_text(self.counts)) is not None:
                self.texts, self.counts = _Texts(text, list(self.counts.values())), Counter()

    def columns(self) -> tuple[Collection[Any], Collection[int]]:
        """Return the keys, and their counts."""
        return self.texts.columns() if self.texts else (self.counts.keys(), self.counts.values())


class _Texts:
    """Different keys with their counts, and then the keys that wait. All are in Arrow's arrays."""

    def __init__(self, text: bytes, counts: list[int]) -> None:
        self.chunks = [_as_array(text)]
        self.counts: Any = counts
        self.waiting = self.nbytes = 0

    def add(self, text: bytes, count: int, nbytes: int) -> None:
        self.chunks.append(_as_array(text))
        self.waiting += count
        self.nbytes += nbytes

    def catch_up(self) -> None:
        import numpy as np
        import pyarrow as pa

        # Keys are numbered as they come, so those that were counted before keep their places.
        numbered = pa.concat_arrays(self.chunks).dictionary_encode()
        numbers, known = np.from_dlpack(numbered.indices), len(self.counts)
        counts = np.bincount(numbers[known:], minlength=len(numbered.dictionary))
        counts[:known] += self.counts
        self.chunks, self.counts = [numbered.dictionary], counts
        self.waiting = self.nbytes = 0

    def columns(self) -> tuple[list[str], list[int]]:
        """They come in order. That is cheap here, and a reducer then walks its memory, and does not leap."""
        import numpy as np
        import pyarrow.compute as pc

        self.catch_up()
        order = pc.sort_indices(self.chunks[0])
        return self.chunks[0].take(order).to_pylist(), self.counts[np.from_dlpack(order)].tolist()


def _as_text(keys: Collection[Any]) -> bytes | None:
    """Join the keys, if splitting would give the same ones back."""
    if countOf(map(type, keys), str) == len(keys):
        with suppress(UnicodeEncodeError):  # Arrow has no place for a lone surrogate.
            text = _BETWEEN.join(keys).encode()
            if text.count(_BETWEEN.encode()) == len(keys) - 1:
                return text
    return None


def _as_array(text: bytes) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    # pa.array would import pandas.
    ends = pa.py_buffer(array("q", [0, len(text)]))
    whole = pa.LargeStringArray.from_buffers(1, ends, pa.py_buffer(text))
    return pc.split_pattern(whole, _BETWEEN).values
