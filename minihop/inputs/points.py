"""Numbers as an input: a record is a point, and a batch is an (n, d) numpy array.

The rule: which columns are coordinates is never guessed. All of them are, or the user says which.
"""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

from minihop.errors import InputError
from minihop.inputs.base import MB, Piece, Site, Source, checked_split_size, plan
from minihop.inputs.files.file import File
from minihop.inputs.files.lines import TextFile
from minihop.inputs.files.source import Paths
from minihop.inputs.streams.base import Stream
from minihop.inputs.streams.endless import Endless
from minihop.inputs.tables.base import Hints, TableSource
from minihop.inputs.tables.columns import Column, Columns, Wanted
lazy from minihop.inputs.tables import arrays, delimited, dialect, parquet, weighted
lazy from minihop.inputs.tables.arrays import Matrix, Stored
lazy from minihop.inputs.tables.handover import Given
lazy from minihop.inputs.tables.joined import joined

_ROW_ID = re.compile(
    r"(.*[ _.-])?id|id[ _.-].*|(?-i:.*[a-z]I[dD])|index|idx|row([ _]?(id|no|num|number))?|n[or]\.?|#"
    r"|unnamed: 0|__index_level_\d+__",  # These two are pandas'.
    re.IGNORECASE,
)
_LABEL = re.compile(r"(.*[ _.-])?(label|class)|labels|target|cluster|category", re.IGNORECASE)
_THE_ARRAY = "the array"
# In a piece. Short numbers take several times their text, first as a table and then as rows.
_LONGEST_TEXT = 6 * MB


class PointSource(Source):
    names: list[str] | None = None  # Of the coordinates, where the input has them. `splits` fills it in.

    def joined(self, split: list[Piece]) -> list[Piece]:
        return joined(split)


def points(
    *sources: Any,
    columns: Wanted | None = None,
    weights: Any = None,
    delimiter: str | None = None,
    header: bool | None = None,
    footer: bool | None = None,
    decimal: str | None = None,
    split_size: int | None = None,
    encoding: str | None = None,
) -> PointSource:
    """The points in text, .npy or Parquet files, or in one array, list of rows or DataFrame.

    A `batch_mapper` gets a read-only (n, d) array; a `mapper` gets a key (the row's index; in text, its
    byte offset) and one row. `columns` are names, indexes from 0, or positions from 1 such as "1-16".
    `weights` is a column, or, beside an array, an (n,) array. Given what `minihop.follow` returns, it is
    an input without an end, for `engine.portions`.
    """
    hints = Hints(delimiter, header, decimal, encoding, footer)
    is_stream = len(sources) == 1 and isinstance(sources[0], Stream)
    if is_stream and footer:
        raise ValueError("a stream has no last row, and so no footer")
    if is_stream or all(map(_is_paths, sources)):
        if not _is_column(weights):
            raise ValueError("the weights of points in files are one of their columns: give its name")
        files = _Files([str(sources[0])] if is_stream else sources, split_size, hints, columns, weights)
        return _Followed(sources[0], files) if is_stream else files
    if len(sources) > 1:
        raise ValueError("points takes files or one array; join several arrays with numpy.vstack")
    return _InMemory(sources[0], columns, weights, checked_split_size(split_size))


def _is_paths(source: Any) -> bool:
    if isinstance(source, list | tuple) and source:
        return all(isinstance(path, str | os.PathLike) for path in source)
    return isinstance(source, str | os.PathLike | Iterator)


def _is_column(weights: Any) -> bool:
    return weights is None or isinstance(weights, str | Integral)


