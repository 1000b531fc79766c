"""Makes one batch of the points of many small files. A job that iterates pays for each batch in each pass.

The rule: the rows keep their order, and each can still say which file and line it came from.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, groupby
from typing import Any

import numpy as np

from minihop.inputs.base import MB, Batch, Piece, group
from minihop.inputs.tables.arrays import Points

_JOINED_SIZE = MB


def joined(split: list[Piece]) -> list[Piece]:
    return [
        _Pieces(pieces, sum(piece.size for piece in pieces), pieces[0].owners) if pieces[1:] else pieces[0]
        for pieces in group(split, _JOINED_SIZE)
    ]


@dataclass
class _Pieces(Piece):
    pieces: list[Piece]
    size: int
    owners: tuple[str, ...]

    def batches(self, tolerate: int) -> Iterator[Batch]:
        batches: Iterable[Any] = (batch for piece in self.pieces for batch in piece.batches(tolerate))
        for _, alike in groupby(batches, _kind):
            while parts := list(_some(alike)):
                yield _Batches(parts) if parts[1:] else parts[0]


def _some(batches: Iterator[Points]) -> Iterator[Points]:
    """Go by their memory, since a small file may be compressed."""
    held = 0
    for batch in batches:
        yield batch
        if (held := held + batch.values.nbytes + batch.places.nbytes) >= _JOINED_SIZE:
            return


def _kind(batch: Points) -> object:
    return batch.values.dtype, batch.weights is None, batch.moments is None


class _Batches(Points):
    """Its parts have been checked, and each keeps its own places."""

    def __init__(self, parts: list[Points]) -> None:
        self.values = np.concatenate([part.values for part in parts])
        self.weights = None if parts[0].weights is None else np.concatenate([it.weights for it in parts])
        self.moments = None if parts[0].moments is None else np.concatenate([it.moments for it in parts])
        self.origins = [part.places for part in parts]
        self.starts = list(accumulate(map(len, parts), initial=0))
        self.size = sum(part.size for part in parts)
        self.nbytes = sum(it.nbytes for it in self._frozen()) + sum(it.nbytes for it in self.origins)
        self.bad = []
        for part, start in zip(parts, self.starts, strict=False):
            before = start + len(self.bad)
            self.bad += [replace(it, index=before + it.index) for it in part.bad]

    @cached_property
    def keys(self) -> Sequence[int]:
        return [key for places in self.origins for key in places.kept_keys()]

    def locate(self, index: int) -> str:
        places = self.origins[part := bisect_right(self.starts, index) - 1]
        return places.where(places.kept_keys()[index - self.starts[part]])
