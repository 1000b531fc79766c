"""Catches what a task prints, so that it reaches the task's log and never the data."""

import io
from typing import Any, TextIO

LONGEST_LOG = 64 * 1024  # For one attempt: a print for every record must not flood the jobtracker.


class Log(io.BufferedIOBase):
    """The bytes behind `stream`, which stands in for sys.stdout and sys.stderr while a task runs."""

    def __init__(self, echo: TextIO | None = None) -> None:
        self.echo = echo
        self.unread = bytearray()
        self.room = LONGEST_LOG
        self.stream = io.TextIOWrapper(self, "utf-8", "backslashreplace", write_through=True)  # type: ignore[type-var]

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 2  # For a subprocess that is given sys.stdout.

    def write(self, data: Any) -> int:
        if self.echo:
            self.echo.write(bytes(data).decode(errors="replace"))
            self.echo.flush()
        if self.room >= 0:
            self.unread += data[: self.room]
            self.room -= len(data)
            if self.room < 0:
                self.unread += f"\n[the log is cut at {LONGEST_LOG // 1024} KB]\n".encode()
        return len(data)

    def take(self) -> str:
        text, self.unread = self.unread.decode(errors="replace"), bytearray()
        return text
