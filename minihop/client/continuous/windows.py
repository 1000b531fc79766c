"""Says which records make up each window of a continuous query.

The stream is cut into panes, each one slide long, and a window is some consecutive panes.

The rule: by rows or by event time, a record's pane and whether it is late depend on the records before
it alone, never on timing.
"""

import math
import re
from dataclasses import dataclass
from datetime import timedelta

from minihop.client.durations import seconds_in

_MOST_PANES = 10_000


@dataclass(frozen=True)
class Windows:
    by: str  # "rows", "clock" or "event".
    slide: float  # In rows or seconds.
    panes: int  # In a window.
    lateness: float
    totals: bool

    @classmethod
    def parse(cls, window: str, slide: str | int | None, lateness: str | None, totals: bool) -> Windows:
        by, _, size = str(window).lower().rpartition(":")
        by = {"": "clock", "time": "clock"}.get(by, by)
        if by not in ("rows", "clock", "event"):
            raise ValueError(f"a window is like rows:1000, clock:10s or event:1m; not {window}")
        measure = _rows if by == "rows" else _seconds
        length = measure(size)
        step = length if slide is None else measure(slide)
        if not (
            0.001 <= step <= length <= step * _MOST_PANES
            and math.isclose(length / step, round(length / step))
        ):
            raise ValueError(
                f"a window's length is 1 to {_MOST_PANES:,} whole slides, unlike {size} and {slide}"
            )
        if lateness is not None and by != "event":
            raise ValueError("lateness is for windows by event time, such as event:1m")
        if totals and slide is not None:
            raise ValueError("running totals cover the whole stream, so they have no slide")
        return cls(by, step, round(length / step), _seconds(lateness or "0s"), totals)

    def pane_of(self, moment: float) -> int:
        return round(moment * 1e6) // round(self.slide * 1e6)  # In floats, 0.3 is less than three tenths.

    def bounds(self, last_pane: int) -> tuple[float, float]:
        start = (last_pane + 1 - self.panes) * self.slide
        start = 0 if self.totals else max(0, start) if self.by == "rows" else start
        return start, (last_pane + 1) * self.slide

    def __str__(self) -> str:
        """Checkpoints hold this, so it must not change."""
        return (
            f"{self.by} {self.panes} x {self.slide:.3f}, lateness {self.lateness:.3f}"
            + ", totals" * self.totals
        )


def _rows(text: str | int) -> int:
    if not re.fullmatch(r"\d[\d_]*", str(text)):
        raise ValueError(f"{text} is not a number of rows")
    return int(text)


def _seconds(text: str | int | timedelta) -> float:
    if (seconds := seconds_in(text)) is None:
        raise ValueError(
            f"{text} is not a time such as 500ms, 10s, 5m, 1h or 1d; for rows, write rows:{text}"
        )
    return seconds
