"""A job's tasks and attempts, and which of them count.

The rule: an attempt's output is tentative until it is committed here, and each task commits one
attempt. Reducers read only what a cut names, and all partitions get the same cut. If a committed attempt is
lost, every round that it fed is void, and all that those fed. So each record counts once, whatever crashes.
"""

import math
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, groupby, takewhile
from operator import add
from typing import Literal

from minihop.protocol.messages import Delivered, Ended
from minihop.protocol.wire import pack_cut
from minihop.protocol.work import Cut, Split


@dataclass(eq=False, repr=False)
class Task:
    kind: Literal["map", "snapshot", "reduce", "copy", "publish"]
    name: str
    index: int  # Of its split or its partition.
    size: int  # Of its input, in bytes.
    round: Round | None = None
    done: Attempt | None = None
    running: list[Attempt] = field(default_factory=list)  # Two, when the first straggles.
    source: Attempt | None = None  # Whose output a copy is of...
    host: str | None = None  # ... and where it must be made.
    launches: int = 0
    failed_on: list[str] = field(default_factory=list)

    def best(self) -> Attempt | None:
        return self.done or max(self.running, key=lambda attempt: attempt.covered, default=None)

    def is_waiting(self) -> bool:
        return not self.done and not self.running


@dataclass(eq=False, repr=False)
class Attempt:
    name: str
    task: Task
    tracker: str
    serial: int  # Its place among the job's launches. -1 if it is from an earlier session.
    began: float
    heard_at: float
    read: int = 0
    made: int = 0  # Bytes, in the spills delivered.
    delivered: int = 0  # Spills.
    whole: int = 0  # How many a cut may use: the most that end between two records...
    covered: int = 0  # ... and the bytes of input behind those.
    ended: Ended | None = None


@dataclass(eq=False, repr=False)
class Round:
    """A reduce of every partition from one cut: for a snapshot, or for the result if `final`.

    A chain has one for each stage, whose cut names all the attempts of the one before.
    """

    name: str
    final: bool
    began: float
    progress: float
    sources: list[Attempt]
    cut: Cut
    oldest: int  # The least serial among the sources.
    trailing: list[Attempt]  # The sources whose spills were still on their way.
    tasks: list[Task] = field(default_factory=list)
    unfinished: int = 0
    previous: Round | None = None
    stage: int = 0
    turns: int = 0  # For an estimate: how many its cut has.
    loads: list[int] = field(default_factory=list)  # The bytes that it has pushed to each next partition.

    def lineage(self) -> list[Round]:
        return [*(self.previous.lineage() if self.previous else ()), self]

    def margin(self) -> float:
        """The widest of an estimate's intervals, as a share of its value."""
        ends = (attempt.ended for attempt in self.outputs() if attempt.ended)
        return max((ended.margin for ended in ends if ended.margin is not None), default=math.inf)

    def outputs(self) -> list[Attempt]:
        """In a map-only job, the cut is the output."""
        return [task.done for task in self.tasks if task.done] if self.tasks else self.sources

    @cached_property
    def packed_cut(self) -> bytes:
        return pack_cut(self.cut)

    def places(self) -> list[tuple[str, Cut]]:
        return [
            (tracker, {attempt.name: self.cut.get(attempt.name, attempt.whole) for attempt in attempts})
            for tracker, attempts in groupby(self.outputs(), lambda attempt: attempt.tracker)
        ]


