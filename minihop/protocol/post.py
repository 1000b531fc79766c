"""Carries one machine's mail over a network, and finds out when a peer is gone.

The rule: the machine hears `Lost` between any two sessions with a peer, and nothing that it said before
hearing it goes into the second. So a peer that returns after being given up is a stranger.
"""

import logging
from collections import defaultdict
from collections.abc import Callable

import msgpack

from minihop.protocol import wire
from minihop.protocol.machine import JOBTRACKER, RUNTIME, Machine, Mail, is_under, short
from minihop.protocol.session import Packet, Session
from minihop.protocol.signals import Lost, Paused
from minihop.version import BUILD

logger = logging.getLogger("minihop")

# Heartbeats of silence. Others wait longer than the jobtracker, whose word usually settles the matter.
JOBTRACKER_PATIENCE = 6
PEER_PATIENCE = 15

_FIELD_TYPES = list(Packet.__annotations__.values())


class Post:
    """It wraps the machine. The runtime sends the frames in `outbox`; None there means "hang up"."""

    def __init__(self, machine: Machine, heartbeat: float, new_token: Callable[[], int]) -> None:
        self.machine = machine
        self.id = short(machine.name)
        self.heartbeat = heartbeat
        self.new_token = new_token
        self.beat_at = 0.0
        self.sessions: dict[str, Session] = {}
        self.outbox: list[tuple[str, bytes | None]] = []
        self.nearby: Mail = []  # For the runtime and the workers, which need no network.

    def collect(self) -> None:
        batches = defaultdict(list)
        for to, message in self.machine.take_mail():
            if self._is_near(to):
                self.nearby.append((to, message))
            else:
                batches[to].append(message)
        broken = []
        for to, batch in batches.items():
            session = self._session(to)
            try:
                self._emit(to, session.send(wire.encode(batch)))
            except TypeError, ValueError:
                logger.exception("dropped %s over a message that cannot be encoded", short(to))
                broken.append(to)
        for peer in broken:
            self._end(peer)

    def receive(self, sender: str, frame: bytes) -> None:
        if self._is_near(sender):
            return
        self.collect()
        try:
            build, packet = read_frame(frame)
            if packet is None:
                self._refuse(sender, build)
            elif packet.to == self.id:
                self._open(sender, packet)
        except Exception as error:  # Whatever a peer sends, it costs only that peer its session.
            logger.error("dropped %s over a message that made no sense: %r", short(sender), error)
            logger.debug("where:", exc_info=True)
            self._end(sender)

    def beat(self) -> None:
        self.beat_at = self.machine.now + self.heartbeat
        for peer, session in list(self.sessions.items()):
            session.silence += 1
            vital = JOBTRACKER in (self.id, session.peer)
            connected, session.connected = session.connected, False
            if session.silence > (JOBTRACKER_PATIENCE if vital else PEER_PATIENCE) and not connected:
                self._end(peer, silent=True)
                continue
            self._emit(peer, [session.heartbeat()])
            if session.silence == PEER_PATIENCE + 1:
                self.machine.receive(RUNTIME, Paused(peer, True))

    def vouch_for(self, peer: str) -> None:
        """Note that the peer's connection is alive. If it is silent all the same, it is only paused."""
        if peer in self.sessions:
            self.sessions[peer].connected = True

    def say_goodbye(self) -> None:
        self.collect()
        for peer, session in self.sessions.items():
            self._emit(peer, [Packet(session.peer, 0, session.theirs)])

    def _open(self, sender: str, packet: Packet) -> None:
        session = self.sessions.get(sender)
        if not packet.mine:
            if session and packet.yours == session.mine:
                self._end(sender)
            return
        if session and session.theirs not in (0, packet.mine) and packet.yours in (0, session.mine):
            self._end(sender)  # The peer has begun another.
            session = self.sessions.get(sender)
        if packet.yours not in (0, session.mine if session else 0):
            self._emit(sender, [Packet(short(sender), 0, packet.mine)])
            return
        session = self._session(sender)
        if session.silence > PEER_PATIENCE:
            self.machine.receive(RUNTIME, Paused(sender, False))
        data, answers = session.receive(packet)
        self._emit(sender, answers)
        for message in wire.decode_checked(data) if data else ():
            self.machine.receive(sender, message)

    def _refuse(self, sender: str, build: str) -> None:
        if short(sender) == JOBTRACKER:
            self._end(sender, refusal=mismatch(build))
        elif self.id == JOBTRACKER:
            self._emit(sender, [Packet(short(sender), 0, 0)])  # For the build that it carries.

    def _end(self, peer: str, silent: bool = False, refusal: str | None = None) -> None:
        self.collect()
        if self.sessions.pop(peer, None):
            if silent:
                self.outbox.append((peer, None))  # TCP may wait minutes to try that connection again.
            self.machine.receive(RUNTIME, Lost(peer, silent, refusal))
            self.collect()

    def _session(self, peer: str) -> Session:
        if peer not in self.sessions:
            self.sessions[peer] = Session(short(peer), self.new_token())
        return self.sessions[peer]

    def _emit(self, to: str, packets: list[Packet]) -> None:
        self.outbox += ((to, write_frame(packet)) for packet in packets)

    def _is_near(self, name: str) -> bool:
        return name == RUNTIME or is_under(name, self.id)


def write_frame(packet: Packet) -> bytes:
    return msgpack.packb([BUILD, *packet], buf_size=len(packet.data) + 256)  # type: ignore[no-any-return]


def read_frame(frame: bytes) -> tuple[str, Packet | None]:
    """Every version's frames are lists that begin with its build. The rest is read only if that is ours."""
    build, *fields = msgpack.unpackb(frame)
    if build == BUILD and list(map(type, fields)) != _FIELD_TYPES:
        raise ValueError("not a packet")
    return str(build), Packet(*fields) if build == BUILD else None


def mismatch(build: str) -> str:
    return f"the jobtracker runs {build:.100}, and this is {BUILD}; install the same versions everywhere"
