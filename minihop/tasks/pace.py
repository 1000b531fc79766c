"""Decides how many records a map task takes in one step, and when it spills.

The rule: output moves on while the map runs, but is held back, and so combined further, while the
reducers' hosts lag. Timing may change how output is cut into spills, never what the result is.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from minihop.inputs.base import Batch
from minihop.tasks.buffer import Buffer

_STEP_SECONDS = 0.01  # Between steps the worker reads its messages.
_LONGEST_STEP = 4096  # Records.

# Output is not kept for longer than this, plus the time that makes a spill cheap beside the mapping
# before it. A spill takes about 2 µs for each key.
_LINGER_SECONDS = 0.1
_LINGER_PER_KEY = 40e-6


@dataclass
class Pace:
    clock: Callable[[], float] = time.monotonic
    lagging: Callable[[], bool] = lambda: False
    every_bytes: float = math.inf  # Snapshots need a spill this often, in bytes of input...
    every_seconds: float = math.inf  # ... or in time.
    every_batch: bool = False

    def __post_init__(self) -> None:
        self.step = 1
        self.mark = self.every_bytes
        self.spilled_at = self.stepped_at = self.clock()

    def next_step(self, batch: Batch, start: int, read: int) -> int:
        """Return where the step that begins at record `start` ends. `read` bytes came before the batch."""
        now = self.clock()
        if (took := now - self.stepped_at) < _STEP_SECONDS / 4:
            self.step = min(self.step * 4, _LONGEST_STEP)
        elif took > _STEP_SECONDS * 2:
            self.step = max(1, int(self.step * _STEP_SECONDS / took))
        self.stepped_at = now
        stops = range(start + 1, min(start + self.step, len(batch)) + 1)
        if read + batch.size_of(stops[-1]) <= self.mark:
            return stops[-1]
        return next(stop for stop in stops if read + batch.size_of(stop) >= self.mark)

    def spill_is_due(self, buffer: Buffer, read: int) -> bool:
        now = self.clock()
        age = now - self.spilled_at
        lingered = len(buffer) > 0 and age > _LINGER_SECONDS + _LINGER_PER_KEY * len(buffer)
        wanted = buffer.is_ripe() or lingered or (read > 0 and age >= self.every_seconds)
        if read >= self.mark:
            self.mark = (read // self.every_bytes + 1) * self.every_bytes
        elif not wanted or self.lagging():
            return False
        self.spilled_at = now
        return True
