"""Runs the installed `minihop` command."""

import os
import pty
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

MINIHOP = Path(sys.executable).with_name("minihop")
EXAMPLES = Path(__file__).parent.parent / "examples"


def minihop(*arguments, status=0, **options):
    done = subprocess.run([MINIHOP, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode in (status if isinstance(status, tuple) else [status]), done.stderr
    return done


@contextmanager
def on_a_terminal(*arguments):
    """Give a function that reads the terminal until some text shows, and returns all that has."""
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "100", "LINES": "40"}
    shown = bytearray()

    def read_until(text):
        while text.encode() not in shown:
            shown.extend(os.read(ours, 65536))
        return shown.decode(errors="replace")

    with subprocess.Popen([MINIHOP, *arguments], stdout=theirs, stderr=theirs, env=env) as process:
        os.close(theirs)
        try:
            yield read_until
            with suppress(OSError):
                while os.read(ours, 65536):
                    pass
        except BaseException:
            process.kill()
            raise
        finally:
            os.close(ours)
    assert process.returncode == 0
