"""One end of a conversation over connections that may break.

ZeroMQ reconnects by itself, but what was in flight is lost. So packets are numbered, and kept until the
other end has them.

The rule: the bytes sent arrive once and in order, or not at all from some point on.
"""

from collections import deque
from typing import NamedTuple

from minihop.protocol.limits import LARGEST_MESSAGE

# A long message goes in parts, so that a slow link is not mistaken for a silent one.
LARGEST_PART = 1 << 20


class Packet(NamedTuple):
    to: str  # The receiver's id, since another may have its address by now.
    mine: int  # The sender's token for the session. 0 says that the session `yours` is over.
    yours: int  # The receiver's token, or 0 until the sender has heard it.
    number: int = 0  # Of this part. A heartbeat has no data, and the number of the next part.
    received: int = 0
    lap: int = 0  # How often the sender has gone back to send parts again.
    missed: int = -1  # The receiver's last lap in which a part did not arrive.
    last: bool = True  # Of its message.
    data: bytes = b""


class Session:
    def __init__(self, peer: str, token: int) -> None:
        self.peer = peer
        self.mine, self.theirs = token, 0
        self.silence = 0  # In heartbeats of our own, so that our being stopped is not held against the peer.
        self.connected = False  # Whether the runtime has vouched for the peer since the last heartbeat.
        self.unconfirmed: deque[tuple[int, bool, bytes]] = deque()
        self.sent = self.received = self.lap = 0
        self.missed = -1
        self.message = bytearray()  # What has come of a long one.

    def send(self, message: bytes) -> list[Packet]:
        parts = []
        for start in range(0, len(message), LARGEST_PART):
            stop = start + LARGEST_PART
            parts.append((self.sent, stop >= len(message), message[start:stop]))
            self.sent += 1
        self.unconfirmed += parts
        return [self._packet(*part) for part in parts]

    def heartbeat(self) -> Packet:
        return self._packet(self.sent, True, b"")

    def receive(self, packet: Packet) -> tuple[bytearray | None, list[Packet]]:
        """Return the message that the packet completes, if any, and the packets that answer it."""
        self.theirs, self.silence = packet.mine, 0
        while self.unconfirmed and self.unconfirmed[0][0] < packet.received:
            self.unconfirmed.popleft()
        answers = []
        if packet.missed == self.lap:
            self.lap += 1
            answers = [self._packet(*part) for part in self.unconfirmed]
        if packet.number > self.received and packet.lap > self.missed:
            self.missed = packet.lap
            answers.append(self.heartbeat())
        if packet.number != self.received or not packet.data:
            return None, answers
        self.received += 1
        self.message += packet.data
        if len(self.message) > LARGEST_MESSAGE:
            raise ValueError(f"a message is longer than {LARGEST_MESSAGE >> 20} MB")
        if not packet.last:
            return None, answers
        message, self.message = self.message, bytearray()
        return message, answers

    def _packet(self, number: int, last: bool, data: bytes) -> Packet:
        return Packet(
            self.peer, self.mine, self.theirs, number, self.received, self.lap, self.missed, last, data
        )
