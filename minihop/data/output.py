"""A job's output folder.

The rule: attempts write in a hidden folder beside it, and one rename makes the committed ones visible.
So the folder is whole or absent, and an earlier one is replaced only by a job that succeeded. Publishing
may be cut short and done again, even by two workers at once.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import BinaryIO

from minihop.data import urls
from minihop.data.scratch import remove_tree
from minihop.errors import InputError

_OURS = re.compile(r"_SUCCESS|part-\d{5,}")


@dataclass(frozen=True)
class Output:
    path: str  # As the user wrote it.
    target: str
    hidden: str
    overwrite: bool

    @staticmethod
    def at(path: str, overwrite: bool) -> "Output":
        kind = UrlOutput if urls.is_url(path) else Output
        target = path.rstrip("/") if kind is UrlOutput else os.path.realpath(os.path.expanduser(path))
        parent, name = os.path.split(target)
        if kind is UrlOutput and not urls.is_url(parent):
            raise InputError(f"the output {path} is a whole bucket; name a folder in it")
        output = kind(path, target, os.path.join(parent, f".{name}.minihop-{os.urandom(4).hex()}"), overwrite)
        output.check()
        return output

    def stage(self) -> None:
        os.makedirs(os.path.join(self.hidden, "whole"))

    @contextmanager
    def part(self, attempt: str) -> Iterator[BinaryIO]:
        with open(os.path.join(self.hidden, attempt), "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())

    def publish(self, attempts: list[str]) -> None:
        whole, earlier = os.path.join(self.hidden, "whole"), self.hidden + "-earlier"
        if os.path.exists(whole):
            for attempt, part in _parts(attempts):
                if not os.path.exists(os.path.join(whole, part)):
                    os.rename(os.path.join(self.hidden, attempt), os.path.join(whole, part))
            with open(os.path.join(whole, "_SUCCESS"), "wb"):
                pass
            self.check()  # Somebody may have made the folder meanwhile.
            if os.path.exists(self.target):
                # This path leads nowhere once `whole` is published, so a latecomer cannot move that away.
                os.rename(self.target, os.path.join(whole, "..", "..", os.path.basename(earlier)))
            os.rename(whole, self.target)
        elif not os.path.exists(os.path.join(self.target, "_SUCCESS")):
            raise FileNotFoundError(f"the part files in {self.hidden} are gone, or this host cannot see them")
        remove_tree(earlier)
        remove_tree(self.hidden)

    def discard(self) -> None:
        remove_tree(self.hidden)
        with suppress(OSError):  # If publishing stopped between its two renames.
            os.rename(self.hidden + "-earlier", self.target)

    def check(self) -> None:
        if not self._exists():
            return
        if not self.overwrite:
            raise FileExistsError(
                f"the output {self.path} exists; name another, or pass --overwrite (overwrite=True in Python)"
            )
        names = self._names()
        if names is None or (names and not ("_SUCCESS" in names and all(map(_OURS.fullmatch, names)))):
            raise FileExistsError(
                f"the output {self.path} is not just what an earlier run wrote, so it is not overwritten; "
                "name another, or remove it yourself"
            )

    def _exists(self) -> bool:
        return os.path.lexists(self.target)

    def _names(self) -> list[str] | None:
        return os.listdir(self.target) if os.path.isdir(self.target) else None


@dataclass(frozen=True)
class UrlOutput(Output):
    """An object store cannot rename a folder. The parts are copied there, and `_SUCCESS` comes last."""

    def stage(self) -> None:
        with urls.opened(self.hidden) as (store, hidden):
            store.makedirs(hidden, exist_ok=True)
            store.pipe_file(f"{hidden}/staged", b"")  # It fails now, if the user may not write here.

    @contextmanager
    def part(self, attempt: str) -> Iterator[BinaryIO]:
        store, hidden = urls.locate(self.hidden)
        with store.open(f"{hidden}/{attempt}", "wb", block_size=urls.BLOCK) as file:
            yield file

    def publish(self, attempts: list[str]) -> None:
        with urls.opened(self.target) as (store, target):
            _, hidden = urls.locate(self.hidden)
            if store.exists(f"{hidden}/staged"):
                if not store.exists(f"{hidden}/checked"):
                    self.check()
                    store.pipe_file(f"{hidden}/checked", b"")
                parts = dict(_parts(attempts))
                for name in sorted(set(self._names() or ()) - set(parts.values())):  # _SUCCESS goes first.
                    store.rm_file(f"{target}/{name}")
                store.makedirs(target, exist_ok=True)
                for attempt, part in parts.items():
                    store.cp_file(f"{hidden}/{attempt}", f"{target}/{part}")
                store.pipe_file(f"{target}/_SUCCESS", b"")
                store.rm_file(f"{hidden}/staged")
            elif not store.exists(f"{target}/_SUCCESS"):
                raise FileNotFoundError(f"the part files in {self.hidden} are gone")
        self.discard()

    def discard(self) -> None:
        with suppress(OSError), urls.opened(self.hidden) as (store, hidden):
            store.rm(hidden, recursive=True)

    def _exists(self) -> bool:
        with urls.opened(self.target) as (store, target):
            return bool(store.exists(target))

    def _names(self) -> list[str] | None:
        with urls.opened(self.target) as (store, target):
            return (
                list(map(os.path.basename, store.ls(target, detail=False))) if store.isdir(target) else None
            )


def _parts(attempts: list[str]) -> list[tuple[str, str]]:
    return [(attempt, f"part-{number:05d}") for number, attempt in enumerate(attempts)]
