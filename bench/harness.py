"""Runs the sides of a benchmark in turn, each in a process of its own, and checks that they agree."""

import importlib
import json
import multiprocessing
import resource
import statistics
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil


@dataclass
class Setting:
    folder: Path  # For the generated input.
    seed: int
    scale: float
    workers: int

    def scaled(self, count):
        return max(1, round(count * self.scale))


@dataclass
class Row:
    """A side is a generator function of a Setting. It sets up, yields a function to time, and tidies up.
    That function returns the answer. `must` is the least ratio of the first peer's time to minihop's."""

    name: str
    prepare: Callable
    minihop: Callable
    peers: dict[str, Callable]
    must: float = 0
    digest: Callable = dict  # Makes answers comparable, after the clock has stopped.
    agree: Callable = lambda ours, theirs: ours == theirs
    repeats: int = 1  # Of a job that is too quick to time once.
    remark: str = ""  # On the two answers, where they need not be the same.
    rounds: int = 5


@dataclass
class Measured:
    seconds: list[float] = field(default_factory=list)
    largest: int = 0  # The peak memory of the largest process...
    total: int = 0  # ... and the sum of all their peaks.
    answer: object = None

    def ratio_to(self, ours):
        return statistics.median(
            theirs / mine for theirs, mine in zip(self.seconds, ours.seconds, strict=True)
        )


def from_tests(module):
    """Import one of the suite's helpers, which start daemons, make hosts and tell stories of faults."""
    if (folder := str(Path(__file__).parent.parent / "tests")) not in sys.path:
        sys.path.append(folder)
    return importlib.import_module(module)


def peaks(root=None):
    """The peak resident bytes of a process, by default this one, and of each descendant. Linux keeps
    them; elsewhere, the present ones stand in."""
    found, family = [], [root or psutil.Process()]
    with suppress(psutil.Error):
        family += family[0].children(recursive=True)
    for process in family:
        with suppress(psutil.Error, OSError, IndexError):
            if psutil.LINUX:
                status = Path(f"/proc/{process.pid}/status").read_text()
                found.append(int(status.split("VmHWM:")[1].split()[0]) * 1024)
            else:
                found.append(process.memory_info().rss)
    return found


def of_commands(work):
    """Mark work whose processes have ended by the time that it has. The system keeps the largest's peak."""
    unit = 1 if psutil.MACOS else 1024
    work.peaks = lambda: [resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit]
    return work


def timed_command(*arguments):
    """Return a minihop command's JSON, with its seconds and the peak megabytes of its largest process."""
    command = [sys.executable, "-m", "minihop", *map(str, arguments)]
    began, largest = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        while process.returncode is None:
            largest = max(largest, *peaks(process), 0)
            with suppress(subprocess.TimeoutExpired):
                printed, said = process.communicate(timeout=0.1)
    if process.returncode:
        raise SystemExit(said)
    return json.loads(printed) | {"seconds": time.perf_counter() - began, "mb": largest >> 20}


def measure(row, setting, rounds):
    """Return each side's measurements. The first round warms up, and is not counted."""
    spawn = multiprocessing.get_context("spawn")
    sides = row.peers | {"minihop": row.minihop}
    results = {name: Measured() for name in sides}
    pipes, processes = {}, []
    try:
        row.prepare(setting)
        for name, side in sides.items():
            pipes[name], theirs = spawn.Pipe()
            processes.append(
                spawn.Process(target=_serve, args=(theirs, side, setting, row.digest, row.repeats))
            )
            processes[-1].start()
            theirs.close()
            _reply(name, pipes[name])
        for round in range(rounds + 1):
            answers = {}
            for name, pipe in list(pipes.items())[:: -1 if round % 2 else 1]:  # Neither is always first.
                pipe.send(True)
                seconds, answers[name], memory = _reply(name, pipe)
                if round:
                    results[name].seconds.append(seconds)
                results[name].answer = answers[name] if row.remark else None
                results[name].largest, results[name].total = max(memory), sum(memory)
            for name in row.peers:
                if not row.agree(answers["minihop"], answers[name]):
                    raise SystemExit(f"{row.name}: minihop and {name} disagree")
    finally:
        for pipe in pipes.values():
            pipe.close()
        for process in processes:
            process.join()
    return results


def _reply(name, pipe):
    reply = pipe.recv()
    if isinstance(reply, str):
        raise SystemExit(f"{name} failed:\n{reply}")
    return reply


def _serve(pipe, side, setting, digest, repeats):
    try:
        with contextmanager(side)(setting) as work, suppress(EOFError):
            pipe.send(None)
            while pipe.recv():
                times = []
                for _ in range(repeats):
                    answer = None  # The last one's memory is not this one's.
                    began = time.perf_counter()
                    answer = work()
                    times.append(time.perf_counter() - began)
                memory = getattr(work, "peaks", peaks)()
                pipe.send((statistics.median(times), digest(answer), memory))
    except Exception:
        pipe.send(traceback.format_exc())
