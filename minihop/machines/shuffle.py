"""Pushes spills to the hosts of their partitions, and knows when each has wholly arrived.

The rule: no more than a window of bytes is on its way to one host. The rest waits in the store, where
the sender keeps every block until the job no longer needs it.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from minihop.data.spool import load
from minihop.machines.machine import Machine
from minihop.machines.messages import Delivered, Push, Stored
from minihop.machines.store import Store

# The window is soft: while any of it is left a block of any size may go, so none can be stuck.
_WINDOW = 8 << 20


@dataclass
class Outflow:
    """The spills of one attempt. With no `hosts` they are final output, and stay here."""

    job: str
    attempt: str
    hosts: list[str]
    held: bool  # Hadoop's barrier: nothing moves until the attempt has ended.
    spills: list[Delivered] = field(default_factory=list)
    missing: Counter[int] = field(default_factory=Counter)  # For each spill, the blocks not yet arrived.
    sent: int = 0
    delivered: int = 0


class Shuffle:
    def __init__(self, tracker: Machine, store: Store, on_delivery: Callable[[Delivered], None]) -> None:
        self.tracker = tracker
        self.store = store
        self.on_delivery = on_delivery
        self.flows: dict[tuple[str, str], Outflow] = {}
        self.queues: defaultdict[str, deque[tuple[Outflow, int, int]]] = defaultdict(deque)  # By host.
        self.in_flight: Counter[str] = Counter()

    def open(self, flow: Outflow) -> Outflow:
        self.flows[flow.job, flow.attempt] = flow
        return flow

    def add(self, flow: Outflow, blocks: list[bytes], covered: int | None, last: bool) -> None:
        for partition, block in enumerate(blocks):
            if block:
                self.store.put(flow.job, flow.attempt, len(flow.spills), partition, block)
        flow.spills.append(Delivered(flow.job, flow.attempt, covered, list(map(len, blocks))))
        if last or not flow.held:
            self._send(flow)

    def stored(self, host: str, receipt: Stored) -> None:
        self.in_flight[host] -= receipt.size
        if flow := self.flows.get((receipt.job, receipt.attempt)):
            flow.missing[receipt.spill] -= 1
            self._announce(flow)
        self._push(host)

    def stop(self, job: str, attempts: list[str] | None = None) -> None:
        """Push no more of a job's attempts, or of some of them."""
        if attempts is None:
            attempts = [attempt for its_job, attempt in self.flows if its_job == job]
        for attempt in attempts:
            self.flows.pop((job, attempt), None)

    def _send(self, flow: Outflow) -> None:
        for spill in range(flow.sent, len(flow.spills)):
            for partition, host in enumerate(flow.hosts):
                if host != self.tracker.name and flow.spills[spill].sizes[partition]:
                    flow.missing[spill] += 1
                    self.queues[host].append((flow, spill, partition))
                    self._push(host)
        flow.sent = len(flow.spills)
        self._announce(flow)

    def _push(self, host: str) -> None:
        queue = self.queues[host]
        while queue and self.in_flight[host] < _WINDOW:
            flow, spill, partition = queue.popleft()
            if (flow.job, flow.attempt) in self.flows:
                block = load(self.store.get(flow.job, flow.attempt, spill, partition))
                self.in_flight[host] += len(block)
                self.tracker.send(host, Push(flow.job, flow.attempt, spill, partition, block))

    def _announce(self, flow: Outflow) -> None:
        """Spills count as delivered in order, so that a number says which have been."""
        while flow.delivered < flow.sent and not flow.missing[flow.delivered]:
            self.on_delivery(flow.spills[flow.delivered])
            flow.delivered += 1
