"""Hands many strs to Arrow, which hashes and sorts them far sooner than Python fetches them from memory.

They go as one text. That is cheap to make and to keep, and needs no import until Arrow is wanted.
"""

from array import array
from collections.abc import Collection, Iterable
from contextlib import suppress
from operator import countOf
from typing import Any

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

_BETWEEN = "\0"


def join(keys: Collection[Any]) -> bytes | None:
    """Join the keys, if they are strs and `split` would give the same ones back."""
    if countOf(map(type, keys), str) == len(keys):
        with suppress(UnicodeEncodeError):  # Arrow has no place for a lone surrogate.
            text = _BETWEEN.join(keys).encode()
            if text.count(_BETWEEN.encode()) == len(keys) - 1:
                return text
    return None


def split(text: bytes) -> list[str]:
    return text.decode().split(_BETWEEN)


def as_array(text: bytes) -> Any:
    # pa.array would import pandas.
    ends = pa.py_buffer(array("q", [0, len(text)]))
    whole = pa.LargeStringArray.from_buffers(1, ends, pa.py_buffer(text))
    return pc.split_pattern(whole, _BETWEEN).values


def numbered(arrays: Iterable[Any]) -> tuple[Any, Any]:
    """Return the different strs, in the order in which they came, and each str's place among those."""
    encoded = pa.concat_arrays(list(arrays)).dictionary_encode()
    return encoded.dictionary, np.from_dlpack(encoded.indices)


def in_order(strs: Any) -> tuple[Any, Any]:
    """Sort as Python would, since UTF-8 keeps the order of code points. Also return where each was."""
    order = pc.sort_indices(strs)
    return strs.take(order), np.from_dlpack(order)
