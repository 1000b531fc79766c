"""Tells input that is clustered sooner in this process than workers could start: each has to load numba."""

import os
from collections.abc import Iterator, Sequence
from itertools import accumulate

SMALL = 4 << 20  # Bytes.
_A_FILE = 4 << 10  # Opening and examining one takes as long as reading so many.


def are_small(paths: Sequence[str]) -> bool:
    """Whether these are files or folders on this host, with little in them. It stops looking at `SMALL`."""
    sizes = (size for path in paths for size in _sizes(path))
    return bool(paths) and all(total < SMALL for total in accumulate(sizes))


def _sizes(path: str) -> Iterator[int]:
    if os.path.isdir(path):
        with os.scandir(path) as entries:
            for entry in entries:
                yield from [SMALL] if entry.is_symlink() else _sizes(entry.path)
    else:
        yield max(_A_FILE, os.path.getsize(path)) if os.path.isfile(path) else SMALL
