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
from typing import Any, BinaryIO

from minihop.data import urls
from minihop.data.scratch import remove_tree
from minihop.errors import InputError

_OURS = re.compile(r"_SUCCESS|part-\d{5,}(\.(gz|bz2|deflate))?")


@dataclass(frozen=True)
class Output:
    path: str  # As the user wrote it.
    target: str
    hidden: str
    overwrite: bool
    suffix: str = ""  # Of the part files' names.

    @staticmethod
    def at(path: str, overwrite: bool, suffix: str = "") -> Output:
        kind = UrlOutput if urls.is_url(path) else Output
        target = path.rstrip("/") if kind is UrlOutput else os.path.realpath(os.path.expanduser(path))
        name = os.path.basename(target)
        if kind is UrlOutput and "/" not in urls.locate(target)[1]:
            raise InputError(f"the output {urls.shown(path)} is a whole bucket; name a folder in it")
        hidden = f"{target.removesuffix(name)}.{name}.minihop-{os.urandom(4).hex()}"
        output = kind(path, target, hidden, overwrite, suffix)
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
            for attempt, part in _parts(attempts, self.suffix):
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
    """An object store cannot rename a folder, so the parts are copied there. An earlier `_SUCCESS` goes
    first and ours comes last. It holds the hidden folder's name, by which a later attempt knows it."""

    def stage(self) -> None:
        with urls.opened(self.target) as (store, _):
            _, hidden = urls.locate(self.hidden)
            _make_folder(store, hidden)
            store.pipe_file(f"{hidden}/staged", b"")  # It fails now, if the user may not write here.

    @contextmanager
    def part(self, attempt: str) -> Iterator[BinaryIO]:
        with urls.opened(self.hidden) as (store, hidden):
            file = store.open(f"{hidden}/{attempt}", "wb", block_size=urls.BLOCK)
        try:
            yield file
        except BaseException:
            with suppress(Exception):  # Closing would upload it, perhaps after the job has tidied up.
                file.discard()
                file.closed = True
            raise
        finally:
            with urls.opened(self.hidden):
                file.close()

    def publish(self, attempts: list[str]) -> None:
        parts = {part: attempt for attempt, part in _parts(attempts, self.suffix)}
        ours, earlier = os.path.basename(self.hidden).encode(), set(self._names() or ())
        with urls.opened(self.target) as (store, target):
            _, hidden = urls.locate(self.hidden)
            if "_SUCCESS" not in earlier or store.cat_file(f"{target}/_SUCCESS") != ours:
                if not store.exists(f"{hidden}/staged"):
                    raise FileNotFoundError("the part files are gone, or this host cannot see them")
                if not store.exists(f"{hidden}/checked"):  # Once only: a half-made folder would not pass.
                    self.check()
                    store.pipe_file(f"{hidden}/checked", b"")
                if "_SUCCESS" in earlier:
                    store.rm_file(f"{target}/_SUCCESS")
                surplus = filter(_OURS.fullmatch, earlier - {"_SUCCESS", *parts})
                urls.each(store, lambda part: store.rm_file(f"{target}/{part}"), surplus)
                _make_folder(store, target)
                urls.each(store, lambda it: store.cp_file(f"{hidden}/{parts[it]}", f"{target}/{it}"), parts)
                store.pipe_file(f"{target}/_SUCCESS", ours)
        self.discard()

    def discard(self) -> None:
        with suppress(OSError), urls.opened(self.hidden) as (store, hidden):
            urls.each(store, store.rm_file, store.find(hidden))  # `rm` would take the name for a glob.
            if _has_folders(hidden):
                store.rmdir(hidden)

    def _exists(self) -> bool:
        with urls.opened(self.target) as (store, target):
            return bool(store.exists(target))

    def _names(self) -> list[str] | None:
        with urls.opened(self.target) as (store, target):
            if not store.isdir(target):
                return None
            names = (name.removeprefix(target).strip("/") for name in store.ls(target, detail=False))
            return [name for name in names if name]  # A web console marks a folder with an empty object.


def _has_folders(path: str) -> bool:
    """An object store has none, and its paths start with a bucket."""
    return path.startswith("/")


def _make_folder(store: Any, path: str) -> None:
    if _has_folders(path):  # Elsewhere it would create a bucket whose name was mistyped.
        store.makedirs(path, exist_ok=True)


def _parts(attempts: list[str], suffix: str) -> list[tuple[str, str]]:
    return [(attempt, f"part-{number:05d}{suffix}") for number, attempt in enumerate(attempts)]
