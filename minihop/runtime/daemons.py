"""What each child process runs. Each imports only what it needs, since a local engine waits for that."""

import os
import time
from typing import Any
lazy import faulthandler
lazy import gc
lazy import tempfile
lazy import traceback

from minihop.runtime.processes import die_when_orphaned, when_orphaned
lazy from minihop.data.scratch import sweep
lazy from minihop.inputs.files.file import File
lazy from minihop.jobtracker.machine import JobTracker
lazy from minihop.runtime.foreman import Foreman
lazy from minihop.runtime.hotline import Hotline
lazy from minihop.runtime.loop import Loop
lazy from minihop.runtime.sockets import Sockets
lazy from minihop.worker.machine import Worker


def run_jobtracker(lifeline: int, name: str, quorum: int) -> None:
    die_when_orphaned(lifeline)
    (sockets := Sockets()).bind(name.partition("@")[2])
    Loop(JobTracker(name, heartbeat=1.0, quorum=quorum), sockets).run()


def run_tasktracker(lifeline: int, name: str, jobtracker: str, **settings: Any) -> None:
    try:
        foreman = Foreman(name, jobtracker, Sockets(), name.partition("@")[2], **settings)
        when_orphaned(lifeline, lambda: foreman.loop.call(foreman.loop.stop))
        foreman.run()
    finally:
        sweep(settings["scratch"])  # The client does too, but it may have been killed.


def run_worker(lifeline: int, name: str, tracker: str, memory: int, scratch: str, remote: bool) -> None:
    die_when_orphaned(lifeline)
    faulthandler.enable()
    tempfile.tempdir = scratch
    worker = Worker(name, tracker, memory, time.monotonic)
    hotline = Hotline(worker, scratch)
    loop = Loop(worker, Sockets())
    File.courier = hotline if remote else None
    # A task keeps millions of objects that are not garbage. Looking for cycles among them at the usual
    # rate takes a fifth of its time. So each is looked at once, while it is in cache, and then seldom.
    gc.freeze()
    gc.set_threshold(5000, 2000, 50)

    def tidy() -> None:  # Between tasks, so that the cycles which many small ones leave do not pile up.
        if not worker.running and gc.get_count()[1]:
            gc.collect(1)

    loop.run(tidy)


def run_janitor(lifeline: int, scratch: str) -> None:
    os.read(lifeline, 1)
    sweep(scratch)


def main(role: str, settings: dict[str, Any]) -> None:
    # No orderly exit: a thread that a mapper left behind would hold it up, and the parent is waiting.
    try:
        globals()[role.replace("minihop-", "run_")](**settings)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
