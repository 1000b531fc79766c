"""`minihop run --window`: a continuous query, printed or written window by window."""

import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import click

from minihop.cli.options import FOLDER, as_usage_error, option, together
from minihop.cli.terminal import printable, report_skipped
from minihop.client.continuous.query import Window
from minihop.client.engine import Engine
from minihop.client.everywhere import everywhere
from minihop.inputs.streams.base import Stream
from minihop.inputs.streams.follow import follow
from minihop.job import Chain

OPTIONS = "follows", "window", "slide", "totals", "lateness", "keep_late", "checkpoint"
_OF_A_BATCH = "snapshots", "snapshot_dir", "estimate", "stop_at_error", "overwrite", "detach", "seed"

stream_options = together(
    option("--follow", "follows", is_flag=True, help="With --window: wait for more at the input's end."),
    option("--window", metavar="SIZE", help="Answer for each window: rows:1000, clock:10s or event:1m."),
    option("--slide", metavar="STEP", help="Begin a window this often, in rows or time."),
    option("--totals", is_flag=True, help="Each window covers the whole stream so far."),
    option("--lateness", metavar="TIME", help="How far out of order event times may be.  [default: 0s]"),
    option("--keep-late", is_flag=True, help="Write late records to late-000000/ and so on, in -o."),
    option(
        "--checkpoint", type=FOLDER, metavar="DIR", help="Keep the query's state here, and resume from it."
    ),
)


def checked(options: dict[str, Any], reader: str) -> dict[str, Any]:
    """Refuse the options that only a batch job has, and return the others."""
    if not options["window"]:
        raise click.UsageError(
            "a continuous query needs a --window, such as rows:1000, clock:10s or event:1m"
        )
    if refused := [name for name in _OF_A_BATCH if options.get(name)]:
        raise click.UsageError(f"--{refused[0].replace('_', '-')} does not go with --window")
    if "output_format" in options:
        raise click.UsageError("windows are written as text")
    if reader != "text" or (options["keep_late"] and not options["output"]):
        raise click.UsageError("--window reads lines of text, and --keep-late needs -o")
    return {name: value for name, value in options.items() if name not in _OF_A_BATCH}


def run(
    engine: Engine, job: Chain, inputs: Sequence[str], reading: dict[str, Any], follows: bool, **options: Any
) -> None:
    with as_usage_error():
        windows = engine.stream(job, _stream_of(inputs, follows, reading), **options)
    _show(windows, options["window"].lower().startswith("rows"), options["output"])


def _stream_of(inputs: Sequence[str], wait: bool, reading: dict[str, Any]) -> Stream:
    if len(inputs) > 1 or reading.keys() - {"encoding"}:
        raise click.UsageError("a continuous query reads the lines of one file, folder or socket")
    if inputs[0].startswith("*:"):
        return everywhere(follow(inputs[0][2:], wait=wait, **reading))
    return follow(inputs[0], wait=wait, **reading)


def _show(windows: Iterable[Window], by_rows: bool, output: str | None) -> None:
    """Each line begins with its window's id. An early look has a ? after that."""
    for window in windows:
        if not output:
            mark = b"%d%s\t" % (window.id, b"" if window.final else b"?")
            for block in window.result.lines():
                sys.stdout.buffer.write(mark + block[:-1].replace(b"\n", b"\n" + mark) + b"\n")
            sys.stdout.buffer.flush()
        start, end = (f"{it:.0f}" if by_rows else _when(it) for it in (window.start, window.end))
        counts = window.counters | ({"late": window.late} if window.late else {})
        notes = "".join(f", {printable(name)}: {total:,}" for name, total in counts.items())
        title = f"window {window.id}" if window.final else f"window {window.id} so far"
        click.echo(f"{title}: {start} to {end}{notes}", err=True)
        report_skipped(window.skipped)


def _when(seconds: float) -> str:
    try:
        return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")
    except OverflowError, ValueError, OSError:
        return f"{seconds:g}"
