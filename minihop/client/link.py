"""What an engine needs of its runtime: a way to reach the client machine, which the runtime drives."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from minihop.client.machine import Client, Question
from minihop.errors import MinihopError
from minihop.protocol.messages import Ask

_tickets = itertools.count()


class Link(Protocol):
    client: Client
    same_process: bool  # Whether the workers are in the user's own process.
    remote: bool  # Whether they may be on other hosts.
    times_out: bool  # Not where a task may be waiting for somebody at a debugger.

    def call(self, action: Callable[[], object]) -> None:
        """Have the action run where the machine does. Safe in any thread, and in a finalizer."""

    def wait(self, condition: Callable[[], bool], timeout: float | None) -> bool:
        """Let the engine work until the condition holds, or the time is up. Return whether it holds."""

    def close(self) -> None:
        """Stop every machine. When this returns, no process of the engine is left."""


def ask(link: Link, topic: str, job: str | None = None) -> Any:
    """Put a question to the jobtracker, and wait for the answer."""
    question = Question(Ask(next(_tickets), topic, job))
    link.call(partial(link.client.ask, question))
    link.wait(lambda: bool(question.told or link.client.lost), None)
    if not question.told or question.told.error:
        raise MinihopError(question.told.error if question.told else link.client.lost)
    return question.told.answer
