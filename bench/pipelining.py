"""`group` between two hosts on a slow link, with map output pushed as it is made or when each map ends."""

import ctypes
import os
from functools import partial

import minihop
from bench import data
from bench.harness import Row, from_tests
from bench.shuffles import Median

_CLONE_NEWNET = 0x40000000


def between_two_hosts(pipeline, splits_each, setting):
    """Each host has half of the input. The clock stops when the job ends, with its result on the hosts."""
    daemons, hosts = from_tests("daemons"), from_tests("hosts")
    text = (setting.folder / "readings.txt").read_bytes()
    middle = text.index(b"\n", len(text) // 2) + 1
    halves = memoryview(text)[:middle], memoryview(text)[middle:]
    with hosts.Hosts("one", "two") as pair, daemons.Daemons(heartbeat=1) as running:
        first = pair.hosts[0]
        running.start_jobtracker("--bind", first.address, host=first)
        for host, half in zip(pair, halves, strict=True):
            host.path("readings.txt").write_bytes(half)
            pair.throttle(host, "50mbit")
            running.start_tracker(host.name, host=host)
        if ctypes.CDLL(None).setns(os.open(f"/proc/{first.holder.pid}/ns/net", os.O_RDONLY), _CLONE_NEWNET):
            raise OSError("the client could not join the first host")
        split_size = splits_each and -(-max(map(len, halves)) // splits_each)
        source = minihop.text(f"*:{pair.private}/readings.txt", split_size=split_size)

        def group():
            (run := engine.submit(Median(), source, pipeline=pipeline)).wait()
            return run

        with running.connect() as engine:
            yield group


def _fetched(run):
    return dict(run.result())


def rows():
    if from_tests("hosts").why_not():
        return []

    def row(name, splits_each, floor):
        pushed, held = (partial(between_two_hosts, pipeline, splits_each) for pipeline in (True, False))
        return Row(name, data.readings, pushed, {"pipeline=False": held}, floor, _fetched, rounds=7)

    return [row("pipelining", None, 1 / 0.8), row("pipelining-long-maps", 1, 1 / 0.8)]
