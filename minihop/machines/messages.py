"""Everything that the machines say to each other, in the order of a job's life.

The rule: a message is plain data. The bytes in it (code, pieces, blocks) mean nothing to a daemon.
"""

from dataclasses import dataclass
from typing import Any

from minihop.data.spool import Extent
from minihop.shipping.modules import Module

# For each attempt, so many of its first spills. A snapshot is reduced from one, and so is the result.
Cut = list[tuple[str, int]]


class Message:
    pass


# ---- A tasktracker starts


@dataclass
class Register(Message):
    """Tasktracker to jobtracker. Beyond these slots it has a spare one, for snapshots alone."""

    workers: int


@dataclass
class StartWorker(Message):
    """Tasktracker to its runtime."""

    worker: str


@dataclass
class Ready(Message):
    """Worker to tasktracker."""


@dataclass
class KillWorker(Message):
    """Tasktracker to its runtime."""

    worker: str


@dataclass
class WorkerDied(Message):
    """Runtime to tasktracker."""

    worker: str
    how: str


# ---- A job is submitted


@dataclass
class JobSpec(Message):
    """What all of a job's tasks share. The jobtracker passes it on to each tasktracker that it uses."""

    job: str
    name: str
    code: bytes
    modules: list[Module]
    partitions: int  # 0 for a map-only job.
    pipeline: bool = True
    snapshot_step: float | None = None
    snapshot_seconds: float | None = None
    max_attempts: int = 4
    skip_bad: int = 0
    output: str | None = None  # The hidden folder in which attempts write their part files.


@dataclass
class Split:
    pieces: bytes
    size: int
    input: str | None = None
    position: int = 0  # Of its first piece in the job's whole input.
    cache: str | None = None  # The cached input that it belongs to...
    cache_position: int = 0  # ... and the position of its first piece there.


@dataclass
class Submit(Message):
    """Client to jobtracker."""

    spec: JobSpec
    splits: list[Split]


# ---- An attempt runs


@dataclass
class MapWork:
    split: Split
    hosts: list[str]  # The tasktracker of each partition.
    spill_every: float | None  # In bytes of input, so that snapshots have something to work on.


@dataclass
class ReduceWork:
    partition: int
    cut: Cut
    final: bool


@dataclass
class Launch(Message):
    """Jobtracker to tasktracker. Exactly one `Ended` answers it."""

    job: str
    attempt: str
    slot: int
    work: MapWork | ReduceWork


@dataclass
class Execute(Message):
    """Tasktracker to worker. `blocks` are a reduce's input, in order."""

    spec: JobSpec
    launch: Launch
    blocks: list[bytes | Extent]


@dataclass
class Working(Message):
    """Worker to tasktracker to jobtracker: bytes read so far, and what was printed since last time."""

    job: str
    attempt: str
    read: int
    log: str


@dataclass
class Spilled(Message):
    """Worker to tasktracker. See `minihop.tasks.buffer.Spill`."""

    blocks: list[bytes]
    covered: int | None
    last: bool


@dataclass
class Push(Message):
    """Tasktracker to the tasktracker that hosts the partition."""

    job: str
    attempt: str
    spill: int
    partition: int
    block: bytes


@dataclass
class Stored(Message):
    """The answer to a `Push`, which gives its bytes of credit back."""

    job: str
    attempt: str
    spill: int
    size: int


@dataclass
class Credit(Message):
    """Tasktracker to worker: one more of the attempt's spills is off its hands."""

    attempt: str


@dataclass
class Delivered(Message):
    """Tasktracker to jobtracker: the attempt's next spill lies with the hosts of all its partitions."""

    job: str
    attempt: str
    covered: int | None
    sizes: list[int]


@dataclass
class Ended(Message):
    """Worker to tasktracker to jobtracker. The slot is free, though spills may still be on their way."""

    job: str
    attempt: str
    error: str | None = None
    fatal: bool = False  # Another attempt would fail in the same way.
    spills: int = 0
    counters: dict[str, int] | None = None
    skipped: list[str] | None = None


# ---- Answers


@dataclass
class Event:
    """One line of a job's story. `time` is in seconds since its submission."""

    time: float
    kind: str
    attempt: str | None
    details: dict[str, Any]


@dataclass
class Report(Message):
    """Jobtracker to client: the share of the input read, and what has happened since the last report."""

    job: str
    progress: float
    counters: dict[str, int]
    events: list[Event]


@dataclass
class Answer(Message):
    """Jobtracker to client: a snapshot, or the result, lies on these tasktrackers, in this order."""

    job: str
    progress: float
    places: list[tuple[str, Cut]]
    final: bool
    skipped: list[str]


@dataclass
class Fetch(Message):
    """Client to tasktracker: send an answer's blocks, from the `start`th."""

    job: str
    cut: Cut
    start: int


@dataclass
class Blocks(Message):
    """The answer to a `Fetch`."""

    job: str
    blocks: list[bytes]
    more: bool


@dataclass
class Seen(Message):
    """Client to jobtracker: it has the snapshot, so the next may be taken."""

    job: str


@dataclass
class Failed(Message):
    """Jobtracker to client."""

    job: str
    error: str
    cancelled: bool


# ---- Tidying up


@dataclass
class Drop(Message):
    """Jobtracker to tasktracker: the output of these attempts is no longer needed."""

    job: str
    attempts: list[str]


@dataclass
class Close(Message):
    """Client to jobtracker to tasktracker to worker: stop the job if it still runs, and forget it."""

    job: str


@dataclass
class Forget(Message):
    """Client to jobtracker to tasktracker to worker: a cached input or a shared table was let go."""

    name: str
