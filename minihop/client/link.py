"""What an engine needs of its runtime: a way to reach the client machine, which the runtime drives."""

from collections.abc import Callable
from typing import Protocol

from minihop.client.machine import Client


class Link(Protocol):
    client: Client
    same_process: bool  # Whether the workers are in the user's own process.

    def call(self, action: Callable[[], object]) -> None:
        """Have the action run where the machine does. Safe in any thread, and in a finalizer."""

    def wait(self, condition: Callable[[], bool], timeout: float | None) -> bool:
        """Let the engine work until the condition holds, or the time is up. Return whether it holds."""

    def close(self) -> None:
        """Stop every machine. When this returns, no process of the engine is left."""