class _Chooser:
    """Chooses the columns of each table of an input in turn, so that they all agree with the first."""

    def __init__(self, wanted: Wanted | None, weights: Column | None, precedent: dict[str, Any]) -> None:
        self.wanted, self.weights = wanted, weights
        self.weighted = weights is not None
        self.precedent = precedent  # The first table with its dimension, and the first header.

    @property
    def names(self) -> list[str] | None:
        header: list[str] | None = self.precedent.get("header")
        return header and header[: len(header) - self.weighted]

    def choose(self, columns: Columns, typed: bool) -> tuple[list[int], list[str]]:
        """Give the positions of the coordinates and then of the weights, and the labels of all these.

        In a `typed` table a column that is not numbers has no good rows, so no worker needs to try.
        """
        weight = [] if self.weights is None else columns.find(self.weights)
        if len(weight) > 1:
            raise InputError(f"the weights are one column, not {self.weights!r}")
        positions = [position for position in columns.find(self.wanted) if position not in weight]
        if self.wanted is None:
            _refuse_to_guess(columns, positions)
        if not positions:
            raise InputError(f"{columns.source} has no column left for coordinates")
        source, dimension = self.precedent.setdefault("first", (columns.source, len(positions)))
        if len(positions) != dimension:
            raise InputError(
                f"{columns.source} has {len(positions)} coordinates but {source} has {dimension}; "
                "choose the same ones in each with columns= or --columns"
            )
        positions += weight
        if any(columns.names):
            labels = [columns.labels[position] for position in positions]
            if labels != (header := self.precedent.setdefault("header", labels)):
                positions = columns.find(header)
        for position in columns.not_numbers.keys() & positions if typed else ():
            raise InputError(f"{columns.source}: {_holds(columns, position)}; choose columns of numbers")
        return positions, [columns.labels[position] for position in positions]


def _holds(columns: Columns, position: int) -> str:
    return f"column {columns.labels[position]} holds {columns.not_numbers[position]}"


def _refuse_to_guess(columns: Columns, positions: list[int]) -> None:
    doubts = {}
    for position in positions:
        name = columns.names[position]
        if position in columns.not_numbers:
            doubts[position] = _holds(columns, position)
        elif _LABEL.fullmatch(name):
            doubts[position] = f"column {columns.labels[position]} looks like a label"
        elif position in columns.fractional:
            continue
        elif _ROW_ID.fullmatch(name) or (position == 0 and not name and any(columns.names)):
            doubts[position] = f"column {columns.labels[position]} looks like a row id"
        elif position == columns.counter:
            doubts[position] = f"column {columns.labels[position]} counts up like a row id"
    if doubts:
        remedy = "no other column is left, so check delimiter=, decimal=, header= and columns="
        if others := [position for position in positions if position not in doubts]:
            value = columns.spell(others)
            remedy = f"to use the others, pass columns={value!r} or --columns {shlex.quote(value)}"
        if not columns.not_numbers.keys() & doubts.keys():
            remedy = f"to use all, name them all: {columns.spell(positions)!r:.100}; {remedy}"
        if columns.source == _THE_ARRAY:
            remedy = f"wrap it in minihop.points; {remedy}"
        raise InputError(f"{columns.source}: {', and '.join(list(doubts.values())[:3])}; {remedy}")


