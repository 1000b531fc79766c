"""The options that several commands have."""

import codecs
import functools
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol

import click

import minihop
from minihop.protocol.limits import MOST_WORKERS
from minihop.runtime.shape import DEFAULT_MEMORY

Command = Callable[..., None]


class StartEngine(Protocol):
    def __call__(self, small: bool = False) -> minihop.Engine:
        """For `small` work the engine is inline, unless the user's options ask for more."""


# The shell completes these. Whoever opens one checks it, since it may also be a URL, a glob or HOST:/path.
PATH = click.Path(readable=False)
FOLDER = click.Path(readable=False, file_okay=False)

_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}


class Size(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """A number of bytes, such as 4096, 64K or 1.5GB."""

    name = "size"

    def __init__(self, least: int = 1) -> None:
        self.least = least

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        match = re.fullmatch(r"(\d+\.?\d*) ?([kmgt]?)(i?b)?", str(value).lower())
        if not match or (size := int(float(match[1]) * _UNITS[match[2]])) < self.least:
            self.fail(
                f"{value} is not a size such as 64K or 512M, of at least {self.least} bytes", param, ctx
            )
        return size


class _Option(click.Option):
    def get_help_extra(self, ctx: click.Context) -> click.types.OptionHelpExtra:
        """Leave out ranges such as 1<=x<=1000000000. They are only guards, and an error names them."""
        extra = super().get_help_extra(ctx)
        extra.pop("range", None)
        return extra


option = functools.partial(click.option, cls=_Option)


def together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Make one decorator of several, as if they were written one above the other."""
    return lambda command: functools.reduce(lambda inner, outer: outer(inner), reversed(decorators), command)


@contextmanager
def as_usage_error() -> Iterator[None]:
    """For code that raises ValueError when the options make no sense."""
    try:
        yield
    except ValueError as error:
        raise click.UsageError(str(error)) from None


def _check_encoding(ctx: click.Context, param: click.Parameter, name: str | None) -> str | None:
    try:
        return name and codecs.lookup(name).name
    except LookupError as error:
        raise click.BadParameter(str(error)) from None


inputs_argument = click.argument("inputs", metavar="INPUT...", type=PATH, nargs=-1, required=True)
encoding_option = option(
    "--encoding", metavar="NAME", callback=_check_encoding, help="Of the input's text.  [default: found out]"
)
json_option = option("--json", "as_json", is_flag=True, help="Print one JSON object.")
overwrite_option = option(
    "--overwrite", is_flag=True, help="On success, replace the folder that an earlier run wrote."
)
workers_option = option(
    "--workers",
    type=click.IntRange(1, MOST_WORKERS),
    metavar="N",
    help="Processes that run tasks.  [default: one for each core]",
)
memory_option = option(
    "--memory",
    type=Size(least=1 << 20),
    help=f"Each worker's budget for buffers and cached input.  [default: {DEFAULT_MEMORY >> 20}M]",
)
# For the commands that make sense only with a running engine.
connect_option = option(
    "--connect",
    "connection",
    type=PATH,
    metavar="FILE",
    envvar="MINIHOP_CONNECT",
    default="connection.json",
    show_default=True,
    show_envvar=True,
    help="The engine's connection file.",
)


def dashboard_options(command: Command) -> Command:
    """Give the command `dashboard`: a port, where 0 is any, or None."""

    @option("--dashboard", is_flag=True, help="Serve a live page on loopback, and print its address.")
    @option(
        "--dashboard-port",
        type=click.IntRange(1, 65535),
        metavar="N",
        help="Serve it on this port.  [default: a free one]",
    )
    @functools.wraps(command)
    def with_port(dashboard: bool, dashboard_port: int | None, **arguments: Any) -> None:
        command(dashboard=dashboard_port or (0 if dashboard else None), **arguments)

    return with_port


def _wait_for_enter(kind: object, error: BaseException | None, traceback: object) -> None:
    """Or a short job's page would be gone before anybody could open it."""
    if (
        sys.stdin.isatty()
        and sys.stdout.isatty()
        and not isinstance(error, KeyboardInterrupt | click.UsageError)
    ):
        click.echo(
            f"The job has {'failed' if error else 'ended'}. Press Enter to close the dashboard.", err=True
        )
        sys.stdin.readline()


def engine_options(command: Command) -> Command:
    """Give the command `start_engine`, a function that returns the engine which the user asked for."""

    @workers_option
    @memory_option
    @option(
        "--connect", type=PATH, metavar="FILE", help="Run on the engine that this connection file describes."
    )
    @option("--spark", metavar="MASTER", help="Run on Spark, such as yarn or spark://HOST:7077.")
    @option("--shared", is_flag=True, help="Every other host sees these files at these paths.")
    @dashboard_options
    @option("--trace", type=PATH, metavar="FILE", help="Record the run, for minihop replay.")
    @functools.wraps(command)
    def with_engine(
        workers: int | None,
        memory: int | None,
        connect: str | None,
        spark: str | None,
        shared: bool,
        dashboard: int | None,
        trace: str | None,
        **arguments: Any,
    ) -> None:
        def start_engine(small: bool = False) -> minihop.Engine:
            if spark:
                engine: minihop.Engine = minihop.spark(spark, shared=shared, memory=memory or DEFAULT_MEMORY)
            elif connect:
                engine = minihop.connect(connect, shared=shared)
            elif small and not (workers or trace) and dashboard is None:
                engine = minihop.inline(1, memory=memory or DEFAULT_MEMORY)
            else:
                engine = minihop.local(workers, memory=memory or DEFAULT_MEMORY)
            if trace:
                stack.enter_context(engine.trace(trace))
            if dashboard is not None:
                click.echo(f"Dashboard: {stack.enter_context(engine.dashboard(dashboard)).url}", err=True)
                stack.push(_wait_for_enter)
            return engine

        if connect and (workers or memory):
            raise click.UsageError("with --connect, --workers and --memory are options of the tasktrackers")
        if spark and (connect or workers):
            raise click.UsageError("--spark takes the place of --connect and --workers")
        with ExitStack() as stack:
            command(start_engine=start_engine, **arguments)

    return with_engine


def reading_options(command: Command) -> Command:
    """Give the command `skip_bad`, and `reading`: the keyword arguments that the user set for its input."""

    @option("--columns", metavar="A,B,...", help="The columns to read: names, or positions from 1.")
    @option("--delimiter", metavar="CHAR", help="What separates columns.  [default: found out]")
    @option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.  [default: found out]")
    @option("--header/--no-header", default=None, help="Whether the first row names the columns.")
    @option("--footer/--no-footer", default=None, help="Whether to leave out the last row, as of totals.")
    @encoding_option
    @option("--split-size", type=Size(), help="Input for one map task.  [default: by the input's size]")
    @option(
        "--skip-bad",
        type=click.IntRange(0, 1_000_000),
        default=0,
        metavar="N",
        help="Leave out and report up to N bad records.",
    )
    @functools.wraps(command)
    def with_reading(**arguments: Any) -> None:
        names = ["columns", "delimiter", "decimal", "header", "footer", "encoding", "split_size"]
        reading = {name: value for name in names if (value := arguments.pop(name)) is not None}
        if reading.get("delimiter") in ("\\t", "tab"):
            reading["delimiter"] = "\t"
        command(reading=reading, **arguments)

    return with_reading
