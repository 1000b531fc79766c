"""Cuts a delimited file into pieces of whole rows, and parses them with pyarrow.

The rule: pyarrow alone judges a row. Text that it refuses is halved until the bad rows stand alone,
so clean text is parsed once, and a row reads the same whatever piece it is in.
"""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import pyarrow as pa
from pyarrow import csv
lazy import pyarrow.compute as pc

from minihop.inputs.base import MB, Batch, Piece
from minihop.inputs.files.encoding import not_valid
from minihop.inputs.files.lines import Chunk, TextFile
from minihop.inputs.files.pieces import TextPiece, line_spans
from minihop.inputs.tables.base import Finish, Hints, LinePlaces, Places
from minihop.inputs.tables.dialect import THOUSANDS, Dialect
from minihop.inputs.tables.syntax import Syntax
from minihop.inputs.tables.totals import TOTALS_ROW, Totals

_ARROW_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64()}
_FOOT = 1 << 16  # Bytes at the end of a file, in which a row of totals is looked for.
_LARGEST_SHEET = 32 * MB  # A larger file is not from a spreadsheet, and is not worth adding up.


def pieces(
    dialect: Dialect, types: dict[int, type], hints: Hints, finish: Finish, piece_size: int
) -> Iterator[Piece]:
    """Cut a file, to be read as tables of the columns at the positions in `types`."""
    text, labels = dialect.text, dialect.columns.labels
    numeric = [position for position, kind in types.items() if kind is not str]
    decimal = hints.decimal or dialect.decimal(numeric)
    parser = _Parser(
        text,
        dialect.syntax,
        dialect.start,
        dialect.width,
        labels,
        types,
        decimal,
        finish,
        Totals(dialect.sample) if hints.footer is None else None,
        bool(hints.footer),
    )
    bounds: Iterable[tuple[int, int]] = line_spans(text, piece_size)
    if text.splittable and _has_quote(text, dialect.start):
        ends = {chunk.offset + len(chunk.data) for chunk in parser.stream(piece_size) if chunk.data}
        bounds = pairwise(sorted({0, *ends, text.file.size}))
    for start, stop in bounds:
        yield TextPiece(stop - start, text, start, parser.stream, parser.parse)


def _has_quote(text: TextFile, start: int) -> bool:
    with text.file.open() as (stream, _):
        stream.seek(start)
        return any(b'"' in data for data in iter(partial(stream.read, MB), b""))