class _Files(TableSource, PointSource):
    def __init__(
        self,
        paths: Iterable[Paths],
        split_size: int | None,
        hints: Hints,
        wanted: Wanted | None,
        weights: Column | None,
    ) -> None:
        super().__init__(paths, split_size, hints)
        self.wanted, self.weights = wanted, weights
        options = {"columns": wanted, "weights": weights} | vars(hints)
        self.reading = ", ".join(f"{name}={it!r}" for name, it in options.items() if it is not None)

    def splits(self, site: Site) -> list[list[Piece]]:
        splits = super().splits(site)
        self.names = _Chooser(self.wanted, self.weights, self.precedent).names
        return splits

    def needs_precedent(self) -> bool:
        return not self.precedent

    def has_columns(self) -> bool:
        return "header" in self.precedent or (self.hints.header is False and "first" in self.precedent)

    def cut_file(self, file: File, format: str, piece_size: int) -> Iterator[Piece]:
        readers = {"csv": self._delimited, "npy": self._npy, "parquet": self._parquet}
        if format not in readers:
            raise InputError(f"{file.name} is JSON; save the points as CSV, .npy or Parquet")
        return readers[format](file, _Chooser(self.wanted, self.weights, self.precedent), piece_size)

    def _delimited(self, file: File, chooser: _Chooser, piece_size: int) -> Iterator[Piece]:
        text = TextFile.of(file, self.hints.encoding)
        return self.cut_text(text, text, chooser, piece_size)

    def cut_text(self, head: TextFile, text: TextFile, chooser: _Chooser, piece_size: int) -> Iterator[Piece]:
        """The `head` shows the layout. It is the text itself, or the start of its stream."""
        if dimension := weighted.dimension_of(head):
            if chooser.weighted:
                raise InputError(f"{text.file.name} has its weights, after each m; name no column for them")
            positions, _ = chooser.choose(Columns.unnamed(text.file.name, dimension), typed=False)
            yield from weighted.pieces(text, dimension, positions, piece_size)
        elif found := dialect.sniff(head, self.hints, numeric=True):
            positions, labels = chooser.choose(found.columns, typed=False)
            finish = partial(arrays.from_table, labels, chooser.weighted)
            types: dict[int, type] = dict.fromkeys(positions, float)
            found = found if text is head else replace(found, text=text, start=0)
            yield from delimited.pieces(found, types, self.hints, finish, min(piece_size, _LONGEST_TEXT))

    def _parquet(self, file: File, chooser: _Chooser, piece_size: int) -> Iterator[Piece]:
        columns = parquet.columns(file)
        positions, _ = chooser.choose(columns, typed=True)
        finish = partial(arrays.from_table, columns.keys(positions), chooser.weighted)
        return parquet.pieces(file, [columns.names[position] for position in positions], finish, piece_size)

    def _npy(self, file: File, chooser: _Chooser, piece_size: int) -> Iterator[Piece]:
        matrix = Matrix.of_npy(file)
        positions, labels = chooser.choose(Columns.unnamed(file.name, matrix.shape[1]), typed=True)
        weights = (matrix, positions.pop()) if chooser.weighted else None
        return Stored(matrix, positions, weights, labels).pieces(file.path, piece_size)


class _Followed(Endless, PointSource):
    def __init__(self, stream: Stream, files: _Files) -> None:
        super().__init__(stream)
        self.files, self.reading = files, files.reading

    def body_of(self, head: TextFile) -> int:
        found = None if weighted.dimension_of(head) else dialect.sniff(head, self.files.hints, numeric=True)
        return found.start if found else 0

    def cut(self, head: TextFile, text: TextFile) -> list[list[Piece]]:
        chooser = _Chooser(self.files.wanted, self.files.weights, {})
        splits = plan(
            partial(self.files.cut_text, head, text, chooser), text.file.size, self.files.split_size
        )
        self.names = chooser.names
        return splits


@dataclass(eq=False, repr=False)
class _InMemory(PointSource):
    data: Any
    wanted: Wanted | None
    weights: Any
    split_size: int | None

    def splits(self, site: Site) -> list[list[Piece]]:
        given, weights = Given(self.data, _THE_ARRAY), None
        chooser = _Chooser(self.wanted, self.weights if _is_column(self.weights) else None, {})
        positions, labels = chooser.choose(given.columns, typed=True)
        self.names = chooser.names
        if chooser.weighted:
            weights = given.write([positions.pop()], site.new_path()), 0
        elif self.weights is not None:
            apart = Given(self.weights, "the weights")
            if apart.data.shape != (given.count, 1) or apart.columns.not_numbers:
                raise InputError(f"the weights are one number for each of the {given.count} points")
            weights, labels = (apart.write([0], site.new_path()), 0), [*labels, "of weights"]
        matrix = given.write(positions, site.new_path())
        stored = Stored(matrix, list(range(len(positions))), weights, labels)
        return plan(partial(stored.pieces, None), matrix.file.size, self.split_size, site.pieces)
