"""What the jobtracker must not forget. This base keeps nothing, since a local engine ends with its client.

The rule: a thing is written before anybody is told of it. Commits are not written at all: after a restart
the tasktrackers say which maps they finished, and any whole attempt is as good as another.
"""

from typing import Any, NamedTuple

from minihop.protocol.messages import Submit

Summary = dict[str, Any]  # What `minihop jobs --json` shows of a job.


class Unfinished(NamedTuple):
    client: str
    submit: Submit
    restarts: int = 0
    parts: list[str] | None = None  # Once they are chosen, the output folder is made of these.


class Journal:
    def recover(self) -> list[Unfinished]:
        return []

    def begin(self, client: str, submit: Submit, summary: Summary) -> None:
        """Raises OSError if it cannot be written, as `choose_parts` does."""

    def choose_parts(self, job: str, parts: list[str]) -> None:
        pass

    def log(self, job: str, lines: list[tuple[str, str]]) -> None:
        """Keep some text, each piece with the attempt or tasktracker that it is from."""

    def end(self, job: str, summary: Summary) -> None:
        pass

    def remember(self, name: str, value: Any) -> None:
        """Keep a fact about the engine itself."""

    def recall(self, name: str) -> Any:
        return None

    def summaries(self, job: str | None = None) -> list[Summary]:
        return []

    def logs(self, job: str) -> list[tuple[str, str]]:
        return []
