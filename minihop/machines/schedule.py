"""One job, as the jobtracker sees it: its tasks, their attempts, its snapshots and its end.

The rule: an attempt's output is tentative until it is committed here, and each task commits one
attempt. Reducers read only what a cut names, and all partitions get the same cut. So every record
counts once, whatever crashes.
"""

import math
from collections import Counter, deque
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from minihop.machines.machine import Machine, short
from minihop.machines.messages import (
    Answer,
    Close,
    Cut,
    Delivered,
    Drop,
    Ended,
    Failed,
    JobSpec,
    Launch,
    MapWork,
    Message,
    ReduceWork,
    Report,
    Seen,
    Split,
    Working,
)
from minihop.machines.placement import MapQueue, Placement, Slot
from minihop.machines.snapshots import SnapshotTimer
from minihop.machines.story import Story


@dataclass(eq=False)
class Task:
    name: str
    index: int  # Of its split or its partition.
    round: "Round | None" = None  # None for a map task.
    attempt: "Attempt | None" = None  # The one that is under way, or committed.
    launches: int = 0


@dataclass(eq=False)
class Attempt:
    name: str
    task: Task
    tracker: str
    read: int = 0
    delivered: int = 0  # Spills.
    whole: int = 0  # The most of them that end between two records...
    covered: int = 0  # ... and the bytes of input behind those.
    ended: Ended | None = None


@dataclass(eq=False)
class Round:
    """A reduce of every partition from one cut: a snapshot, or the last one, which gives the result."""

    progress: float
    cut: Cut
    final: bool
    tasks: list[Task] = field(default_factory=list)
    unfinished: int = 0


