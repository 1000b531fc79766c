"""A numpy array as bytes: the length of a header, the header with its dtype and shape, and its cells.

The rule: each way, the cells are copied once. Arrays that travel together are mostly alike, so headers
are remembered.
"""

from ast import literal_eval
from functools import lru_cache
from typing import Any

lazy import numpy as np

from minihop.errors import Unsupported

_LENGTH = 4  # Bytes.


def is_raw(dtype: Any) -> bool:
    """Whether an array's bytes are its whole content, with no pointers among them."""
    return not dtype.hasobject and dtype.kind != "T"


def pack_array(array: Any) -> bytes:
    header = _header(array.dtype, array.shape)
    return b"".join([header, array.ravel().view("u1") if array.nbytes else b""])


def unpack_array(data: bytes) -> Any:
    start = _LENGTH + int.from_bytes(data[:_LENGTH])
    make, shape, dtype = _read_header(data[_LENGTH:start])
    return make(shape, dtype, data, start).copy()  # So that a reducer may add in place.


@lru_cache(256)
def _header(dtype: Any, shape: tuple[int, ...]) -> bytes:
    if not is_raw(dtype):
        raise Unsupported(f"an array of dtype {dtype}; convert it with .tolist()")
    npy: Any = np.lib.format
    header = repr((npy.dtype_to_descr(dtype), shape)).encode()  # As in a .npy file.
    return len(header).to_bytes(_LENGTH) + header


@lru_cache(256)
def _read_header(header: bytes) -> tuple[Any, Any, Any]:
    npy: Any = np.lib.format
    description, shape = literal_eval(header.decode())
    return np.ndarray, shape, npy.descr_to_dtype(description)
