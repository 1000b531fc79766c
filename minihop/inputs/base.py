"""The contract between an input and the engine.

    Source --splits()--> split = [Piece, ...] --batches()--> Batch --records()--> (key, value)
           on the client                      in a worker

The rule: splits, pieces and batches are fixed by the input alone, never by the number of workers.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Protocol

MB = 1 << 20

# A piece is read into memory whole, so it stays this small however large the splits are.
LARGEST_PIECE = 32 * MB


class Site(Protocol):
    """What an input may ask of the engine while it is being cut."""

    engine: object
    shared: bool  # Whether every host sees the submitter's files at the same paths.
    remote: bool  # Whether the workers may be on other hosts.

    pieces: int  # If the input will be sampled, about how many pieces to cut it into. Else 0.
    piped: bool  # The input sets it, if some of it came through a pipe.

    def new_path(self) -> str:
        """A path for a temporary file, which the engine will remove."""

    def hosts(self) -> dict[str, str]:
        """One tasktracker of each host that is there now."""

    def owners(self, host: str) -> list[str]:
        """The tasktrackers on a host, or on all for "*"."""

    def call_on(self, calls: list[tuple[str | None, Callable[[], Any]]]) -> list[Any]:
        """Call each function in a worker, of the tasktracker beside it if any. They return plain data."""


@dataclass(frozen=True)
class BadRecord:
    """A record that was left out of its batch. `index` counts the batch's records, bad ones included."""

    index: int
    message: str


class Batch(ABC):
    """Consecutive records of one piece. It can be pickled, which is how the cache overflows to disk."""

    size: int  # The bytes of input behind these records. Progress is measured in them.
    nbytes: int  # The memory that the batch holds on to.
    mutable = False  # Whether a mapper could change it. If not, the cache hands it out again as it is.
    weights: Any = None
    moments: Any = None
    bad: Sequence[BadRecord] = ()
    counters: Mapping[str, int] = MappingProxyType({})  # What reading it adds to the job's.

    @abstractmethod
    def __len__(self) -> int:
        """The number of records, without the bad ones."""

    @abstractmethod
    def data(self) -> Any:
        """All the records, as a `batch_mapper` gets them."""

    @abstractmethod
    def records(self, start: int, stop: int) -> Iterable[tuple[Any, Any]]:
        """Some of the records, as a `mapper` gets them."""

    @abstractmethod
    def locate(self, index: int) -> str:
        """Say where a record is, such as "a.txt, line 7". Only errors ask, so it may be slow."""

    def size_of(self, count: int) -> int:
        """The part of `size` that the first `count` records stand for."""
        return self.size * count // len(self)


class Piece(ABC):
    """A stretch of input. It is pickled to a worker, so it says where the data is and holds none."""

    size: int  # About the sum of its batches' sizes. Over a whole input, never less than that sum.
    path: str | None = None
    owners: tuple[str, ...] = ()  # If any, the only tasktrackers that can read it.
    kept: tuple[str, str] | None = None  # If it is an earlier job's output: its name, and the attempt's.

    @abstractmethod
    def batches(self, tolerate: int) -> Iterator[Batch]:
        """Read the piece. Up to `tolerate` bad records go in a batch's `bad`; more raise InputError."""


class Source(ABC):
    """Anything that a job can read."""

    reading = ""  # The options that decide what its records are, for a position to be checked against.

    @abstractmethod
    def splits(self, site: Site) -> list[list[Piece]]:
        """Cut the input into the work of one map task each, in input order."""

    def joined(self, split: list[Piece]) -> list[Piece]:
        """Make fewer pieces of a split's small ones, if their batches can be joined."""
        return split


def default_split_size(total: int) -> int:
    """Two splits for a toy input, so that a job which assumes one fails early; else a multiple of eight,
    which divides evenly among two, four or eight workers. Fewer splits combine better than many."""
    count = 2 if total < MB // 4 else 8 * -(-total // (8 * LARGEST_PIECE))
    return max(1, -(-total // count))


def checked_split_size(split_size: int | None) -> int | None:
    if split_size is not None and (not isinstance(split_size, int) or split_size < 1):
        raise ValueError(f"split_size is a whole number of bytes, 1 or more, not {split_size!r}")
    return split_size


def plan(
    cut: Callable[[int], Iterable[Piece]],
    total: int,
    split_size: int | None,
    pieces: int = 0,
    least: int = 1024,
) -> list[list[Piece]]:
    """Make the splits of an input of `total` bytes. `cut` gives its pieces, given their size."""
    split_size = split_size or default_split_size(total)
    longest = min(LARGEST_PIECE, max(least, -(-total // pieces))) if pieces else LARGEST_PIECE
    pieces_per_split = -(-split_size // longest)  # Whole, or the leftovers would make another split.
    return group(cut(-(-split_size // pieces_per_split)), split_size)


def spans(total: int, longest: int, start: int = 0) -> Iterator[tuple[int, int]]:
    """Cut range(start, total) into the fewest spans of about equal length, none longer than `longest`."""
    length = total - start
    count = -(-length // longest)
    for index in range(count):
        yield start + length * index // count, start + length * (index + 1) // count


def group(pieces: Iterable[Piece], split_size: int) -> list[list[Piece]]:
    """Gather consecutive pieces into splits. A piece joins the split in which most of it fits."""
    splits: list[list[Piece]] = []
    room = 0
    for piece in pieces:
        if not splits or room * 2 <= piece.size or piece.owners != splits[-1][0].owners:
            splits.append([])
            room = split_size
        splits[-1].append(piece)
        room -= piece.size
    return splits
