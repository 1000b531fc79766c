"""Keeps a stream's summary on disk, with the position in the input that it reaches to.

The rule: the two are in one file, which is replaced whole. So after a kill, every row counts once.
"""

import glob
import json
import os
import shutil
import time
import zipfile
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self
lazy import fcntl

import numpy as np

import minihop

from ..common.files import as_json, replacing
from ..common.space import Space
from ..common.summary import Summary
from .scheme import Scheme
from .tree import Tree

FORMAT = 1
_FILE = "summary.npz"
_SAVE_EVERY = 1.0  # Seconds.


@dataclass(frozen=True)
class Progress:
    tree: Tree
    names: list[str]
    skipped: list[str]
    position: Any = None


class Checkpoint:
    """Use it in a `with` block, at whose end the last state that was noted is saved."""

    def __init__(self, folder: str | os.PathLike[str], settings: dict[str, Any]) -> None:
        self.folder = os.path.expanduser(folder)
        self.settings = json.loads(as_json(settings))
        self.path = os.path.join(self.folder, _FILE)
        self.noted: Progress | None = None
        self.saved_position: Any = None
        self.saved_at = 0.0

    def __enter__(self) -> Self:
        os.makedirs(self.folder, 0o700, exist_ok=True)
        self.lock = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self.lock)
            raise minihop.InputError(f"another process is using the checkpoint {self.folder}") from None
        for draft in glob.glob(os.path.join(glob.escape(self.folder), ".minihop-*", "draft")):
            shutil.rmtree(os.path.dirname(draft))
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self._save()
        finally:
            os.close(self.lock)

    def note(self, state: Progress) -> None:
        self.noted = state
        if time.monotonic() - self.saved_at > _SAVE_EVERY:
            self._save()

    def load(self, scheme: Scheme) -> Progress | None:
        if not os.path.exists(self.path):
            return None
        try:
            with np.load(self.path) as arrays:
                about = json.loads(arrays["about"].tobytes())
                self._check(about)
                parts = [
                    Summary(*(arrays[f"{it.name}-{n}"] for it in fields(Summary)))
                    for n in range(about["parts"])
                ]
            scheme = replace(scheme, **about["scheme"], space=Space.of(about["space"]))
            tree = Tree(
                scheme,
                about["dimension"],
                about["rows"],
                tuple(parts[: about["levels"]]),
                tuple(parts[about["levels"] :]),
            )
            self.saved_position = about["position"]
            return Progress(tree, about["names"], about["skipped"], about["position"])
        except minihop.InputError:
            raise
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise minihop.InputError(f"{self.path} is damaged ({error}); remove it to start afresh") from None

    def _check(self, about: dict[str, Any]) -> None:
        if about["format"] > FORMAT:
            raise minihop.InputError(
                f"{self.path} has format {about['format']}, from a later minihop; upgrade this one"
            )
        for name, value in about["settings"].items():
            if self.settings.get(name) != value:
                raise minihop.InputError(
                    f"{self.folder} was made with {name}={value}; use the same, or name another folder"
                )

    def _save(self) -> None:
        if not (state := self.noted) or state.position == self.saved_position:
            return
        tree, scheme, parts = state.tree, state.tree.scheme, [*state.tree.levels, *state.tree.tail]
        about = {"format": FORMAT, "settings": self.settings, "space": asdict(scheme.space)}
        about |= {"scheme": {"seed": scheme.seed, "chunk": scheme.chunk, "size": scheme.size}}
        about |= {
            "dimension": tree.dimension,
            "rows": tree.rows,
            "levels": len(tree.levels),
            "parts": len(parts),
        }
        about |= {"names": state.names, "skipped": state.skipped, "position": state.position}
        arrays = {f"{name}-{n}": array for n, part in enumerate(parts) for name, array in vars(part).items()}
        with replacing(self.path) as file:
            np.savez(file, about=np.frombuffer(as_json(about).encode(), np.uint8), **arrays)
        self.saved_position, self.saved_at = state.position, time.monotonic()
