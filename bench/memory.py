"""Runs the jobs that are hardest on memory, at a tenth of their size and in full, on a local engine."""

import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np

import minihop
from bench.harness import peaks

_MOST_BYTES = 400 * 10**6
_MOST_GROWTH = 12


class Sort(minihop.Job):
    """Every byte is shuffled, and comes back in the result."""

    def mapper(self, offset, line):
        yield line[:10], line[10:]

    def reducer(self, key, values):
        for value in values:
            yield key, value


class OneKey(minihop.Job):
    def mapper(self, offset, line):
        yield "all", int(line)

    def reducer(self, key, numbers):
        yield sum(numbers), len(numbers)


def write_lines(path, count, width, alphabet, rng):
    """Yield each block of lines as it is written, as rows of indexes into the alphabet."""
    with open(path, "wb") as file:
        for start in range(0, count, 100_000):
            cells = rng.integers(len(alphabet), size=(min(100_000, count - start), width), dtype=np.uint8)
            file.write(
                np.pad(np.frombuffer(alphabet, np.uint8)[cells], [(0, 0), (0, 1)], constant_values=10).data
            )
            yield cells


def shuffle(path, share, rng):
    count = round(20_000_000 * share)
    for _ in write_lines(path, count, 99, b"abcdefghijklmnopqrstuvwxyz", rng):
        pass
    return Sort(), lambda result: sum(len(keys) for keys, _ in result.columns()) == count


def one_key(path, share, rng):
    count = round(50_000_000 * share)
    total = sum(
        int((cells @ 10 ** np.arange(8, -1, -1)).sum())
        for cells in write_lines(path, count, 9, b"0123456789", rng)
    )
    return OneKey(), lambda result: list(result) == [(total, count)]


JOBS = {"2 GB shuffle": shuffle, "50 million values of one key": one_key}


@click.command(help=__doc__)
@click.option("--seed", default=1, show_default=True)
@click.option("--workers", default=2, show_default=True)
def main(seed, workers):
    click.echo("| Job | A tenth | In full | Growth | Largest process |\n|---|---|---|---|---|")
    missed = False
    for name, prepare in JOBS.items():
        seconds, largest = [], 0
        for share in (0.1, 1):
            with tempfile.TemporaryDirectory() as folder, minihop.local(workers) as engine:
                job, is_right = prepare(path := Path(folder, "input.txt"), share, np.random.default_rng(seed))
                began = time.perf_counter()
                result = engine.run(job, minihop.text(path))
                seconds.append(time.perf_counter() - began)
                if not is_right(result):
                    raise SystemExit(f"{name}: the result is wrong")
                largest = max(largest, *peaks())
        growth = seconds[1] / seconds[0]
        missed = missed or growth > _MOST_GROWTH or largest > _MOST_BYTES
        click.echo(
            f"| {name} | {seconds[0]:.1f} s | {seconds[1]:.1f} s | {growth:.1f} | {largest / 1e6:.0f} MB |"
        )
    sys.exit(missed)


if __name__ == "__main__":
    main()
