"""Starts the engine's processes, and ties their lives to their parent's.

The rule: no process outlives its owner. A child holds one end of a pipe, its lifeline, and ends when
the other end closes, which the kernel sees to however the parent dies.
"""

import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any
lazy import fcntl
lazy import subprocess

# The parent's import path goes last, so that a script's neighbours cannot shadow the engine's imports.
_BOOT = (
    "import json, sys; settings = json.loads(sys.argv[2]); "
    "sys.path += [entry for entry in settings.pop('path') if entry not in sys.path]; "
    "from minihop.runtime.daemons import main; main(sys.argv[1], settings)"
)

# Workers are the parallelism. Threads inside them would only fight for the same cores.
_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)

# Sooner or later somebody writes a partitioner with hash(), or yields the members of a set.
_SAME_HASHES = {"PYTHONHASHSEED": "0"}

_FROZEN_TICKS, _TICK = 50, 0.1  # Counted in ticks, in case this process was stopped together with it.

# Left alone, glibc returns each large buffer to the kernel, and the next task faults it in page by page.
_KEEP_PAGES = {"MALLOC_MMAP_THRESHOLD_": str(24 << 20), "MALLOC_TRIM_THRESHOLD_": str(48 << 20)}
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}  # And one too large to keep takes few faults.


class Child:
    """Started by exec, since a fork is unsafe once ZeroMQ is in use. It leads its own process group:
    Ctrl-C reaches only the user's process, and killing a worker kills what its mapper started."""

    def __init__(self, role: str, settings: dict[str, Any], on_exit: Callable[[str], object] = str) -> None:
        theirs, ours = os.pipe()
        self.lifeline = os.fdopen(ours, "wb", buffering=0)
        settings = settings | {"lifeline": theirs, "path": [os.path.abspath(entry) for entry in sys.path]}
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOT, f"minihop-{role}", json.dumps(settings)],
                stdin=subprocess.DEVNULL,
                stdout=2,  # What C code prints must not land among a command's results.
                env=_KEEP_PAGES | _HUGE_PAGES | os.environ | _ONE_THREAD | _SAME_HASHES,
                pass_fds=[theirs],
                start_new_session=True,
            )
        finally:
            os.close(theirs)
        self.watcher = threading.Thread(target=self._watch, args=[on_exit], daemon=True)
        self.watcher.start()

    def cut_lifeline(self) -> None:
        """Ask it to stop. A byte is sent too, since a fork of this process would keep the pipe open."""
        with suppress(OSError, ValueError):
            self.lifeline.write(b"!")
        self.lifeline.close()

    def kill(self) -> None:
        if self.process.returncode is None:
            self._kill_group()

    def wait(self, grace: float = 0.0) -> None:
        """Wait until it is gone, killing it if it is not within `grace` seconds."""
        self.watcher.join(grace)
        self.kill()
        self.watcher.join()

    def _watch(self, on_exit: Callable[[str], object]) -> None:
        status = self._wait_until_dead_or_frozen()
        self._kill_group()
        if status is None:
            self.process.wait()
        else:
            self.process.returncode = status
        self.lifeline.close()
        on_exit("was frozen, and so was killed" if status is None else _describe(status))

    def _wait_until_dead_or_frozen(self) -> int | None:
        ticks = 0
        while ticks < _FROZEN_TICKS:
            try:
                changed, status = os.waitpid(
                    self.process.pid, os.WUNTRACED | os.WCONTINUED | os.WNOHANG * bool(ticks)
                )
            except ChildProcessError:  # The user's program reaps its children itself.
                return 0
            if not changed or os.WIFSTOPPED(status):
                ticks += 1
                time.sleep(_TICK)
            elif os.WIFCONTINUED(status):
                ticks = 0
            else:
                return os.waitstatus_to_exitcode(status)
        return None

    def _kill_group(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)


def _describe(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    name = signal.Signals(-status).name if -status in set(signal.Signals) else f"signal {-status}"
    return f"was killed by {name}" + " (often the system's answer to a lack of memory)" * (name == "SIGKILL")


def when_orphaned(lifeline: int, action: Callable[[], object]) -> None:
    """In a child: run the action, in another thread, once the lifeline is cut."""

    def watch() -> None:
        os.read(lifeline, 1)
        action()

    os.set_inheritable(lifeline, False)
    threading.Thread(target=watch, daemon=True).start()


def die_when_orphaned(lifeline: int) -> None:
    when_orphaned(lifeline, lambda: os.killpg(0, signal.SIGKILL))
    if sys.platform == "linux":  # Here the kernel can do it, even while a mapper holds the GIL.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
