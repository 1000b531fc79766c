"""Points as numpy arrays: the batch that every format ends in, and arrays that lie in files.

The rule: a batch of points is read-only, C-contiguous and finite, and is copied only to make it so.
"""

import math
import mmap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from minihop.errors import InputError
from minihop.inputs.base import MB, Batch, Piece, spans
from minihop.inputs.files.file import File
from minihop.inputs.tables.base import Places, TableBatch

Array = NDArray[Any]
NUMBER_KINDS = "biuf"

# A map holds a file descriptor, so all the cached pieces of a file share one.
_maps: WeakValueDictionary[File, mmap.mmap] = WeakValueDictionary()


class Points(TableBatch):
    """`labels` name the columns of `values`, and then the weights."""

    def __init__(
        self,
        values: Array,
        weights: Array | None,
        labels: list[str],
        places: Places,
        moments: Array | None = None,
    ) -> None:
        values = np.ascontiguousarray(values, float_type(values.dtype))
        weights = None if weights is None else np.ascontiguousarray(weights, np.float64)
        with np.errstate(all="ignore"):  # One sum finds any NaN or infinity, with no array of flags.
            clean = np.isfinite(values.sum()) and (weights is None or _fit_weights(weights).all())
        if not clean:
            good = _reject(values, weights, labels, places)
            values = values[good]
            weights, moments = (None if array is None else array[good] for array in (weights, moments))
        self.values, self.weights, self.moments = values, weights, moments
        super().__init__(places, sum(array.nbytes for array in self._frozen() if array.flags.owndata))

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._frozen()

    def _frozen(self) -> list[Array]:
        arrays = [array for array in (self.values, self.weights, self.moments) if array is not None]
        for array in arrays:
            array.flags.writeable = False
        return arrays

    def __len__(self) -> int:
        return len(self.values)

    def data(self) -> Array:
        return self.values.view()  # The flags and the shape of a view are the mapper's own.

    def records(self, start: int, stop: int) -> Iterable[tuple[int, Array]]:
        return zip(self.keys[start:stop], self.values[start:stop], strict=True)


def float_type(dtype: np.dtype[Any]) -> type:
    return np.float32 if (dtype.kind, dtype.itemsize) == ("f", 4) else np.float64


def _fit_weights(weights: Array) -> Array:
    return (weights >= 0) & (weights < np.inf)


def _reject(values: Array, weights: Array | None, labels: list[str], places: Places) -> Array:
    """Reject the rows that are not fit to be points, and give a mask of the others."""
    fit = np.isfinite(values)
    if weights is not None:
        fit = np.column_stack([fit, _fit_weights(weights)])
    good: Array = np.asarray(fit.all(axis=1))
    indexes = places.kept()
    for row in np.flatnonzero(~good):
        column = int(fit[row].argmin())
        is_weight = weights is not None and column == values.shape[1]
        value = weights[row] if weights is not None and is_weight else values[row, column]
        found = "is empty or NaN" if np.isnan(value) else f"holds {value}"
        needed = "a finite weight of 0 or more" if is_weight else "a finite number"
        places.reject(indexes[row], f"column {labels[column]} {found}; put {needed} there")
    return good


def from_table(labels: list[str], weighted: bool, table: Any, places: Places) -> Batch:
    """Turn Arrow's columns into rows. If `weighted`, the last column is the weights."""
    values = np.empty((len(table), len(labels) - weighted))
    weights = np.empty(len(table)) if weighted else None
    targets = [*values.T, *([] if weights is None else [weights])]
    start = 0
    for part in table.to_batches(max(256, MB // 8 // len(labels))):  # Its rows stay in the processor's cache.
        for target, column in zip(targets, part.columns, strict=True):
            if column.type != "float64":
                column = column.cast("float64", safe=False)
            # to_numpy makes NaN of a null, but it imports pandas, which takes longer than a parse.
            target[start : start + len(part)] = (
                column.to_numpy(zero_copy_only=False)
                if column.null_count
                else np.frombuffer(column.buffers()[1] or b"", np.float64, len(part), 8 * column.offset)
            )
        start += len(part)
    return Points(values, weights, labels, places)


@dataclass
class Matrix:
    """A 2-D array that lies in a file."""

    file: File
    offset: int
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    order: Literal["C", "F"] = "C"

    @classmethod
    def of_npy(cls, file: File) -> Matrix:
        npy: Any = np.lib.format
        try:
            with file.open() as (stream, _):
                read = (
                    npy.read_array_header_1_0
                    if npy.read_magic(stream) == (1, 0)
                    else npy.read_array_header_2_0
                )
                (shape, by_column, dtype), offset = read(stream), stream.tell()
            if dtype.kind in NUMBER_KINDS and file.size < offset + math.prod(shape) * dtype.itemsize:
                raise ValueError("it is cut short")
        except (ValueError, EOFError) as error:
            raise InputError(f"{file.name} is not a whole .npy file of numbers ({error})") from None
        if dtype.kind not in NUMBER_KINDS:
            raise InputError(f"{file.name} holds {dtype}; save a plain array of real numbers")
        shape = two_dimensional(np.broadcast_to(0, shape), file.name).shape
        return cls(file, offset, shape, dtype, "F" if by_column else "C")

    def rows(self, start: int, stop: int) -> Array:
        """Map the rows if the file is on this host, and else fetch just those."""
        count, width = self.shape
        if self.file.is_here():
            with self.file.open() as (_, raw):
                if (mapped := _maps.get(self.file)) is None:
                    mapped = _maps[self.file] = mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ)
            return np.ndarray(self.shape, self.dtype, mapped, self.offset, order=self.order)[start:stop]
        rows = np.empty((stop - start, width), self.dtype, self.order)
        stretches = (
            {start * width: rows}
            if self.order == "C"
            else {n * count + start: rows[:, n] for n in range(width)}
        )
        with self.file.open() as (stream, _):
            for first, cells in stretches.items():
                stream.seek(self.offset + first * self.dtype.itemsize)
                cells[...] = np.frombuffer(stream.read(cells.nbytes), self.dtype).reshape(cells.shape)
        return rows


def two_dimensional(array: Array, source: str) -> Any:
    if array.ndim not in (1, 2):
        raise InputError(f"{source} has the shape {array.shape}; points are (rows, columns), so reshape it")
    return array if array.ndim == 2 else array[:, None]


@dataclass
class Stored:
    """Points in files: some columns of one matrix, and perhaps one column of another for their weights."""

    matrix: Matrix
    positions: list[int]
    weights: tuple[Matrix, int] | None
    labels: list[str]

    def pieces(self, path: str | None, piece_size: int) -> Iterator[Piece]:
        count, width = self.matrix.shape
        row_size = width * self.matrix.dtype.itemsize
        for start, stop in spans(count, -(-piece_size // row_size)):
            yield _Slice((stop - start) * row_size, self, start, stop, path)


@dataclass
class _Slice(Piece):
    size: int
    stored: Stored
    start: int
    stop: int
    path: str | None

    def batches(self, tolerate: int) -> Iterator[Batch]:
        stored, rows = self.stored, (self.start, self.stop)
        values = stored.matrix.rows(*rows)
        if stored.positions != list(range(values.shape[1])):
            values = values.take(stored.positions, axis=1)
        weights = stored.weights[0].rows(*rows)[:, stored.weights[1]] if stored.weights else None
        places = Places(stored.matrix.file.name, self.size, tolerate, range(self.start, self.stop))
        yield Points(values, weights, stored.labels, places)
