"""The jobtracker: it knows the tasktrackers' slots, and keeps them filled with the jobs' tasks.

The rule: a task is launched the moment a slot is free, and goes to the job that holds the fewest.
"""

import math

from minihop.machines.machine import Machine
from minihop.machines.messages import (
    Close,
    Delivered,
    Ended,
    Forget,
    Message,
    Register,
    Seen,
    Submit,
    Working,
)
from minihop.machines.placement import Placement, Slot
from minihop.machines.schedule import Schedule


class JobTracker(Machine):
    def __init__(self, name: str, quorum: int = 1) -> None:
        super().__init__(name)
        self.quorum = quorum  # No job starts until this many tasktrackers have come.
        self.placement = Placement()
        self.jobs: dict[str, Schedule] = {}
        self.busy: dict[tuple[str, str], Slot] = {}  # By job and attempt. A slot outlives a closed job.

    def receive(self, sender: str, message: Message) -> None:
        match message:
            case Register(workers):
                self.placement.add_tracker(sender, workers)
            case Submit(spec, splits):
                self.jobs[spec.job] = Schedule(self, sender, spec, splits, self.placement)
            case Working(job) | Delivered(job) | Ended(job) | Seen(job):
                if isinstance(message, Ended):
                    self.placement.vacate(self.busy.pop((job, message.attempt)))
                if job in self.jobs:
                    self.jobs[job].receive(message)
            case Close(job) if job in self.jobs:
                self.jobs[job].close()
            case Forget(name):
                self.placement.forget(name)
                for tracker in self.placement.trackers:
                    self.send(tracker, message)
        self._dispatch()

    def wake_at(self) -> float:
        return min((schedule.wake_at() for schedule in self.jobs.values()), default=math.inf)

    def wake(self) -> None:
        for schedule in self.jobs.values():
            schedule.wake()
        self._dispatch()

    def _dispatch(self) -> None:
        self.jobs = {job: schedule for job, schedule in self.jobs.items() if not schedule.closed}
        if len(self.placement.trackers) < self.quorum:
            return
        waiting = [schedule for schedule in self.jobs.values() if schedule.has_work()]
        for slot in self.placement.free_slots() if waiting else ():
            for schedule in sorted(waiting, key=lambda schedule: len(schedule.running)):
                if attempt := schedule.launch_in(slot):
                    self.placement.occupy(slot, schedule.spec.job)
                    self.busy[schedule.spec.job, attempt] = slot
                    break
