"""`minihop run --window`: a continuous query, printed or written window by window."""

import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import click

from minihop.cli.terminal import printable, report_skipped
from minihop.client.continuous import Window
from minihop.client.everywhere import everywhere
from minihop.inputs.follow import follow
from minihop.inputs.streams import Stream

OPTIONS = ("window", "slide", "lateness", "totals", "keep_late", "checkpoint")


def stream_options(command: Any) -> Any:
    for option in [
        click.option("--checkpoint", metavar="DIR", help="Keep the query's state here, and resume from it."),
        click.option(
            "--keep-late", is_flag=True, help="Write late records to late-000000/ and so on, in -o."
        ),
        click.option(
            "--lateness", metavar="TIME", help="How far out of order event times may be.  [default: 0s]"
        ),
        click.option("--totals", is_flag=True, help="Each window covers the whole stream so far."),
        click.option("--slide", metavar="STEP", help="Begin a window this often, in rows or time."),
        click.option(
            "--window", metavar="SIZE", help="Answer for each window: rows:1000, clock:10s or event:1m."
        ),
        click.option(
            "--follow", "follows", is_flag=True, help="With --window: wait for more at the input's end."
        ),
    ]:
        command = option(command)
    return command


def stream_of(inputs: Sequence[str], wait: bool, reading: dict[str, Any]) -> Stream:
    if len(inputs) > 1 or reading.keys() - {"encoding"}:
        raise click.UsageError("a continuous query reads the lines of one file, folder or socket")
    if inputs[0].startswith("*:"):
        return everywhere(follow(inputs[0][2:], wait=wait, **reading))
    return follow(inputs[0], wait=wait, **reading)


def show(windows: Iterable[Window], by_rows: bool, output: str | None) -> None:
    """Each line begins with its window's id. An early look has a ? after that."""
    for window in windows:
        if not output:
            mark = b"%d%s\t" % (window.id, b"?" * (not window.final))
            for block in window.result.lines():
                sys.stdout.buffer.write(mark + block[:-1].replace(b"\n", b"\n" + mark) + b"\n")
            sys.stdout.buffer.flush()
        start, end = (f"{it:.0f}" if by_rows else _when(it) for it in (window.start, window.end))
        counts = window.counters | ({"late": window.late} if window.late else {})
        notes = "".join(f", {printable(name)}: {total:,}" for name, total in counts.items())
        click.echo(f"window {window.id}{' so far' * (not window.final)}: {start} to {end}{notes}", err=True)
        report_skipped(window.skipped)


def _when(seconds: float) -> str:
    try:
        return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")
    except (OverflowError, ValueError, OSError):
        return f"{seconds:g}"
