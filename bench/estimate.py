"""Times the mean of a sorted 1 GB file of uniform numbers, in full and to within 1%."""

import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np

import minihop
from examples.mean import Mean

_LINES, _BLOCKS = 100_000_000, 100
_MOST_SHARE = 0.2


@click.command(help=__doc__)
@click.option("--seed", default=1, show_default=True)
def main(seed):
    rng, powers, width = (
        np.random.default_rng(seed),
        10 ** np.arange(8, -1, -1, dtype=np.int32),
        10**9 // _BLOCKS,
    )
    with tempfile.TemporaryDirectory() as folder, minihop.local(2) as engine:
        with open(path := Path(folder, "numbers.txt"), "wb") as file:
            for block in range(_BLOCKS):
                numbers = np.sort(rng.integers(width, size=_LINES // _BLOCKS, dtype=np.int32)) + block * width
                digits = (numbers[:, None] // powers % 10 + ord("0")).astype(np.uint8)
                file.write(np.pad(digits, [(0, 0), (0, 1)], constant_values=ord("\n")).data)
        seconds, results = [], []
        for options in ({"stop_at_error": "1%", "seed": seed}, {}):
            began = time.perf_counter()
            results.append(engine.run(Mean(), minihop.text(path), **options))
            seconds.append(time.perf_counter() - began)
    estimate, exact = (dict(result)["mean"] for result in results)
    click.echo(
        f"In full: {seconds[1]:.1f} s. To 1%: {seconds[0]:.1f} s, from {results[0].progress:.0%} of it."
    )
    click.echo(f"The estimate is off by {abs(estimate / exact - 1):.3%}.")
    sys.exit(seconds[0] > _MOST_SHARE * seconds[1])


if __name__ == "__main__":
    main()
