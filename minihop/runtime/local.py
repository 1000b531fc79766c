"""An engine of real processes on this machine, talking over ZeroMQ.

The rule: its sockets are in a folder that only the user can enter, and if a daemon dies, every run
fails at once.
"""

import socket
from functools import partial
from typing import Any

from minihop.client.engine import Engine
from minihop.client.result import Result
from minihop.data.scratch import Scratch, sweep
from minihop.errors import JobFailed
from minihop.job import Chain, Job
from minihop.runtime.janitor import claim_scratch, socket_folder
from minihop.runtime.link import ThreadLink
from minihop.runtime.processes import Child
from minihop.runtime.shape import DEFAULT_MEMORY, cores, deal_workers
from minihop.runtime.sockets import Sockets

_GRACE = 5.0  # Seconds for a tasktracker to stop its workers.


def local(workers: int | None = None, *, trackers: int = 1, memory: int = DEFAULT_MEMORY) -> Engine:
    """Start a jobtracker, tasktrackers and workers: by default, one worker for each core.

    `memory` is each worker's budget in bytes, for its buffers and its cache.
    """
    shares = deal_workers(cores() if workers is None else workers, trackers, memory)
    scratch = claim_scratch()
    try:
        return Engine(_LocalLink(scratch, shares, memory), scratch)
    except BaseException:
        sweep(scratch.path)
        raise


def run(job: Job | Chain, source: Any, *, workers: int | None = None, **options: Any) -> Result:
    """Run one job on a local engine that is started and stopped for it. See `Engine.submit`."""
    with local(workers) as engine:
        return engine.run(job, source, **options)


class _LocalLink(ThreadLink):
    def __init__(self, scratch: Scratch, shares: list[int], memory: int) -> None:
        folder = socket_folder(scratch)
        jobtracker = f"jobtracker@ipc://{folder}/jobtracker"
        super().__init__(jobtracker, Sockets())
        self.trackers = []
        for number, workers in enumerate(shares):
            name = f"tracker-{number}@ipc://{folder}/tracker-{number}"
            settings = {"name": name, "jobtracker": jobtracker, "workers": workers, "memory": memory}
            settings |= {"scratch": scratch.path, "host": [socket.gethostname(), "localhost"]}
            self.trackers.append(Child("tasktracker", settings, partial(self._died, "tasktracker")))
        settings = {"name": jobtracker, "quorum": len(shares)}
        self.jobtracker = Child("jobtracker", settings, partial(self._died, "jobtracker"))

    def close(self) -> None:
        super().close()
        self.jobtracker.kill()
        for tracker in self.trackers:
            tracker.cut_lifeline()
        for child in (self.jobtracker, *self.trackers):
            child.wait(_GRACE)

    def _died(self, role: str, how: str) -> None:
        self.call(partial(self.client.leave, JobFailed(f"the {role} {how}")))
