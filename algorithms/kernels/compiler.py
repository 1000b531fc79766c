"""How kernels are compiled: once for each kind of array, and then kept on disk.

The rule: a cache is code, so it never lies in a shared folder where another user could write it.
"""

import logging
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from typing import Any, cast

import numba
import numpy as np
from numba.core import event

# Sums may be regrouped for vector units. NaN and infinity keep their meaning.
_OPTIONS = {
    "nogil": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc"},
}


class _Announcer(event.Listener):  # type: ignore[misc]
    """Logs the first compilation of a kernel. Loading one from disk is no such event."""

    has_spoken = False

    def on_start(self, compilation: Any) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if not self.has_spoken and module.rpartition(".")[0] == __package__:
            self.has_spoken = True
            logging.getLogger("minihop.waits").info("Compiling the kernels. Later runs will start sooner.")

    def on_end(self, compilation: Any) -> None:
        pass


_announcer = _Announcer()
event.register("numba:compile", _announcer)


def inner[F: Callable[..., Any]](function: F) -> F:
    """For a function that only other kernels call. It is kept on disk as a part of them."""
    return cast(F, numba.njit(function, no_cpython_wrapper=True, **_OPTIONS))


def inlined[F: Callable[..., Any]](function: F) -> F:
    return cast(F, numba.njit(function, inline="always", **_OPTIONS))


def kernel[F: Callable[..., Any]](function: F) -> F:
    """For a function that Python calls, and that leaves its arguments as they are."""
    native = compiled(function)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return native(*(frozen(it) if isinstance(it, np.ndarray) else it for it in arguments))

    return cast(F, call)


def frozen(array: Any) -> Any:
    """Read-only, whatever it was: numba would compile a kernel again for each other mix."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def compiled[F: Callable[..., Any]](function: F) -> F:
    """numba tries NUMBA_CACHE_DIR, the package's folder and the user's cache. A service may be able to write
    none of them, and gets a folder in TMPDIR. Without that either, each process compiles for itself."""
    jit: Callable[..., F] = partial(numba.njit, function, **_OPTIONS)
    with suppress(RuntimeError):
        return jit(cache=True)
    usual = numba.config.CACHE_DIR
    try:
        numba.config.CACHE_DIR = _private_folder()
        return jit(cache=True)
    except OSError, RuntimeError:
        return jit()
    finally:
        numba.config.CACHE_DIR = usual


def _private_folder() -> str:
    """Not in `tempfile.gettempdir()`, which in a worker goes when the engine does."""
    folder = os.path.join(os.environ.get("TMPDIR") or "/tmp", f"minihop.kernels-{os.getuid()}")
    with suppress(FileExistsError):
        os.mkdir(folder, 0o700)
    found = os.lstat(folder)
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise PermissionError(f"{folder} is not this user's alone")
    return folder
