"""`minihop up` and `minihop down`.

The rule: they take turns in a folder, so that two at once cannot lose each other's daemons.
"""

import fcntl
import os
import shlex
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from minihop.cli.options import connect_option, memory_option, option, workers_option
from minihop.cli.terminal import counted
from minihop.errors import MinihopError
lazy from minihop.launch import updown


def _split(ctx: click.Context, param: click.Parameter, command: str | None) -> list[str] | None:
    try:
        return [os.path.expanduser(word) for word in shlex.split(command)] if command else None
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


_hosts_argument = click.argument("hosts", metavar="[HOST]...", nargs=-1)
_ssh_option = option(
    "--ssh", metavar="COMMAND", callback=_split, help="Such as 'ssh -p 2222'.  [default: as before, or ssh]"
)


@click.command(short_help="Start an engine on some hosts, over ssh.")
@_hosts_argument
@connect_option
@_ssh_option
@option("--python", metavar="PATH", help="The hosts' Python.  [default: one that has this minihop]")
@option(
    "--bind",
    metavar="HOST:PORT",
    help="Where the jobtracker listens.  [default: where ssh got to, a free port]",
)
@option(
    "--tasktracker-port",
    "port",
    type=click.IntRange(1, 65535),
    metavar="PORT",
    help="Where the tasktrackers listen.  [default: a free one]",
)
@workers_option
@memory_option
@option("--scratch", metavar="DIR", help="Where the hosts keep temporary files.  [default: TMPDIR]")
def up(
    hosts: tuple[str, ...],
    connection: str,
    ssh: list[str] | None,
    python: str | None,
    bind: str | None,
    port: int | None,
    workers: int | None,
    memory: int | None,
    scratch: str | None,
) -> None:
    """Start a jobtracker on the first [USER@]HOST and a tasktracker on each, and write the connection file.

    Run again, it starts only what is missing: on the hosts named, or with none on all the engine's.

    \b
      minihop up node1 node2 ann@node3
    """
    given = {"workers": workers, "memory": memory, "scratch": scratch, "bind": port and f":{port}"}
    options = {name: str(value) for name, value in given.items() if value}
    with _turn(connection) as path:
        record, started, status = updown.up(path, hosts, ssh, python, bind, options)
    workers_on = {tracker["host"]: tracker["workers"] for tracker in status["trackers"]}
    assert record.connection
    click.echo(f"{record.jobtracker}: {_state(record.jobtracker in started)}, port {record.connection.port}")
    for host, daemon in record.tasktrackers.items():
        count = workers_on.get(host, 0)
        state = f"{_state(daemon in started)}, {counted(count, 'worker')}"
        click.echo(f"{daemon}: {state if count else 'absent'}")
    connect = f"--connect {shlex.quote(connection)}"
    click.echo(f"Try:   minihop demo {connect}\nStop:  minihop down {connect}")


@click.command(short_help="Stop the daemons that `minihop up` started.")
@_hosts_argument
@connect_option
@_ssh_option
def down(hosts: tuple[str, ...], connection: str, ssh: list[str] | None) -> None:
    """Stop the engine, and remove its state, its logs and the connection file.

    With HOSTs, stop only their tasktrackers.

    \b
      minihop down
      minihop down node2
    """
    with _turn(connection) as path:
        if not os.path.exists(path):
            raise MinihopError(f"{connection} does not exist; name the file that `up` wrote with --connect")
        for daemon in updown.down(path, hosts, ssh):
            click.echo(f"{daemon}: stopped")


def _state(is_new: bool) -> str:
    return "started" if is_new else "already running"


@contextmanager
def _turn(connection: str) -> Iterator[str]:
    """Wait for any other `up` or `down` in the file's folder, and give the file's real path."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it tidies up, as on Ctrl-C.
    path = os.path.realpath(os.path.expanduser(connection))
    folder = os.open(os.path.dirname(path), os.O_RDONLY)
    try:
        with suppress(OSError):  # NFS cannot lock a folder.
            fcntl.flock(folder, fcntl.LOCK_EX)
        yield path
    finally:
        os.close(folder)


COMMANDS = [up, down]
