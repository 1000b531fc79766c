"""Counts 1,000 keys in a followed file, in windows of one second, while another process writes it.

It reports the rate, how long after its end each window is out, and memory at the start and at the end.
"""

import multiprocessing
import statistics
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import psutil

import minihop

_WRITES_A_SECOND = 200
_ROTATE_EVERY = 20  # Seconds.
_MOST_DELAY = 0.05


class Count(minihop.Job):
    def mapper(self, offset, line):
        yield line, 1

    def reducer(self, key, counts):
        yield key, sum(counts)

    combiner = reducer


def write(path, rate, seed):
    keys = np.random.default_rng(seed).integers(1000, size=(64, rate // _WRITES_A_SECOND))
    blocks = ["".join(f"key{key}\n" for key in row).encode() for row in keys.tolist()]
    began, count = time.monotonic(), 0
    while True:
        with open(path, "ab", buffering=0) as file:
            for _ in range(_ROTATE_EVERY * _WRITES_A_SECOND):
                time.sleep(max(0, began + count / _WRITES_A_SECOND - time.monotonic()))
                file.write(blocks[count % len(blocks)])
                count += 1
        path.replace(path.with_suffix(".log.1"))


def resident(writer):
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(process.memory_info().rss for process in family if process.pid != writer.pid) >> 20


@click.command(help=__doc__)
@click.option("--rate", default=500_000, show_default=True, help="Records a second.")
@click.option("--seconds", default=100, show_default=True, type=click.IntRange(20))
@click.option("--seed", default=1, show_default=True)
@click.option("--checkpoint", is_flag=True)
def main(rate, seconds, seed, checkpoint):
    counts, delays, memory = [], [], []
    with tempfile.TemporaryDirectory() as folder, minihop.local(2) as engine:
        (path := Path(folder, "app.log")).touch()
        writer = multiprocessing.get_context("spawn").Process(
            target=write, args=(path, rate, seed), daemon=True
        )
        writer.start()
        saved = Path(folder, "checkpoint") if checkpoint else None
        for window in engine.stream(Count(), minihop.follow(path), "clock:1s", checkpoint=saved):
            counts.append(sum(count for _, count in window))
            delays.append(time.time() - window.end)
            if len(counts) % 10 == 0:
                memory.append(resident(writer))
            if len(counts) == seconds + 2:
                break
        writer.kill()
    counts, delays = counts[2:], delays[2:]  # The first windows hold the start of the processes.
    middle, high = np.percentile(delays, [50, 99])
    click.echo(f"{statistics.fmean(counts):,.0f} records a second over {seconds} windows.")
    click.echo(
        f"A window is out after {middle * 1000:.0f} ms at the median, and {high * 1000:.0f} ms at p99."
    )
    first, halfway, last = memory[0], memory[len(memory) // 2], memory[-1]
    click.echo(f"All processes hold {first} MB after 10 s, {halfway} MB halfway, and {last} MB at the end.")
    sys.exit(bool(high > _MOST_DELAY or statistics.fmean(counts) < 0.99 * rate))


if __name__ == "__main__":
    main()
