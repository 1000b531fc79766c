"""Hands many strs to Arrow, which hashes and sorts them far sooner than Python fetches them from memory.

They go as one text, in which each ends with a NUL. In Arrow's arrays they keep it: then the text is the
array's data as it stands, and the order is the same, since no character is less.
"""

from collections.abc import Collection, Iterable
from contextlib import suppress
from operator import countOf
from typing import Any

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

_END = "\0"


def join(keys: Collection[Any]) -> bytes | None:
    """Join the keys, if they are strs and `split` would give the same ones back."""
    if countOf(map(type, keys), str) == len(keys):
        with suppress(UnicodeEncodeError):  # Arrow has no place for a lone surrogate.
            text = (_END.join(keys) + _END).encode()
            if len(text) - np.count_nonzero(np.frombuffer(text, np.uint8)) == len(keys):
                return text
    return None


def split(text: bytes) -> list[str]:
    return text.decode().split(_END)[:-1]


def numbered(texts: Iterable[bytes]) -> tuple[Any, Any]:
    """Return an array of the different strs, in the order in which they came, and each str's place in it."""
    text = b"".join(texts)
    bounds = np.append(0, np.flatnonzero(np.frombuffer(text, np.uint8) == 0) + 1)
    strs = pa.LargeStringArray.from_buffers(len(bounds) - 1, pa.py_buffer(bounds), pa.py_buffer(text))
    encoded = strs.dictionary_encode()
    return encoded.dictionary, np.from_dlpack(encoded.indices)


def in_order(strs: Any) -> tuple[Any, Any]:
    """Sort as Python would, since UTF-8 keeps the order of code points. Also return where each was."""
    order = pc.sort_indices(strs)
    return strs.take(order), np.from_dlpack(order)


def text_of(strs: Any) -> bytes:
    """What `join` would make of the strs in an array."""
    _, offsets, data = strs.buffers()
    bounds = np.frombuffer(offsets, np.int64)[strs.offset :]
    return bytes(data[bounds[0] : bounds[len(strs)]])
