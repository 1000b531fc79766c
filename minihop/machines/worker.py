"""A worker: it runs one attempt at a time, a step at a time, and reads its mail between steps.

The rule: whatever the user's code does, the attempt ends with one `Ended`. And it waits while two of
its spills are undelivered, which is how a slow reducer's host slows a map.
"""

import bdb
import math
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from typing import TextIO

from minihop.errors import InputError, JobError
from minihop.machines.attempt import AttemptBody
from minihop.machines.machine import Machine
from minihop.machines.messages import (
    Close,
    Credit,
    Ended,
    Execute,
    Forget,
    Message,
    Ready,
    ReduceWork,
    Spilled,
    Working,
)
from minihop.shipping.modules import Importer
from minihop.shipping.shared import forget_shared
from minihop.tasks.buffer import Spill
from minihop.tasks.cache import BatchCache
from minihop.tasks.log import Log

_MOST_UNDELIVERED = 2
_REPORT_EVERY = 0.1  # Seconds.
_ENGINE = os.path.dirname(os.path.dirname(__file__)) + os.sep


@dataclass
class _Running:
    job: str
    attempt: str
    body: AttemptBody
    log: Log
    urgent: bool
    reported_at: float
    read: int = 0
    spills: int = 0
    credits: int = 0


class Worker(Machine):
    def __init__(
        self, name: str, tracker: str, memory: int, clock: Callable[[], float], echo: bool = False
    ) -> None:
        super().__init__(name)
        self.tracker = tracker
        self.memory = memory
        self.clock = clock
        self.echo = echo  # Prints also reach the real sys.stdout, which a debugger needs.
        self.cache = BatchCache(memory // 2)
        self.importer = Importer()
        self.running: _Running | None = None
        self.send(tracker, Ready())

    def receive(self, sender: str, message: Message) -> None:
        running = self.running
        match message:
            case Execute(spec, launch):
                self.importer.use(spec.modules)
                body = AttemptBody(message, self.cache, self.memory // 2, self.clock, self._lagging)
                echo: TextIO | None = sys.stdout if self.echo else None
                urgent = isinstance(launch.work, ReduceWork) and not launch.work.final
                self.running = _Running(launch.job, launch.attempt, body, Log(echo), urgent, self.now)
            case Credit(attempt) if running and running.attempt == attempt:
                running.credits += 1
            case Close(job) if running and running.job == job:
                with suppress(Exception):
                    running.body.steps.close()
                self._end(running, Ended(job, running.attempt, "the job was closed"))
            case Forget(name):
                self.cache.forget(name)
                forget_shared(name)

    def wake_at(self) -> float:
        """At once. Workers that share a thread go in order of this, so they take turns, snapshots first."""
        if not self.running or self.running.spills - self.running.credits >= _MOST_UNDELIVERED:
            return math.inf
        return -math.inf if self.running.urgent else self.now

    def wake(self) -> None:
        running = self.running
        assert running
        try:
            with redirect_stdout(running.log.stream), redirect_stderr(running.log.stream):
                step = next(running.body.steps)
        except StopIteration as stop:
            self._spill(running, stop.value, last=True)
            counters, skipped = running.body.counters(), list(running.body.skipped)
            self._end(
                running, Ended(running.job, running.attempt, None, False, running.spills, counters, skipped)
            )
        except KeyboardInterrupt:
            self._end(running, Ended(running.job, running.attempt, "interrupted", fatal=True))
            raise
        except BaseException as error:
            fatal = isinstance(error, InputError | JobError | bdb.BdbQuit)
            self._end(running, Ended(running.job, running.attempt, describe(error), fatal))
        else:
            if isinstance(step, Spill):
                self._spill(running, step, last=False)
            else:
                running.read = step
            if self.now - running.reported_at >= _REPORT_EVERY or running.log.unread:
                self._report(running)

    def _lagging(self) -> bool:
        return self.running is not None and self.running.spills > self.running.credits

    def _spill(self, running: _Running, spill: Spill, last: bool) -> None:
        running.spills += 1
        running.read = max(running.read, spill.covered or 0)
        self.send(self.tracker, Spilled(spill.blocks, spill.covered, last))

    def _report(self, running: _Running) -> None:
        running.reported_at = self.now
        self.send(self.tracker, Working(running.job, running.attempt, running.read, running.log.take()))

    def _end(self, running: _Running, ended: Ended) -> None:
        if running.log.unread:
            self._report(running)
        self.send(self.tracker, ended)
        self.running = None


def describe(error: BaseException) -> str:
    """Show a user's exception with the user's frames, and one of minihop's own as just its message."""
    if isinstance(error, InputError | JobError):
        return "\n".join([str(error), *getattr(error, "__notes__", [])])
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(_ENGINE):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames or error.__traceback__)).rstrip()
