"""`minihop streaming`: Hadoop Streaming's command line, and its exit codes."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click
from click.shell_completion import CompletionItem

from minihop.cli.job_options import check_snapshot_dir, snapshot_dir_option, snapshots_option
from minihop.cli.options import PATH, StartEngine, engine_options, option, overwrite_option
from minihop.cli.terminal import printable
from minihop.cli.watch import follow
from minihop.client.options import parse_snapshots
from minihop.errors import InputError, JobError, JobFailed
lazy from minihop.streaming.job import MapOnlyStreaming, Streaming
lazy from minihop.streaming.script import words_of
lazy from minihop.streaming.settings import FLAGS, Settings
lazy from minihop.streaming.shipped import collect
lazy from minihop.streaming.source import RawLines

_FAILED, _BAD_INPUT, _BAD_SETTINGS, _OUTPUT_EXISTS, _OTHER, _INTERRUPTED = range(1, 7)
_SUFFIXES = {None: "", "zlib": ".deflate", "gzip": ".gz", "bzip2": ".bz2"}


class _WithHadoopsFlags(click.Command):
    """Click does not parse them: they repeat, and some take any number of values."""

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        flags = [CompletionItem(f"-{flag}") for flag in FLAGS if f"-{flag}".startswith(incomplete)]
        return flags + super().shell_complete(ctx, incomplete)


@click.command(
    cls=_WithHadoopsFlags,
    short_help="Run a Hadoop Streaming job.",
    context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]},
)
@click.argument(
    "arguments",
    metavar="-input IN -output OUT -mapper CMD -reducer CMD ...",
    nargs=-1,
    type=PATH,
)
@snapshots_option
@snapshot_dir_option
@overwrite_option
@option(
    "--timeout",
    type=click.FloatRange(0),
    metavar="SECONDS",
    help="Kill a task that makes no progress for this long. 0 is never.  [default: mapreduce.task.timeout]",
)
@engine_options
def streaming(
    arguments: Sequence[str],
    snapshots: str | None,
    snapshot_dir: str | None,
    overwrite: bool,
    timeout: float | None,
    start_engine: StartEngine,
) -> None:
    """Run a mapper and a reducer in any language, with the options of hadoop jar hadoop-streaming.jar.

    \b
      minihop streaming -files map.py,sum.py -input books/ -output counts -mapper map.py -reducer sum.py
      minihop streaming -input logs/ -output hosts -mapper 'cut -f1' -reducer 'uniq -c' -numReduceTasks 4

    It also takes -combiner, -partitioner, -inputformat, -outputformat, -archives, -cmdenv and -D.
    """
    if list(arguments) in (["-h"], ["-help"]):
        click.echo(click.get_current_context().get_help())
        return

    with _exiting({ValueError: _BAD_SETTINGS, OSError: _BAD_SETTINGS}):
        settings = Settings(arguments)
        snapshots = snapshots or settings.snapshots
        parse_snapshots(snapshots)
        files = collect([*settings.files, *_forgotten(settings)], settings.archives)
    check_snapshot_dir(snapshot_dir, bool(snapshots))
    codes = {
        JobFailed: _FAILED,
        FileExistsError: _OUTPUT_EXISTS,
        FileNotFoundError: _BAD_INPUT,
        InputError: _BAD_INPUT,
        JobError: _BAD_SETTINGS,
        OSError: _OTHER,
        KeyboardInterrupt: _INTERRUPTED,
    }
    if timeout is None:
        timeout = settings.timeout
    with _exiting(codes), start_engine() as engine:
        run = engine.submit(
            (Streaming if settings.reducers else MapOnlyStreaming)(settings, engine.share(files)),
            RawLines(settings.inputs, settings.split_size, settings.input_format, cuts_small=bool(snapshots)),
            reducers=settings.reducers or None,
            snapshots=snapshots,
            output=settings.output,
            overwrite=overwrite,
            output_format=settings.sequence or f"bytes{_SUFFIXES[settings.codec]}",
            max_attempts=settings.attempts,
            timeout=timeout or None,
        )
        follow("streaming", run, settings.output, snapshot_dir)


def _forgotten(settings: Settings) -> Iterator[str]:
    """Scripts beside the user that the commands name, and that no option ships."""
    shipped = {re.split("[/#]", it.rstrip("/"))[-1] for it in settings.files}
    named = []
    for program, *arguments in map(
        words_of, filter(None, [settings.mapper, settings.combiner, settings.reducer])
    ):
        if "/" in program or not shutil.which(program):
            named.append(program)
        named += [it for it in arguments if not it.startswith("-")][:1]
    for word in dict.fromkeys(it.removeprefix("./") for it in named):
        if "/" not in word and word not in shipped and os.path.isfile(word):
            click.echo(f"Note: shipping {printable(word)}. Hadoop would need it in -files.", err=True)
            yield word


@contextmanager
def _exiting(codes: dict[type[BaseException], int]) -> Iterator[None]:
    try:
        yield
    except tuple(codes) as error:
        click.echo(f"Error: {printable(str(error)) or 'interrupted'}", err=True)
        raise SystemExit(next(code for kind, code in codes.items() if isinstance(error, kind))) from None
