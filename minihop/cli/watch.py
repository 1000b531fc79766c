"""Shows a run: a progress bar and the head of the latest snapshot while it lasts, and then its result."""

import os
import sys
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import click
lazy from rich.console import Group
lazy from rich.progress_bar import ProgressBar
lazy from rich.table import Table
lazy from rich.text import Text

from minihop.cli.terminal import is_terminal, labelled, live, printable, report_skipped
from minihop.client.heads import head
from minihop.client.result import Result
from minihop.client.run import Run
from minihop.data.tsv import format_column

_ROWS = 10
_ROWS_IN_A_LINE = 3
_WIDEST = 60


def follow(name: str, running: Run, output: str | None, snapshot_dir: str | None = None) -> None:
    """Show a run until it ends, and print its result unless that is in `output`."""
    watch = Watch(name, running)
    try:
        with live(watch.draw):
            for number, snapshot in enumerate(_snapshots_of(running)):
                watch.show(snapshot)
                if snapshot_dir:
                    snapshot.write(os.path.join(snapshot_dir, f"snapshot-{number:06d}"))
    finally:
        for attempt, log in running.logs.items():
            click.echo(labelled(attempt, log), err=True)
    if not output:
        sys.stdout.buffer.writelines(running.result().lines())
        sys.stdout.buffer.flush()
    if running.stopped_early:
        share = running.result().progress
        click.echo(f"These are estimates from {share:.0%} of the input, with 95% intervals.", err=True)
    for counter, total in sorted(running.counters.items()):
        click.echo(f"{printable(counter)}: {total:,}", err=True)
    report_skipped(running.skipped)
    if output:
        click.echo(f"Wrote {output} in {time.monotonic() - watch.began:.1f} s.", err=True)


def _snapshots_of(running: Run) -> Iterator[Result]:
    """The one at which a job stopped early is among them. It may be the only one."""
    yield from running.snapshots(final=False)
    if running.stopped_early:
        yield running.result()


class Watch:
    def __init__(self, name: str, run: Run) -> None:
        self.name = name
        self.run = run
        self.began = time.monotonic()
        self.title = ""
        self.rows: list[tuple[str, str]] = []

    def show(self, snapshot: Result) -> None:
        title = f"{'estimate' if snapshot.estimated else 'snapshot'} at {snapshot.progress:.0%}"
        is_repeat = snapshot.estimated and title == self.title
        self.title = title
        self.rows = _rows(snapshot)
        if not is_terminal() and not is_repeat:
            line = ", ".join(f"{key} {value}" for key, value in self.rows[:_ROWS_IN_A_LINE])
            click.echo(f"{self.title}: {line or 'no pairs yet'}", err=True)

    def draw(self) -> Any:
        progress = self.run.progress
        phase = f"{progress:4.0%} mapped" if progress < 1 else "reducing"
        status = Table.grid(padding=(0, 1))
        seconds = time.monotonic() - self.began
        status.add_row(
            Text(self.name, "bold"), ProgressBar(1, progress, width=30), f"{phase}  {seconds:.1f} s"
        )
        if not self.title:
            return status
        # A table that is too wide narrows its widest column first, but only one that is allowed to wrap.
        table = Table(box=None, show_header=False)
        cell = partial(Text, no_wrap=True, overflow="ellipsis")
        for key, value in self.rows:
            table.add_row(cell(key, "cyan"), cell(value))
        return Group(status, Text(self.title, "dim"), table)


def _rows(snapshot: Result) -> list[tuple[str, str]]:
    pairs = head(snapshot, _ROWS)
    if snapshot.raw_suffix is not None:  # The values are a file's bytes, which a suffix says are compressed.
        text = b"" if snapshot.raw_suffix else b"".join(value[:4096] for _, value in pairs)
        pairs = [line.partition(b"\t")[::2] for line in text.splitlines()[:_ROWS]]
    if snapshot.estimated:
        intervals = snapshot.intervals
        pairs = [(key, _estimate(value, intervals.get(key))) for key, value in pairs]
    keys = format_column([key for key, _ in pairs], "\t\n\r")
    values = format_column([value for _, value in pairs], "\t\n\r")
    return [(_cell(key), _cell(value)) for key, value in zip(keys, values, strict=True)]


def _estimate(value: Any, interval: tuple[float, float] | None) -> Any:
    if interval:
        return f"{_rounded(value, digits=6)} ± {_rounded(interval[1] - value, digits=2)}"
    return _rounded(value, digits=6) if isinstance(value, float) else value


def _rounded(number: float, digits: int) -> str:
    """As 15,000, where the `g` format alone would give 1.5e+04."""
    return f"{float(f'{number:.{digits}g}'):,.15g}"


def _cell(text: str) -> str:
    return printable(text if len(text) <= _WIDEST else text[: _WIDEST - 1] + "…")
