"""What each of the engine's processes runs: one machine in a loop."""

import faulthandler
import gc
import os
import signal
import time
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

from minihop.client.scratch import sweep
from minihop.machines.jobtracker import JobTracker
from minihop.machines.machine import RUNTIME, short
from minihop.machines.messages import KillWorker, Message, StartWorker, WorkerDied
from minihop.machines.store import Store
from minihop.machines.tasktracker import TaskTracker
from minihop.runtime.loop import Loop
from minihop.runtime.processes import Child, die_when_orphaned, when_orphaned


def run_jobtracker(lifeline: int, name: str, quorum: int) -> None:
    die_when_orphaned(lifeline)
    Loop(JobTracker(name, quorum)).run()


def run_tasktracker(
    lifeline: int, name: str, jobtracker: str, workers: int, memory: int, scratch: str
) -> None:
    children: dict[str, Child] = {}

    def obey(message: Message) -> None:
        match message:
            case StartWorker(worker):
                settings = {"name": worker, "tracker": name, "memory": memory}
                children[worker] = Child(
                    "worker", settings, lambda how: loop.call(partial(bury, worker, how))
                )
            case KillWorker(worker) if worker in children:
                children[worker].kill()

    def bury(worker: str, how: str) -> None:
        del children[worker]
        tracker.receive(RUNTIME, WorkerDied(worker, how))

    tracker = TaskTracker(name, jobtracker, workers, Store(os.path.join(scratch, short(name))))
    try:
        loop = Loop(tracker, obey)
        when_orphaned(lifeline, lambda: loop.call(loop.stop))
        signal.signal(signal.SIGTERM, lambda *_: loop.call(loop.stop))
        loop.run()
    finally:
        for child in children.values():
            child.kill()
        for child in children.values():
            child.wait()
        sweep(scratch)  # The client does too, but it may have been killed.


def run_worker(lifeline: int, name: str, tracker: str, memory: int) -> None:
    from minihop.machines.worker import Worker

    die_when_orphaned(lifeline)
    faulthandler.enable()
    # A task keeps millions of objects that are not garbage. Looking for cycles among them at the usual
    # rate takes a fifth of its time.
    gc.freeze()
    gc.set_threshold(200_000, 50, 50)
    Loop(Worker(name, tracker, memory, time.monotonic)).run()


_ROLES: dict[str, Callable[..., None]] = {
    "minihop-jobtracker": run_jobtracker,
    "minihop-tasktracker": run_tasktracker,
    "minihop-worker": run_worker,
}


def main(role: str, settings: dict[str, Any]) -> None:
    # No orderly exit: a thread that a mapper left behind would hold it up, and the parent is waiting.
    try:
        _ROLES[role](**settings)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
