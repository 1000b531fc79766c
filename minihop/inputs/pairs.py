"""An earlier job's blocks of pairs, read as records."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

lazy import pyarrow as pa

from minihop.data.codec import Codec
from minihop.inputs.base import Batch, Piece
from minihop.inputs.items import Objects

EARLIER = "an earlier job's output"


@dataclass(eq=False, repr=False)
class PairBlocks(Piece):
    """One partition of a kept output. The tasktracker that has it hands the worker its `blocks`."""

    codec: Codec
    size: int
    owners: tuple[str, ...]
    kept: tuple[str, str] | None
    blocks: Iterable[bytes] = ()

    def batches(self, tolerate: int) -> Iterator[Batch]:
        return (pair_batch(block, self.codec) for block in self.blocks)


class Pairs(Objects):
    def data(self) -> Any:
        return list(zip(self.keys, self.values, strict=True))


class _Lines(Objects):
    def data(self) -> Any:
        return pa.array(self.values, pa.string())


_FORMS: dict[str, type[Objects]] = {"pairs": Pairs, "text": _Lines, "items": Objects}


def pair_batch(block: bytes, codec: Codec, name: str = EARLIER, form: str = "pairs") -> Batch:
    """The `form` is what a `batch_mapper` gets."""
    keys, values = codec.decode(block)
    return _FORMS[form](keys, values, len(block), f"{name}, key")
