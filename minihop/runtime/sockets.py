"""One process's ZeroMQ sockets. This is the only module that makes any.

A daemon's name is `id@address`. Mail goes back through the connection that a peer made, or else through
one dialled to its address. A client or a worker has no address, so it always calls first.

The rule: every TCP socket speaks CURVE, and admits only holders of the engine's key. No send blocks: the
machines' own byte credit bounds the queues.
"""

from contextlib import suppress
from typing import Any, NamedTuple

import zmq
lazy from zmq.auth.thread import ThreadAuthenticator

from minihop.protocol.session import LARGEST_PART

_NOWAIT, _MORE, READABLE = int(zmq.DONTWAIT), int(zmq.SNDMORE), int(zmq.POLLIN)  # Enums are slow.
_DOMAIN = "minihop"
_REDIAL_MS = 5  # The processes of a local engine start together, so one may dial before another binds.
_DEAD_AFTER = 15  # Heartbeats with data unacknowledged, after which the kernel drops a connection.
_DIAL_FOR = 2  # Heartbeats. The kernel would wait ever longer between tries.

Socket = zmq.Socket[bytes]


class Network(NamedTuple):
    public_key: bytes
    secret_key: bytes
    heartbeat: float
    jobtracker_host: str = ""  # What `*` in an address stands for.

    def callback(self, domain: str, key: bytes) -> bool:
        """What pyzmq's authenticator asks of each caller."""
        return key == self.public_key


class Sockets:
    def __init__(self, network: Network | None = None) -> None:
        self.network = network
        self.context = zmq.Context()
        self.context.setsockopt(zmq.LINGER, 0)
        self.context.setsockopt(zmq.SNDHWM, 0)  # It counts messages, and past it a ROUTER drops them.
        self.context.setsockopt(zmq.RCVHWM, 0)
        self.poller = zmq.Poller()
        self.inboxes: dict[bool, Socket] = {}  # By whether it is on the network.
        self.dialled: dict[str, Socket] = {}
        self.origins: dict[Socket, tuple[str | None, bool]] = {}
        self.doorman: Any = None

    def bind(self, address: str) -> str:
        """Return the address with the port that was chosen."""
        far = address.startswith("tcp:")
        if far:
            # Without it, a CURVE server admits anybody who knows its public key.
            self.doorman = ThreadAuthenticator(self.context)
            self.doorman.start()
            self.doorman.configure_curve_callback(_DOMAIN, self.network)
        inbox = self.inboxes[far] = self._open(zmq.ROUTER, None, address)
        inbox.setsockopt(zmq.ROUTER_MANDATORY, 1)
        inbox.setsockopt(zmq.ROUTER_HANDOVER, 1)  # A peer may call again before its old connection has died.
        inbox.bind(address)
        return inbox.getsockopt_string(zmq.LAST_ENDPOINT)

    def dial(self, me: str, name: str, watch: bool = False) -> Socket:
        address = name.partition("@")[2]
        if self.network:
            address = address.replace("//*:", f"//{self.network.jobtracker_host}:")
        dealer = self.dialled[name] = self._open(zmq.DEALER, name, address)
        dealer.setsockopt(zmq.ROUTING_ID, me.encode())
        if watch:  # A wrong key looks like silence, except to a monitor.
            dealer.get_monitor_socket()
        with suppress(zmq.ZMQError):  # An address that makes no sense is one more that does not answer.
            dealer.connect(address)
        return dealer

    def reply(self, to: str, frame: bytes, far: bool) -> bool:
        """Send through a connection that the peer made. Return whether there is one."""
        if far not in self.inboxes:
            return False
        try:
            self.inboxes[far].send(to.encode(), _NOWAIT | _MORE)
        except zmq.ZMQError as error:
            if error.errno not in (zmq.EHOSTUNREACH, zmq.EAGAIN):
                raise
            return False
        self.inboxes[far].send(frame, _NOWAIT)
        return True

    def send(self, me: str, to: str, frame: bytes) -> None:
        with suppress(zmq.Again):  # The peer has refused our key. The session will find it silent.
            (self.dialled.get(to) or self.dial(me, to)).send(frame, _NOWAIT)

    def read(self, source: Socket) -> tuple[str, bytes, bool]:
        """Return the sender, the frame, and whether it came over the network."""
        name, far = self.origins[source]
        sender = name or source.recv().decode(errors="replace")
        frame = source.recv()
        while far and source.getsockopt(zmq.RCVMORE):  # No peer of ours sends more.
            source.recv()
        return sender, frame, far

    def hang_up(self, name: str) -> None:
        if dealer := self.dialled.pop(name, None):
            self.poller.unregister(dealer)
            del self.origins[dealer]
            dealer.close()

    def close(self, linger: float = 0.0) -> None:
        for socket in self.origins:
            socket.close(int(linger * 1000))
        if self.doorman:
            self.doorman.stop()
        self.context.destroy()

    def _open(self, kind: int, name: str | None, address: str) -> Socket:
        socket: Socket = self.context.socket(kind)
        self.origins[socket] = name, (far := not address.startswith("ipc:"))
        self.poller.register(socket, READABLE)
        if not far:
            socket.setsockopt(zmq.RECONNECT_IVL, _REDIAL_MS)
            return socket
        assert self.network
        socket.curve_publickey, socket.curve_secretkey = self.network.public_key, self.network.secret_key
        if name:
            socket.curve_serverkey = self.network.public_key
        else:
            socket.curve_server, socket.zap_domain = True, _DOMAIN.encode()
            socket.setsockopt(zmq.ZAP_ENFORCE_DOMAIN, 1)  # With no doorman, nobody gets in.
        socket.setsockopt(zmq.IPV6, "[" in address)
        socket.setsockopt(zmq.MAXMSGSIZE, 2 * LARGEST_PART)
        socket.setsockopt(zmq.TCP_MAXRT, int(_DEAD_AFTER * self.network.heartbeat * 1000))
        socket.setsockopt(zmq.CONNECT_TIMEOUT, int(_DIAL_FOR * self.network.heartbeat * 1000))
        socket.setsockopt(zmq.TCP_KEEPALIVE, 1)
        return socket
