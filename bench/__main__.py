"""Prints one line of a Markdown table for each row and peer, and fails if a row misses its floor."""

import compileall
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import click

import minihop
import minihop.algorithms
from bench import (
    clustering,
    commands,
    elsewhere,
    estimators,
    kmeans,
    pipelining,
    shapes,
    shuffles,
    text,
    tiny,
)
from bench.harness import Setting, measure

GROUPS = {
    group: {row.name: row for module in modules for row in module.rows()}
    for group, modules in {
        "headline": (tiny, shuffles, pipelining, kmeans, clustering, text, elsewhere),
        "shapes": [shapes],
        "estimators": [estimators],
        "commands": [commands],
    }.items()
}
ROWS = {name: row for rows in GROUPS.values() for name, row in rows.items()}
# These modules' floors are no ratio of times. Each prints its own figures, and fails if it misses one.
CHECKS = "continuous", "quality"


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([*GROUPS, *ROWS, *CHECKS]), metavar="[NAME]...")
@click.option("--seed", default=1, show_default=True, help="Of the generated inputs.")
@click.option("--scale", default=1.0, show_default=True, help="Multiplies the inputs' sizes.")
@click.option(
    "--rounds", type=int, help="Timed turns for each side, after one to warm up.  [default: 1 to 9]"
)
@click.option("--workers", default=2, show_default=True, help="Cores for each side.")
@click.option("--alone", is_flag=True, help="Leave the peers out, for profiling.")
def main(names, seed, scale, rounds, workers, alone):
    """Time the named rows or groups of rows, or all, beside their peers."""
    for package in (minihop, minihop.algorithms):  # As pip does for the peers.
        compileall.compile_dir(Path(package.__file__).parent, quiet=1)
    names = [name for given in names or [*GROUPS, *CHECKS] for name in GROUPS.get(given, [given])]
    click.echo("| Row | minihop | Peak MB | Peer | Its time | Its peak MB | Ratio | Floor |")
    click.echo("|---" * 8 + "|")
    missed = []
    for row in (ROWS[name] for name in names if name in ROWS):
        row.peers = {} if alone else row.peers
        with tempfile.TemporaryDirectory() as folder:
            results = measure(row, Setting(Path(folder), seed, scale, workers), rounds or row.rounds)
        missed += [] if _report(row, results) else [row.name]
    for name in filter(CHECKS.__contains__, names):
        click.echo()
        if subprocess.run([sys.executable, "-m", f"bench.{name}", "--seed", str(seed)]).returncode:
            missed.append(name)
    sys.exit(f"below the floor: {', '.join(missed)}" if missed else 0)


def _report(row, results):
    """Return whether the row is at its floor, which is for its first peer."""
    ours = results.pop("minihop")
    ratios = [theirs.ratio_to(ours) for theirs in results.values()]
    if not results:
        click.echo(f"| {row.name} | {_cells(ours)} |" + " |" * 5)
    for index, (peer, theirs) in enumerate(results.items()):
        floor = f"{row.must:.3g}" if row.must and not index else ""
        click.echo(
            f"| {row.name} | {_cells(ours)} | {peer} | {_cells(theirs)} | {ratios[index]:.2f} | {floor} |"
        )
        if row.remark:
            click.echo(f"{row.name}: {row.remark.format(ours.answer, theirs.answer)}", err=True)
    return not ratios or ratios[0] >= row.must


def _cells(measured):
    seconds = statistics.median(measured.seconds)
    time = f"{seconds * 1000:.3g} ms" if seconds < 0.1 else f"{seconds:.2f} s"
    return f"{time} | {' / '.join(str(it >> 20) for it in dict.fromkeys([measured.largest, measured.total]))}"


if __name__ == "__main__":
    main()
