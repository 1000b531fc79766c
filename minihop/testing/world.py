"""A simulated engine of several hosts, whose crashes are scripted or drawn from a seed."""

import logging
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from random import Random
from types import TracebackType
from typing import Any, Self

from minihop.client.result import Result
from minihop.inputs.base import Batch
from minihop.job import Chain, Job
from minihop.jobtracker.machine import JobTracker
from minihop.protocol.limits import MOST_WORKERS
from minihop.protocol.machine import JOBTRACKER, Machine
from minihop.protocol.messages import Event, Execute
from minihop.protocol.record import Message
from minihop.runtime.simulation import Simulation
from minihop.tasks.pace import Pace
from minihop.testing.faults import KINDS, Faults
from minihop.worker.attempt import Observer

_PATIENCE = 86_400.0  # Virtual seconds.

logger = logging.getLogger("minihop")


def simulate(
    trackers: int = 3,
    *,
    workers: int = 1,
    seed: int = 0,
    faults: int = 0,
    step: float = 0.05,
    latency: float = 0.01,
) -> World:
    """Hosts called host0, host1 and so on, each with so many workers, in this thread and on a virtual clock.

    `faults` are drawn from the seed, and strike during the first job. A worker takes about `step` seconds
    for a record, and a message about `latency`.
    """
    if not (
        1 <= trackers <= 1000 and 1 <= workers <= MOST_WORKERS and faults >= 0 and step > 0 and latency > 0
    ):
        raise ValueError(
            "there are 1 to 1,000 trackers and at least one worker, and step and latency are above 0"
        )
    return World(
        Simulation(seed, step, latency), [f"host{it}" for it in range(trackers)], workers, seed, faults
    )


class _Plodding(Pace):
    def next_step(self, batch: Batch, start: int, read: int) -> int:
        return start + 1


class _RecordByRecord(Observer):
    """So that virtual time follows the work."""

    def pace(self, usual: Pace) -> Pace:
        return _Plodding(*(getattr(usual, it.name) for it in fields(usual)))


class World:
    """Use it in a `with` block. Times are virtual seconds since it was made."""

    def __init__(
        self, simulation: Simulation, hosts: list[str], workers: int, seed: int, faults: int
    ) -> None:
        self._simulation = simulation
        self._workers = workers
        self._rng = Random(seed)
        self.hosts = hosts
        self.seed = seed
        self.engine = simulation.engine()
        self._quiet = logging.NullHandler()
        self.events: list[Event] = []  # Of the last `run`.
        self.story: list[tuple[float, str]] = []  # The faults so far.
        logger.addHandler(self._quiet)  # Faults are no news here.
        simulation.observer = _RecordByRecord()
        for host in hosts:
            simulation.start_tracker(host, workers)
        self._faults = Faults(simulation, self._rng, hosts)
        self._due = sorted(self._rng.random() for _ in range(faults))  # As shares of the input.
        self._doomed: list[tuple[str, float]] = []
        simulation.after_turn = self._after_turn
        simulation.before_delivery = self._before_delivery

    @property
    def now(self) -> float:
        return self._simulation.now

    def run(self, job: Job | Chain, source: Any, **options: Any) -> Result:
        """Run a job, with enough attempts to outlast the faults."""
        options = {"max_attempts": 50, "timeout": 40} | options
        run = self.engine.submit(job, source, **options)
        try:
            return run.result(_PATIENCE)
        finally:
            self.events = run.events

    def kill_task(self, task: str, after: float = 0.0) -> None:
        """Kill the worker of the next attempt at a task, such as "map-0", so many seconds after it begins."""
        self._doomed.append((task, after))

    def kill_tracker(self, host: str, at: float, back_after: float | None = None) -> None:
        self._at(at, f"kill {self._known(host)}", partial(self._simulation.kill, host))
        if back_after is not None:
            self.add_tracker(host, at + back_after)

    def add_tracker(self, host: str, at: float) -> None:
        if host not in self.hosts:
            self.hosts.append(host)
        self._at(at, f"start {host}", partial(self._simulation.start_tracker, host, self._workers))

    def freeze(self, host: str, at: float, seconds: float) -> None:
        self._at(at, f"freeze {self._known(host)}", partial(self._simulation.freeze, host, seconds))

    def cut_off(self, host: str, at: float, seconds: float) -> None:
        """Lose every message to and from a host."""
        self._at(at, f"cut off {self._known(host)}", partial(self._simulation.cut, {host}, seconds))

    def slow_down(self, host: str, at: float, times: float) -> None:
        def slow() -> None:
            for process in self._simulation.processes.values():
                if process.host == host:
                    process.step *= times

        self._at(at, f"slow down {self._known(host)}", slow)

    def restart_jobtracker(self, at: float, after: float = 1.0) -> None:
        self._at(at, "kill the jobtracker", partial(self._simulation.kill, JOBTRACKER))
        self._at(at + after, "start the jobtracker", self._simulation.start_jobtracker)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.engine.close()
        logger.removeHandler(self._quiet)
        if self._doomed and not error:
            raise ValueError(
                f"no task {self._doomed[0][0]} was launched, so none was killed; tasks are like map-0"
            )
        if error:
            story = "".join(f"\n  {time:.2f} s: {what}" for time, what in self.story)
            error.add_note(
                f"The simulation's seed was {self.seed}, and the same seed tells the same story:{story}"
            )

    def _known(self, host: str) -> str:
        if host not in self.hosts:
            raise ValueError(f"there is no host {host}; there are {', '.join(self.hosts)}")
        return host

    def _at(self, time: float, what: str, action: Callable[[], object]) -> None:
        def strike() -> None:
            self.story.append((self.now, what))
            action()

        self._simulation.at(time, strike)

    def _after_turn(self, machine: Machine) -> None:
        if self._due and isinstance(machine, JobTracker):
            progress = max((job.ledger.progress() for job in machine.jobs.values()), default=0)
            while self._due and self._due[0] < progress:
                self._due.pop(0)
                kind = self._rng.choice(KINDS)
                self._at(
                    self.now + self._rng.expovariate(1 / self._simulation.step),
                    kind.replace("_", " "),
                    getattr(self._faults, kind),
                )

    def _before_delivery(self, sender: str, machine: Machine, message: Message) -> None:
        if not isinstance(message, Execute):
            return
        for task, after in self._doomed:
            if message.launch.attempt.startswith(f"{task}."):
                self._doomed.remove((task, after))
                self._at(
                    self.now + after,
                    f"kill the worker of {task}",
                    partial(self._simulation.kill_worker, machine.name),
                )
                break
