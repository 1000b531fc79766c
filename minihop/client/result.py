"""What a job gave, on all of its input or on some. It needs no engine, and may outlive it."""

import copy
import os
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from minihop.client.kept import FetchedOutput
from minihop.data.codec import Codec
from minihop.data.output import Output
from minihop.data.spool import Spool
from minihop.data.tsv import encode_lines, join_values
from minihop.protocol.messages import Answer


class Result:
    """Iterates as (key, value) pairs, any number of times: partition by partition, each in key order.

    A snapshot is a Result whose `progress`, the share of the input behind it, is less than 1.
    """

    def __init__(self, blocks: Spool, codec: Codec, answer: Answer, raw_suffix: str | None = None) -> None:
        self._blocks = blocks
        self._codec = codec
        self.raw_suffix = raw_suffix  # Not None if the job writes just its values, as bytes.
        self.progress = answer.progress
        self.counters = answer.counters
        self.skipped = answer.skipped  # What was wrong with each record that `skip_bad` left out.
        self.estimated = answer.estimated  # Whether its numbers are estimates of the final ones.

    @property
    def intervals(self) -> dict[Any, tuple[float, float]]:
        """The 95% confidence interval of each estimate that has one."""
        blocks = map(self._codec.decode, self._blocks) if self.estimated else ()
        pairs = chain.from_iterable(zip(keys, values, strict=True) for keys, values in blocks)
        return {key: (low, high) for key, (_, low, high) in pairs if low is not None}

    def lines(self) -> Iterator[bytes]:
        """Yield the pairs as text, a block at a time. An estimate says in its line that it is one."""
        for keys, values in map(self._codec.decode, self._blocks):
            if self.estimated:
                values = [dict(zip(("estimate", "low", "high"), value, strict=True)) for value in values]
            yield (encode_lines if self.raw_suffix is None else join_values)(keys, values)

    def write(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the pairs as an output folder of one part, which appears whole or not at all."""
        (output := Output.at(os.fspath(folder), overwrite, self.raw_suffix or "")).stage()
        self.publish_in(output)

    def publish_in(self, output: Output) -> None:
        try:
            with output.part("pairs") as part:
                for lines in self.lines():
                    part.write(lines)
            output.publish(["pairs"])
        except BaseException:
            output.discard()
            raise

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return chain.from_iterable(zip(keys, values, strict=True) for keys, values in self.columns())

    def with_blocks(self, blocks: Iterable[bytes]) -> Result:
        other = copy.copy(self)
        other._blocks = Spool(1 << 20)
        for block in blocks:
            other._blocks.append(block)
        return other

    def as_input(self) -> FetchedOutput:
        blocks = [self._codec.encode(*pairs) for pairs in self.columns()] if self.estimated else self._blocks
        return FetchedOutput(blocks, self._codec)

    def columns(self) -> Iterator[list[list[Any]]]:
        """Yield the same pairs some thousands at a time, as a list of keys and a list of values."""
        for keys, values in map(self._codec.decode, self._blocks):
            yield [keys, [value[0] for value in values] if self.estimated else values]

    def __repr__(self) -> str:
        first = list(islice(self, 6))
        pairs = [*map(repr, first[:5]), *["..."] * (len(first) > 5)]
        return f"<Result of {self.progress:.0%} of the input: {', '.join(pairs) or 'no pairs'}>"
