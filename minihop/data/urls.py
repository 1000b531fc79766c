"""Reaches URLs such as s3://bucket/key through fsspec.

The rule: each host uses its own credentials. A URL is journalled and listed, so one with a password is
refused, and no message shows a query, which may be a signature.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any
lazy from concurrent.futures import ThreadPoolExecutor

lazy import fsspec

from minihop.errors import InputError, MinihopError

BLOCK = 8 << 20  # Of an upload. s3fs would hold 50 MB.
_REQUESTS_AT_ONCE = 16
# A name and a password (which may hold a slash, and is not a port), or a token in place of both.
_LOGIN = re.compile(r"(?<=://)[^/:\[]*:(?!\d+/).*@|(?<=http://)[^/]*@|(?<=https://)[^/]*@", re.IGNORECASE)


def is_url(path: str) -> bool:
    return re.match(r"[a-z][a-z0-9+.-]+://", path, re.IGNORECASE) is not None


def shown(text: str) -> str:
    """Leave out the queries of the web addresses in a message."""
    return re.sub(r"(?i)(https?://[^?\n]*)\?\S*[^\s:']", r"\1", text)


def locate(url: str) -> tuple[Any, str]:
    """Return the file system of a URL, and the path within it."""
    if _LOGIN.search(url):
        raise InputError(
            f"{shown(_LOGIN.sub('***@', url))} holds credentials, which would be stored with the job; "
            "give them to each host in its environment"
        )
    try:
        store, path = fsspec.url_to_fs(url)
    except ImportError as error:
        remedy = "pip install s3fs" if url.startswith(("s3:", "s3a:")) else error
        raise MinihopError(f"{shown(url)} needs a package that this host lacks: {remedy}") from None
    except Exception as error:
        raise InputError(shown(f"{url}: {error}")) from None
    store.invalidate_cache()  # Other hosts write there too.
    return store, path


@contextmanager
def opened(url: str) -> Iterator[tuple[Any, str]]:
    """As `locate`, but whatever the store's library raises comes out as an OSError that names the URL."""
    found = locate(url)
    try:
        yield found
    except MinihopError, FileExistsError:
        raise
    except PermissionError as error:
        raise PermissionError(shown(f"{url}: {error} (check the URL, and this host's credentials)")) from None
    except FileNotFoundError as error:
        raise FileNotFoundError(shown(f"{url}: not found: {error}")) from None
    except Exception as error:
        raise OSError(shown(f"{url}: {type(error).__name__}: {error}")) from None


def each[T](store: Any, request: Callable[[str], T], names: Iterable[str]) -> list[T]:
    """Make a request for each name: many at once, unless the store is a single connection, as FTP is."""
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE if store.async_impl else 1) as pool:
        return list(pool.map(request, names))


def stamp(info: dict[str, Any]) -> str:
    """What changes when a file does, in whichever words its store uses."""
    names = ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified", "Last-Modified")
    return next((str(info[name]) for name in names if info.get(name)), "")
