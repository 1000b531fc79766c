"""What a continuous query holds between windows: the map output of its open panes, and its place.

Each pane is a file of blocks that only grows. `state.json` says how much of each counts, and is replaced
whole, so a kill at any moment leaves the last saved state.

The rule: a file goes only when no saved state needs it.
"""

import json
import os
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any
lazy import fcntl

from minihop.data.scratch import remove_tree
from minihop.errors import MinihopError

FORMAT = 1
_STATE, _PANE = "state.json", "pane-"


@dataclass
class Pane:
    file: str
    sizes: list[int] = field(default_factory=list)  # Of its blocks.
    counters: dict[str, int] = field(default_factory=dict)
    merged: int = 0  # Its bytes, when its blocks were last combined.

    def count(self, counters: dict[str, int]) -> None:
        (total := Counter(self.counters)).update(counters)
        self.counters = dict(total)


@dataclass
class State:
    query: str  # So that another is not resumed from it.
    position: Any = None
    rows: int = 0
    latest: float | None = None  # Event time.
    closed: int | None = None  # Panes before this one take no more records...
    emitted: int | None = None  # ... and windows that end before this one are out.
    ended: bool = False
    windows: int = 0
    skipped: int = 0
    files: int = 0
    panes: dict[int, Pane] = field(default_factory=dict)
    late: Pane | None = None  # The late records since the last window.


class Checkpoint:
    def __init__(self, folder: str, query: str, durable: bool) -> None:
        self.folder, self.durable = folder, durable
        self.state = State(query)
        self.unsynced: set[str] = set()
        os.makedirs(folder, 0o700, exist_ok=True)
        self.close = (
            weakref.finalize(self, os.close, self._lock())
            if durable
            else weakref.finalize(self, remove_tree, folder)
        )
        try:
            self._load()
        except BaseException:
            self.close()
            raise

    def new_pane(self) -> Pane:
        self.state.files += 1
        return Pane(f"{_PANE}{self.state.files}")

    def append(self, pane: Pane, blocks: Iterable[bytes]) -> None:
        self.unsynced.add(path := self._path(pane.file))
        with open(path, "ab") as file:
            # What came after the last save is being done again. But a needless truncation makes ext4 write
            # the file out, and then removing it waits for the disk.
            if file.tell() != sum(pane.sizes):
                file.truncate(sum(pane.sizes))
            pane.sizes += map(file.write, blocks)

    def blocks(self, pane: Pane) -> Iterator[bytes]:
        with open(self._path(pane.file), "rb") as file:
            for size in pane.sizes:
                if len(block := file.read(size)) != size:
                    raise MinihopError(f"{file.name} is cut short; remove the checkpoint to start afresh")
                yield block

    def save(self) -> None:
        state = self.state
        if self.durable:
            with open(draft := self._path(_STATE + ".new"), "w") as file:
                json.dump({"format": FORMAT, **asdict(state)}, file)
            for path in (*self.unsynced, draft):
                _sync(path)
            os.replace(draft, self._path(_STATE))
            _sync(self.folder)
        self.unsynced.clear()
        needed = {pane.file for pane in (*state.panes.values(), state.late) if pane}
        for name in os.listdir(self.folder):
            if name.startswith(_PANE) and name not in needed:
                os.unlink(self._path(name))

    def _load(self) -> None:
        if not os.path.exists(path := self._path(_STATE)):
            if set(os.listdir(self.folder)) - {_STATE + ".new"}:
                raise MinihopError(
                    f"{self.folder} is not a checkpoint, and is not empty; name another folder"
                )
            self.save()
            return
        try:
            with open(path) as file:
                fields = json.load(file)
            if (found := fields.pop("format")) > FORMAT:
                raise MinihopError(f"{path} has format {found}, from a later minihop; upgrade this one")
            fields["panes"] = {int(number): Pane(**pane) for number, pane in fields["panes"].items()}
            state = State(**fields | {"late": fields["late"] and Pane(**fields["late"])})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise MinihopError(
                f"{path} is damaged ({error}); remove the checkpoint to start afresh"
            ) from None
        if state.query != self.state.query:
            raise MinihopError(f"{self.folder} belongs to another query: {state.query}; name another folder")
        self.state = state

    def _lock(self) -> int:
        try:
            fcntl.flock(descriptor := os.open(self.folder, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise MinihopError(f"another process is using the checkpoint {self.folder}") from None
        return descriptor

    def _path(self, name: str) -> str:
        return os.path.join(self.folder, name)


def _sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
