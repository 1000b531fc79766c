"""Removes temporary files whose owner crashed.

The rule: a process that outlives the owner does it at once. If the whole host went down, the next engine
to start there does it, knowing an abandoned folder by its lock.
"""

import fcntl
import os
import socket
import tempfile
import weakref
from contextlib import suppress

from minihop.data.scratch import PREFIX, Scratch, sweep

_LONGEST_SOCKET_FOLDER = 80  # A socket's path has room for 103 bytes on macOS, and 107 on Linux.


def claim_scratch(parent: str | None = None) -> Scratch:
    scratch = Scratch(parent)
    name = f".lock-{socket.gethostname()}"  # Hosts may share the folder and not the locks.
    lock, path = tempfile.mkstemp(dir=scratch.path)
    weakref.finalize(scratch, os.close, lock).atexit = False
    with suppress(OSError):
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.rename(path, os.path.join(scratch.path, name))
    with suppress(OSError), os.scandir(os.path.dirname(scratch.path)) as entries:
        for entry in entries:
            if entry.name.startswith(PREFIX) and entry.path != scratch.path:
                _sweep_if_abandoned(entry, name)
    return scratch


def _sweep_if_abandoned(folder: os.DirEntry[str], lock_name: str) -> None:
    with suppress(OSError):
        if folder.is_dir(follow_symlinks=False) and folder.stat().st_uid == os.getuid():
            with open(os.path.join(folder.path, lock_name), "r+b") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                sweep(folder.path)


def socket_folder(scratch: Scratch) -> str:
    """A private folder whose path is short enough for sockets."""
    if len(os.fsencode(scratch.path)) <= _LONGEST_SOCKET_FOLDER:
        return scratch.path
    scratch.adopt(folder := tempfile.mkdtemp(prefix=PREFIX, dir="/tmp"))
    return folder