class Schedule:
    def __init__(
        self, jobtracker: Machine, client: str, spec: JobSpec, splits: list[Split], placement: Placement
    ) -> None:
        self.jobtracker = jobtracker
        self.client = client
        self.spec = spec
        self.splits = splits
        self.placement = placement
        self.size = max(1, sum(split.size for split in splits))
        self.maps = [Task(f"map-{index}", index) for index in range(len(splits))]
        self.map_queue = MapQueue(spec.job, splits, placement)
        self.unfinished_maps = len(splits)
        self.hosts: list[str] = []  # Chosen at the first launch, when there are tasktrackers to choose from.
        self.reduce_queue: deque[Task] = deque()
        self.running: dict[str, Attempt] = {}  # Launched, and neither committed nor failed.
        self.trackers: dict[str, None] = {}  # Those that know of the job.
        self.committed_bytes = 0
        self.counters: Counter[str] = Counter()
        self.skipped: list[str] = []
        self.timer = SnapshotTimer(spec, jobtracker.now)
        self.snapshots = 0
        self.snapshot: Round | None = None  # From its cut until the client has it.
        self.last_round: Round | None = None
        self.answered = self.closed = False
        self.story = Story(jobtracker.now)
        self._note("submitted", job=spec.name, splits=len(splits), partitions=spec.partitions)
        self._advance()

    # ---- Launching

    def has_work(self) -> bool:
        return bool(self.map_queue or self.reduce_queue)

    def launch_in(self, slot: Slot) -> str | None:
        """Launch the task that suits the slot, if there is one, and return the attempt's name."""
        self.hosts = self.hosts or self.placement.hosts(self.spec.partitions)
        work: MapWork | ReduceWork
        if task := self._take_reduce(slot):
            assert task.round
            work = ReduceWork(task.index, task.round.cut, task.round.final)
        elif not slot.spare and (index := self.map_queue.take(slot)) is not None:
            task = self.maps[index]
            work = MapWork(self.splits[index], self.hosts, self._spill_every())
        else:
            return None
        task.attempt = attempt = Attempt(f"{task.name}.{task.launches}", task, slot.tracker)
        task.launches += 1
        self.running[attempt.name] = attempt
        for tracker in (slot.tracker, *(self.hosts if not self.trackers else ())):
            if tracker not in self.trackers:
                self.trackers[tracker] = None
                self.jobtracker.send(tracker, self.spec)
        self.jobtracker.send(slot.tracker, Launch(self.spec.job, attempt.name, slot.number, work))
        self._note("launched", attempt, tracker=short(slot.tracker), slot=slot.number)
        return attempt.name

    def _take_reduce(self, slot: Slot) -> Task | None:
        for task in self.reduce_queue:
            # While maps wait, they get the ordinary slots and snapshots get the spare one.
            suits = task.round is self.snapshot if slot.spare else not self.map_queue
            if suits and self.hosts[task.index] == slot.tracker:
                self.reduce_queue.remove(task)
                return task
        return None

    def _spill_every(self) -> float | None:
        """When each of the maps that run side by side has read this much, a snapshot is due."""
        if self.spec.snapshot_step is None:
            return None
        return self.spec.snapshot_step * self.size / min(self.placement.workers(), len(self.splits))

    # ---- Hearing from attempts

    def receive(self, message: Message) -> None:
        if isinstance(message, Seen):
            self._end_snapshot()
        elif isinstance(message, Working | Delivered | Ended) and message.attempt in self.running:
            self._update(self.running[message.attempt], message)
        self._advance()

    def _update(self, attempt: Attempt, message: Working | Delivered | Ended) -> None:
        match message:
            case Working(read=read, log=log):
                attempt.read = read
                self.story.has_news(self.jobtracker.now)
                if log:
                    self._note("printed", attempt, text=log)
            case Delivered(covered=covered, sizes=sizes):
                attempt.delivered += 1
                if covered is not None:
                    attempt.whole, attempt.covered = attempt.delivered, covered
                self._note("spilled", attempt, sizes=sizes, covered=covered)
            case Ended(error=None):
                attempt.ended = message
            case Ended(error=str(error), fatal=fatal):
                self._retry(attempt, error, fatal)
        if attempt.ended and attempt.delivered == attempt.ended.spills:
            self._commit(attempt, attempt.ended)

    def _commit(self, attempt: Attempt, ended: Ended) -> None:
        del self.running[attempt.name]
        self._note("committed", attempt)
        round = attempt.task.round
        if round is None:
            self.unfinished_maps -= 1
            self.committed_bytes += attempt.covered
        else:
            round.unfinished -= 1
        if round is None or round.final:
            self.counters.update(ended.counters)
            self.skipped += ended.skipped or []
        elif round is self.snapshot and not round.unfinished:
            self._answer(round)
        if len(self.skipped) > self.spec.skip_bad:
            self._fail(f"more than {self.spec.skip_bad} bad records. The last: {self.skipped[-1]}")

    def _retry(self, attempt: Attempt, error: str, fatal: bool) -> None:
        del self.running[attempt.name]
        self._note("failed", attempt, error=error)
        task, attempt.task.attempt = attempt.task, None
        if task.round and not task.round.final:
            # A reducer may fail on part of the input and not on all of it: snapshots must not fail a job.
            if task.round is self.snapshot:
                self._note("snapshot failed", attempt, error=error)
                self._end_snapshot()
        elif fatal:
            self._fail(error)
        elif task.launches == self.spec.max_attempts:
            self._fail(f"{task.name} failed {task.launches} time{'s' * (task.launches > 1)}:\n{error}")
        elif task.round:
            self.reduce_queue.append(task)
        else:
            self.map_queue.put(task.index)

    # ---- Snapshots and the result

    def wake_at(self) -> float:
        return min(self.story.report_at, self._snapshot_due_at())

    def wake(self) -> None:
        self._advance()
        if self.story.report_at <= self.jobtracker.now:
            self._report()

    def _advance(self) -> None:
        if self.closed or self.answered:
            return
        if self._snapshot_due_at() <= self.jobtracker.now:
            self.snapshots += 1
            self.snapshot = self._start_round(f"snapshot{self.snapshots}", self._covered(), final=False)
            self.timer.last = self.snapshot.progress
            self._note("snapshot", progress=self.snapshot.progress, cut=dict(self.snapshot.cut))
            if not self.snapshot.unfinished:
                self._answer(self.snapshot)
        if not self.unfinished_maps:
            self.last_round = self.last_round or self._start_round("reduce", 1.0, final=True)
            if not self.last_round.unfinished and not self.snapshot:
                self._succeed(self.last_round)

    def _snapshot_due_at(self) -> float:
        wanted = self.spec.snapshot_step or self.spec.snapshot_seconds
        if not wanted or self.snapshot or not self.unfinished_maps:
            return math.inf
        return self.timer.due_at(self._covered())

    def _covered(self) -> float:
        """The share of the input whose output has all reached the reducers' hosts."""
        return (self.committed_bytes + sum(attempt.covered for attempt in self.running.values())) / self.size

    def _start_round(self, name: str, progress: float, final: bool) -> Round:
        cut = [(task.attempt.name, task.attempt.whole) for task in self.maps if task.attempt]
        round = Round(progress, cut, final, unfinished=self.spec.partitions)
        round.tasks = [Task(f"{name}-{index}", index, round) for index in range(self.spec.partitions)]
        self.reduce_queue += round.tasks
        return round

    def _answer(self, round: Round) -> None:
        """Tell the client where the round's output lies. In a map-only job, the cut is the output."""
        attempts = [task.attempt for task in round.tasks or self.maps if task.attempt]
        places = [
            (
                tracker,
                [(attempt.name, attempt.delivered if round.tasks else attempt.whole) for attempt in group],
            )
            for tracker, group in groupby(attempts, lambda attempt: attempt.tracker)
        ]
        self._report()
        answer = Answer(self.spec.job, round.progress, places, round.final, self.skipped)
        self.jobtracker.send(self.client, answer)

    def _end_snapshot(self) -> None:
        assert self.snapshot
        self.reduce_queue = deque(task for task in self.reduce_queue if task.round is not self.snapshot)
        self._drop(self.snapshot.tasks)
        self.snapshot = None
        self.timer.restart(self._covered(), self.jobtracker.now)

    def _succeed(self, round: Round) -> None:
        self.answered = True
        self._note("succeeded")
        self._answer(round)
        if round.tasks:
            self._drop(self.maps)

    def _drop(self, tasks: list[Task]) -> None:
        if attempts := [f"{task.name}.{number}" for task in tasks for number in range(task.launches)]:
            for tracker in self.trackers:
                self.jobtracker.send(tracker, Drop(self.spec.job, attempts))

    # ---- Ending

    def close(self) -> None:
        """Do as the client asks: cancel the job, or if it has succeeded, let go of its result."""
        if self.answered:
            self._close()
        else:
            self._fail("the job was cancelled", cancelled=True)

    def _fail(self, error: str, cancelled: bool = False) -> None:
        self._note("cancelled" if cancelled else "gave up", error=error)
        self._report()
        self.jobtracker.send(self.client, Failed(self.spec.job, error, cancelled))
        self._close()

    def _close(self) -> None:
        self.closed = True
        for tracker in self.trackers:
            self.jobtracker.send(tracker, Close(self.spec.job))

    def _note(self, kind: str, attempt: Attempt | None = None, **details: Any) -> None:
        self.story.add(self.jobtracker.now, kind, attempt.name if attempt else None, **details)

    def _report(self) -> None:
        read = self.committed_bytes + sum(attempt.read for attempt in self.running.values())
        progress = min(1.0, read / self.size) if self.unfinished_maps else 1.0
        self.jobtracker.send(
            self.client, Report(self.spec.job, progress, dict(self.counters), self.story.take())
        )
