"""Joins an engine that is already running, perhaps on other machines.

The rule: a wrong key, another version or a jobtracker that is not there is an error at once, and says which.
"""

import os
import time
from functools import partial

import zmq
from zmq.utils.monitor import recv_monitor_message

from minihop.client.connected import ConnectedEngine
from minihop.data.scratch import Scratch
from minihop.errors import JobCancelled, MinihopError
from minihop.protocol.machine import JOBTRACKER
from minihop.protocol.post import mismatch, read_frame, write_frame
from minihop.protocol.session import Packet
from minihop.runtime.connection import Connection
from minihop.runtime.janitor import claim_scratch
from minihop.runtime.link import ThreadLink
from minihop.runtime.processes import Child
from minihop.runtime.sockets import READABLE, Network, Sockets
from minihop.version import BUILD

_REFUSALS = zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
_REFUSALS |= zmq.EVENT_HANDSHAKE_FAILED_AUTH


class Unanswered(MinihopError):
    """Nothing answers where the jobtracker should be."""


def connect(path: str | os.PathLike[str], *, shared: bool = False, timeout: float = 10.0) -> ConnectedEngine:
    """Use the engine that a connection file describes. Closing it leaves the daemons running.

    `shared` says that every host sees this one's files at the same paths, so none needs to be sent.
    """
    jobtracker, network = reach(Connection.read(path), os.fspath(path), timeout)
    scratch = claim_scratch()
    return ConnectedEngine(_RemoteLink(jobtracker, network, scratch), scratch, shared)


def reach(connection: Connection, path: str, timeout: float) -> tuple[str, Network]:
    """Call the jobtracker at each address. Return its name at the first to answer, and the way there."""
    sockets, deadline = Sockets(connection.network()), time.monotonic() + timeout
    addresses, hosts, refused = connection.addresses(), {}, set[str]()
    try:
        for host, address in addresses.items():
            dealer = sockets.dial(f"caller-{os.urandom(5).hex()}", f"{JOBTRACKER}@{address}", watch=True)
            sockets.poller.register(monitor := dealer.get_monitor_socket(), READABLE)
            hosts[dealer] = hosts[monitor] = host
            # A word about a session that never was. The answer tells the build, and nothing is kept.
            sockets.send("", f"{JOBTRACKER}@{address}", write_frame(Packet(JOBTRACKER, 1, 1)))
        while len(refused) < len(addresses) and (left := deadline - time.monotonic()) > 0:
            for source, _ in sockets.poller.poll(int(min(left, 60) * 1000) + 1):
                if source.type == zmq.DEALER:
                    if (build := read_frame(source.recv())[0]) != BUILD:
                        raise MinihopError(mismatch(build))
                    return f"{JOBTRACKER}@{addresses[hosts[source]]}", connection.network(hosts[source])
                if recv_monitor_message(source)["event"] & _REFUSALS:
                    refused.add(addresses[hosts[source]])
    finally:
        sockets.close()
    if refused:
        raise MinihopError(
            f"what listens at {min(refused)} refused the key in {path}; copy the connection file that is "
            "now in the jobtracker's --state folder"
        )
    hint = ", and that it was given --bind if it is on another host" * ("127.0.0.1" in addresses)
    raise Unanswered(
        f"no jobtracker answers at {' or '.join(addresses.values())}; check that it runs and that the "
        f"port is open{hint}"
    )


class _RemoteLink(ThreadLink):
    def __init__(self, jobtracker: str, network: Network, scratch: Scratch) -> None:
        self.janitor = Child("janitor", {"scratch": scratch.path})
        super().__init__(jobtracker, Sockets(network))

    def close(self) -> None:
        self.call(
            partial(self.client.leave, JobCancelled("the engine was closed before the result was fetched"))
        )
        super().close()
        self.janitor.wait()
