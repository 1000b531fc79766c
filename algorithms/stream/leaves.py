"""The jobs that cut an input into leaves of so many rows, and shrink each.

The rule: a leaf is the same rows however the input was split, so a seed repeats on any engine.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import minihop

from ..common.space import Array, Space
from ..common.summary import Summary
from ..kernels.threads import each
from .scheme import Scheme


class CountRows(minihop.Job):
    depends_on_splits = True

    def batch_mapper(self, points: Array) -> Iterator[tuple[int | None, tuple[int, ...]]]:
        yield self.context.position, points.shape


@dataclass
class Rows:
    """Part of a leaf, on its way to the rest. As a summary it would be three times the size."""

    points: Array
    weights: Array | None
    moments: Array | None

    def __getitem__(self, rows: slice) -> Rows:
        return Rows(*(None if column is None else column[rows] for column in vars(self).values()))  # type: ignore[arg-type]

    def summary(self, space: Space) -> Summary:
        return Summary.of(self.points, self.weights, space, self.moments)


@dataclass
class Leaves(minihop.Job):
    """A leaf that lies within one batch is shrunk by the mapper. The rows of any other meet in a reducer.

    The first and the last leaf may be unfinished, and then their rows are the result.
    """

    scheme: Scheme
    first_rows: dict[int | None, int]  # Of each piece, counted from the start of the stream.
    numbers: range  # Of the leaves.

    depends_on_splits = True  # Through `first_rows`.

    def batch_mapper(self, points: Array) -> Iterator[tuple[int, Summary | Rows]]:
        context, chunk = self.context, self.scheme.chunk
        self.scheme.space.check(points, context)
        rows, first = Rows(points, context.weights, context.moments), self.first_rows[context.position]
        self.first_rows[context.position] += len(points)

        def shrink(number: int) -> list[tuple[int, Summary | Rows]]:
            start = number * chunk - first
            return list(self.reducer(number, [rows[max(0, start) : start + chunk]]))

        for pairs in each(shrink, range(first // chunk, (first + len(points) - 1) // chunk + 1)):
            yield from pairs

    def reducer(self, number: int, values: Iterable[Any]) -> Iterator[tuple[int, Summary | Rows]]:
        parts = list(values)
        if isinstance(parts[0], Rows) and sum(len(part.points) for part in parts) == self.scheme.chunk:
            parts = [
                self.scheme.leaf(Summary.join(part.summary(self.scheme.space) for part in parts), number)
            ]
        for part in parts:
            yield number, part

    def partitioner(self, number: int, n: int) -> int:
        """In order, so that the driver can merge them as it reads."""
        return (number - self.numbers.start) * n // len(self.numbers)
