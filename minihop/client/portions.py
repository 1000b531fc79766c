"""Walks through an input a portion at a time, for work that goes on from where it stopped.

The rule: a position resumes only the input that it came from.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from minihop.client.site import EngineSite
from minihop.errors import InputError
from minihop.inputs.base import LARGEST_PIECE, MB, Piece, Site, Source
from minihop.inputs.streams.endless import Endless
from minihop.shipping.parcel import Packer

_PIECES_FOR_A_WORKER = 2  # In one portion. So many fit in its cache.


@dataclass(eq=False, repr=False)
class Portion(Source):
    """An input, until the next portion is asked for. It is false if a stream had nothing new."""

    planned: list[list[Piece]]
    position: Any  # Where the next one begins. It is fit for JSON.
    progress: float | None  # The share of the input so far, if it has an end.
    source: Source

    def __post_init__(self) -> None:
        self.names: list[str] | None = getattr(self.source, "names", None)

    def splits(self, site: Site) -> list[list[Piece]]:
        return self.planned

    def joined(self, split: list[Piece]) -> list[Piece]:
        return self.source.joined(split)

    def __bool__(self) -> bool:
        return bool(self.planned)


def portions(source: Source, position: Any, site: EngineSite) -> Iterator[Portion]:
    if position and position["reading"] != source.reading:
        was = position["reading"] or "no options"
        raise InputError(f"the position to resume from was reached with {was}; use the same, or start afresh")
    walk = (
        source.portions(position, site.new_path)
        if isinstance(source, Endless)
        else _of_splits(source, position, site)
    )
    try:
        for splits, after, progress in walk:
            yield Portion(splits, after | {"reading": source.reading}, progress, source)
            if isinstance(source, Endless):
                site.files.remove()
    finally:
        site.files.remove()


def _of_splits(
    source: Source, position: Any, site: EngineSite
) -> Iterator[tuple[list[list[Piece]], dict[str, Any], float | None]]:
    splits = source.splits(site)
    sizes = [sum(piece.size for piece in split) for split in splits]
    name = _fingerprint(splits, site.files.paths)
    start = position.get("splits", 0) if position else 0
    if position and position["input"] != name:
        raise InputError(
            "the input has changed since the position to resume from was saved, and a position is in one "
            "input; start afresh, and if it is a file that grows, follow it"
        )
    room = _PIECES_FOR_A_WORKER * LARGEST_PIECE * max(1, site.status()["workers"])
    done, held = sum(sizes[:start]), 0
    for stop, size in enumerate(sizes[start:], start + 1):
        held += size
        if stop == len(sizes) or held + sizes[stop] > room:
            done, after = done + held, {"input": name, "splits": stop}
            yield splits[start:stop], after, done / sum(sizes)
            start, held = stop, 0


def _fingerprint(splits: list[list[Piece]], copies: list[str]) -> str:
    """A file is known by its path, size and time. A copy of an array or a pipe is known by its bytes."""
    (packer := Packer(same_process=False)).pack(splits, "the input")
    files = [(path, file.size, file.stamp) for path, file in packer.files.items() if path not in copies]
    checksum = zlib.crc32(ascii((files, [[piece.size for piece in split] for split in splits])).encode())
    for path in copies:
        with open(path, "rb") as copy:
            while data := copy.read(MB):
                checksum = zlib.crc32(data, checksum)
    return f"files with the checksum {checksum:08x}"
