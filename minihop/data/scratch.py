"""An engine's temporary files.

The rule: all of them are in one private folder, or are linked from it, so whoever is left when the
owner dies can remove them with one `sweep`.
"""

import itertools
import os
import shutil
import tempfile
from contextlib import suppress

PREFIX = "minihop-"
_ADOPTED = ".adopted"


class Scratch:
    def __init__(self, parent: str | None = None) -> None:
        self.path = os.path.abspath(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
        self._numbers = itertools.count()

    def new_path(self, suffix: str = "") -> str:
        return os.path.join(self.path, f"{next(self._numbers)}{suffix}")

    def adopt(self, folder: str) -> str:
        """Have a folder that lies elsewhere swept with the rest. Return the note that says so."""
        with open(note := self.new_path(_ADOPTED), "wb") as file:
            file.write(os.fsencode(folder))
        return note


class Files:
    """The scratch files of one job, cached input or shared table, which go when it does."""

    def __init__(self, scratch: Scratch) -> None:
        self.scratch = scratch
        self.paths: list[str] = []

    def new_path(self) -> str:
        self.paths.append(self.scratch.new_path())
        return self.paths[-1]

    def adopt(self, folder: str) -> None:
        self.paths.append(self.scratch.adopt(folder))

    def remove(self) -> None:
        while self.paths:
            with suppress(OSError):
                os.unlink(self.paths.pop())


def sweep(scratch: str) -> None:
    with suppress(FileNotFoundError):  # Another process may be sweeping too.
        for name in os.listdir(scratch):
            if name.endswith(_ADOPTED):
                with open(os.path.join(scratch, name), "rb") as note:
                    remove_tree(os.fsdecode(note.read()))
    remove_tree(scratch)


def remove_tree(folder: str) -> None:
    """Remove a folder. It is renamed first, so that no worker still adds to it, or publishes half of it."""
    with suppress(OSError):
        os.rename(folder, folder + "-removed")
    shutil.rmtree(folder + "-removed", ignore_errors=True)
