"""What a job gave, on all of its input or on some. It needs no engine, and may outlive it."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from minihop.client.kept import FetchedOutput
from minihop.data.codec import Codec
from minihop.data.spool import Spool


class Result:
    """Iterates as (key, value) pairs, any number of times: partition by partition, each in key order.

    A snapshot is a Result whose `progress`, the share of the input behind it, is less than 1.
    """

    def __init__(
        self, blocks: Spool, codec: Codec, progress: float, counters: dict[str, int], skipped: list[str]
    ) -> None:
        self._blocks = blocks
        self._codec = codec
        self.progress = progress
        self.counters = counters
        self.skipped = skipped  # What was wrong with each record that `skip_bad` left out.

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return chain.from_iterable(zip(keys, values, strict=True) for keys, values in self.columns())

    def as_input(self) -> FetchedOutput:
        return FetchedOutput(self._blocks, self._codec)

    def columns(self) -> Iterator[list[list[Any]]]:
        """Yield the same pairs some thousands at a time, as a list of keys and a list of values."""
        return map(self._codec.decode, self._blocks)

    def __repr__(self) -> str:
        first = list(islice(self, 6))
        pairs = [*map(repr, first[:5]), *["..."] * (len(first) > 5)]
        return f"<Result of {self.progress:.0%} of the input: {', '.join(pairs) or 'no pairs'}>"
