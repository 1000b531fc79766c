"""Measures what it costs to kill one of three tasktrackers when half of the input is mapped.

The tasks sleep, so that three hosts need not have three cores. The cost is the time beyond what the two
survivors would need for the work that was left and the work that was lost.
"""

import logging
import sys
import time

import click

import minihop
from bench.harness import from_tests

daemons = from_tests("daemons")

_RECORDS, _SECONDS_EACH = 6000, 0.01
_MOST_SECONDS = 10


class Sleeps(minihop.Job):
    def mapper(self, index, value):
        time.sleep(_SECONDS_EACH)
        yield index % 100, 1

    def reducer(self, key, ones):
        yield key, sum(ones)


def timed(engine, halfway):
    began, run = (
        time.perf_counter(),
        engine.submit(Sleeps(), minihop.items(range(_RECORDS), splits=120), reducers=6),
    )
    while run.progress < 0.5:
        time.sleep(0.01)
    halfway()
    struck = time.perf_counter() - began
    if dict(run.result()) != dict.fromkeys(range(100), _RECORDS // 100):
        raise SystemExit("the result is wrong")
    noticed = [event.time - struck for event in run.events if event.kind == "lost"]
    return time.perf_counter() - began, noticed


@click.command(help=__doc__)
def main():
    logging.getLogger("minihop").setLevel(logging.ERROR)
    with daemons.Daemons(heartbeat=1) as running:
        running.start_jobtracker()
        for name in "abc":
            running.start_tracker(name)
        with running.connect() as engine:
            whole, _ = timed(engine, lambda: None)
            hurt, (noticed,) = timed(engine, lambda: daemons.kill_tree(running.trackers["a"]))
    # Half of the work is left and a sixth is lost, and two hosts do that at two thirds of the speed.
    least = whole / 2 + whole * (1 / 2 + 1 / 6) * 3 / 2
    click.echo(f"Undisturbed {whole:.1f} s; with the kill {hurt:.1f} s, of which {least:.1f} s is work.")
    click.echo(f"The kill cost {hurt - least:.1f} s beyond the work, and was noticed after {noticed:.1f} s.")
    sys.exit(max(hurt - least, noticed) > _MOST_SECONDS)


if __name__ == "__main__":
    main()
