"""How keys sort, and whatever a job's `sort_key` or `value_sort_key` returns.

The rule: `rank` defines the order. A quicker way is taken only where it gives the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count
from numbers import Number
from operator import eq
from types import NoneType
from typing import Any

lazy import numpy as np

from minihop.data.keys import ALREADY_CANONICAL, columns_of, is_numpy_scalar, leaves_of

_KINDS: tuple[type, ...] = NoneType, Number, str, bytes
_NUMBERS, _ONLY_LESS = 1, 6  # Places in the order.
_PLAIN = ALREADY_CANONICAL | {float, bool}
_FEW = 20_000  # So many tuples are sorted sooner as they are than by columns.


def rank(item: Any) -> tuple[float, Any]:
    """Make items of any types comparable: None, then numbers, NaN, str, bytes, tuples and the rest."""
    if is_numpy_scalar(item):
        item = item.item()
    if isinstance(item, tuple):
        return 4, tuple(map(rank, item))
    place = _place_of(type(item))  # type: ignore[arg-type]
    if place == _NUMBERS and item != item:
        return _NUMBERS + 0.5, 0
    return place, _ByLess(item) if place == _ONLY_LESS else item


@cache
def _place_of(kind: Any) -> int:
    if kind.__eq__ is object.__eq__ and kind is not NoneType:
        return _ONLY_LESS
    return next((place for place, base in enumerate(_KINDS) if issubclass(kind, base)), 5)


@dataclass
class _ByLess:
    """An object that defines just `<`. In a tuple it needs `==` too, or a tie would end the comparison."""

    item: Any

    def __lt__(self, other: _ByLess) -> Any:
        return self.item < other.item

    def __eq__(self, other: Any) -> bool:
        return not (self < other or other < self)


def ordered(items: Sequence[Any], by: Sequence[Any]) -> list[Any]:
    """Sort `items` by the matching entries of `by`, which need not be keys."""
    kinds, leaves = leaves_of(by)
    # NaN spoils a sort.
    is_plain = kinds <= _PLAIN and (float not in kinds or all(map(eq, leaves, leaves, strict=True)))
    return list(map(items.__getitem__, sorting(by) if is_plain else _sorting_by_rank(by)))


def sorting(entries: Sequence[Any]) -> list[int]:
    """Return the indexes that put canonical keys in order, stably, as `rank` would."""
    try:  # Where Python can compare the entries it agrees with `rank`, and is faster.
        if len(entries) > _FEW and (columns := columns_of(entries)):
            return _sorting_by_columns(columns)
        return sorted(range(len(entries)), key=entries.__getitem__)
    except TypeError, ValueError:
        return _sorting_by_rank(entries)


def _sorting_by_rank(entries: Sequence[Any]) -> list[int]:
    return sorted(range(len(entries)), key=list(map(rank, entries)).__getitem__)


def _sorting_by_columns(columns: list[list[Any]]) -> list[int]:
    """To compare two tuples is to fetch four objects from memory. So number each column's distinct entries
    in order, and sort the numbers."""
    numbers = []
    for column in reversed(columns):
        number_of = dict(zip(sorted(set(column)), count()))
        numbers.append(np.fromiter(map(number_of.__getitem__, column), np.int32, len(column)))
    return np.lexsort(numbers).tolist()  # type: ignore[no-any-return]
