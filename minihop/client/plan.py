"""Turns whatever the user gave as an input into the splits of a job."""

import os
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from minihop.inputs.base import MB, Piece, Site, Source
from minihop.inputs.items import items
from minihop.protocol.limits import MOST_SPLITS
from minihop.protocol.messages import Split
from minihop.shipping.parcel import Packer


@dataclass(eq=False)
class Cached(Source):
    """What `engine.cache` returns: an input that workers parse once, and keep until it is released."""

    name: str
    planned: list[list[Piece]]
    names: list[str] | None  # Of its columns, if it is points that have them.
    needs: Source | None  # An earlier job's output, which must last as long.
    finalizer: "weakref.finalize[Any, Any]" = field(init=False)

    def release(self) -> None:
        self.finalizer()

    def splits(self, site: Site) -> list[list[Piece]]:
        if not self.finalizer.alive:
            raise ValueError("this cached input was released")
        return self.planned


def as_source(source: Any) -> Source:
    if isinstance(source, Source):
        return source
    if isinstance(source, str | bytes | os.PathLike):
        raise TypeError(
            f"say how to read {source!r}: wrap it in minihop.text, minihop.rows or minihop.points"
        )
    if getattr(source, "ndim", None) == 2:
        from minihop.inputs.points import points

        return points(source)
    if isinstance(source, Iterable) and not isinstance(source, Mapping):
        return items(source)
    raise TypeError(f"an input is a list or what minihop.text and its like return, not {source!r:.80}")


def plan(source: Any, site: Site, packer: Packer) -> list[Split]:
    splits: list[Split] = []
    position = 0
    for name, given in source.items() if isinstance(source, Mapping) else [(None, source)]:
        if not isinstance(name, str | None):
            raise TypeError(f"a dict stands for named inputs, and {name!r} is no name; pass list(d.items())")
        first, cache = position, given.name if isinstance(given, Cached) else None
        planned = as_source(given).splits(site)
        if len(planned) > MOST_SPLITS:
            raise ValueError(f"{len(planned):,} splits are more than {MOST_SPLITS:,}; raise split_size")
        for pieces in planned:
            size = sum(piece.size for piece in pieces)
            packed = packer.pack(pieces, "the input")
            where = list(pieces[0].owners), pieces[0].kept
            splits.append(Split(packed, size, name, position, cache, position - first, *where))
            position += len(pieces)
    return splits


def default_reducers(splits: list[Split], combines: bool) -> int:
    """Never a matter of workers. At least two, so that a job which assumes one fails early. Then many,
    because a small partition is reduced within the processor's cache, and a large one not even in memory."""
    size = sum(split.size for split in splits)
    wanted = max(2, min(32, size // (4 * MB)), min(1024, size // (64 * MB if combines else 4 * MB)))
    return 1 << wanted.bit_length() - 1
