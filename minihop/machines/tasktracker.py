"""A tasktracker: it runs attempts in its workers, and keeps and moves the blocks that they make.

The rule: it runs no user code and decodes no user data, so no job can stall or crash it.
"""

import math
from collections import deque
from dataclasses import dataclass

from minihop.data.spool import load
from minihop.errors import MinihopError
from minihop.machines.machine import RUNTIME, Machine, short
from minihop.machines.messages import (
    Blocks,
    Close,
    Credit,
    Delivered,
    Drop,
    Ended,
    Execute,
    Failed,
    Fetch,
    Forget,
    JobSpec,
    KillWorker,
    Launch,
    MapWork,
    Message,
    Push,
    Ready,
    Register,
    Spilled,
    StartWorker,
    Stored,
    WorkerDied,
    Working,
)
from minihop.machines.shuffle import Outflow, Shuffle
from minihop.machines.store import Store

_GRACE = 0.5  # Seconds for a worker to drop a closed job's attempt. Killing it loses its cache.
_FETCH_BYTES = 4 << 20
_CLOSED_REMEMBERED = 1024  # A block may still be on its way to a job that has closed.


@dataclass
class _Slot:
    worker: str | None = None
    ready: bool = False
    task: Execute | None = None
    flow: Outflow | None = None
    kill_at: float = math.inf


class TaskTracker(Machine):
    def __init__(self, name: str, jobtracker: str, workers: int, store: Store) -> None:
        super().__init__(name)
        self.jobtracker = jobtracker
        self.store = store
        self.shuffle = Shuffle(self, store, self._delivered)
        self.specs: dict[str, JobSpec] = {}
        self.closed: deque[str] = deque(maxlen=_CLOSED_REMEMBERED)
        self.slots = [_Slot() for _ in range(workers + 1)]  # The last is the spare.
        self.workers: dict[str, _Slot] = {}
        self.workers_started = 0
        for slot in self.slots[:-1]:
            self._staff(slot)
        self.send(jobtracker, Register(workers))

    def receive(self, sender: str, message: Message) -> None:
        if sender in self.workers:
            self._from_worker(self.workers[sender], message)
            return
        match message:
            case JobSpec(job):
                self.specs[job] = message
                if message.partitions and (message.snapshot_step or message.snapshot_seconds):
                    self._staff(self.slots[-1])
            case Launch():
                self._launch(message)
            case Push(job, attempt, spill, partition, block):
                if job in self.specs or job not in self.closed:
                    self.store.put(job, attempt, spill, partition, block)
                self.send(sender, Stored(job, attempt, spill, len(block)))
            case Stored():
                self.shuffle.stored(sender, message)
            case Fetch():
                self.send(sender, self._fetch(message))
            case Drop(job, attempts):
                self.shuffle.stop(job, attempts)
                self.store.drop(job, attempts)
            case Close(job):
                self._close(job)
            case Forget():
                for worker, slot in self.workers.items():
                    if slot.ready:
                        self.send(worker, message)
            case WorkerDied(worker, how) if worker in self.workers:
                self._bury(worker, f"the worker {how}")

    def wake_at(self) -> float:
        return min(slot.kill_at for slot in self.slots)

    def wake(self) -> None:
        for worker, slot in list(self.workers.items()):
            if slot.kill_at <= self.now:
                self.send(RUNTIME, KillWorker(worker))
                self._bury(worker, "the worker was killed because it did not stop")

    def _launch(self, launch: Launch) -> None:
        spec, slot = self.specs[launch.job], self.slots[launch.slot]
        if isinstance(work := launch.work, MapWork):
            hosts, blocks = work.hosts, []
        else:
            hosts, blocks = [], self.store.read(launch.job, work.cut, work.partition)
        slot.task = Execute(spec, launch, blocks)
        slot.flow = self.shuffle.open(Outflow(launch.job, launch.attempt, hosts, held=not spec.pipeline))
        self._staff(slot)
        if slot.worker and slot.ready:
            self.send(slot.worker, slot.task)

    def _staff(self, slot: _Slot) -> None:
        """Start a worker if the slot has none. Each gets a new name, so a dead one's mail is ignored."""
        if slot.worker is None:
            self.workers_started += 1
            slot.worker, slot.ready = f"{short(self.name)}/worker-{self.workers_started}", False
            self.workers[slot.worker] = slot
            self.send(RUNTIME, StartWorker(slot.worker))

    def _from_worker(self, slot: _Slot, message: Message) -> None:
        assert slot.worker
        match message:
            case Ready():
                slot.ready = True
                if slot.task:
                    self.send(slot.worker, slot.task)
            case Working():
                self.send(self.jobtracker, message)
            case Spilled(blocks, covered, last) if slot.flow:
                flow = slot.flow
                if last:
                    slot.flow = None  # It needs no more credit.
                elif flow.held:
                    self.send(slot.worker, Credit(flow.attempt))
                self.shuffle.add(flow, blocks, covered, last)
            case Ended():
                self._end(slot, message)

    def _delivered(self, delivery: Delivered) -> None:
        self.send(self.jobtracker, delivery)
        for worker, slot in self.workers.items():
            if slot.flow and (slot.flow.job, slot.flow.attempt) == (delivery.job, delivery.attempt):
                self.send(worker, Credit(delivery.attempt))

    def _end(self, slot: _Slot, ended: Ended) -> None:
        if ended.error:
            self.shuffle.stop(ended.job, [ended.attempt])  # What has arrived stays: a snapshot may use it.
        slot.task, slot.flow, slot.kill_at = None, None, math.inf
        self.send(self.jobtracker, ended)

    def _bury(self, worker: str, error: str) -> None:
        slot = self.workers.pop(worker)
        slot.worker = None
        if slot.task:
            self._end(slot, Ended(slot.task.launch.job, slot.task.launch.attempt, error))

    def _fetch(self, fetch: Fetch) -> Blocks | Failed:
        if fetch.job not in self.specs:
            return Failed(fetch.job, "the job was closed before its answer was fetched", cancelled=True)
        wanted = self.store.read(fetch.job, fetch.cut, 0)[fetch.start :]
        blocks, size = [], 0
        for block in wanted:
            if size < _FETCH_BYTES:
                try:
                    blocks.append(load(block))
                except (MinihopError, OSError) as error:
                    return Failed(fetch.job, str(error), cancelled=False)
                size += len(blocks[-1])
        return Blocks(fetch.job, blocks, more=len(blocks) < len(wanted))

    def _close(self, job: str) -> None:
        del self.specs[job]
        self.closed.append(job)
        self.shuffle.stop(job)
        self.store.drop(job)
        for worker, slot in self.workers.items():
            if slot.task and slot.task.launch.job == job:
                if slot.ready:
                    slot.flow, slot.kill_at = None, self.now + _GRACE
                    self.send(worker, Close(job))
                else:
                    self._end(slot, Ended(job, slot.task.launch.attempt, "the job was closed"))
