"""Reads JSON Lines.

The rule: a record is exactly what `json.loads` makes of its line. pyarrow's reader would guess types
from the lines around it, and so from the split size.
"""

import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

lazy import pyarrow as pa

from minihop.errors import InputError
from minihop.inputs.base import MB, Piece
from minihop.inputs.files.encoding import not_valid
from minihop.inputs.files.lines import Chunk, TextFile
from minihop.inputs.files.pieces import text_pieces
from minihop.inputs.tables.base import LinePlaces, TableBatch
from minihop.inputs.tables.columns import Columns, Wanted, check_width

_LINE = re.compile(rb"(?<![^\r\n])[ \t]*+[^\r\n]+")
# Levels of objects and arrays. Real records have tens, and at twice this Python cannot pickle one.
DEEPEST = 200
_TOO_DEEP = f"nested deeper than the limit of {DEEPEST} levels; flatten the record"


def pieces(text: TextFile, wanted: Wanted | None, piece_size: int) -> Iterator[Piece]:
    parse = partial(_Objects, names=None if wanted is None else _names(text, wanted))
    return text_pieces(text, piece_size, parse)


def columns(text: TextFile) -> Columns | None:
    """The keys of the first objects, if there are any."""
    sample = next(text.chunks(MB))
    names = _keys(_Objects(sample, len(sample.data), None).values)
    return Columns(f"the start of {text.file.name}", names) if sample.data.strip() else None


def _names(text: TextFile, wanted: Wanted) -> dict[str, str] | None:
    """Map the wanted columns to keys of the first objects: a slip would give a column of None."""
    if not (found := columns(text)):
        return None
    positions = found.find(wanted)
    return {
        name: found.names[position] for name, position in zip(found.keys(positions), positions, strict=True)
    }


def _keys(values: list[dict[str, Any]]) -> list[str]:
    return list({key: None for value in values for key in value})


def _starts(data: bytes) -> Iterator[int]:
    return (line.start() for line in _LINE.finditer(data))


def _is_too_deep(line: bytes, value: Any) -> bool:
    if line.count(b"[") + line.count(b"{") <= DEEPEST:
        return False
    level = [value]
    for _ in range(DEEPEST):
        inside = (item for it in level for item in (it.values() if type(it) is dict else it))
        if not (level := [item for item in inside if type(item) in (dict, list)]):
            return False
    return True


class _Objects(TableBatch):
    mutable = True

    def __init__(self, chunk: Chunk, tolerate: int, names: dict[str, str] | None) -> None:
        places, encoding = LinePlaces(chunk, tolerate, _starts), chunk.file.chunk_encoding
        self.values: list[dict[str, Any]] = []
        for index, line in enumerate(line for line in chunk.data.splitlines() if line.strip(b" \t")):
            try:
                if (is_long := len(line) > 2 * DEEPEST) and line.startswith(b"["):
                    raise ValueError("it is a list")  # Perhaps of all the records, and costly to parse.
                value = json.loads(line.decode(encoding))
                if not isinstance(value, dict):
                    raise ValueError(f"it is a {type(value).__name__}")
                if is_long and _is_too_deep(line, value):
                    raise RecursionError
            except UnicodeError:
                places.reject(index, not_valid(encoding))
            except RecursionError:
                places.reject(index, _TOO_DEEP)
            except ValueError as error:
                why = getattr(error, "msg", error)
                places.reject(index, f"not a JSON object ({why}); write one whole object to a line")
            else:
                self.values.append(
                    value if names is None else {name: value.get(key) for name, key in names.items()}
                )
        super().__init__(places, len(chunk.data))

    def __len__(self) -> int:
        return len(self.values)

    def data(self) -> Any:
        columns, keys = {}, _keys(self.values)
        check_width(self.places.source, len(keys))
        for key in keys:
            try:
                columns[key] = pa.array([value.get(key) for value in self.values])
            except (pa.ArrowException, OverflowError, UnicodeError) as error:
                raise InputError(
                    f"{self.locate(0)} and on: the values of {key!r} fit no one Arrow type ({error}); "
                    "leave it out with columns=, or use a mapper instead of a batch_mapper"
                ) from None
        return pa.record_batch(columns or pa.array(self.values, pa.struct([])))

    def records(self, start: int, stop: int) -> Iterable[tuple[int, dict[str, Any]]]:
        return zip(self.keys[start:stop], self.values[start:stop], strict=True)
