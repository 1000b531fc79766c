"""Python objects as an input: a list, or an input that the user writes."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from minihop.data.codec import Codec
from minihop.data.spool import Extent
from minihop.errors import InputError, Unsupported
from minihop.inputs.base import Batch, NewPath, Piece, Source, spans

# An item may stand for minutes of work, so even a short list is spread over several workers.
_SPLITS = 8
_LONGEST_SPLIT = 1_000_000
_LONGEST_PIECE = 10_000


def items(values: Iterable[Any], *, splits: int | None = None) -> Source:
    """A list as an input, cut into `splits` map tasks. The key is the index; a batch is a list."""
    if splits is not None and splits < 1:
        raise ValueError(f"splits is 1 or more, not {splits}")
    return _Items(values if isinstance(values, list | range) else list(values), splits)


class Input(Source):
    """The base of an input of your own. It travels to the workers as a job does.

    class Squares(minihop.Input):
        def pieces(self):
            return [range(0, 500), range(500, 1000)]

        def read(self, piece):
            return ((number, number**2) for number in piece)
    """

    @abstractmethod
    def pieces(self) -> Iterable[Any]:
        """Describe each map task's share. It should fit in memory; each counts alike toward progress."""

    @abstractmethod
    def read(self, piece: Any) -> Iterable[tuple[Any, Any]]:
        """Yield the piece's (key, value) records, in a worker. It must give the same ones each time."""

    def splits(self, new_path: NewPath) -> list[list[Piece]]:
        return [[_UserPiece(self, piece)] for piece in self.pieces()]


@dataclass
class _Items(Source):
    values: Sequence[Any]
    count: int | None

    def splits(self, new_path: NewPath) -> list[list[Piece]]:
        total = len(self.values)
        if not total:
            return []
        count = min(total, self.count or _SPLITS * -(-total // (_SPLITS * _LONGEST_SPLIT)))
        codec, path = Codec(), new_path()
        splits: list[list[_ItemsPiece]] = []
        for index in range(count):
            bounds = spans(total * (index + 1) // count, _LONGEST_PIECE, total * index // count)
            splits.append([self._write(codec, path, start, stop) for start, stop in bounds])
        pieces = [piece for split in splits for piece in split]
        item_size = max(1, sum(piece.extent.size for piece in pieces) // total)
        for piece in pieces:  # Items count alike, so that progress is their share.
            piece.size = item_size * len(piece.indexes)
        return [list(split) for split in splits]

    def _write(self, codec: Codec, path: str, start: int, stop: int) -> "_ItemsPiece":
        try:
            block = codec.encode(self.values[start:stop])
        except Unsupported as error:
            raise InputError(f"the input list has {error}") from None
        return _ItemsPiece(range(start, stop), Extent.append(path, block), codec)


@dataclass
class _ItemsPiece(Piece):
    indexes: range
    extent: Extent
    codec: Codec

    def batches(self, tolerate: int) -> Iterator[Batch]:
        (values,) = self.codec.decode(self.extent.read())
        yield Objects(self.indexes, values, self.size, "the input list, item")


@dataclass
class _UserPiece(Piece):
    source: Input
    piece: Any
    size = 1 << 16  # Enough for progress to move within a piece.

    def batches(self, tolerate: int) -> Iterator[Batch]:
        records = list(self.source.read(self.piece))
        keys, values = [key for key, _ in records], [value for _, value in records]
        yield Objects(keys, values, self.size, f"{type(self.source).__name__}, key")


@dataclass
class Objects(Batch):
    """Records that are Python objects already. A mapper could change them, so the cache keeps a copy."""

    keys: Sequence[Any]
    values: list[Any]
    size: int
    label: str
    nbytes = 0
    mutable = True

    def __len__(self) -> int:
        return len(self.values)

    def data(self) -> list[Any]:
        return self.values

    def records(self, start: int, stop: int) -> Iterable[tuple[Any, Any]]:
        return zip(self.keys[start:stop], self.values[start:stop], strict=True)

    def locate(self, index: int) -> str:
        return f"{self.label} {self.keys[index]!r}"
