"""Drives one machine over ZeroMQ. This is the only module that touches sockets.

A daemon's name is `id@address`, and mail for it goes out through a DEALER dialled to that address. A
client or a worker has no address, and gets its mail back through the connection that it made.

The rule: nothing polls, and no send blocks. The machines' own byte credit bounds the queues.
"""

import math
import socket
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress

import zmq

from minihop.machines.machine import RUNTIME, Machine
from minihop.machines.messages import Message
from minihop.runtime import wire

_REDIAL_MS = 5  # The processes of a local engine start together, so one may dial before another binds.
_NOWAIT, _MORE, _READABLE = int(zmq.DONTWAIT), int(zmq.SNDMORE), int(zmq.POLLIN)  # Enums are slow.


class Loop:
    def __init__(self, machine: Machine, runtime: Callable[[Message], None] | None = None) -> None:
        self.machine = machine
        self.runtime = runtime
        self.stopped = False
        self.context = zmq.Context()
        self.context.setsockopt(zmq.LINGER, 0)
        self.context.setsockopt(zmq.SNDHWM, 0)  # It counts messages, and past it a ROUTER drops them.
        self.context.setsockopt(zmq.RCVHWM, 0)
        self.poller = zmq.Poller()
        self.dialled: dict[str, zmq.Socket[bytes]] = {}
        self.names: dict[zmq.Socket[bytes], str] = {}
        self.actions: deque[Callable[[], object]] = deque()
        self.bell, self.bell_push = socket.socketpair()
        self.bell_push.setblocking(False)
        self.poller.register(self.bell.fileno(), _READABLE)
        self.inbox = self.context.socket(zmq.ROUTER)
        self.inbox.setsockopt(zmq.ROUTER_MANDATORY, 1)
        if address := machine.name.partition("@")[2]:
            self.inbox.bind(address)
            self.poller.register(self.inbox, _READABLE)

    def call(self, action: Callable[[], object]) -> None:
        """Have the loop's thread run the action. It takes no lock, so a finalizer may call it."""
        if not self.stopped:
            self.actions.append(action)
            with suppress(OSError):  # It is ringing already, or the loop has just closed.
                self.bell_push.send(b"!")

    def stop(self) -> None:
        self.stopped = True

    def run(self, after_turn: Callable[[], None] = lambda: None) -> None:
        machine = self.machine
        try:
            while not self.stopped:
                self._post()
                wait = max(0.0, machine.wake_at() - time.monotonic())
                ready = self.poller.poll(None if wait == math.inf else math.ceil(wait * 1000))
                machine.now = time.monotonic()
                for source, _ in ready:
                    self._read(source)
                if machine.wake_at() <= machine.now:
                    self._post()  # A worker's next step may be long.
                    machine.wake()
                self._post()
                after_turn()
        finally:
            self.stopped = True
            self.context.destroy()
            self.bell.close()
            self.bell_push.close()

    def _read(self, source: zmq.Socket[bytes] | int) -> None:
        if isinstance(source, int):
            self.bell.recv(4096)
            while self.actions:
                self.actions.popleft()()
            return
        sender = source.recv().decode() if source is self.inbox else self.names[source]
        for message in wire.decode(source.recv()):
            self.machine.receive(sender, message)

    def _post(self) -> None:
        """Send the machine's mail, in one frame for each receiver."""
        batches = defaultdict(list)
        for to, message in self.machine.take_mail():
            batches[to].append(message)
        for to, batch in batches.items():
            if to == RUNTIME:
                assert self.runtime
                for message in batch:
                    self.runtime(message)
            elif "@" in to:
                (self.dialled.get(to) or self._dial(to)).send(wire.encode(batch), _NOWAIT)
            else:
                self._reply(to, wire.encode(batch))

    def _dial(self, name: str) -> zmq.Socket[bytes]:
        dealer = self.dialled[name] = self.context.socket(zmq.DEALER)
        dealer.setsockopt(zmq.ROUTING_ID, self.machine.name.encode())
        dealer.setsockopt(zmq.RECONNECT_IVL, _REDIAL_MS)
        dealer.connect(name.partition("@")[2])
        self.names[dealer] = name
        self.poller.register(dealer, _READABLE)
        return dealer

    def _reply(self, to: str, frame: bytes) -> None:
        try:
            self.inbox.send(to.encode(), _NOWAIT | _MORE)
            self.inbox.send(frame, _NOWAIT)
        except zmq.ZMQError as error:
            if error.errno != zmq.EHOSTUNREACH:  # It has died, which whoever started it will report.
                raise
