"""Runs commands on hosts through the system's ssh.

The rule: a host is never taken for an option, nor a word for shell syntax, and secrets go by standard input.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from minihop.errors import MinihopError

MARK = "minihop-answer "  # Tells an answer from whatever the login scripts print.

# These follow the user's own options, and ssh keeps the first value that it is given.
_OPTIONS = ["-T", "-o", "ConnectTimeout=10", "-o", "ServerAliveInterval=10"]
_SSH_FAILED = 255
_LONGEST_SECONDS = 180  # Longer than the agent ever waits. A home on a dead file server would hang for ever.
_AT_ONCE = 8  # A jump host's sshd begins to drop logins at ten.
_terminal = threading.Lock()


def name_of(login: str) -> str:
    """The HOST of [USER@]HOST."""
    if not (match := re.fullmatch(r"(?:\w[\w.@\\-]*@)?([\w:][\w.:%-]*)", login)):
        raise MinihopError(f"{login!r} is not a host such as node1 or ann@10.0.0.5")
    return match[1]


def ask(ssh: Sequence[str], login: str, words: Sequence[str], stdin: str) -> list[Any]:
    """Run a command on a host, and return the JSON on each line that it marked."""
    name_of(login)
    command = [*ssh, *_OPTIONS]
    target = ["--", login, shlex.join(words)]
    try:
        # With no terminal of its own, not even a jump host's ssh can stop to ask something.
        quiet = {"start_new_session": True, "env": os.environ | {"SSH_ASKPASS_REQUIRE": "never"}}
        done = _run([*command, "-o", "BatchMode=yes", *target], stdin, timeout=_LONGEST_SECONDS, **quiet)
        if _wants_to_prompt(done) and sys.stdin and sys.stdin.isatty():
            with _terminal:
                done = _run([*command, *target], stdin)
    except subprocess.TimeoutExpired:
        raise MinihopError(f"no answer in {_LONGEST_SECONDS} s") from None
    except OSError as error:
        raise MinihopError(f"cannot run {ssh[0]}: {error.strerror}") from None
    answers = re.findall(f"{MARK}(.*)", done.stdout)
    if done.returncode or not answers:
        what = "cannot be reached" if done.returncode == _SSH_FAILED else f"cannot run {words[0]}"
        raise MinihopError(f"{what}: {(done.stderr or done.stdout).strip()}")
    return [json.loads(answer) for answer in answers]


def in_parallel[T](action: Callable[[T], object], hosts: Iterable[T]) -> list[str]:
    """Act on every host, and return what went wrong, by name. Even on Ctrl-C, what has begun is finished."""

    def attempt(host: T) -> str:
        try:
            action(host)
        except MinihopError as error:
            return f"{host}: {error}"
        return ""

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return [problem for problem in pool.map(attempt, hosts) if problem]


def _run(command: list[str], stdin: str, **options: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, input=stdin, capture_output=True, text=True, errors="replace", **options)


def _wants_to_prompt(done: subprocess.CompletedProcess[str]) -> bool:
    refusals = "Permission denied", "Host key verification failed"
    return done.returncode == _SSH_FAILED and any(refusal in done.stderr for refusal in refusals)
