"""Plays many seeded stories of faults on the real state machines, as the test suite plays a few hundred."""

import sys
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import click

from bench.harness import from_tests

simulated = from_tests("simulated")


def play(seed):
    try:
        return simulated.play(seed) + Counter(exact=1)
    except Exception:
        click.echo(f"seed {seed}:\n{traceback.format_exc(-3)}", err=True)
        return Counter(wrong=1)


@click.command(help=__doc__)
@click.option("--first", default=0, show_default=True, help="The first seed.")
@click.option("--count", default=100_000, show_default=True)
@click.option("--processes", type=int, help="[default: one for each core]")
def main(first, count, processes):
    with ProcessPoolExecutor(processes) as pool:
        events = sum(pool.map(play, range(first, first + count), chunksize=100), Counter())
    click.echo(f"{events.pop('exact', 0):,} of {count:,} exact. Events: {dict(events)}")
    sys.exit(bool(events["wrong"]))


if __name__ == "__main__":
    main()
