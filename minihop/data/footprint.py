"""Estimates the memory behind a column of Python objects, so that buffers can have budgets in bytes.

Measuring every object would cost as much as the job, so a few are measured for the many.
"""

import sys
from collections.abc import Sequence
from itertools import islice
from typing import Any

_SAMPLE = 5
_POINTER = 8
_DEEPEST = 4


def footprint(column: Sequence[Any], depth: int = 0) -> int:
    # An odd step, not to fall in step with a mapper that yields two kinds of pair in turn.
    sample = column[:: len(column) // _SAMPLE | 1]
    return sum(_size(item, depth) for item in sample) * len(column) // max(1, len(sample))


def _size(item: Any, depth: int) -> int:
    kind = type(item)
    if item is None or (kind is int and -5 <= item <= 256):
        return _POINTER  # Python has one of each.
    size = _POINTER + sys.getsizeof(item)
    if kind is str or kind is float or kind is int or depth == _DEEPEST:
        return size
    if kind is list or kind is tuple:
        return size + footprint(item, depth + 1)
    if kind is dict or kind is set or kind is frozenset:
        sample = list(islice(item.items() if kind is dict else item, _SAMPLE))
        return size + footprint(sample, depth + 1) * len(item) // max(1, len(sample))
    if hasattr(kind, "__dataclass_fields__"):
        return size + footprint([getattr(item, name, None) for name in kind.__dataclass_fields__], depth + 1)
    return max(size, getattr(item, "nbytes", 0))  # A view of an array does not own what it shows.