class Ledger:
    def __init__(self, splits: list[Split], stages: list[int], restarts: int, by_rounds: bool) -> None:
        self.suffix = f"r{restarts}" if restarts else ""  # No name is used twice, even after a restart.
        self.size = max(1, sum(split.size for split in splits))
        self.stages = stages
        self.loads = self._no_loads(0)  # The bytes that maps have pushed to each partition.
        self.maps = [Task("map", f"map-{index}", index, split.size) for index, split in enumerate(splits)]
        self.turns: dict[int, list[Task]] = {turn: [] for turn in sorted(split.turn for split in splits)}
        for task, split in zip(self.maps, splits, strict=True):
            self.turns[split.turn].append(task)
        self.by_rounds = by_rounds  # An estimate takes whole turns in order, or quick pieces would bias it.
        self.last_round: Round | None = None  # The latest on the way to the result.
        self.copies: list[Task] = []  # Of the result, if it is to be kept.
        self.rounds: Counter[tuple[str, int]] = Counter()
        self.running: dict[str, Attempt] = {}  # Launched, and neither committed nor given up.
        self.trailing: dict[str, Attempt] = {}  # Committed, with spills still on their way.
        self.launches = 0
        self._recount()

    def launch(self, task: Task, tracker: str, now: float) -> Attempt:
        attempt = Attempt(f"{task.name}.{task.launches}{self.suffix}", task, tracker, self.launches, now, now)
        task.launches += 1
        self.launches += 1
        task.running.append(attempt)
        self.running[attempt.name] = attempt
        return attempt

    def deliver(self, attempt: Attempt, spill: Delivered) -> None:
        attempt.delivered += 1
        attempt.made += sum(spill.sizes)
        if attempt.task.done is attempt:
            if attempt.delivered == attempt.whole:
                del self.trailing[attempt.name]
        elif spill.covered is not None:
            attempt.whole, attempt.covered = attempt.delivered, spill.covered
        if attempt.task.kind == "map":
            self.loads = list(map(add, self.loads, spill.sizes, strict=False))
        elif round := attempt.task.round:
            round.loads = list(map(add, round.loads, spill.sizes, strict=False))

    def retire(self, attempt: Attempt) -> None:
        del self.running[attempt.name]
        attempt.task.running.remove(attempt)

    def commit(self, attempt: Attempt) -> None:
        assert attempt.ended
        attempt.task.done, attempt.whole = attempt, attempt.ended.spills
        if attempt.delivered < attempt.whole:
            self.trailing[attempt.name] = attempt
        if round := attempt.task.round:
            round.unfinished -= 1
        self._count(attempt)

    def adopt(self, tracker: str, ended: Ended) -> Attempt | None:
        """Describe a finished map attempt of an earlier session, if its task still needs one."""
        task = self.maps[int(ended.attempt.removeprefix("map-").partition(".")[0])]
        attempt = Attempt(ended.attempt, task, tracker, -1, 0, 0, delivered=ended.spills, ended=ended)
        return None if task.done else attempt

    def revoke(self, tracker: str) -> None:
        """Take back the commits of the attempts that ran on a tasktracker, whose output has gone with it."""
        self.copies = []
        self.trailing = {name: it for name, it in self.trailing.items() if it.tracker != tracker}
        for task in reversed(self._lasting_tasks()):
            if task.done and task.done.tracker == tracker:
                task.done = None
                self.last_round = task.round  # The next attempt may yield other pairs.
                if task.round:
                    task.round.unfinished += 1
        self._recount()

    def final_rounds(self) -> list[Round]:
        return self.last_round.lineage() if self.last_round else []

    def is_last(self, round: Round) -> bool:
        return round.stage + 1 >= len(self.stages)

    def start_round(self, final: bool, now: float, previous: Round | None = None) -> Round:
        kind: Literal["reduce", "snapshot"] = "reduce" if final else "snapshot"
        stage = previous.stage + 1 if previous else 0
        self.rounds[kind, stage] += 1
        number = "" if final and self.rounds[kind, stage] == 1 else self.rounds[kind, stage]
        name = f"{kind}{number}" + f"+{stage}" * bool(stage)
        turns = self._whole_turns() if self.by_rounds and not final else []
        maps = chain(*(self.turns[turn] for turn in turns)) if turns else self.maps
        sources = previous.outputs() if previous else [it for task in maps if (it := task.best())]
        cut = {attempt.name: attempt.whole for attempt in sources}
        oldest = min((attempt.serial for attempt in sources), default=self.launches)
        progress = previous.progress if previous else 1.0 if final else self.covered()
        trailing = [attempt for name, attempt in self.trailing.items() if name in cut]
        round = Round(name, final, now, progress, sources, cut, oldest, trailing)
        loads = previous.loads if previous else self.loads
        round.tasks = [Task(kind, f"{name}-{index}", index, load, round) for index, load in enumerate(loads)]
        round.unfinished, round.previous, round.stage = len(loads), previous, stage
        round.turns = turns[-1] + 1 if turns else 0
        round.loads = self._no_loads(stage + 1)
        return round

    def start_copies(self, round: Round, ring: list[str]) -> None:
        """Have each part of the result kept where it is, and by the next tasktracker in the ring if any."""
        self.rounds["copy", 0] += 1
        following = dict(zip(ring, ring[1:] + ring[:1], strict=True))
        for index, source in enumerate(round.outputs()):
            for host in dict.fromkeys([source.tracker, following.get(source.tracker, source.tracker)]):
                name = f"copy{self.rounds['copy', 0]}-{len(self.copies)}"
                self.copies.append(Task("copy", name, index, 0, source=source, host=host))

    def covered(self) -> float:
        """The share of the input whose output a cut could name."""
        if self.by_rounds:
            return sum(task.size for turn in self._whole_turns() for task in self.turns[turn]) / self.size
        return (self.committed_bytes + sum(attempt.covered for attempt in self._leaders())) / self.size

    def progress(self) -> float:
        read = self.committed_bytes + sum(attempt.read for attempt in self._leaders())
        return min(1.0, read / self.size) if self.unfinished_maps else 1.0

    def _leaders(self) -> list[Attempt]:
        return [
            attempt
            for attempt in self.running.values()
            if attempt.task.kind == "map"
            and (len(attempt.task.running) == 1 or attempt is attempt.task.best())
        ]

    def _whole_turns(self) -> list[int]:
        return list(takewhile(lambda turn: all(task.done for task in self.turns[turn]), self.turns))

    def _no_loads(self, stage: int) -> list[int]:
        return [0] * sum(self.stages[stage : stage + 1])

    def _lasting_tasks(self) -> list[Task]:
        return self.maps + [task for round in self.final_rounds() for task in round.tasks]

    def _recount(self) -> None:
        self.unfinished_maps = len(self.maps)
        self.committed_bytes = 0
        self.counters: Counter[str] = Counter()
        self.skipped: list[str] = []
        for task in self._lasting_tasks():
            if task.done:
                self._count(task.done)

    def _count(self, attempt: Attempt) -> None:
        assert attempt.ended
        if attempt.task.kind == "map":
            self.unfinished_maps -= 1
            self.committed_bytes += attempt.task.size
        if attempt.task.kind in ("map", "reduce"):
            self.counters.update(attempt.ended.counters)
            self.skipped += attempt.ended.skipped or []
