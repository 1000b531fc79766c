"""Picks the attempts that are worth running a second time.

The rule: an attempt is judged against the committed ones of its kind, allowing for the size of its input.
So skew alone starts no second attempt, and with nothing to compare, none starts.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

from minihop.jobtracker.ledger import Attempt, Task

_TIMES_THE_USUAL = 3


class Stragglers:
    def __init__(self, least: float) -> None:
        self.least = least  # Seconds. Sooner than this, a second attempt cannot gain much.
        self.count: Counter[str] = Counter()  # By kind of task.
        self.nbytes: Counter[str] = Counter()
        self.seconds: dict[str, float] = {}

    def record(self, attempt: Attempt, now: float) -> None:
        kind = attempt.task.kind
        self.count[kind] += 1
        self.nbytes[kind] += attempt.task.size
        self.seconds[kind] = self.seconds.get(kind, 0.0) + now - attempt.began

    def among(self, running: Iterable[Attempt], now: float) -> Iterator[tuple[Task, str | None]]:
        """Yield each late task, with its tasktracker if that is slow. If the attempt has stalled, the worker
        may be to blame, and another on the same host will do."""
        for attempt in running:
            task, age = attempt.task, now - attempt.began
            if task.kind not in ("map", "reduce") or not self.count[task.kind] or len(task.running) > 1:
                continue
            share = max(1 / self.count[task.kind], task.size / max(1, self.nbytes[task.kind]))
            usual = self.seconds[task.kind] * share
            limit = max(self.least, usual * _TIMES_THE_USUAL)
            if now - attempt.heard_at > limit:
                yield task, None
            elif age > limit and age * (task.size - attempt.read) > usual * attempt.read:  # Not nearly done.
                yield task, attempt.tracker
