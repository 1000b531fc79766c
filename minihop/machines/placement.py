"""Which slots there are, and which of a job's map tasks a slot should take.

The rule: a cached split runs in the slot whose worker holds its batches. It moves only when that slot
has more than its share of the job, or is busy with another job.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

from minihop.machines.messages import Split


class Slot(NamedTuple):
    tracker: str
    number: int
    spare: bool  # It takes snapshots alone, so that they never wait for a long map.


class Placement:
    def __init__(self) -> None:
        self.trackers: dict[str, int] = {}  # With the number of each one's workers.
        self.free: dict[Slot, None] = {}  # An ordered set.
        self.job_in: dict[Slot, str] = {}
        self.homes: defaultdict[str, dict[int, Slot]] = defaultdict(dict)  # By cached input and position.

    def add_tracker(self, tracker: str, workers: int) -> None:
        self.trackers[tracker] = workers
        self.free |= dict.fromkeys(Slot(tracker, number, number == workers) for number in range(workers + 1))

    def workers(self) -> int:
        return sum(self.trackers.values())

    def free_slots(self) -> list[Slot]:
        return sorted(self.free, key=lambda slot: (slot.spare, slot.number))

    def occupy(self, slot: Slot, job: str) -> None:
        del self.free[slot]
        self.job_in[slot] = job

    def vacate(self, slot: Slot) -> None:
        del self.job_in[slot]
        self.free[slot] = None

    def hosts(self, partitions: int) -> list[str]:
        """Deal partitions to the tasktrackers, in proportion to their workers."""
        seats = [(number, tracker) for tracker, workers in self.trackers.items() for number in range(workers)]
        seats.sort(key=lambda seat: seat[0])
        return [seats[partition % len(seats)][1] for partition in range(partitions)]

    def home_of(self, split: Split) -> Slot | None:
        return self.homes[split.cache].get(split.cache_position) if split.cache else None

    def forget(self, cache: str) -> None:
        self.homes.pop(cache, None)


class MapQueue:
    """The splits of one job that wait for a slot, by their indexes."""

    def __init__(self, job: str, splits: Sequence[Split], placement: Placement) -> None:
        self.job = job
        self.splits = splits
        self.placement = placement
        self.waiting: dict[Slot | None, deque[int]] = {}  # By home. No queue is empty.
        self.load = Counter(map(placement.home_of, splits))
        for index in range(len(splits)):
            self.put(index)

    def __bool__(self) -> bool:
        return bool(self.waiting)

    def put(self, index: int) -> None:
        self.waiting.setdefault(self.placement.home_of(self.splits[index]), deque()).append(index)

    def take(self, slot: Slot) -> int | None:
        for home in (slot, None, *filter(self._may_lose_one, self.waiting)):
            if home in self.waiting:
                index = self.waiting[home].popleft()
                if not self.waiting[home]:
                    del self.waiting[home]
                if (split := self.splits[index]).cache:
                    self.placement.homes[split.cache][split.cache_position] = slot
                    self.load[home] -= 1
                    self.load[slot] += 1
                return index
        return None

    def _may_lose_one(self, home: Slot | None) -> bool:
        if home is None or home not in self.placement.job_in:
            return False  # It is free, and about to take its own.
        share = -(-len(self.splits) // self.placement.workers())
        return self.load[home] > share or self.placement.job_in[home] != self.job
