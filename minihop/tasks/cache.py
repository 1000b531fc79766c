"""Keeps the parsed batches of cached inputs in a worker, from one job to the next.

The rule: every reader gets the batches as they were parsed. Those past the budget go to disk.
"""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

lazy import cloudpickle

from minihop.data.spool import Spool
from minihop.inputs.base import Batch, Piece


@dataclass
class _Kept:
    """One cached input's share of this worker."""

    pieces: dict[int, list[Batch | int]] = field(default_factory=dict)  # A batch, or its place in `spool`.
    splits: dict[bytes, list[Piece]] = field(default_factory=dict)
    spool: Spool = field(default_factory=Spool)
    nbytes: int = 0


class Cache(Protocol):
    def pieces(self, cache: str, packed: bytes) -> list[Piece]:
        return pickle.loads(packed)  # type: ignore[no-any-return]

    def batches(self, cache: str, number: int, piece: Piece, tolerate: int) -> Iterator[Batch]: ...


class BatchCache(Cache):
    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.inputs: dict[str, _Kept] = {}

    def pieces(self, cache: str, packed: bytes) -> list[Piece]:
        splits = self.inputs.setdefault(cache, _Kept()).splits
        return splits.get(packed) or splits.setdefault(packed, super().pieces(cache, packed))

    def batches(self, cache: str, number: int, piece: Piece, tolerate: int) -> Iterator[Batch]:
        """Yield the batches of a cached input's piece, and read it only if this worker never has."""
        kept = self.inputs.setdefault(cache, _Kept())
        if number in kept.pieces:
            for entry in kept.pieces[number]:
                yield pickle.loads(kept.spool[entry]) if isinstance(entry, int) else entry
            return
        entries: list[Batch | int] = []
        try:
            for batch in piece.batches(tolerate):
                entries.append(self._keep(kept, batch))
                yield batch
            kept.pieces[number] = entries
        finally:
            if number not in kept.pieces:  # Half a piece is no use.
                kept.nbytes -= sum(entry.nbytes for entry in entries if isinstance(entry, Batch))

    def forget(self, is_dropped: Callable[[str], bool]) -> None:
        self.inputs = {name: kept for name, kept in self.inputs.items() if not is_dropped(name)}

    def _keep(self, kept: _Kept, batch: Batch) -> Batch | int:
        if batch.mutable or batch.nbytes + sum(other.nbytes for other in self.inputs.values()) > self.budget:
            return kept.spool.append(cloudpickle.dumps(batch, protocol=5))
        kept.nbytes += batch.nbytes
        return batch