@dataclass
class _Parser:
    text: TextFile
    syntax: Syntax
    start: int
    width: int
    labels: list[str]
    types: dict[int, type]
    decimal: str
    finish: Finish
    totals: Totals | None  # Unless the user has said...
    has_footer: bool  # ... whether the last row is to be left out.

    def stream(self, length: int = 8 * MB) -> Iterator[Chunk]:
        return self.syntax.realign(map(self._below_header, self.text.chunks(length)))

    def parse(self, chunk: Chunk, tolerate: int) -> Batch:
        chunk = self._below_header(chunk)
        places = LinePlaces(chunk, tolerate, self.syntax.starts)
        has_totals = self._is_last(chunk) and (self.has_footer or self._ends_in_totals(chunk))
        try:
            table = self._table(chunk.data, in_blocks=b'"' not in chunk.data)
        except ValueError:
            table = None
        # A row of only delimiters would look like a gap.
        if table is None or has_totals or _has_gaps(table.column(0)):
            rows = self.syntax.rows(chunk.data)
            rows = rows[:-1] if has_totals else rows
            if has_totals and not self.has_footer:
                places.reject(len(rows), TOTALS_ROW)
            table = pa.concat_tables([self._table(b""), *self._sift(rows, 0, places)])
        return self.finish(table, places)

    def _ends_in_totals(self, chunk: Chunk) -> bool:
        if not self.totals or not (last := self._last_cells(chunk.data)):
            return False
        may_add_up = self.text.has_first_line and self.text.file.size <= _LARGEST_SHEET
        return self.totals.is_labelled(last) or (
            may_add_up and self.totals.adds_up(last, partial(self._sums, last))
        )

    def _is_last(self, chunk: Chunk) -> bool:
        """Whether only blank rows follow it."""
        if chunk.is_last or not self.text.splittable:
            return chunk.is_last
        file, end = self.text.file, chunk.offset + len(chunk.data)
        return file.size - end < _FOOT and bool(self.syntax.blank_rows.fullmatch(file.read(end, _FOOT)))

    def _last_cells(self, data: bytes) -> list[str] | None:
        """Those of the last row, if it is one whole line."""
        foot = data[-_FOOT:]
        end = len(foot.rstrip(b" \t\r\n" + self.syntax.delimiter.encode()))
        start = max(foot.rfind(b"\n", 0, end), foot.rfind(b"\r", 0, end)) + 1
        line = foot[start:].splitlines()[0] if end else b""
        cells = self.syntax.cells(line.decode(self.text.chunk_encoding, "replace"))
        return cells if len(cells) == self.width and line.count(b'"') % 2 == 0 else None

    def _sums(self, last: list[str], positions: list[int]) -> list[float]:
        """Add up some columns of the whole file. There are no sums if they are not all numbers."""
        mark = "," if any("," in last[position] for position in positions) else self.decimal
        adder = replace(self, types=dict.fromkeys(positions, float), decimal=mark)
        try:
            parts = [
                [pc.sum(column).as_py() or 0 for column in adder._table(chunk.data).columns]
                for chunk in self.stream()
            ]
        except ValueError:
            return []
        return [sum(column) for column in zip(*parts, strict=True)]

    def _below_header(self, chunk: Chunk) -> Chunk:
        above = self.start - chunk.offset
        return replace(chunk, data=chunk.data[above:], offset=self.start) if above > 0 else chunk

    def _table(self, data: bytes, in_blocks: bool = False) -> pa.Table:
        """Parse whole rows. Blocks fit the processor's cache, but must not end in a quote or a long row."""
        if self.text.chunk_encoding != "utf-8" and not data.isascii():
            data = data.decode(self.text.chunk_encoding).encode()
        if not data or data.startswith(codecs.BOM_UTF8):  # pyarrow refuses the one and drops the other.
            data = b"\n" + data
        data = self.syntax.unpadded(data)
        types = {str(position): _ARROW_TYPES[kind] for position, kind in self.types.items()}
        types |= {str(position): pa.null() for position in range(len(self.labels), self.width)}
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(
                column_names=[str(position) for position in range(self.width)],
                block_size=max(MB, 4096 * self.width) if in_blocks else len(data) + 1,
                use_threads=False,
            ),
            csv.ParseOptions(delimiter=self.syntax.delimiter, newlines_in_values=not in_blocks),
            csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                include_missing_columns=True,
                null_values=[""],
                decimal_point=self.decimal,
            ),
        )
        return table.select(range(len(self.types)))

    def _sift(self, rows: list[bytes], first: int, places: Places) -> Iterator[pa.Table]:
        """Yield the good rows as tables, and reject the others. `first` is the index of rows[0]."""
        try:
            yield self._table(b"".join(rows))
            return
        except ValueError as error:
            if len(rows) == 1:
                places.reject(first, self._problem(rows[0], error))
                return
        half = len(rows) // 2
        yield from self._sift(rows[:half], first, places)
        yield from self._sift(rows[half:], first + half, places)

    def _problem(self, row: bytes, error: ValueError) -> str:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            return not_valid(self.text.encoding)
        cells = self.syntax.cells(row.decode(self.text.chunk_encoding, "replace"))
        column = re.search(r"column #(\d+)", str(error))
        if len(cells) != self.width or not column:
            return (
                f"{len(cells)} fields where the other rows have {self.width}, "
                f"with {self.syntax.delimiter!r} as the delimiter; mend the row"
            )
        position = int(column[1])
        cell = cells[position][:40]
        if position not in self.types:
            return f"{cell!r} stands after the last column; mend the row"
        holds = f"column {self.labels[position]} holds {cell!r}"
        if THOUSANDS.fullmatch(cell):
            return f"{holds}, which has a thousands separator; save the numbers without one"
        if self.types[position] is int:
            return f"{holds}, which is not a 64-bit whole number; correct it"
        hint = f" with {self.decimal!r} as the decimal mark (see decimal=)" if set(cell) & set(".,") else ""
        return f"{holds}, which is not a number{hint}; correct it"


def _has_gaps(column: pa.ChunkedArray) -> bool:
    if column.null_count or column.type != pa.string():
        return bool(column.null_count)
    return bool(pc.min(pc.binary_length(pc.ascii_trim_whitespace(column))).as_py() == 0)
