"""A job's result as the input of later jobs, which is what `Run.output` returns.

The rule: it stays on the tasktrackers, on two of them if the engine may lose one, until it is dropped.
"""

import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from minihop.data.codec import Codec
from minihop.inputs.base import Batch, Piece, Site, Source, plan
from minihop.inputs.files.file import File
from minihop.inputs.pairs import EARLIER, PairBlocks, pair_batch
from minihop.protocol.messages import Part


class Held(Source):
    """An input that the engine holds, until it is released or dropped."""

    finalizer: weakref.finalize[Any, Any]

    def release(self) -> None:
        self.finalizer()


@dataclass(eq=False, repr=False)
class KeptOutput(Held):
    """A `mapper` gets its pairs, and a `batch_mapper` lists of them. `release()` frees it early."""

    name: str
    parts: list[Part]
    codec: Codec
    engine: object  # An engine that nothing refers to closes itself.

    def splits(self, site: Site) -> list[list[Piece]]:
        if not self.finalizer.alive:
            raise ValueError("this output was released")
        if site.engine is not self.engine:
            raise ValueError("a run's output is an input only to jobs on the same engine; use its result()")
        return [
            [PairBlocks(self.codec, part.size, tuple(part.holders), (self.name, part.attempt))]
            for part in self.parts
            if part.size
        ]


@dataclass(eq=False, repr=False)
class FetchedOutput(Source):
    """Pairs that the client has: a result that was fetched, or part of a stream."""

    blocks: Iterable[bytes]
    codec: Codec
    name: str = EARLIER
    form: str = "pairs"

    def release(self) -> None:
        pass

    def splits(self, site: Site) -> list[list[Piece]]:
        with open(path := site.new_path(), "wb") as stream:
            places = [(stream.tell(), stream.write(block)) for block in self.blocks]
        file = File.written(path, self.name)
        return plan(
            lambda _: (_Block(size, file, offset, self.codec, self.form) for offset, size in places),
            file.size,
            None,
        )


@dataclass(eq=False, repr=False)
class _Block(Piece):
    size: int
    file: File
    offset: int
    codec: Codec
    form: str

    def batches(self, tolerate: int) -> Iterator[Batch]:
        yield pair_batch(self.file.read(self.offset, self.size), self.codec, self.file.name, self.form)
