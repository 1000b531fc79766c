"""One run of a user's command: bytes in, whole lines out, and its standard error read as Hadoop reads it.

The rule: it is fed and drained by turns, so neither side waits for the other with a full pipe.
"""

import os
import re
import selectors
import shutil
import subprocess
import sys
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

lazy import psutil

from minihop.errors import JobError, MinihopError
from minihop.inputs.files.lines import LONGEST_LINE, whole_lines
from minihop.job import Context

_READ = 1 << 20
_LAST_WORDS = 30  # Lines of standard error, for a failure's message.
_WORD = re.compile(r"""(?:[^\s'"]+|'[^']*'|"[^"]*")+""")


def words_of(command: str) -> list[str]:
    """There is no shell. Quotes group words, and a backslash is an ordinary character."""
    if _WORD.sub("", command).strip() or not command.strip():
        raise ValueError(f"the command {command!r} is empty, or has a quote that does not close")
    return [re.sub(r"""'([^']*)'|"([^"]*)\"""", r"\1\2", word) for word in _WORD.findall(command)]


class Script:
    def __init__(
        self, command: str, folder: str, environment: dict[str, str], context: Context, may_fail: bool
    ) -> None:
        self.command = command
        self.context = context
        self.may_fail = may_fail
        program, *arguments = words_of(command)
        if os.path.isfile(shipped := os.path.join(folder, program)) and not os.path.isabs(program):
            with open(shipped, "rb") as file:
                if re.match(rb"#!.*\r", file.readline(1000)):
                    raise JobError(
                        f"{program}, line 1, ends as on Windows; save the script with LF line ends"
                    )
            if os.path.realpath(program := shipped).startswith(os.path.realpath(folder) + os.sep):
                os.chmod(program, 0o700)  # A link in an archive may lead to a file that is not ours.
        try:
            self.process = subprocess.Popen(
                [shutil.which(program, path=environment.get("PATH")) or program, *arguments],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=folder,
                env=environment,
            )
        except OSError as error:
            raise JobError(
                f"{command} cannot be started: {error.strerror}. Ship a script with -files, and "
                "begin it with a #! line"
            ) from None
        weakref.finalize(self, _stop, self.process)
        assert self.process.stdin and self.process.stdout and self.process.stderr
        self.stdin = self.process.stdin
        self.stdout = self.process.stdout
        os.set_blocking(self.stdin.fileno(), False)
        self.selector = selectors.PollSelector()
        for stream in self.stdout, self.process.stderr:
            self.selector.register(stream, selectors.EVENT_READ, bytearray())
        self.said: deque[str] = deque(maxlen=_LAST_WORDS)

    def feed(self, data: bytes) -> Iterator[bytes]:
        """Yield what it writes meanwhile. If it has stopped reading, as `head` does, the rest is dropped."""
        if self.stdin.closed or not (left := memoryview(data)):
            return
        self.selector.register(self.stdin, selectors.EVENT_WRITE)
        while left:
            yield from self._read()
            try:
                left = left[self.stdin.write(left) or 0 :]
            except BrokenPipeError:
                break
        self.selector.unregister(self.stdin)
        if left:
            self.stdin.close()

    def finish(self) -> Iterator[bytes]:
        self.stdin.close()
        while self.selector.get_map():
            yield from self._read()
        if (status := self.process.wait()) and not self.may_fail:
            how = f"exited with {status}" if status > 0 else f"was killed by signal {-status}"
            if self.said:
                how += ". It said:"
            raise MinihopError("\n".join([f"{self.command} {how}", *self.said]))

    def _read(self) -> Iterator[bytes]:
        """Wait until a pipe is ready, and take what is in those that it writes."""
        for key, _ in self.selector.select():
            if key.fileobj is self.stdin:
                self.context.progress()
                continue
            held: bytearray = key.data
            data = os.read(key.fd, _READ)
            held += data
            if data:
                end = whole_lines(held) if b"\n" in data or b"\r" in data else 0
            else:
                self.selector.unregister(key.fileobj)
                end = len(held)
            lines = bytes(held[:end])
            del held[:end]
            if len(held) > LONGEST_LINE:
                raise JobError(f"{self.command} wrote a line of over {LONGEST_LINE >> 20} MB")
            if key.fileobj is not self.stdout:
                self._hear(lines)
            elif lines:
                self.context.progress()
                yield lines

    def _hear(self, lines: bytes) -> None:
        for line in (it.decode(errors="backslashreplace") for it in lines.splitlines()):
            if counter := re.fullmatch(r"reporter:counter:([^,]*),([^,]*), *([-+]?[0-9]{1,18}) *", line):
                self.context.count(f"{counter[1].strip()}: {counter[2]}", int(counter[3]))
                self.context.progress()
            elif line.startswith("reporter:status:"):
                self.context.progress()
            else:
                print(
                    f"This is no command: {line}" if line.startswith("reporter:") else line, file=sys.stderr
                )
                self.said.append(line[:1000])


def _stop(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        with suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
        process.kill()
    with process:  # It closes the pipes, and waits.
        pass
