"""An engine of real processes on this machine, talking over ZeroMQ.

The rule: its sockets are in a folder that only the user can enter, and if a daemon dies, every run
fails at once.
"""

import os
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from minihop.client.engine import Engine
from minihop.client.machine import Client
from minihop.client.result import Result
from minihop.client.scratch import Scratch, sweep
from minihop.errors import JobFailed
from minihop.job import Job
from minihop.runtime.shape import DEFAULT_MEMORY, deal_workers

_LONGEST_SOCKET_FOLDER = 80  # A socket's path has room for 103 bytes on macOS, and 107 on Linux.
_GRACE = 5.0  # Seconds for a tasktracker to stop its workers.


def local(workers: int | None = None, *, trackers: int = 1, memory: int = DEFAULT_MEMORY) -> Engine:
    """Start a jobtracker, tasktrackers and workers: by default, one worker for each core.

    `memory` is each worker's budget in bytes, for its buffers and its cache.
    """
    if workers is None:
        workers = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    shares = deal_workers(workers, trackers, memory)
    scratch = Scratch()
    try:
        return Engine(_LocalLink(scratch, shares, memory), scratch)
    except BaseException:
        sweep(scratch.path)
        raise


def run(job: Job, source: Any, *, workers: int | None = None, **options: Any) -> Result:
    """Run one job on a local engine that is started and stopped for it. See `Engine.submit`."""
    with local(workers) as engine:
        return engine.run(job, source, **options)


class _LocalLink:
    """The client machine runs in a thread of its own, so it keeps up while the user's code is busy."""

    same_process = False

    def __init__(self, scratch: Scratch, shares: list[int], memory: int) -> None:
        from minihop.runtime.loop import Loop
        from minihop.runtime.processes import Child

        sockets = scratch.path
        if len(os.fsencode(sockets)) > _LONGEST_SOCKET_FOLDER:
            scratch.adopt(sockets := tempfile.mkdtemp(prefix="minihop-", dir="/tmp"))
        jobtracker = f"jobtracker@ipc://{sockets}/jobtracker"
        self.client = Client(f"client-{os.urandom(4).hex()}", jobtracker)
        self.loop = Loop(self.client)
        self.call = self.loop.call
        self.changed = threading.Condition()
        settings = {"name": jobtracker, "quorum": len(shares)}
        self.jobtracker = Child("jobtracker", settings, partial(self._died, "jobtracker"))
        self.trackers = []
        for number, workers in enumerate(shares):
            name = f"tracker-{number}@ipc://{sockets}/tracker-{number}"
            settings = {"name": name, "jobtracker": jobtracker, "workers": workers, "memory": memory}
            settings["scratch"] = scratch.path
            self.trackers.append(Child("tasktracker", settings, partial(self._died, "tasktracker")))
        self.thread = threading.Thread(target=self._serve, name="minihop-client", daemon=True)
        self.thread.start()

    def wait(self, condition: Callable[[], bool], timeout: float | None) -> bool:
        with self.changed:
            self.changed.wait_for(lambda: condition() or self.loop.stopped, timeout)
        if self.loop.stopped:
            self.thread.join()
            self.client.lose_engine(JobFailed("the engine has stopped"))
        return condition()

    def close(self) -> None:
        self.call(self.loop.stop)
        if self.thread is not threading.current_thread():  # The garbage collector may call from any thread.
            self.thread.join()
        self.jobtracker.kill()
        for tracker in self.trackers:
            tracker.cut_lifeline()
        for child in (self.jobtracker, *self.trackers):
            child.wait(_GRACE)

    def _serve(self) -> None:
        try:
            self.loop.run(self._notify)
        finally:
            self._notify()

    def _notify(self) -> None:
        with self.changed:
            self.changed.notify_all()

    def _died(self, role: str, how: str) -> None:
        self.call(partial(self.client.lose_engine, JobFailed(f"the {role} {how}")))
