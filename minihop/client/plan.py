"""Turns whatever the user gave as an input into the splits of a job."""

import itertools
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Any

from minihop.client.kept import Held
from minihop.client.sampling import deal, rounds_for, spread
from minihop.inputs.base import MB, Piece, Site, Source
from minihop.inputs.items import items
from minihop.protocol.limits import MOST_SPLITS
from minihop.protocol.work import Split
from minihop.shipping.parcel import Packer
lazy from minihop.inputs.points import points


@dataclass(eq=False)
class Cached(Held):
    """What `engine.cache` returns: an input that workers parse once, and keep until it is released."""

    name: str
    planned: list[list[Piece]]
    names: list[str] | None  # Of its columns, if it is points that have them.
    needs: Source | None  # An earlier job's output, which must last as long.
    packer: Packer  # With its notes on the pieces...

    @cached_property
    def packed(self) -> list[bytes]:  # ... which are packed once, for all the jobs that will read them.
        return [self.packer.pack(pieces, "the input") for pieces in self.planned]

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
        return points(source)
    if isinstance(source, Iterable) and not isinstance(source, Mapping):
        return items(source)
    raise TypeError(f"an input is a list or what minihop.text and its like return, not {source!r:.80}")


class Plan:
    """With a seed, the splits are launched in a stratified random order. If `site.pieces` asks for small
    pieces, those are also dealt anew among the splits: for an estimate, in `rounds`."""

    def __init__(self, source: Any, site: Site, packer: Packer, seed: int | None, estimate: bool) -> None:
        self.packer = packer
        self.rng = None if seed is None else Random(seed)
        self.splits: list[Split] = []
        self.sampled = False
        self.rounds = self.position = 0
        inputs = source if isinstance(source, Mapping) else {None: source}
        for name, given in inputs.items():
            if not isinstance(name, str | None):
                raise TypeError(f"a dict stands for named inputs, and {name!r} is no name; pass its items")
            planned = as_source(given).splits(site)
            if len(planned) > MOST_SPLITS:
                raise ValueError(f"{len(planned):,} splits are more than {MOST_SPLITS:,}; raise split_size")
            cache = given if isinstance(given, Cached) else None
            deals = bool(site.pieces) and not cache and not any(split[0].kept for split in planned)
            if estimate and deals and len(inputs) == 1 and not site.piped:  # A join of samples is no sample.
                self.rounds = rounds_for(planned)
            self._add(name, cache, planned, deals)
        if self.rng and not self.rounds:
            for turn, index in enumerate(spread(len(self.splits), self.rng)):
                self.splits[index].turn = turn

    def shares(self) -> list[float] | None:
        sizes = [0] * self.rounds
        for split in self.splits if sizes else ():
            sizes[split.turn] += split.size
        total = sum(sizes)
        return [size / total for size in sizes] or None

    def _add(self, name: str | None, cache: Cached | None, planned: list[list[Piece]], deals: bool) -> None:
        first, positions = self.position, itertools.count(self.position)
        hands = [[(next(positions), piece) for piece in split] for split in planned]
        self.position = next(positions)
        turns = [(0, hand) for hand in hands]
        if deals and self.rng:
            self.sampled, turns = True, []
            for _, group in itertools.groupby(hands, lambda hand: hand[0][1].owners):
                splits = list(group)
                turns += enumerate(deal(list(itertools.chain(*splits)), self.rounds or len(splits), self.rng))
        for index, (turn, hand) in enumerate(turns):
            if not hand:
                continue
            places, pieces = [place for place, _ in hand], [piece for _, piece in hand]
            split = Split(
                cache.packed[index] if cache else self.packer.pack(pieces, "the input"),
                size=sum(piece.size for piece in pieces),
                input=name,
                position=places[0],
                cache=cache.name if cache else None,
                cache_position=places[0] - first,
                owners=list(pieces[0].owners),
                kept=pieces[0].kept,
                turn=turn,
                positions=places if deals else None,
            )
            self.splits.append(split)
        if cache:
            self.packer.add_notes_of(cache.packer)


def default_reducers(splits: list[Split], combines: bool) -> int:
    """Never a matter of workers. At least two, so that a job which assumes one fails early. Then many,
    because a small partition is reduced within the processor's cache, and a large one not even in memory."""
    size = sum(split.size for split in splits)
    if combines:  # Its spills are few, so more partitions cost little.
        wanted = max(2, min(64, 4 * size // MB), min(1024, size // (64 * MB)))
    else:
        wanted = max(2, min(1024, size // (4 * MB)))
    return 1 << wanted.bit_length() - 1
