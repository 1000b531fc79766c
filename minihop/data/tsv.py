"""Writes pairs as `key<TAB>value` lines, for output folders and standard output.

The rule: one pair is one line, and its first tab ends the key. A str is written as it is unless that
would break the rule; then it is written as JSON, as everything else is.
"""

import dataclasses
import json
from collections.abc import Sequence
from typing import Any

from minihop.data.keys import is_numpy_scalar
from minihop.data.order import ordered
from minihop.errors import JobError


def encode_lines(keys: Sequence[Any], values: Sequence[Any]) -> bytes:
    lines = map("{}\t{}\n".format, format_column(keys, "\t\n\r"), format_column(values, "\n\r"), strict=True)
    return "".join(lines).encode(errors="backslashreplace")


def join_values(keys: Sequence[Any], values: Sequence[Any]) -> bytes:
    try:
        return b"".join(values)
    except TypeError:
        raise JobError('for output_format="bytes", every value is bytes') from None


def format_column(column: Sequence[Any], reserved: str) -> Sequence[str]:
    kinds = set(map(type, column))
    if kinds <= {int, float}:
        return list(map(repr, column))
    if kinds == {str} and not any(map("".join(column).__contains__, reserved)):
        return column
    return [_format(item, reserved) for item in column]


def _format(item: Any, reserved: str) -> str:
    if is_numpy_scalar(item) or isinstance(item, bytes):
        item = _plain(item)
    if isinstance(item, str) and not any(map(item.__contains__, reserved)):
        return item
    return repr(item) if type(item) is float else json.dumps(_plain(item), ensure_ascii=False)


def _plain(item: Any) -> Any:
    """Convert to the types that JSON has."""
    if hasattr(item, "tolist"):
        item = item.tolist()
    if item is None or isinstance(item, str | int | float):
        return item
    if isinstance(item, bytes):
        return item.decode(errors="backslashreplace")
    if isinstance(item, set | frozenset):
        members = list(item)
        item = ordered(members, members)
    if isinstance(item, list | tuple):
        return list(map(_plain, item))
    if isinstance(item, dict):
        return {_format(key, ""): _plain(value) for key, value in item.items()}
    if dataclasses.is_dataclass(item):
        return {field.name: _plain(getattr(item, field.name)) for field in dataclasses.fields(item)}
    return str(item)
