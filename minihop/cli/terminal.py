"""Shows progress on standard error: live on a terminal, and as plain lines anywhere else.

The rule: standard output is for results alone, and users' text is never taken for markup.
"""

import functools
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click
lazy from rich.console import Console
lazy from rich.live import Live

_SKIPPED_SHOWN = 20


def is_terminal() -> bool:
    return sys.stderr.isatty()


@contextmanager
def live(draw: Callable[[], Any], keep: bool = False) -> Iterator[None]:
    """On a terminal, keep redrawing the rich renderable that `draw` returns. `keep` leaves the last one."""
    if not is_terminal():
        yield
        return
    with Live(console=_console(), get_renderable=draw, transient=not keep, refresh_per_second=10):
        yield


@functools.cache
def _console() -> Any:
    """Not on `sys.stderr`, which is a task's log while an inline engine runs that task."""
    return Console(file=sys.__stderr__, markup=False, emoji=False, highlight=False)


class _OnTheConsole(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _console().print(printable(record.getMessage()))


@contextmanager
def explaining_waits() -> Iterator[None]:
    """On a terminal, show what is logged to `minihop.waits`, above any live picture."""
    logger = logging.getLogger("minihop.waits")
    handler = _OnTheConsole()
    if is_terminal():
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def printable(text: str) -> str:
    """Spell out control characters, with which data could move the cursor or retitle the window."""
    return "".join(char if char.isprintable() or char in "\n\t" else ascii(char)[1:-1] for char in text)


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def labelled(source: str, log: str) -> str:
    return "\n".join(f"[{printable(source)}] {line}" for line in printable(log).splitlines())


def report_skipped(skipped: Sequence[str]) -> None:
    if skipped:
        click.echo(f"Skipped {counted(len(skipped), 'bad record')}:", err=True)
    for message in skipped[:_SKIPPED_SHOWN]:
        click.echo(f"  {printable(message)}", err=True)
    if len(skipped) > _SKIPPED_SHOWN:
        click.echo(f"  and {len(skipped) - _SKIPPED_SHOWN:,} more", err=True)
