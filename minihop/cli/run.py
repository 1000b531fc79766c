"""`minihop run`: a job from a file, on files."""

import inspect
import os
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import click

from minihop.cli.loader import load_job
from minihop.cli.options import engine_options, reading_options
from minihop.cli.terminal import live, printable, report_skipped
from minihop.cli.watch import Watch
from minihop.client.checks import parse_snapshots
from minihop.client.engine import Engine
from minihop.data.tsv import encode_lines
from minihop.inputs.base import Source
from minihop.inputs.points import points
from minihop.inputs.rows import rows
from minihop.inputs.text import text

_READERS: dict[str, Callable[..., Source]] = {"text": text, "rows": rows, "points": points}


def _check_snapshots(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    try:
        parse_snapshots(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    return value


@click.command(short_help="Run a job from a Python file.")
@click.argument("target", metavar="JOB.py[:Class]")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="DIR", help="Write part files here, and not to standard output.")
@click.option("--overwrite", is_flag=True, help="On success, replace the folder that an earlier run wrote.")
@click.option(
    "--reducers", type=click.IntRange(1, 10_000), metavar="N", help="[default: by the input's size]"
)
@click.option(
    "--snapshots",
    metavar="STEP",
    callback=_check_snapshots,
    help="Show early answers: at steps of progress (0.1) or of time (2s).",
)
@click.option("--set", "settings", metavar="NAME=VALUE", multiple=True, help="Give the job a parameter.")
@click.option("--pipeline/--no-pipeline", default=True, help="Push map output while maps run, or after.")
@click.option("--format", "reader", type=click.Choice(list(_READERS)), default="text", show_default=True)
@reading_options
@engine_options
def run(
    target: str,
    inputs: Sequence[str],
    settings: Sequence[str],
    reader: str,
    reading: dict[str, Any],
    start_engine: Callable[[], Engine],
    **options: Any,
) -> None:
    """Run a job on files, folders or globs, and print key<TAB>value lines.

    An INPUT of - is standard input. For a join, write each as NAME=PATH.

    \b
      minihop run wordcount.py books/ --snapshots 0.1
      minihop run jobs.py:Grep 'logs/*.gz' --set pattern=ERROR -o errors/
      minihop run join.py users=users.csv orders=orders.csv --format rows
    """
    with start_engine() as engine:  # It starts while the job loads.
        job = load_job(target, settings)
        running = engine.submit(job, _source(inputs, reader, reading), **options)
        watch = Watch(type(job).__name__, running)
        try:
            with live(watch.draw):
                for snapshot in running.snapshots(final=False):
                    watch.show(snapshot)
        finally:
            for attempt, log in running.logs.items():
                click.echo("\n".join(f"[{attempt}] {line}" for line in printable(log).splitlines()), err=True)
        result = None if options["output"] else running.result()
    for keys, values in result.columns() if result else ():
        sys.stdout.buffer.write(encode_lines(keys, values))
    sys.stdout.buffer.flush()
    for name, total in sorted(running.counters.items()):
        click.echo(f"{printable(name)}: {total:,}", err=True)
    report_skipped(running.skipped)
    if options["output"]:
        click.echo(f"Wrote {options['output']} in {time.monotonic() - watch.began:.1f} s.", err=True)


def _source(inputs: Sequence[str], reader: str, reading: dict[str, Any]) -> Source | dict[str, Source]:
    read = _READERS[reader]
    if unknown := sorted(reading.keys() - inspect.signature(read).parameters.keys()):
        raise click.UsageError(f"--{unknown[0]} needs --format rows or --format points")
    named: dict[str, list[str]] = {}
    for given in inputs:
        name, equals, path = given.partition("=")
        is_named = equals and name.isidentifier() and not os.path.exists(given)
        named.setdefault(name if is_named else "", []).append(path if is_named else given)
    if "" in named and len(named) > 1:
        raise click.UsageError(f"name every input or none: {named[''][0]} has no NAME=")
    sources = {name: read(*paths, **reading) for name, paths in named.items()}
    return sources.get("") or sources
