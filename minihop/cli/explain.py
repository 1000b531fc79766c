"""`minihop explain` and `minihop replay`: a job step by step, and a recorded run as a page."""

import os
import shutil
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import click

from minihop.cli.job_options import job_options, snapshots_option, source_of
from minihop.cli.loader import load_job
from minihop.cli.options import PATH, option, reading_options
from minihop.cli.terminal import printable
from minihop.tasks.calls import brief
lazy from minihop.testing import explainer, records
lazy from minihop.testing.explainer import Step
lazy from minihop.watch.page import page
lazy from minihop.watch.trace import read

_MOST_SHOWN = 12  # Pairs in a step.
_LESSONS = {
    "split": "The client cuts the input into splits. Each is the work of one map task.",
    "start": "The jobtracker launches an attempt at a task whenever a worker is free.",
    "map": "The mapper turns each record into pairs.",
    "combine": "Before pairs leave, the combiner shrinks those that share a key.",
    "spill": "Pairs leave the worker as a numbered spill. A key's partition is the same in every task.",
    "push": "A partition's host may be another tasktracker. Then the spill's block is pushed to it.",
    "commit": "Until the jobtracker commits an attempt, its spills are tentative.",
    "gather": "Every reducer reads the same cut: so many spills of one attempt at each task.",
    "reduce": "The pairs are grouped by key. The reducer gets each group, in the order of the keys.",
    "finish": "A task may yield once more, at its end.",
    "snapshot": "A snapshot reduces the spills that have arrived so far, while the maps go on.",
    "fail": "Nothing is undone. The attempt's spills are in no later cut, and the task is launched again.",
    "output": "The result is each partition's pairs, one partition after another.",
}
_COLOURS = {"map": "blue", "combine": "blue", "reduce": "green", "kill": "red", "fail": "red", "error": "red"}
_MOVES = "start", "push", "commit", "kill", "fail", "snapshot"


