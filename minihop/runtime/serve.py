"""The daemons of an engine that spans machines: `minihop jobtracker` and `minihop tasktracker`."""

import fcntl
import logging
import os
import re
import signal
import socket
import time
from dataclasses import replace

import zmq

from minihop.data.scratch import sweep
from minihop.errors import MinihopError
from minihop.jobtracker.machine import JobTracker
from minihop.jobtracker.sqlite import SqliteJournal
from minihop.protocol.machine import JOBTRACKER
from minihop.protocol.messages import Watcher
from minihop.runtime import addresses
from minihop.runtime.connect import Unanswered, reach
from minihop.runtime.connection import Connection, bracketed
from minihop.runtime.foreman import Foreman
from minihop.runtime.janitor import claim_scratch, socket_folder
from minihop.runtime.loop import Loop
from minihop.runtime.processes import Child
from minihop.runtime.shape import cores
from minihop.runtime.sockets import Network, Sockets
lazy from minihop.watch.dashboard import Dashboard

logger = logging.getLogger("minihop")

_CALL_SECONDS = 10.0


def serve_jobtracker(
    state: str,
    bind: str = "",
    advertise: str = "",
    heartbeat: float | None = None,
    dashboard: int | None = None,
) -> None:
    """Run until stopped. Started again on the same folder, it keeps its key and its port, and its jobs."""
    os.makedirs(state, 0o700, exist_ok=True)
    os.umask(0o077)  # The journal holds jobs' code and what they print.
    with open(os.path.join(state, "lock"), "a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise MinihopError(f"a jobtracker is already running on {state}; give this one another") from None
        path = os.path.join(state, "connection.json")
        journal_path = os.path.join(state, "journal.sqlite")
        if os.path.exists(path) and not os.path.exists(journal_path):
            raise MinihopError(
                f"{path} is another jobtracker's, and would be lost; name another --state folder"
            )
        connection = Connection.read(path) if os.path.exists(path) else Connection([], 0)
        connection = replace(connection, heartbeat=heartbeat or connection.heartbeat)
        journal = SqliteJournal(journal_path)
        if not bind and not advertise:
            bind, advertise = journal.recall("listening") or ("", "")
        host, port = addresses.parse(bind)
        host = addresses.to_bind(host or "127.0.0.1")
        sockets = Sockets(connection.network())
        port = _listen(sockets, host, port or connection.port)
        told_host, told_port = addresses.parse(advertise)
        journal.remember("listening", [bind, advertise])
        hosts = [told_host] if told_host else addresses.own() if host == addresses.EVERYWHERE else [host]
        watcher: Watcher = id
        if dashboard is not None:
            watcher = (page := Dashboard(dashboard)).watcher
            logger.info("Dashboard: %s", page.url)
        machine = JobTracker(JOBTRACKER, connection.heartbeat, 0, journal, time.monotonic(), watcher)
        loop = Loop(machine, sockets)
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: loop.call(loop.stop))
        replace(connection, hosts=hosts, port=told_port or port).write(path)
        logger.info(
            "listening on %s:%d with %d jobs recovered; wrote %s", host, port, len(machine.jobs), path
        )
        loop.run()


def serve_tasktracker(
    path: str, workers: int | None, memory: int, bind: str, advertise: str, name: str, folder: str | None
) -> None:
    """Run until stopped. It waits for the jobtracker, at the start and whenever that is away."""
    connection = Connection.read(path)
    jobtracker, network = _wait_for_jobtracker(connection, path)
    sockets = Sockets(network)
    route = addresses.toward(network.jobtracker_host.strip("[]"), connection.port)
    # Beside a jobtracker that has several addresses, each caller should use the one that works for it.
    beside = len(connection.hosts) > 1 and route in connection.hosts
    host, port = addresses.parse(bind)
    told_host, told_port = addresses.parse(advertise)
    usual = addresses.EVERYWHERE if beside or told_host not in ("", route) else route
    host = addresses.to_bind(host) if host else usual
    port = _listen(sockets, host, port or told_port)
    told_host = told_host or (host if host != addresses.EVERYWHERE else "*" if beside else route)
    hostname = socket.gethostname()
    names = list(dict.fromkeys([name or hostname, hostname, hostname.partition(".")[0], told_host, route]))
    label = re.sub(r"[^A-Za-z0-9_.-]", "_", names[0])[:64]
    me = f"{label}-{os.urandom(3).hex()}@tcp://{bracketed(told_host)}:{told_port or port}"
    if folder:
        os.makedirs(folder, exist_ok=True)
    scratch = claim_scratch(folder)
    janitor = Child("janitor", {"scratch": scratch.path})
    try:
        ipc = f"ipc://{socket_folder(scratch)}/tracker"
        foreman = Foreman(me, jobtracker, sockets, ipc, workers or cores(), memory, scratch.path, names)
        signal.signal(signal.SIGINT, lambda *_: foreman.loop.call(foreman.loop.stop))
        logger.info("joining as %s with %d workers", me, workers or cores())
        foreman.run()
    finally:
        sweep(scratch.path)
        janitor.wait()


def _wait_for_jobtracker(connection: Connection, path: str) -> tuple[str, Network]:
    while True:
        try:
            return reach(connection, path, _CALL_SECONDS)
        except Unanswered as error:
            logger.warning("%s. Trying again", error)


def _listen(sockets: Sockets, host: str, port: int) -> int:
    try:
        return int(sockets.bind(f"tcp://{bracketed(host)}:{port or '*'}").rpartition(":")[2])
    except zmq.ZMQError as error:
        sockets.close()
        problem = os.strerror(error.errno or 0)
        raise MinihopError(
            f"cannot listen on {host}:{port} ({problem}); choose another with --bind"
        ) from None
