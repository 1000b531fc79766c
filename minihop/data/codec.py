"""Turns columns of keys and values into blocks of bytes, and back.

The rule: a value comes back as the type that went in, or is refused by name. Data is never pickled.
A block is one msgpack call, so thousands of pairs cost one trip into C.
"""

import dataclasses
import importlib
import reprlib
import sys
from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import reduce
from operator import iadd
from typing import Any

import msgpack

from minihop.data.arrays import is_raw, pack_array, unpack_array
from minihop.data.keys import columns_of, is_numpy_scalar, with_any_str
from minihop.errors import JobError, MinihopError, Unsupported


class _Extension(IntEnum):
    """The types that msgpack lacks."""

    TUPLE = 1
    SET = 2
    FROZENSET = 3
    BIG_INT = 4
    COMPLEX = 5
    ARRAY = 6
    SCALAR = 7
    DATACLASS = 8


_COLLECTIONS: dict[type, int] = {
    tuple: _Extension.TUPLE,
    set: _Extension.SET,
    frozenset: _Extension.FROZENSET,
}


class Codec:
    """Encodes and decodes one job's blocks. `types` are the dataclasses that travel with the job.

    The codec travels too: a class that is pickled whole forgets its full name, and this remembers it.
    """

    def __init__(self, types: Iterable[type] = (), stand_ins: bool = False) -> None:
        self.stand_ins = stand_ins  # For a reader without the job's code: make up the classes that it lacks.
        self.names = {kind: _name_of(kind) for kind in types}
        self.types = {name: kind for kind, name in self.names.items()}

    def encode(self, *columns: Sequence[Any]) -> bytes:
        try:
            return self._pack([[_transpose(column) for column in columns]])
        except (RecursionError, ValueError) as error:
            raise Unsupported(
                f"a value that contains itself, or is too deep or too large ({error})"
            ) from None

    @staticmethod
    def join(blocks: Sequence[bytes]) -> bytes:
        """Make one block of several from `encode`. A block is an array of slices; theirs have one each."""
        header = msgpack.Packer(buf_size=8).pack_array_header(len(blocks))
        return b"".join([header, *(memoryview(block)[1:] for block in blocks)])

    def decode(self, block: bytes) -> list[list[Any]]:
        try:
            return [
                reduce(iadd, map(_untranspose, slices)) for slices in zip(*self._unpack(block), strict=True)
            ]
        except ValueError as error:
            raise MinihopError(f"a block of {len(block)} bytes is cut short or damaged: {error}") from None

    def _pack(self, item: Any) -> bytes:
        def pack(errors: str | None) -> Any:
            packer = msgpack.Packer(
                default=self._extend, strict_types=True, unicode_errors=errors, buf_size=256
            )
            return packer.pack(item)

        return with_any_str(pack)  # type: ignore[no-any-return]

    def _unpack(self, data: bytes) -> Any:
        return msgpack.unpackb(
            data, ext_hook=self._restore, strict_map_key=False, unicode_errors="surrogatepass"
        )

    def _extend(self, value: Any) -> Any:
        if "numpy" in sys.modules and type(value) is sys.modules["numpy"].ndarray:
            return msgpack.ExtType(_Extension.ARRAY, pack_array(value))
        if is_numpy_scalar(value) and is_raw(value.dtype):
            return msgpack.ExtType(_Extension.SCALAR, pack_array(sys.modules["numpy"].asarray(value)))
        code, content = self._describe(value)
        return msgpack.ExtType(code, self._pack(content))

    def _describe(self, value: Any) -> tuple[int, Any]:
        kind = type(value)
        if kind in _COLLECTIONS:
            return _COLLECTIONS[kind], list(value)
        if kind is int:
            return _Extension.BIG_INT, hex(value)
        if kind is complex:
            return _Extension.COMPLEX, [value.real, value.imag]
        if dataclasses.is_dataclass(kind):
            name = self.names.get(kind) or _name_of(kind)
            if self.types.setdefault(name, kind) is not kind:
                raise Unsupported(f"values of two dataclasses named {kind.__qualname__}; rename one")
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
            return _Extension.DATACLASS, [name, fields | getattr(value, "__dict__", {})]
        raise Unsupported(
            f"the {kind.__name__} {reprlib.repr(value)} as a value; convert it to None, a number, a str, "
            "bytes, a tuple, list, dict or set, a numpy array or a dataclass"
        )

    def _restore(self, code: int, data: bytes) -> Any:
        if code == _Extension.ARRAY:
            return unpack_array(data)
        if code == _Extension.SCALAR:
            return unpack_array(data)[()]
        content = self._unpack(data)
        match code:
            case _Extension.TUPLE:
                return tuple(content)
            case _Extension.SET:
                return set(content)
            case _Extension.FROZENSET:
                return frozenset(content)
            case _Extension.BIG_INT:
                return int(content, 16)
            case _Extension.COMPLEX:
                return complex(*content)
            case _Extension.DATACLASS:
                return self._restore_dataclass(*content)
        raise ValueError(f"unknown extension {code}")

    def _restore_dataclass(self, name: str, fields: dict[str, Any]) -> Any:
        if name not in self.types:
            made_up = self.stand_ins and dataclasses.make_dataclass(name.split(":")[1].split(".")[-1], fields)
            self.types[name] = made_up or _import_dataclass(name)
        instance: Any = object.__new__(self.types[name])  # Its __post_init__ has already had its turn.
        for field, value in fields.items():
            object.__setattr__(instance, field, value)
        return instance


def _transpose(column: Sequence[Any]) -> Any:
    """Store tuples as a column for each position, which msgpack packs without calling back into Python."""
    if columns := columns_of(column):
        return {"zip": list(map(_transpose, columns))}
    return column if type(column) is list else list(column)


def _untranspose(column: Any) -> list[Any]:
    if isinstance(column, list):
        return column
    return list(zip(*map(_untranspose, column["zip"]), strict=True))


def _name_of(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _import_dataclass(name: str) -> type:
    module, _, path = name.partition(":")
    try:
        kind: Any = reduce(getattr, path.split("."), importlib.import_module(module))
    except ImportError, AttributeError:
        kind = None
    if not (isinstance(kind, type) and dataclasses.is_dataclass(kind)):
        raise JobError(f"cannot find the dataclass {path} of a value; define it outside the job's methods")
    return kind
