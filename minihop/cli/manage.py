"""The commands that look at a running engine, and stop or pick up its jobs."""

import json
import time
from collections.abc import Sequence
from typing import Any

import click

import minihop
from minihop.cli.options import connect_option, json_option, option
from minihop.cli.terminal import labelled, printable
from minihop.cli.watch import follow

_job_argument = click.argument("job", metavar="JOB_ID")


@click.command()
@connect_option
@json_option
@option("--forget", metavar="HOST", help="First, stop waiting for a lost host, or for all with '*'.")
def status(connection: str, as_json: bool, forget: str | None) -> None:
    """Show an engine's tasktrackers.

    \b
      minihop status
      minihop status --connect ~/minihop/connection.json --json
    """
    with minihop.connect(connection) as engine:
        if forget:
            engine.forget(forget)
        found = engine.status()
    if as_json:
        click.echo(json.dumps(found))
        return
    trackers = found["trackers"]
    counts = f"Tasktrackers: {len(trackers)}, workers: {found['workers']}, jobs: {found['jobs']}"
    click.echo(f"{found['version']}. {counts}")
    rows = [
        [
            it["id"],
            it["address"],
            f"{it['busy']} of {it['workers']}",
            _first_line(it["set_aside"], "set aside: "),
        ]
        for it in trackers
    ]
    _print_table(
        ["TASKTRACKER", "ADDRESS", "BUSY", ""], rows + [[host, "", "", "lost"] for host in found["lost"]]
    )


@click.command()
@connect_option
@json_option
def jobs(connection: str, as_json: bool) -> None:
    """List an engine's jobs, oldest first.

    \b
      minihop jobs
      minihop jobs --json
    """
    with minihop.connect(connection) as engine:
        found = engine.jobs()
    if as_json:
        click.echo(json.dumps({"jobs": found}))
        return
    _print_table(["JOB", "NAME", "USER", "STATE", "MAPPED", "SUBMITTED", "TIME"], list(map(_job_row, found)))


@click.command()
@_job_argument
@connect_option
@json_option
def logs(job: str, connection: str, as_json: bool) -> None:
    """Show what a job's tasks printed, and why any failed. `minihop jobs` lists the ids.

    \b
      minihop logs JOB_ID
    """
    with minihop.connect(connection) as engine:
        found = engine.logs(job)
        error = engine.job(job)["error"]
    if as_json:
        click.echo(json.dumps({"logs": found, "error": error}))
        return
    for entry in found:
        click.echo(labelled(entry["source"], entry["text"]))
    if error:
        click.echo(labelled(job, error))


@click.command()
@_job_argument
@connect_option
@json_option
def cancel(job: str, connection: str, as_json: bool) -> None:
    """Stop a job, or let go of a detached job's result. `minihop jobs` lists the ids.

    \b
      minihop cancel JOB_ID
    """
    with minihop.connect(connection) as engine:
        found = engine.cancel(job)
    click.echo(json.dumps(found) if as_json else f"{job} {found['state']}")


@click.command()
@_job_argument
@connect_option
def attach(job: str, connection: str) -> None:
    """Pick up a detached job, and print its result. Ctrl-C leaves it running.

    \b
      minihop run wordcount.py books/ --connect connection.json --shared --detach
      minihop attach JOB_ID
    """
    with minihop.connect(connection) as engine:
        found = engine.job(job)
        follow(found["name"], engine.attach(job), found["output"])


def _job_row(job: dict[str, Any]) -> list[str]:
    submitted = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(job["submitted"]))
    return [
        job["id"],
        job["name"],
        job["user"],
        job["state"],
        f"{job['progress']:.0%}",
        submitted,
        f"{job['seconds']:.1f} s",
    ]


def _first_line(text: str | None, prefix: str) -> str:
    return prefix + text.splitlines()[0].rstrip(":") if text else ""


def _print_table(header: list[str], rows: Sequence[list[str]]) -> None:
    if not rows:
        return
    table = [[printable(cell) for cell in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        click.echo("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())


COMMANDS = [status, jobs, logs, cancel, attach]
