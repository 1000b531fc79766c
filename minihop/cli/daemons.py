"""`minihop jobtracker` and `minihop tasktracker`. Each runs in the foreground, and logs to standard error."""

import logging

import click

from minihop.cli.options import (
    FOLDER,
    connect_option,
    dashboard_options,
    memory_option,
    option,
    workers_option,
)
from minihop.runtime.shape import DEFAULT_MEMORY
lazy from minihop.runtime.serve import serve_jobtracker, serve_tasktracker

_advertise_option = option(
    "--advertise", metavar="HOST:PORT", default="", help="Where others reach it, if not there."
)


@click.command(short_help="Run the daemon that schedules an engine's jobs.")
@option(
    "--state",
    metavar="DIR",
    default=".",
    type=FOLDER,
    help="The folder for its journal and connection.json.  [default: the current one]",
)
@option(
    "--bind", metavar="HOST:PORT", default="", help="Where to listen.  [default: loopback, and a free port]"
)
@_advertise_option
@option(
    "--heartbeat",
    type=click.FloatRange(0.05, 600),
    metavar="SECONDS",
    help="A host that misses six is given up.  [default: 1]",
)
@dashboard_options
def jobtracker(state: str, bind: str, advertise: str, heartbeat: float | None, dashboard: int | None) -> None:
    """Schedule jobs, and write DIR/connection.json for tasktrackers and clients to join with.

    Started again on the same folder, it keeps its key and port, and finishes the jobs that were running.

    \b
      minihop jobtracker --state ~/minihop --bind 0.0.0.0:7400
    """
    _log_with_times()
    serve_jobtracker(state, bind, advertise, heartbeat, dashboard)


@click.command(short_help="Run the daemon that lends this host to an engine.")
@connect_option
@workers_option
@memory_option
@option("--scratch", type=FOLDER, metavar="DIR", help="Where to keep temporary files.  [default: TMPDIR]")
@option("--name", metavar="NAME", default="", help="What to call this host.  [default: its host name]")
@option(
    "--bind",
    metavar="HOST:PORT",
    default="",
    help="Where to listen.  [default: the interface to the jobtracker, a free port]",
)
@_advertise_option
def tasktracker(
    connection: str,
    workers: int | None,
    memory: int | None,
    scratch: str | None,
    name: str,
    bind: str,
    advertise: str,
) -> None:
    """Run tasks for the jobtracker that a connection file describes. It may join or leave at any time.

    \b
      minihop tasktracker --connect connection.json --bind :7401
    """
    _log_with_times()
    serve_tasktracker(connection, workers, memory or DEFAULT_MEMORY, bind, advertise, name, scratch)


def _log_with_times() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("minihop").setLevel(logging.INFO)


COMMANDS = [jobtracker, tasktracker]
