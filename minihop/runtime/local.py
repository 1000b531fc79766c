"""An engine of real processes on this machine, talking over ZeroMQ.

The rule: its sockets are in a folder that only the user can enter, and if a daemon dies, every run
fails at once.
"""

import socket
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from minihop.data.scratch import Scratch, sweep
from minihop.runtime.janitor import claim_scratch, socket_folder
from minihop.runtime.processes import Child
from minihop.runtime.shape import DEFAULT_MEMORY, cores, deal_workers
lazy from minihop.client.engine import Engine
lazy from minihop.client.result import Result
lazy from minihop.job import Chain, Job
lazy from minihop.runtime.link import LocalLink

_GRACE = 5.0  # Seconds for a tasktracker to stop its workers.


def local(workers: int | None = None, *, trackers: int = 1, memory: int = DEFAULT_MEMORY) -> Engine:
    """Start a jobtracker, tasktrackers and workers: by default, one worker for each core.

    `memory` is each worker's budget in bytes, for its buffers and its cache.
    """
    shares = deal_workers(cores() if workers is None else workers, trackers, memory)
    with ExitStack() as undo:
        scratch = claim_scratch()
        undo.callback(sweep, scratch.path)
        daemons = Daemons(scratch, shares, memory)
        undo.callback(daemons.stop)
        engine = Engine(LocalLink(daemons), scratch)  # These are imported while the daemons load.
        undo.pop_all()
    return engine


def run(job: Job | Chain, source: Any, *, workers: int | None = None, **options: Any) -> Result:
    """Run one job on a local engine that is started and stopped for it. See `Engine.submit`."""
    with local(workers) as engine:
        return engine.run(job, source, **options)


class Daemons:
    def __init__(self, scratch: Scratch, shares: list[int], memory: int) -> None:
        folder = socket_folder(scratch)
        self.name = f"jobtracker@ipc://{folder}/jobtracker"
        self.deaths: list[str] = []
        self.on_death: Callable[[], object] = lambda: None
        self.trackers = []
        for number, workers in enumerate(shares):
            name = f"tracker-{number}@ipc://{folder}/tracker-{number}"
            settings = {"name": name, "jobtracker": self.name, "workers": workers, "memory": memory}
            settings |= {"scratch": scratch.path, "host": [socket.gethostname(), "localhost"]}
            self.trackers.append(Child("tasktracker", settings, partial(self._died, "tasktracker")))
        settings = {"name": self.name, "quorum": len(shares)}
        self.jobtracker = Child("jobtracker", settings, partial(self._died, "jobtracker"))

    def stop(self) -> None:
        self.jobtracker.kill()
        for tracker in self.trackers:
            tracker.cut_lifeline()
        for child in (self.jobtracker, *self.trackers):
            child.wait(_GRACE)

    def _died(self, role: str, how: str) -> None:
        self.deaths.append(f"the {role} {how}")
        self.on_death()
