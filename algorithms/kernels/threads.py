"""Spreads a kernel's calls over the cores, where no workers do: in the user's own process.

The rule: the calls are the same on any number of threads, and so are the results.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from operator import iadd

lazy import numba

_STRETCH = 1 << 26  # Points times centres times axes: about a millisecond.
_SHORTEST_STRETCH = 720


def each[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    return list(_results(function, items))


def summed[T, R](function: Callable[[T], R], items: Sequence[T]) -> R:
    """Each result is added to the first as it comes, so the next can have its memory."""
    return reduce(iadd, _results(function, items))


def _results[T, R](function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    is_nested = threading.current_thread().name.startswith(__name__)  # Then the cores are busy already.
    if len(items) < 2 or is_nested or (count := _threads()) < 2:
        yield from map(function, items)
    else:
        with ThreadPoolExecutor(count, __name__) as pool:
            yield from pool.map(function, items)


def stretches(n: int, k: int, d: int) -> list[slice]:
    """Cut n points into calls of a kernel. Reading a point costs as much as comparing it with 48 centres."""
    return slices(n, max(_SHORTEST_STRETCH, k, _STRETCH // ((k + 48) * (d + 2))))


def slices(n: int, length: int) -> list[slice]:
    return [slice(start, start + length) for start in range(0, max(1, n), length)]


def _threads() -> int:
    """The engine's workers and Spark's say one, in the way that BLAS understands."""
    given = os.environ.get("OMP_NUM_THREADS", "")
    return int(given if given.isdecimal() else numba.config.NUMBA_NUM_THREADS)
