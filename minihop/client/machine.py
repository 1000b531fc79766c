"""The client's state machine: it follows each submitted job, and fetches its answers.

The rule: a job's output folder appears when the jobtracker says that every partition has committed,
and in no other case. A result stays on the tasktrackers until it is asked for.
"""

import logging
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from minihop.client.output import OutputFolder
from minihop.client.result import Result
from minihop.client.scratch import Files
from minihop.data.codec import Codec
from minihop.data.spool import Spool
from minihop.errors import JobCancelled, JobFailed
from minihop.machines.machine import Machine
from minihop.machines.messages import (
    Answer,
    Blocks,
    Close,
    Event,
    Failed,
    Fetch,
    Message,
    Report,
    Seen,
    Submit,
)

logger = logging.getLogger("minihop")

_RESULT_IN_MEMORY = 64 << 20
_SNAPSHOT_IN_MEMORY = 1 << 20
_UNREAD_SNAPSHOTS = 100  # Past these, the oldest go.
_EVENTS = 100_000


@dataclass(eq=False)
class Submission:
    """All that the client knows of one job. The machine writes it, and a `Run` reads it."""

    job: str
    name: str
    codec: Codec
    files: Files
    output: OutputFolder | None
    needs: Any  # What the job refers to, such as cached inputs, which must last as long as it runs.
    progress: float = 0.0
    counters: dict[str, int] = field(default_factory=dict)
    events: deque[Event] = field(default_factory=lambda: deque(maxlen=_EVENTS))
    snapshots: deque[Result] = field(default_factory=lambda: deque(maxlen=_UNREAD_SNAPSHOTS))
    answer: Answer | None = None  # The final one.
    wanted: bool = False
    abandoned: bool = False
    download: "_Download | None" = None
    result: Result | None = None
    error: JobFailed | None = None

    @property
    def ended(self) -> bool:
        return self.answer is not None or self.error is not None


@dataclass
class _Download:
    answer: Answer
    blocks: Spool
    place: int = 0
    start: int = 0


class Client(Machine):
    def __init__(self, name: str, jobtracker: str) -> None:
        super().__init__(name)
        self.jobtracker = jobtracker
        self.open: dict[str, Submission] = {}  # The jobs that the jobtracker still has.
        self.lost: JobFailed | None = None  # Why there is no engine any more.

    # ---- What the user asks for

    def submit(self, submission: Submission, message: Submit) -> None:
        self.open[submission.job] = submission
        if self.lost:
            self._fail(submission, self.lost)
        else:
            self.send(self.jobtracker, message)

    def want(self, submission: Submission) -> None:
        if not submission.wanted:
            submission.wanted = True
            if submission.answer and submission.job in self.open:
                self._download(submission, submission.answer)

    def cancel(self, submission: Submission) -> None:
        if not submission.ended:
            self._fail(submission, JobCancelled(f"{submission.name} was cancelled"))

    def abandon(self, submission: Submission) -> None:
        """Nobody can ask for the result any more. A job that writes files still runs to its end."""
        submission.abandoned = True
        if submission.answer:
            self._close(submission)

    def lose_engine(self, error: JobFailed) -> None:
        self.lost = self.lost or error
        for submission in list(self.open.values()):
            if submission.output and submission.abandoned:
                logger.warning("%s was not written: %s", submission.output.path, error)
            self._fail(submission, error)

    # ---- What the daemons say

    def receive(self, sender: str, message: Message) -> None:
        if not isinstance(message, Report | Answer | Blocks | Failed) or message.job not in self.open:
            return
        submission = self.open[message.job]
        try:
            match message:
                case Report():
                    self._read_report(submission, message)
                case Answer(final=True):
                    self._succeed(submission, message)
                case Answer():
                    self._download(submission, message)
                case Blocks():
                    self._store(submission, message)
                case Failed(error=error):
                    self._fail(submission, JobFailed(f"{submission.name} failed: {error}"))
        except OSError as error:
            self._fail(submission, JobFailed(f"{submission.name} could not store its output: {error}"))

    def _read_report(self, submission: Submission, report: Report) -> None:
        submission.progress, submission.counters = report.progress, report.counters
        submission.events += report.events
        for event in report.events:
            if event.kind == "snapshot failed":
                logger.warning("a snapshot of %s was skipped:\n%s", submission.name, event.details["error"])

    def _succeed(self, submission: Submission, answer: Answer) -> None:
        if submission.output:
            submission.output.commit([attempt for _, cut in answer.places for attempt, _ in cut])
        self._release_inputs(submission)
        submission.answer = answer
        if submission.abandoned:
            self._close(submission)
        elif submission.wanted:
            self._download(submission, answer)

    def _download(self, submission: Submission, answer: Answer) -> None:
        budget = _RESULT_IN_MEMORY if answer.final else _SNAPSHOT_IN_MEMORY
        submission.download = _Download(answer, Spool(budget))
        self._fetch(submission, submission.download)

    def _store(self, submission: Submission, reply: Blocks) -> None:
        download = submission.download
        assert download
        for block in reply.blocks:
            download.blocks.append(block)
        download.start += len(reply.blocks)
        if not reply.more:
            download.place, download.start = download.place + 1, 0
        self._fetch(submission, download)

    def _fetch(self, submission: Submission, download: _Download) -> None:
        answer = download.answer
        if download.place < len(answer.places):
            tracker, cut = answer.places[download.place]
            self.send(tracker, Fetch(submission.job, cut, download.start))
            return
        result = Result(
            download.blocks, submission.codec, answer.progress, submission.counters, answer.skipped
        )
        submission.download = None
        if answer.final:
            submission.result = result
            self._close(submission)
        else:
            submission.snapshots.append(result)
            self.send(self.jobtracker, Seen(submission.job))

    def _fail(self, submission: Submission, error: JobFailed) -> None:
        if submission.output:
            submission.output.discard()
        self._release_inputs(submission)
        submission.error = error
        self._close(submission)

    def _release_inputs(self, submission: Submission) -> None:
        submission.files.remove()
        submission.needs = None

    def _close(self, submission: Submission) -> None:
        if self.open.pop(submission.job, None) and not self.lost:
            self.send(self.jobtracker, Close(submission.job))
