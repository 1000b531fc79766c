"""Finds a command, runs it, and turns what went wrong into a message and an exit status."""

from typing import Any
lazy from importlib.metadata import entry_points

import click

from minihop.cli import daemons, explain, manage, sequences, up
from minihop.cli.run import run
from minihop.cli.streaming import streaming
from minihop.cli.terminal import explaining_waits, printable
from minihop.errors import MinihopError

_INTERRUPTED = 130
_BUILT_IN = [
    run,
    streaming,
    *explain.COMMANDS,
    *daemons.COMMANDS,
    *manage.COMMANDS,
    *sequences.COMMANDS,
    *up.COMMANDS,
]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*self.commands, *_plug_ins().names})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands and cmd_name in (plug_ins := _plug_ins()).names:
            self.add_command(plug_ins[cmd_name].load(), cmd_name)
        return self.commands.get(cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with explaining_waits():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly, as `minihop ... | head` should.
        except (MinihopError, OSError) as error:
            raise click.ClickException(printable(str(error))) from None
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(_INTERRUPTED)


def _plug_ins() -> Any:
    return entry_points(group="minihop.commands")


@click.group(
    cls=_Commands,
    commands=_BUILT_IN,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Each command has its own --help, with examples.",
)
@click.version_option(package_name="minihop")
def main() -> None:
    """MapReduce that answers while it is still running.

    \b
      minihop demo
      minihop run wordcount.py books/ --snapshots 0.1
      minihop kmeans points.csv -k 20
    """
