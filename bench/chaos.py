"""Runs jobs on real daemons while killing and freezing them at random, and counts the exact results."""

import logging
import random
import signal
import sys
import threading
import time
from collections import Counter

import click

import minihop
from bench.harness import from_tests

daemons, simulated = from_tests("daemons"), from_tests("simulated")

_RECORDS = 240
_HEARTBEAT = 0.1  # So that a loss takes a tenth of the usual time to be noticed.


class Slow(simulated.Gather):
    """Random keys, and slow enough in both phases for a fault to land in either."""

    def mapper(self, index, value):
        time.sleep(0.002)
        yield from super().mapper(index, value)

    def reducer(self, key, lists):
        time.sleep(0.03)
        yield from super().reducer(key, lists)


class Faults:
    def __init__(self, running, rng):
        self.running, self.rng = running, rng

    def tracker(self):
        return self.rng.choice(list(self.running.trackers.items()))

    def freeze(self, processes):
        daemons.signal_all(processes, signal.SIGSTOP)
        time.sleep(self.rng.choice([3, 12]) * _HEARTBEAT)
        daemons.signal_all(processes, signal.SIGCONT)

    def kill_worker(self):
        daemons.signal_all(daemons.workers_of(self.tracker()[1]), signal.SIGKILL)

    def freeze_worker(self):
        self.freeze(daemons.workers_of(self.tracker()[1]))

    def kill_tracker(self):
        name, process = self.tracker()
        process.send_signal(self.rng.choice([signal.SIGKILL, signal.SIGTERM]))
        process.wait()
        self.running.start_tracker(name)

    def freeze_host(self):
        self.freeze(daemons.family(self.tracker()[1]))

    def kill_jobtracker(self):
        daemons.kill_tree(self.running.jobtracker)
        self.running.start_jobtracker()

    def freeze_jobtracker(self):
        self.freeze([self.running.jobtracker])


_KINDS = [name for name in vars(Faults) if name.startswith(("kill_", "freeze_"))]


def strike(faults, run, struck):
    for _ in range(faults.rng.randint(1, 3)):
        time.sleep(faults.rng.uniform(0, 0.3))
        if not run.done:
            struck[kind := faults.rng.choice(_KINDS)] += 1
            getattr(faults, kind)()


@click.command(help=__doc__)
@click.option("--runs", default=200, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(runs, seed):
    logging.getLogger("minihop").setLevel(logging.ERROR)
    exact, struck = 0, Counter()
    with daemons.Daemons(_HEARTBEAT) as running:
        running.start_jobtracker()
        for name in "abc":
            running.start_tracker(name)
        faults = Faults(running, random.Random(seed))
        for number in range(runs):
            with running.connect() as engine:
                options = {"reducers": 4, "snapshots": faults.rng.choice([None, 0.3])}
                run = engine.submit(Slow(), minihop.items(range(_RECORDS), splits=9), **options)
                (striker := threading.Thread(target=strike, args=(faults, run, struck))).start()
                try:
                    result = run.result(timeout=120)
                    assert simulated.records_in(result) == list(range(_RECORDS))
                    assert result.counters == {"records": _RECORDS}
                    exact += 1
                except (AssertionError, minihop.JobFailed, TimeoutError) as error:
                    click.echo(f"run {number}: {error!r}", err=True)
                striker.join()
    click.echo(f"{exact} of {runs} exact, through {struck.total()} faults: {dict(struck)}")
    sys.exit(exact < runs)


if __name__ == "__main__":
    main()
