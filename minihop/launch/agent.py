"""Starts or stops one daemon on this host. ssh runs it, with a request on standard input.

The rule: a daemon holds the lock on its pid file for as long as it lives. So none is started twice, and
a pid that has since gone to another process is never signalled.
"""

import fcntl
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

from minihop.errors import MinihopError
from minihop.launch.ssh import MARK
from minihop.runtime.connection import Connection
lazy from minihop.runtime.connect import connect

_START_SECONDS = 60  # A first import from a network home can be very slow.
_STOP_SECONDS = 10
_LOG_LINES = 20


class Post:
    """The place of one daemon: a private folder with its pid, its log, its key and any journal."""

    def __init__(self, engine: str, role: str, host: str) -> None:
        if not re.fullmatch(r"\w+/\w+-[^/]+", folder := f"{engine}/{role}-{host}"):
            raise MinihopError(f"{folder} is not a daemon's folder")
        self.role = role
        self.host = host
        self.folder = Path.home() / ".minihop" / "engines" / folder
        self.file, self.log, self.pid = (self.folder / name for name in ("connection.json", "log", "pid"))

    def start(self, options: dict[str, str], connection: dict[str, Any] | None) -> dict[str, Any]:
        """Unless it is running, start it and wait until it is at work."""
        for folder in (*reversed(self.folder.parents[:3]), self.folder):
            folder.mkdir(0o700, exist_ok=True)
        with self.pid.open("a") as lock:
            if is_missing := _take(lock):
                if connection:
                    Connection(**connection).write(str(self.file))
                start = self._start_jobtracker if self.role == "jobtracker" else self._start_tasktracker
                start(lock, options)
        return {"started": is_missing, "connection": asdict(Connection.read(self.file))}

    def stop(self, forget: bool) -> dict[str, Any]:
        """`forget` removes the folder too."""
        with suppress(FileNotFoundError), self.pid.open("r+") as lock:
            for number in (signal.SIGTERM, signal.SIGKILL):
                if not _take(lock):
                    with suppress(ProcessLookupError, ValueError):
                        os.kill(int(self.pid.read_text()), number)
                if within(_STOP_SECONDS, lambda: _take(lock)):
                    break
            else:
                raise MinihopError(f"the process in {self.pid} does not end")
        if forget and self.folder.exists():
            shutil.rmtree(self.folder)
            with suppress(OSError):
                self.folder.parent.rmdir()  # Unless the engine has other daemons in this home.
        return {}

    def _start_jobtracker(self, lock: IO[str], options: dict[str, str]) -> None:
        def edition() -> int:
            return self.file.stat().st_ino if self.file.exists() else 0

        before = edition()
        self._spawn(lock, options | {"state": str(self.folder)}, is_ready=lambda: edition() != before)

    def _start_tasktracker(self, lock: IO[str], options: dict[str, str]) -> None:
        with connect(self.file) as engine:

            def namesakes() -> set[str]:
                return {it["id"] for it in engine.status()["trackers"] if it["host"] == self.host}

            before = namesakes()  # One that has just died is still listed.
            options = options | {"connect": str(self.file), "name": self.host}
            self._spawn(lock, options, is_ready=lambda: bool(namesakes() - before))

    def _spawn(self, lock: IO[str], options: dict[str, str], is_ready: Callable[[], bool]) -> None:
        words = [f"--{name}={os.path.expanduser(value)}" for name, value in options.items()]
        lock.truncate(0)
        with self.log.open("ab") as log:
            earlier = log.tell()
            daemon = subprocess.Popen(
                [sys.executable, "-P", "-m", "minihop", self.role, *words],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
        try:
            print(daemon.pid, file=lock, flush=True)
            if not within(_START_SECONDS, lambda: daemon.poll() is not None or is_ready()):
                raise MinihopError(f"was not ready in {_START_SECONDS} s")
            if daemon.returncode is not None:
                raise MinihopError(f"exited with status {daemon.returncode}")
        except (MinihopError, OSError) as error:
            daemon.kill()
            daemon.wait()
            lines = self.log.read_bytes()[earlier:].decode(errors="replace").splitlines()[-_LOG_LINES:]
            raise MinihopError("\n    ".join([f"{error}. Its log:", *(lines or ["(empty)"])])) from None


def _take(lock: IO[str]) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def within(seconds: float, condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + seconds
    while not (holds := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return holds


def main() -> None:
    request = json.load(sys.stdin)
    try:
        post = Post(*request.pop("post"))
        answer = post.start(**request) if sys.argv[1] == "start" else post.stop(**request)
    except (MinihopError, OSError) as error:
        answer = {"error": str(error)}
    print(MARK + json.dumps(answer))


if __name__ == "__main__":
    main()
