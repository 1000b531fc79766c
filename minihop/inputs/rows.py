"""Tables as an input: a record is a dict, and a batch is an Arrow RecordBatch.

The rule: no type is guessed from the values, so a row reads the same in a piece of any size.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

lazy import pyarrow as pa

from minihop.errors import InputError
from minihop.inputs.base import Piece, Source
from minihop.inputs.files.file import File
from minihop.inputs.files.lines import TextFile
from minihop.inputs.files.source import Paths
from minihop.inputs.tables import jsonlines
from minihop.inputs.tables.base import Hints, Places, TableBatch, TableSource
from minihop.inputs.tables.columns import Columns, Wanted
lazy from minihop.inputs.tables import delimited, dialect, parquet

_FORMATS = ("csv", "tsv", "jsonl", "parquet")


def rows(
    *paths: Paths,
    format: str | None = None,
    columns: Wanted | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    footer: bool | None = None,
    decimal: str | None = None,
    types: Mapping[Any, type] | None = None,
    split_size: int | None = None,
    encoding: str | None = None,
) -> Source:
    """The rows of CSV, TSV, JSON Lines or Parquet files, compressed or not.

    A `mapper` gets a key (the byte offset; in Parquet, the row's index) and a dict; a `batch_mapper` gets
    an Arrow RecordBatch. CSV has a header unless `header=False`, and its values are str unless `types`
    says otherwise, as in `types={"price": float}`.
    """
    if format not in (None, *_FORMATS):
        raise ValueError(f"format is one of {', '.join(_FORMATS)}, not {format!r}")
    if not all(kind in (int, float, str) for kind in (types or {}).values()):
        raise ValueError(f"types maps a column to int, float or str, unlike {types!r}")
    return Rows(
        paths, split_size, Hints(delimiter, header, decimal, encoding, footer), format, columns, types or {}
    )


class Rows(TableSource):
    def __init__(
        self,
        paths: Iterable[Paths],
        split_size: int | None,
        hints: Hints,
        format: str | None,
        wanted: Wanted | None,
        types: Mapping[Any, type],
    ) -> None:
        delimiter = hints.delimiter or ("\t" if format == "tsv" else None)
        super().__init__(paths, split_size, replace(hints, delimiter=delimiter))
        self.format, self.wanted, self.types = format, wanted, types

    def format_of(self, file: File) -> str:
        return "csv" if self.format == "tsv" else self.format or super().format_of(file)

    def cut_file(self, file: File, format: str, piece_size: int) -> Iterator[Piece]:
        if format == "csv":
            return self._delimited(file, piece_size)
        if format == "npy":
            raise InputError(f"{file.name} is a numpy array; read it with minihop.points")
        if self.types:
            raise InputError(f"{file.name} carries its own types; types= is for CSV")
        if format == "jsonl":
            return jsonlines.pieces(TextFile.of(file, self.hints.encoding), self.wanted, piece_size)
        columns = parquet.columns(file)
        positions = columns.find(self.wanted)
        names = [columns.names[position] for position in positions]
        return parquet.pieces(file, names, partial(_Table, columns.keys(positions)), piece_size)

    def columns_of(self, file: File) -> Columns | None:
        """None is for a file with no rows."""
        if (format := self.format_of(file)) == "parquet":
            return parquet.columns(file)
        text = TextFile.of(file, self.hints.encoding)
        if format == "jsonl":
            return jsonlines.columns(text)
        return found.columns if (found := dialect.sniff(text, self.hints, numeric=False)) else None

    def _delimited(self, file: File, piece_size: int) -> Iterator[Piece]:
        if found := dialect.sniff(TextFile.of(file, self.hints.encoding), self.hints, numeric=False):
            columns = found.columns
            given = {position: kind for name, kind in self.types.items() for position in columns.find(name)}
            types = {position: given.get(position, str) for position in columns.find(self.wanted)}
            finish = partial(_Table, columns.keys(list(types)))
            yield from delimited.pieces(found, types, self.hints, finish, piece_size)


class _Table(TableBatch):
    def __init__(self, names: list[str], table: Any, places: Places) -> None:
        arrays = [part.chunk(0) if part.num_chunks == 1 else part.combine_chunks() for part in table.columns]
        self.batch = pa.RecordBatch.from_arrays(arrays, names)
        super().__init__(places, self.batch.nbytes)

    def __len__(self) -> int:
        return len(self.batch)

    def data(self) -> Any:
        return self.batch

    def records(self, start: int, stop: int) -> Iterable[tuple[int, dict[str, Any]]]:
        return zip(self.keys[start:stop], self.batch[start:stop].to_pylist(), strict=True)
