"""A job's output folder.

The rule: attempts write in a hidden folder beside it, and one rename makes the committed ones visible.
So the folder is whole or absent, and an earlier one is replaced only by a job that succeeded.
"""

import os
import re
from contextlib import suppress

from minihop.client.scratch import Scratch, remove_tree

_OURS = re.compile(r"_SUCCESS|part-\d{5,}")


class OutputFolder:
    def __init__(self, path: str | os.PathLike[str], overwrite: bool) -> None:
        self.path = os.fspath(path)
        self.target = os.path.realpath(os.path.expanduser(self.path))
        self.overwrite = overwrite
        parent, name = os.path.split(self.target)
        self.hidden = os.path.join(parent, f".{name}.minihop-{os.urandom(4).hex()}")
        self.note: str | None = None
        self._check()

    def stage(self, scratch: Scratch) -> str:
        self.note = scratch.adopt(self.hidden)
        os.makedirs(self.hidden)
        return self.hidden

    def commit(self, attempts: list[str]) -> None:
        os.mkdir(whole := os.path.join(self.hidden, "whole"))
        for number, attempt in enumerate(attempts):
            os.rename(os.path.join(self.hidden, attempt), os.path.join(whole, f"part-{number:05d}"))
        with open(os.path.join(whole, "_SUCCESS"), "xb"):
            pass
        self._check()  # Somebody may have made the folder meanwhile.
        earlier = self.hidden + "-earlier"  # Not swept: were we killed here, it is all that there is.
        if os.path.exists(self.target):
            os.rename(self.target, earlier)
        os.rename(whole, self.target)
        remove_tree(earlier)
        self.discard()

    def discard(self) -> None:
        remove_tree(self.hidden)
        if self.note:
            with suppress(FileNotFoundError):
                os.unlink(self.note)

    def _check(self) -> None:
        if not os.path.lexists(self.target):
            return
        if not self.overwrite:
            raise FileExistsError(
                f"the output {self.path} exists; name another, or pass --overwrite (overwrite=True in Python)"
            )
        names = os.listdir(self.target) if os.path.isdir(self.target) else None
        if names is None or (names and not ("_SUCCESS" in names and all(map(_OURS.fullmatch, names)))):
            raise FileExistsError(
                f"the output {self.path} is not just what an earlier run wrote, so it is not overwritten; "
                "name another, or remove it yourself"
            )
