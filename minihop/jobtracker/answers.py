"""Starts a job's rounds of reducing, and tells the client of its snapshots and its result.

The rule: one snapshot is under way at a time, and the result is announced only once any output folder is
in place.
"""

import math
from collections.abc import Callable

from minihop.jobtracker.backlog import Backlog
from minihop.jobtracker.ledger import Attempt, Round, Task
from minihop.jobtracker.snapshots import SnapshotTimer
from minihop.jobtracker.story import Story
from minihop.protocol.messages import Answer, Drop, Kept, Part


class Answers:
    def __init__(
        self, backlog: Backlog, story: Story, stop: Callable[[Attempt], None], parts: list[str] | None
    ) -> None:
        self.spec, self.ledger, self.roster = story.spec, story.ledger, backlog.roster
        self.backlog, self.story, self.stop = backlog, story, stop
        self.timer = SnapshotTimer(self.spec, story.jobtracker.now)
        self.snapshot: Round | None = None  # From its cut until the client has it.
        self.parts = parts
        self.publishing = Task("publish", "publish", 0, 0)
        self.answered = False
        self.enough = False  # Whether the snapshot that the client is fetching will do for a result.
        self.keep_as: str | None = None  # Until the client has been told where the result is kept.

    def advance(self) -> None:
        ledger, now = self.ledger, self.story.jobtracker.now
        if not self.answered:
            if self.snapshot_due_at() <= now:
                self.snapshot = round = self._start_round(False)
                self.timer.last = round.progress
                self.story.add("snapshot", progress=round.progress, cut=round.cut)
                self.carry_snapshot(round)
            last = ledger.last_round
            is_fed = not last.unfinished if last else not ledger.unfinished_maps
            if is_fed and not (last and ledger.is_last(last)):
                last = ledger.last_round = self._start_round(True, last)
            if last and not last.unfinished:
                self._finish(last)
        if self.answered and self.keep_as and ledger.last_round:
            self._keep(self.keep_as, ledger.last_round)

    def _start_round(self, final: bool, previous: Round | None = None) -> Round:
        round = self.ledger.start_round(final, self.story.jobtracker.now, previous)
        self.backlog.put_round(round)
        return round

    def carry_snapshot(self, round: Round) -> None:
        """A snapshot goes through each stage of a chain in turn."""
        if round.unfinished:
            return
        if self.ledger.is_last(round):
            self._answer(round)
        else:
            self.snapshot = self._start_round(False, round)

    def snapshot_due_at(self) -> float:
        wanted = self.story.client and (self.spec.snapshot_step or self.spec.snapshot_seconds)
        if not wanted or self.snapshot or not self.ledger.unfinished_maps:
            return math.inf
        return self.timer.due_at(self.ledger.covered())

    def end_snapshot(self) -> None:
        if round := self.snapshot:
            self.snapshot, self.enough = None, False
            self.backlog.snapshots.clear()
            for attempt in [attempt for task in round.tasks for attempt in task.running]:
                self.stop(attempt)
            for used in round.lineage():
                attempts = [f"{task.name}.0{self.ledger.suffix}" for task in used.tasks if task.launches]
                self.roster.tell_all(Drop(self.spec.job, used.name, attempts))
            self.timer.restart(self.ledger.covered(), self.story.jobtracker.now)

    def _finish(self, round: Round) -> None:
        if self.spec.output and self.parts is None:
            self._publish([attempt for _, cut in round.places() for attempt in cut])
        elif not self.snapshot and (self.publishing.done or not self.spec.output):
            self.answered = True
            self.story.add("succeeded")
            self._answer(round)
            if (
                self.roster.placement.fixed and round.tasks
            ):  # Elsewhere, a lost result is made again from these.
                for used in round.lineage():
                    self.roster.tell_all(Drop(self.spec.job, used.name, list(used.cut)))

    def _publish(self, parts: list[str]) -> None:
        """Part files outlive their tasktrackers, so the choice is never taken back. Any number of attempts
        at publishing, given up or not, then make the same folder."""
        self.story.journal.choose_parts(self.spec.job, parts)
        self.parts = parts
        self.backlog.put(self.publishing)

    def _keep(self, name: str, round: Round) -> None:
        ledger = self.ledger
        if not ledger.copies:
            ledger.start_copies(round, [] if self.roster.placement.fixed else self.roster.usable())
            self.backlog.stealing = False
            for task in ledger.copies:
                self.roster.admit(task.host or "")  # So that its loss is news to the job.
                self.backlog.put(task)
        if all(task.done for task in reversed(ledger.copies)):
            parts = [Part(attempt.name, 0, []) for attempt in round.outputs()]
            for copy in (task.done for task in ledger.copies if task.done):
                parts[copy.task.index].size = copy.made
                parts[copy.task.index].holders.append(copy.tracker)
            self.story.tell(Kept(self.spec.job, parts))
            self.keep_as, ledger.copies = None, []

    def _answer(self, round: Round) -> None:
        self.story.report()
        tally = dict(self.ledger.counters), self.ledger.skipped.copy()
        answer = Answer(self.spec.job, round.name, round.progress, round.places(), round.final, *tally)
        if round.turns:
            self.enough = round.margin() <= (self.spec.stop_at_error or -1)
            answer.estimated, answer.enough = True, self.enough
        self.story.tell(answer)
