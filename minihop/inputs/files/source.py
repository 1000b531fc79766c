"""An input made of files, which may lie with the submitter, at URLs or on the tasktrackers.

The rule: a file on a tasktracker stays there. It is found and cut by a task on that tasktracker, which
sends back only the pieces' descriptions.
"""

import logging
import os
import pickle
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

lazy import cloudpickle

from minihop.data.urls import is_url
from minihop.inputs.base import Batch, Piece, Site, Source, checked_split_size, plan
from minihop.inputs.files.file import File
from minihop.inputs.files.find import find

logger = logging.getLogger("minihop")

Path = str | os.PathLike[str]
Paths = Path | Iterable[Path]

_ON_A_HOST = re.compile(r"(\*|[\w.-]+):(?!//)([/~].*)", re.DOTALL)

_LEAST_AT_A_URL = 4 << 20  # Bytes in a piece, since each costs several requests.

_Holdings = dict[str | None, list[File]]  # The files of one path, by owner.


class FileSource(Source):
    """A subclass says how to cut files into pieces."""

    scans = False  # Whether cutting a file may read all of it. At a URL, a worker is then better placed.

    def __init__(self, paths: Iterable[Paths], split_size: int | None) -> None:
        self.split_size = checked_split_size(split_size)
        self.paths = [
            os.fspath(path)
            for given in paths
            for path in ([given] if isinstance(given, str | os.PathLike) else given)
        ]
        if not self.paths:
            raise ValueError("name at least one file, folder or glob")
        self.precedent: dict[str, Any] = {}  # What `pieces` notes of the first files, for the rest to follow.

    @abstractmethod
    def pieces(self, files: list[File], piece_size: int) -> Iterable[Piece]:
        """Cut the files, none of which is empty, into pieces of about `piece_size` bytes."""

    def needs_precedent(self) -> bool:
        return False

    def files(self, path: str, site: Site | None) -> list[File]:
        return [file for file in find(path, site) if file.size]

    def splits(self, site: Site) -> list[list[Piece]]:
        self.precedent = {}
        found = [self._find(path, site) for path in self.paths]
        total = sum(file.size for holdings in found for files in holdings.values() for file in files)

        def cut(piece_size: int) -> Iterator[Piece]:
            for holdings in found:
                here = holdings.get(None)
                if here is not None and not (self.scans and site.remote and _are_urls(here)):
                    yield from self.pieces(here, piece_size)
                else:
                    yield from self._cut_in_place(holdings, piece_size, site)

        at_urls = any(_are_urls(files) for holdings in found for files in holdings.values())
        return plan(cut, total, self.split_size, site.pieces, _LEAST_AT_A_URL if at_urls else 1024)

    def _find(self, given: str, site: Site) -> _Holdings:
        if not (match := _ON_A_HOST.fullmatch(given)) or os.path.exists(given):
            return {None: self.files(given, site)}
        owners = site.owners(match[1])
        listings = site.call_on([(owner, partial(self._files_here, match[2])) for owner in owners])
        if all(files is None for files in listings):
            raise FileNotFoundError(f"the input {given} does not exist")
        holdings: _Holdings = {}
        seen: set[str] = set()  # Two tasktrackers on one host see the same files.
        for owner, files in zip(owners, listings, strict=True):
            host = owner.rpartition("-")[0]
            if files is None:
                logger.warning("%s has no %s", host, match[2])
            if new := [file for file in files or () if file.identity not in seen]:
                seen |= {file.identity for file in new}
                holdings[owner] = [replace(file, name=f"{host}:{file.name}", identity=None) for file in new]
        return holdings

    def _files_here(self, path: str) -> list[File] | None:
        try:
            return self.files(path, None)
        except FileNotFoundError as error:
            if error.errno:  # A broken link.
                raise
            return None

    def _cut_in_place(self, holdings: _Holdings, piece_size: int, site: Site) -> Iterator[Piece]:
        waiting = [(owner, partial(self._cut_here, files, piece_size)) for owner, files in holdings.items()]
        while waiting:
            count = 1 if self.needs_precedent() else len(waiting)
            calls, waiting = waiting[:count], waiting[count:]
            for (owner, _), (precedent, pieces) in zip(calls, site.call_on([*calls]), strict=True):
                self.precedent, owners = precedent | self.precedent, (owner,) if owner else ()
                yield from (_Owned(pickled, size, path, owners) for pickled, size, path in pieces)

    def _cut_here(self, files: list[File], piece_size: int) -> tuple[dict[str, Any], list[Any]]:
        pieces = [
            (cloudpickle.dumps(piece), piece.size, piece.path) for piece in self.pieces(files, piece_size)
        ]
        return self.precedent, pieces


def _are_urls(files: list[File]) -> bool:
    return bool(files) and all(is_url(file.path) for file in files)


@dataclass
class _Owned(Piece):
    """A piece that a tasktracker has cut. It passes through the client unopened."""

    pickled: bytes
    size: int
    path: str | None
    owners: tuple[str, ...]

    def batches(self, tolerate: int) -> Iterator[Batch]:
        piece: Piece = pickle.loads(self.pickled)
        return piece.batches(tolerate)
