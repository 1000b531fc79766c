"""Starts real daemons, as a user would, and makes sure that none outlives its test."""

import json
import os
import signal
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
from commands import MINIHOP
from jobs import until

import minihop


class Daemons:
    """A jobtracker and its tasktrackers. A `host` is the words that run a command on it; none is here."""

    def __init__(self, heartbeat=0.25):
        self.heartbeat = heartbeat
        self._folder = tempfile.TemporaryDirectory(prefix="daemons-")
        self.folder = Path(self._folder.name)
        self.file = self.folder / "state" / "connection.json"
        self.started = []
        self.trackers = {}

    def start(self, name, *arguments, host=(), env=None):
        """Each daemon has a home of its own, as working folder and for temporary files."""
        (home := self.folder / name).mkdir(exist_ok=True)
        env = os.environ | {"TMPDIR": str(home)} | (env or {})
        with open(self.folder / f"{name}.log", "ab") as log:
            command = [*host, MINIHOP, *map(str, arguments)]
            self.started.append(psutil.Popen(command, cwd=home, env=env, stdout=log, stderr=log))
        return self.started[-1]

    def start_jobtracker(self, *options, host=()):
        before = self.file.exists() and self.file.stat().st_ino
        options = "--state", self.file.parent, "--heartbeat", self.heartbeat, *options
        self.jobtracker = self.start("jobtracker", "jobtracker", *options, host=host)
        until(lambda: self.file.exists() and self.file.stat().st_ino != before)
        return self.jobtracker

    def start_tracker(self, name, *options, workers=1, host=(), env=None):
        """Return once the jobtracker has logged its joining."""
        joined = self.log("jobtracker").count(f" {name}-")
        options = "--connect", self.file, "--workers", workers, "--name", name, *options
        self.trackers[name] = self.start(name, "tasktracker", *options, host=host, env=env)
        until(
            lambda: (
                f"joining as {name}-" in self.log(name) and self.log("jobtracker").count(f" {name}-") > joined
            )
        )
        return self.trackers[name]

    def connect(self, **options):
        return minihop.connect(self.file, **options)

    def address(self):
        connection = json.loads(self.file.read_text())
        return f"tcp://{connection['hosts'][0]}:{connection['port']}"

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        for process in self.started:
            kill_tree(process)
        for log in self.folder.glob("*.log") if kind else ():
            print(f"---- {log.name}\n{log.read_text()}")
        self._folder.cleanup()


def family(process):
    with suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)] if process.poll() is None else []
    return []


def workers_of(tracker):
    found = []
    for child in tracker.children():
        with suppress(psutil.Error):
            found += [child] * ("minihop-worker" in child.cmdline())
    return found


def signal_all(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def kill_tree(process):
    """As when the power goes: nothing gets to tidy up."""
    processes = family(process)
    signal_all(processes, signal.SIGSTOP)
    signal_all(processes, signal.SIGKILL)
    process.wait()
