"""A job's event log, on its way to the client.

The rule: events are plain data, and go in batches, so that a short job pays for one message.
"""

import math
from typing import Any

from minihop.machines.messages import Event

_REPORT_EVERY = 0.1  # Seconds: often enough for a progress bar.


class Story:
    def __init__(self, now: float) -> None:
        self.began = now
        self.untold: list[Event] = []
        self.report_at = math.inf

    def add(self, now: float, kind: str, attempt: str | None = None, **details: Any) -> None:
        self.untold.append(Event(now - self.began, kind, attempt, details))
        self.has_news(now)

    def has_news(self, now: float) -> None:
        self.report_at = min(self.report_at, now + _REPORT_EVERY)

    def take(self) -> list[Event]:
        events, self.untold, self.report_at = self.untold, [], math.inf
        return events
