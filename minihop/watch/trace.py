"""A trace file: a header, and then one line of JSON for each event.

The rule: it is written as things happen, so that of a run which was killed is good up to its last whole line.
"""

import json
import logging
import os
import weakref
from contextlib import suppress
from typing import Any, Self

from minihop.errors import InputError
from minihop.watch.diary import Diary, Line

FORMAT = 1
LARGEST = 500 << 20  # Bytes, for a replay. A browser holds no longer a string.
_FIELDS = {"time": int | float, "job": str, "kind": str, "attempt": str | None, "details": dict}

logger = logging.getLogger("minihop")


class Trace:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        if os.path.isfile(path) and os.path.getsize(path) and _format_of(path) is None:
            raise FileExistsError(f"{path} is not an earlier trace, and would be lost; name another file")
        self._file = open(path, "a", encoding="ascii")  # noqa: SIM115 (`close` does)
        self.close = weakref.finalize(self, _close, self._file)
        self._begun = False  # An earlier trace stays until a job has begun.
        self.watcher = Diary(self._write)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _write(self, lines: list[Line]) -> None:
        try:
            if not self._begun:
                self._begun = True
                if self._file.seekable():
                    self._file.truncate(0)
                self._file.write(json.dumps({"minihop_trace": FORMAT}) + "\n")
            self._file.write("".join(f"{line.text}\n" for line in lines))
            self._file.flush()
        except ValueError:
            pass  # It was closed.
        except OSError as error:  # That must not fail the job.
            logger.warning("the trace %s ends here: %s", self._file.name, error)
            self.close()


def _close(file: Any) -> None:
    with suppress(OSError):
        file.close()


def _format_of(path: str | os.PathLike[str]) -> int | None:
    with open(path, "rb") as file, suppress(ValueError, KeyError, TypeError):
        return int(json.loads(file.readline(1000))["minihop_trace"])
    return None


def read(path: str | os.PathLike[str]) -> list[str]:
    if (version := _format_of(path)) is None:
        raise InputError(f"{path} is not a trace; make one with --trace")
    if version > FORMAT:
        raise InputError(f"{path} has format {version}, from a later minihop; upgrade this one")
    if os.path.getsize(path) > LARGEST:
        raise InputError(
            f"{path} is over {LARGEST >> 20} MB, which a browser cannot hold; replay its first lines"
        )
    lines = []
    with open(path, "rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if number > 1 and line.strip():
                    event = json.loads(line)
                    if not all(isinstance(event[name], kind) for name, kind in _FIELDS.items()):
                        raise TypeError
                    lines.append(json.dumps(event, separators=(",", ":"), allow_nan=False))
            except ValueError, KeyError, TypeError, RecursionError:
                if line.endswith(b"\n"):
                    raise InputError(f"{path}, line {number}: it is not an event; remove the line") from None
    return lines
