"""Finds the columns that a user asks for.

The rule: a name comes before a position. An int counts from 0, as in Python; a string of digits
counts from 1, as on a command line.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral

from minihop.errors import InputError

Column = str | int
Wanted = Column | Iterable[Column]

# Arrow keeps an array for each column. A file past this is more likely one that has lost its line ends.
MOST_COLUMNS = 20_000


@dataclass
class Columns:
    source: str  # For messages.
    names: list[str]  # "" for a column without one.
    not_numbers: dict[int, str] = field(default_factory=dict)  # What such a column holds instead.
    asked_as: dict[int, str] = field(default_factory=dict)  # The user's spelling of a name that was found.
    fractional: set[int] = field(default_factory=set)  # Such a column is no id, whatever its name.
    counter: int | None = None  # A column whose first rows count up by one.

    def __post_init__(self) -> None:
        check_width(self.source, len(self.names))

    @classmethod
    def unnamed(cls, source: str, width: int) -> Columns:
        check_width(source, width)  # Before a list is made of that length.
        return cls(source, [""] * width)

    @cached_property
    def labels(self) -> list[str]:
        return [name or str(position + 1) for position, name in enumerate(self.names)]

    def find(self, wanted: Wanted | None) -> list[int]:
        """Give the positions of the wanted columns, in the order asked for. None is all of them."""
        if wanted is None:
            return list(range(len(self.names)))
        parts = [wanted] if isinstance(wanted, str) or not isinstance(wanted, Iterable) else wanted
        positions = [position for part in parts for position in self._find(part)]
        if not positions or len(set(positions)) < len(positions):
            raise InputError(f"{self.source}: choose at least one column and each only once, not {wanted!r}")
        return positions

    def keys(self, positions: list[int]) -> list[str]:
        """Name the columns as the user did, for the keys of a dict, in which one would hide its namesake."""
        keys = [self.asked_as.get(position, self.labels[position]) for position in positions]
        for key, count in Counter(keys).items():
            if count > 1:
                raise self._namesakes(key)
        return keys

    def spell(self, positions: list[int]) -> str:
        """Write a choice of columns so that `find` reads it back."""
        names = [self.names[position] for position in positions]
        plain = all(name and "," not in name and len(self._named[name.casefold()]) == 1 for name in names)
        if plain and (len(names) <= 10 or any(map(str.isdigit, self.names))):
            return ",".join(names)
        chosen = set(positions)
        firsts = [position + 1 for position in positions if position - 1 not in chosen]
        lasts = [position + 1 for position in positions if position + 1 not in chosen]
        return ",".join(f"{a}-{b}" if a < b else str(a) for a, b in zip(firsts, lasts, strict=True))

    @cached_property
    def _named(self) -> dict[str, list[int]]:
        named: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            named.setdefault(name.strip().casefold(), []).append(position)
        return named

    def _find(self, column: Column) -> Iterable[int]:
        width = len(self.names)
        if isinstance(column, Integral) and not isinstance(column, bool) and -width <= int(column) < width:
            return [int(column) % width]
        if isinstance(column, str):
            if alike := self._named.get(column.strip().casefold()):
                found = [position for position in alike if self.names[position] == column] or alike
                if len(found) > 1:
                    raise self._namesakes(column)
                self.asked_as[found[0]] = column.strip()
                return found
            if "," in column:
                return self.find(column.split(","))
            if span := re.fullmatch(r" *(\d+)(?:-(\d+))? *", column):
                first, last = int(span[1]), int(span[2] or span[1])
                if 1 <= first <= last <= width:
                    return range(first - 1, last)
        known = ", ".join(self.labels[:30]) + ", ..." * (width > 30)
        raise InputError(f"{self.source} has no column {column!r}; its {width} columns are {known}")

    def _namesakes(self, name: str) -> InputError:
        return InputError(f"{self.source} has several columns named {name!r}; rename or choose by position")


def check_width(source: str, width: int) -> None:
    if width > MOST_COLUMNS:
        raise InputError(
            f"{source} has too many columns: the limit is {MOST_COLUMNS:,}; "
            "check that each record is a row, not a column"
        )
