"""Finds a smaller input on which a mistake still shows."""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations

from minihop.testing.records import Records

_FEW = 7  # Records, of which every choice can be tried.


def shrunk[T](given: Records, look: Callable[[Records], T | None], found: T) -> tuple[Records, T]:
    """Leave out ever shorter runs of records, for as long as the mistake still shows."""
    length = max(1, len(given.records) // 2)
    while True:
        start = 0
        before = len(given.records)
        while start < len(given.records):
            fewer = replace(given, records=given.records[:start] + given.records[start + length :])
            if fewer.records and (still := look(fewer)):
                given = fewer
                found = still
            else:
                start += length
        if length == 1 and len(given.records) == before:
            break
        length = max(1, min(length, len(given.records)) // 2)
    if len(given.records) > _FEW:
        return given, found
    for size in range(1, len(given.records) - 1):
        for records in combinations(given.records, size):
            if still := look(fewer := replace(given, records=list(records))):
                return fewer, still
    return given, found
