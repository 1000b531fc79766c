"""The weighted-point text of Christopoulos's thesis.

    5 4 m2                   the point (5, 4), with a weight of 2
    5 4 m2 m10 8 m52 32      it stands for points with these sums, and these sums of squares

The rule: a line with no `m` is a point of weight 1.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
lazy import pyarrow.compute as pc

from minihop.inputs.base import MB, Batch, Piece
from minihop.inputs.files.lines import Chunk, TextFile
from minihop.inputs.files.pieces import TextPiece, line_spans
from minihop.inputs.tables.arrays import Array, Points
from minihop.inputs.tables.base import LinePlaces
from minihop.inputs.tables.columns import MOST_COLUMNS

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_WEIGHTED = re.compile(rf"(?:\A|[\r\n])[ \t]*((?:{_NUMBER}[ \t]+)++)[mM]{_NUMBER}(?!\S)".encode())
_ROW = re.compile(r"(?<![^\r\n])[ \t]*[^\s#][^\r\n]*", re.ASCII)  # Neither blank nor a comment.
_LONGEST_PIECE = 4 * MB  # Each word becomes a string before it becomes a number.


def dimension_of(text: TextFile) -> int | None:
    """The number of coordinates, if the file is in this form."""
    sample = next(text.chunks(1 << 16)).data
    found = re.search(rb"\s[mM][-+.\d]", sample) and _WEIGHTED.search(sample)
    # A column of names such as m1, below a header, is no weight.
    if not found or not re.match(rb"\s*[-+.\d#]", sample):
        return None
    return len(found[1].split(maxsplit=MOST_COLUMNS))  # Enough to refuse it by.


def pieces(text: TextFile, dimension: int, positions: list[int], piece_size: int) -> Iterator[Piece]:
    parser = _Parser(dimension, positions)
    for start, stop in line_spans(text, min(piece_size, _LONGEST_PIECE)):
        yield TextPiece(stop - start, text, start, partial(text.chunks, _LONGEST_PIECE), parser.parse)


@dataclass
class _Parser:
    dimension: int
    positions: list[int]

    def parse(self, chunk: Chunk, tolerate: int) -> Batch:
        d, places = self.dimension, LinePlaces(chunk, tolerate, _starts)
        lines = pc.ascii_trim_whitespace(pa.array(_ROW.findall(chunk.data.decode("latin-1")), pa.string()))
        words = pc.ascii_split_whitespace(lines)
        firsts, lengths = np.asarray(words.offsets)[:-1], np.diff(words.offsets)
        is_number = np.asarray(pc.match_substring_regex(words.values, rf"^[mM]?{_NUMBER}$"))
        is_marked = np.asarray(pc.starts_with(words.values, "m", ignore_case=True))
        place = np.arange(len(is_number)) - np.repeat(firsts, lengths)
        is_right = is_number & (is_marked == np.isin(place, [d, d + 1, 2 * d + 1]))
        good = np.isin(lengths, [d, d + 1, 3 * d + 1])
        digits = pc.ascii_ltrim(pc.if_else(is_number, words.values, "0"), "mM")
        is_right &= np.isfinite(numbers := np.asarray(digits.cast("float64")))
        good[np.searchsorted(firsts, np.flatnonzero(~is_right), "right") - 1] = False
        for row in np.flatnonzero(~good).tolist():
            form = f"{d} numbers, then m<weight>, and perhaps m<{d} sums> m<{d} sums of squares>"
            places.reject(row, f"{lines[row].as_py()[:60]!r} is not {form}; mend the row")
        return self._batch(numbers, firsts[good], lengths[good], places)

    def _batch(self, numbers: Array, firsts: Array, lengths: Array, places: LinePlaces) -> Batch:
        d, cells = self.dimension, firsts[:, None] + np.array(self.positions, int)
        points, weights = numbers[cells], np.ones(len(firsts))
        weights[lengths > d] = numbers[firsts[lengths > d] + d]
        labels = [*(str(position + 1) for position in self.positions), "of weights"]
        if not (full := (lengths > d + 1) & (weights > 0)).any():
            return Points(points, weights, labels, places)
        moments = np.stack([points, np.zeros_like(points)], axis=1)
        sums, squares = numbers[cells[full] + d + 1], numbers[cells[full] + 2 * d + 1]
        means = sums / weights[full, None]
        moments[full] = np.stack([means, np.maximum(0, squares - sums * means)], axis=1)
        return Points(points, weights, labels, places, moments)


def _starts(data: bytes) -> Iterator[int]:
    return (row.start() for row in _ROW.finditer(data.decode("latin-1")))
