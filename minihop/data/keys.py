"""What a key is: which keys are the same, and which partition they go to.

The rule: keys that a dict takes for one (1, 1.0, True, np.int64(1)) have one canonical form, and
every decision is made on that form. Nothing here uses hash(), which differs between processes.
"""

import reprlib
import sys
import zlib
from collections.abc import Callable, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

import msgpack

from minihop.errors import Unsupported

ALREADY_CANONICAL = {type(None), int, str, bytes}
_WIDEST = 16  # Of the tuples that are worth taking apart.


def canonical(key: Any) -> Any:
    """Return the spelling that stands for all keys equal to this one, or refuse the key."""
    kind = type(key)
    if kind in ALREADY_CANONICAL:
        return key
    if kind is tuple:
        return tuple(map(canonical, key))
    if kind is float or kind is bool:
        if key != key:
            raise Unsupported("NaN as a key, which equals nothing and so cannot be grouped; use None instead")
        return int(key) if key % 1 == 0 else key
    if is_numpy_scalar(key) and key.dtype.kind in "biufSU" and not is_numpy_scalar(key.item()):
        return canonical(key.item())
    raise Unsupported(
        f"the {kind.__name__} {reprlib.repr(key)} as a key; "
        "a key is None, a number, a str, bytes, or a tuple of those"
    )


def canonical_keys(keys: Sequence[Any]) -> Sequence[Any]:
    """Apply `canonical` to many keys. Usually a look at their types shows that there is nothing to do."""
    return keys if leaves_of(keys)[0] <= ALREADY_CANONICAL else list(map(canonical, keys))


def leaves_of(entries: Sequence[Any]) -> tuple[set[type], Sequence[Any]]:
    """Look inside tuples for as long as all else is canonical. Return that level's types and its entries."""
    while (kinds := set(map(type, entries))) - ALREADY_CANONICAL == {tuple}:
        tuples = entries if kinds == {tuple} else (it for it in entries if type(it) is tuple)
        entries = list(chain.from_iterable(tuples))
    return kinds, entries


def partitions_of(keys: Sequence[Any], partitions: int) -> list[int]:
    """Hash canonical keys to partitions, alike in every process and on every host."""

    def hashed(errors: str | None) -> list[int]:
        packer = msgpack.Packer(default=hex, unicode_errors=errors)  # hex is for ints past 64 bits.
        return [checksum % partitions for checksum in map(zlib.crc32, map(packer.pack, keys))]

    try:
        return with_any_str(hashed)
    except ValueError:
        raise Unsupported("a key that is nested too deeply") from None


def with_any_str[T](pack: Callable[[str | None], T]) -> T:
    """Pack strs that may hold lone surrogates, as file names can. Allowing for them halves the speed."""
    try:
        return pack(None)
    except UnicodeEncodeError:
        return pack("surrogatepass")


def columns_of(entries: Sequence[Any]) -> list[list[Any]] | None:
    """If the entries are short tuples of one length, return a list for each position."""
    if entries and type(entries[0]) is tuple and set(map(type, entries)) == {tuple}:
        width = len(entries[0])
        if 0 < width <= _WIDEST and set(map(len, entries)) == {width}:
            return [list(map(itemgetter(position), entries)) for position in range(width)]
    return None


def is_numpy_scalar(item: Any) -> bool:
    """Tell without importing numpy, which a job that never uses it should not wait for."""
    return "numpy" in sys.modules and isinstance(item, sys.modules["numpy"].generic)
