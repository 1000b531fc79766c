"""Hands an array in the client's memory over to the workers, through a file.

The rule: it is written once, and is never copied whole on the way.
"""

from typing import Any

import numpy as np

from minihop.errors import InputError
from minihop.inputs.base import MB, spans
from minihop.inputs.files.file import File
from minihop.inputs.tables.arrays import NUMBER_KINDS, Array, Matrix, float_type, two_dimensional
from minihop.inputs.tables.columns import Columns

_SAMPLE_ROWS = 100


class Given:
    """An array, a list of rows or a DataFrame, as the user gave it."""

    def __init__(self, data: Any, source: str) -> None:
        self.is_frame = hasattr(data, "iloc") and data.ndim == 2  # Its columns each have their own type.
        self.data = data if self.is_frame else two_dimensional(_as_array(data, source), source)
        self.count, width = self.data.shape
        self.columns = (
            Columns(source, [*map(str, data.columns)]) if self.is_frame else Columns.unnamed(source, width)
        )
        for position, dtype in enumerate(data.dtypes if self.is_frame else [self.data.dtype] * width):
            if dtype.kind == "O":
                sample = self._take([position])[:_SAMPLE_ROWS, 0]
                if len(words := [cell for cell in sample if isinstance(cell, str)]) * 2 > len(sample):
                    self.columns.not_numbers[position] = f"text such as {words[0][:40]!r}"
            elif dtype.kind == "f" and self.is_frame and (data.iloc[:_SAMPLE_ROWS, position] % 1 > 0).any():
                self.columns.fractional.add(position)
            elif dtype.kind not in NUMBER_KINDS:
                self.columns.not_numbers[position] = f"values of type {dtype}"

    def write(self, positions: list[int], path: str) -> Matrix:
        """Write some of the columns as rows of floats."""
        whole = self._take(positions) if self.is_frame else self.data
        chosen = slice(None) if self.is_frame or positions == self.columns.find(None) else positions
        dtype: np.dtype[Any] = np.dtype(float_type(whole.dtype))
        with open(path, "wb") as file:
            for start, stop in spans(self.count, max(1, 4 * MB // (dtype.itemsize * len(positions)))):
                block = whole[start:stop, chosen]
                try:
                    file.write(np.ascontiguousarray(block, dtype).data)
                except TypeError, ValueError, OverflowError:
                    file.write(self._cell_by_cell(block, start, positions).data)
        return Matrix(File.written(path, self.columns.source), 0, (self.count, len(positions)), dtype)

    def _take(self, positions: list[int]) -> Array:
        return np.asarray(self.data.iloc[:, positions] if self.is_frame else self.data[:, positions])

    def _cell_by_cell(self, block: Array, start: int, positions: list[int]) -> Array:
        floats = np.empty(block.shape)
        for (row, column), cell in np.ndenumerate(block):
            try:
                floats[row, column] = np.nan if str(cell) == "<NA>" else cell
            except TypeError, ValueError, OverflowError:
                label = self.columns.labels[positions[column]]
                raise InputError(
                    f"{self.columns.source}, row {start + row} (counting from 0): "
                    f"column {label} holds {cell!r}, which is not a number; correct it"
                ) from None
        return floats


def _as_array(data: Any, source: str) -> Array:
    if isinstance(data, np.ma.MaskedArray):  # asarray would bring the masked values back.
        return np.where(np.ma.getmaskarray(data), np.nan, np.asarray(data))
    if hasattr(data, "toarray"):
        raise InputError(f"{source} is sparse; points are dense, so pass its toarray()")
    try:
        array = np.asarray(data)
    except ValueError:
        sizes = [len(row) if hasattr(row, "__len__") else None for row in data]
        row = next((index for index, size in enumerate(sizes) if size != sizes[0]), 0)
        raise InputError(
            f"{source}, row {row} (counting from 0): rows differ in shape; give each as many numbers"
        ) from None
    return np.asarray(data, object) if array.dtype.kind == "U" else array  # Not to make text of numbers.