@click.command(short_help="Show each step of a job on a small input.")
@job_options
@option("--key", metavar="KEY", help="Follow just this key.")
@option("--compare", is_flag=True, help="Show the order of things with pipelining, beside that without.")
@option("--kill", metavar="TASK", help="Kill the first attempt at this task, such as map-0 or reduce-1.")
@option(
    "--reducers",
    type=click.IntRange(1, 100),
    default=2,
    show_default=True,
    metavar="N",
    help="How many partitions.",
)
@option(
    "--spill-every",
    type=click.IntRange(1),
    default=2,
    show_default=True,
    metavar="N",
    help="Records between a map's spills.",
)
@snapshots_option
@reading_options
def explain(
    target: str,
    inputs: Sequence[str],
    key: str | None,
    compare: bool,
    settings: Sequence[str],
    reader: str,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Run a job on up to 64 KB, on the real engine in this process, and print each step with its data.

    \b
      minihop explain wordcount.py rhyme.txt
      minihop explain wordcount.py rhyme.txt --key cat --kill map-0
      minihop explain wordcount.py rhyme.txt --compare
    """
    job = load_job(target, settings)
    source = source_of(inputs, reader, reading)
    given = explainer.Settings(**options)
    if compare and "-" in inputs:  # It is read twice.
        source = records.Records.of(source).as_input()
    runs = [
        explainer.explain(job, source, replace(given, pipeline=it))
        for it in ([True, False] if compare else [given.pipeline])
    ]
    tasks = dict.fromkeys(step.who.partition(".")[0] for step in runs[0] if step.verb == "start")
    if given.kill and given.kill not in tasks:
        raise click.BadParameter(
            f"there is no task {given.kill}; there are {', '.join(tasks)}", param_hint="--kill"
        )
    error = runs[0][-1].words if runs[0][-1].verb == "error" else None
    runs = [
        [step for step in (steps if key is None else _about(key, steps)) if step.verb != "error"]
        for steps in runs
    ]
    if key is not None and not error and not any(step.pairs for step in runs[0]):
        raise click.BadParameter(f"no pair has the key {key}", param_hint="--key")
    for line in _side_by_side(*runs) if compare else _lines(runs[0]):
        click.echo(line)
    if error:
        raise click.ClickException(printable(error))


def _about(key: str, steps: Iterable[Step]) -> Iterator[Step]:
    def is_it(found: Any) -> bool:
        return key in (str(found), repr(found))

    for step in steps:
        pairs = [pair for pair in step.pairs or () if is_it(pair[0])]
        is_its_group = step.verb in ("combine", "reduce") and step.given and is_it(step.given[0])
        if step.pairs is None or is_its_group:
            yield step
        elif pairs and step.verb != "split":
            yield replace(step, pairs=pairs)


def _lines(steps: list[Step]) -> Iterator[str]:
    lessons = _LESSONS.copy()
    wide = max(len(step.who) for step in steps) + 2
    indent = " " * (wide + 9)
    room = max(60, shutil.get_terminal_size((110, 0)).columns)
    for step in steps:
        if lesson := lessons.pop(step.verb, None):
            yield click.style(f"# {lesson}", dim=True)
        text = f"\n{indent}".join(textwrap.wrap(printable(_text_of(step)), room - len(indent)))
        verb = click.style(step.verb, _COLOURS.get(step.verb), bold=True) + " " * (9 - len(step.verb))
        yield f"{step.who:{wide}}{verb}{text}".rstrip()


def _text_of(step: Step) -> str:
    if step.pairs is None:
        return step.words
    if step.given is not None:
        parts = [", ".join(map(brief.repr, step.given)), "→"]
    else:
        parts = [f"{step.words}:"] if step.words else []
    parts += [f"({brief.repr(key)}, {brief.repr(value)})" for key, value in step.pairs[:_MOST_SHOWN]]
    if not step.pairs:
        parts.append("nothing")
    elif len(step.pairs) > _MOST_SHOWN:
        parts.append(f"and {len(step.pairs) - _MOST_SHOWN} more")
    return " ".join(filter(None, parts))


def _side_by_side(pipelined: list[Step], blocking: list[Step]) -> Iterator[str]:
    """A row for each turn of the work, so that what is level happens at the same point of the job."""

    def turns(steps: list[Step]) -> list[list[str]]:
        rows: list[list[str]] = [[]]
        for step in steps:
            if step.verb in ("map", "reduce") and step.given:
                subject = step.given[-1] if step.verb == "map" else step.given[0]  # A record, or a key.
                rows.append([f"{step.who} {step.verb}s {brief.repr(subject)}"])
            elif step.verb in _MOVES:
                rows[-1].append(
                    f"  {'»' if step.verb == 'push' else ' '} {step.who} {step.verb} {step.words}"
                )
        return rows

    yield click.style(f"{'Pipelined, as in HOP':60}Blocking, as in Hadoop", bold=True)
    for these, those in zip_longest(turns(pipelined), turns(blocking), fillvalue=list[str]()):
        for cells in zip_longest(these, those, fillvalue=""):
            left, right = (printable(it)[:58] for it in cells)
            yield "".join(
                click.style(it, "yellow") if "»" in it[:3] else it for it in (left.ljust(60), right)
            ).rstrip()
    yield click.style(
        "# » marks data on the network. Pipelined, it moves while the maps run; blocking, only after.",
        dim=True,
    )


@click.command(short_help="Turn a trace into a page with a time slider.")
@click.argument("trace", type=PATH, metavar="FILE")
@option(
    "-o",
    "--output",
    type=PATH,
    metavar="PAGE.html",
    help="Where to write.  [default: FILE, with .html for its ending]",
)
def replay(trace: str, output: str | None) -> None:
    """Write the dashboard's view of a run that --trace recorded, as one HTML file that needs no network.

    \b
      minihop run wordcount.py books/ --snapshots 0.1 --trace run.trace
      minihop replay run.trace
    """
    text = page(read(trace))
    output = output or os.path.splitext(trace)[0] + ".html"
    if os.path.isfile(output):
        with open(output, "rb") as file:
            if (start := file.read(1000)) and b"<title>minihop</title>" not in start:
                raise click.UsageError(f"{output} would be lost; name another file with -o")
    with click.open_file(output, "wb", atomic=os.path.isfile(output)) as file:
        file.write(text.encode())
    click.echo(f"Wrote {output}.", err=True)


COMMANDS = [explain, replay]
