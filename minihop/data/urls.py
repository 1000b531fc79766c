"""Reaches URLs such as s3://bucket/key through fsspec. Each host uses its own credentials."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from minihop.errors import InputError, MinihopError

BLOCK = 8 << 20  # Of an upload. s3fs would hold 50 MB.


def is_url(path: str) -> bool:
    return re.match(r"[a-z][a-z0-9+.-]+://", path, re.IGNORECASE) is not None


def locate(url: str) -> tuple[Any, str]:
    """Return the file system of a URL, and the path within it."""
    import fsspec

    try:
        store, path = fsspec.url_to_fs(url)
    except ValueError as error:
        raise InputError(f"{url}: {error}") from None
    except ImportError as error:
        raise MinihopError(f"{url} needs a package that this host lacks: {error}") from None
    store.invalidate_cache()  # Other hosts write there too.
    return store, path


@contextmanager
def opened(url: str) -> Iterator[tuple[Any, str]]:
    """As `locate`, but whatever the store's library raises comes out as an OSError that names the URL."""
    found = locate(url)
    try:
        yield found
    except (MinihopError, FileExistsError):
        raise
    except Exception as error:
        kind = type(error) if type(error) in (FileNotFoundError, PermissionError) else OSError
        raise kind(f"{url}: {type(error).__name__}: {error}") from error


def stamp(info: dict[str, Any]) -> str:
    """What changes when a file does, in whichever words its store uses."""
    names = ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified")
    return next((str(info[name]) for name in names if info.get(name)), "")
