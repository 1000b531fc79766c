"""The hierarchical scheme: each chunk of rows is shrunk to a leaf, and a full level is shrunk into the next.

The rule: a tree never changes. More rows make a new one, which depends on the rows and the scheme alone:
not on how they were handed over, nor on who looked meanwhile.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate

import numpy as np

import minihop

from ..common.passes import Passes
from ..common.space import Array
from ..common.summary import NO_POINTS, Summary
from ..kernels.threads import each
from .leaves import CountRows, Leaves
from .scheme import Scheme

_MOST_PARTS = 64  # In the tail, before they are joined.
_LEAVES_AT_ONCE = 8


@dataclass(frozen=True)
class Tree:
    scheme: Scheme
    dimension: int = 0
    rows: int = 0
    levels: tuple[Summary, ...] = ()
    tail: tuple[Summary, ...] = ()  # The rows since the last leaf.

    @property
    def room(self) -> int:
        """The rows that would finish the next leaf."""
        return self.scheme.chunk - self.rows % self.scheme.chunk

    def of_dimension(self, dimension: int) -> Tree:
        if self.dimension not in (0, dimension):
            raise minihop.InputError(
                f"the points have {dimension} dimensions and the earlier ones {self.dimension}; "
                "choose the same columns for both"
            )
        scheme = self.scheme.sized(dimension)
        if not scheme.k <= scheme.size <= scheme.chunk // 2:
            raise minihop.InputError(
                f"the summary size is {scheme.size:,}, k is {scheme.k:,} and a chunk is {scheme.chunk:,}; "
                "make the summary at least k, and a chunk at least twice the summary"
            )
        return replace(self, scheme=scheme, dimension=dimension)

    def with_input(self, passes: Passes) -> Tree:
        counts, tree = Counter[int | None](), self
        for position, (count, dimension) in passes.run(CountRows()):
            counts[position] += count
            tree = tree.of_dimension(dimension)
        if not counts:
            return tree
        *starts, stop = accumulate(counts.values(), initial=tree.rows)
        numbers = range(tree.rows // tree.scheme.chunk, (stop - 1) // tree.scheme.chunk + 1)
        job = Leaves(tree.scheme, dict(zip(counts, starts, strict=True)), numbers)
        for _, part in passes.run(job, reducers=min(len(numbers), max(8, len(counts)), 256)):
            tree = (
                tree._with_leaf(part)
                if isinstance(part, Summary)
                else tree.with_rows(part.summary(tree.scheme.space))
            )
        return tree

    def with_array(self, points: Array) -> Tree:
        """Do what `with_input` does, with no job, for finite points that are in this process."""
        tree = self.of_dimension(points.shape[1])
        scheme = tree.scheme

        def leaf(number: int) -> Summary:
            start = number * scheme.chunk - self.rows
            return scheme.leaf(Summary.of(points[start : start + scheme.chunk], None, scheme.space), number)

        while len(rest := points[tree.rows - self.rows :]):
            if tree.tail or len(rest) < scheme.chunk:
                tree = tree.with_rows(Summary.of(rest[: tree.room].astype(np.float64), None, scheme.space))
            else:
                first, count = tree.rows // scheme.chunk, min(_LEAVES_AT_ONCE, len(rest) // scheme.chunk)
                tree = reduce(Tree._with_leaf, each(leaf, range(first, first + count)), tree)
        return tree

    def with_rows(self, rows: Summary) -> Tree:
        """Add at most `room` rows."""
        tail, number = (*self.tail, rows), self.rows // self.scheme.chunk
        if len(rows) == self.room:
            return self._with_leaf(self.scheme.leaf(Summary.join(tail), number))
        return replace(
            self, rows=self.rows + len(rows), tail=(Summary.join(tail),) if len(tail) > _MOST_PARTS else tail
        )

    def summary(self) -> Summary:
        """All that has come, oldest first."""
        parts = [self.scheme.aged(level, sum(map(len, self.tail))) for level in reversed(self.levels)]
        parts += [self.scheme.faded(Summary.join(self.tail))] if self.tail else []
        if not any(part.weights.any() for part in parts):
            raise minihop.InputError(NO_POINTS)
        return Summary.join(parts)

    def _with_leaf(self, leaf: Summary) -> Tree:
        scheme, number = self.scheme, self.rows // self.scheme.chunk
        levels, rising = [scheme.aged(level, scheme.chunk) for level in self.levels], leaf
        for height in range(len(levels) + 1):
            level = Summary.join([*levels[height : height + 1], rising])
            if scheme.appends:
                level = scheme.merge(level, number, 1)
            is_full = len(level) >= scheme.chunk and height + 2 != scheme.levels
            levels[height : height + 1] = [level[np.arange(0)] if is_full else level]
            if not is_full:
                break
            rising = scheme.merge(level, number, height + 1)
        return replace(self, rows=self.rows + self.room, levels=tuple(levels), tail=())
