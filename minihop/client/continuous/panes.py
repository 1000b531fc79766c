"""Sorts a stream's records into panes, and has them mapped and combined by ordinary jobs as they come.

The rule: a pane's blocks are in the order of its records. When `settle` returns, every record that was
read is in one, so the state is fit to be saved.
"""

import math
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from itertools import chain
from typing import Any

from minihop.client.continuous.checkpoint import Checkpoint, Pane
from minihop.client.continuous.windows import Windows
from minihop.client.kept import FetchedOutput
from minihop.client.run import Run
from minihop.data.codec import Codec
from minihop.errors import InputError, JobFailed, Unsupported
from minihop.inputs.streams.base import Stream
from minihop.job import FLUSH, Chain, hook
from minihop.tasks.calls import brief

LATE = "late records"
_BATCH = 24_000  # Records. What is left at a window's end must be mapped before the window is out.
_MOST_BLOCKS = 4  # In a pane, before they are combined into fewer.


class Panes:
    """`submit` takes an input, and says which half of the job to run: see `JobSpec.maps`."""

    def __init__(
        self,
        job: Chain,
        stream: Stream,
        windows: Windows,
        checkpoint: Checkpoint,
        codec: Codec,
        submit: Callable[..., Run],
        at_once: int,
        skip_bad: int,
        keep_late: bool,
    ) -> None:
        self.stream, self.windows, self.checkpoint, self.state = stream, windows, checkpoint, checkpoint.state
        self.codec, self.submit = codec, submit
        self.at_once, self.skip_bad, self.keep_late = at_once, skip_bad, keep_late
        self.event_time = hook(job.jobs[0], "event_time")
        self.combines = job.combines
        self.waiting: defaultdict[int, tuple[list[Any], list[Any]]] = defaultdict(lambda: ([], []))
        self.waiting_since = math.inf
        self.running: deque[tuple[int, Run]] = deque()
        self.flushed = False
        self.skipped: list[str] = []

    def add(self, keys: Sequence[Any], values: Sequence[Any]) -> None:
        state, windows = self.state, self.windows
        if windows.by == "event":
            self._add_by_event_time(keys, values)
        elif windows.by == "clock":
            self.watch_clock()
            self._put(state.closed or 0, keys, values)
        else:
            start = 0
            while start < len(keys):
                stop = min(len(keys), start + int(windows.slide - state.rows % windows.slide))
                self._put(int(state.rows // windows.slide), keys[start:stop], values[start:stop])
                state.rows, start = state.rows + stop - start, stop
            self.close_before(int(state.rows // windows.slide))
        for number in [number for number, (held, _) in self.waiting.items() if len(held) >= _BATCH]:
            self._map(number)
        while self.running and self.running[0][1].done:
            self._collect()

    def watch_clock(self) -> None:
        if self.windows.by == "clock":
            self.close_before(self.windows.pane_of(time.time()))

    def close_before(self, pane: int) -> None:
        self.state.closed = pane if self.state.closed is None else max(self.state.closed, pane)

    def numbers(self) -> set[int]:
        return {*self.state.panes, *self.waiting, *(number for number, _ in self.running)}

    def map_waiting(self) -> None:
        for number in sorted(self.waiting):
            self._map(number)
        self.waiting_since = math.inf

    def settle(self) -> None:
        self.map_waiting()
        while self.running:
            self._collect()

    def input_of(self, panes: Iterable[Pane]) -> FetchedOutput:
        return FetchedOutput(chain.from_iterable(map(self.checkpoint.blocks, panes)), self.codec)

    def merged(self, panes: list[Pane]) -> Pane:
        result = self.submit(self.input_of(panes), maps=False, reduces=False).result()
        self.checkpoint.append(merged := self.checkpoint.new_pane(), result.as_input().blocks)
        for pane in panes:
            merged.count(pane.counters)
        return merged

    def _add_by_event_time(self, keys: Sequence[Any], values: Sequence[Any]) -> None:
        state, windows, late = self.state, self.windows, list[tuple[Any, Any]]()
        for key, value in zip(keys, values, strict=True):
            if (moment := self._time_of(key, value)) is None:
                continue
            if state.latest is None or moment > state.latest:
                state.latest = moment
                self.close_before(windows.pane_of(moment - windows.lateness))
            if (number := windows.pane_of(moment)) < (state.closed or 0):
                late.append((key, value))
            else:
                self._put(number, [key], [value])
        if late:
            state.late = state.late or self.checkpoint.new_pane()
            blocks = [self._encode(*zip(*late, strict=True))] if self.keep_late else []
            self.checkpoint.append(state.late, blocks)
            state.late.count({LATE: len(late)})

    def _time_of(self, key: Any, value: Any) -> float | None:
        try:
            moment = self.event_time(key, value)
            if isinstance(moment, datetime):
                if moment.tzinfo is None:
                    raise ValueError("the datetime has no time zone; give it one with .replace(tzinfo=...)")
                moment = moment.timestamp()
            if not math.isfinite(moment):
                raise ValueError(f"the time is {moment}")
            return float(moment)
        except Exception as error:
            problem = f"event_time raised {error!r} in {self.stream}, key {key!r}: {brief.repr(value)}"
            self._skip([problem], error)
            return None

    def _skip(self, problems: list[str], cause: Exception | None = None) -> None:
        self.state.skipped += len(problems)
        self.skipped += problems
        if problems and self.state.skipped > self.skip_bad:
            raise JobFailed(f"{problems[-1]}; to leave such records out, raise --skip-bad") from cause

    def _put(self, number: int, keys: Sequence[Any], values: Sequence[Any]) -> None:
        if keys:
            self.waiting[number][0].extend(keys)
            self.waiting[number][1].extend(values)
            self.waiting_since = min(self.waiting_since, time.monotonic())

    def _encode(self, keys: Sequence[Any], values: Sequence[Any]) -> bytes:
        try:
            return self.codec.encode(keys, values)
        except Unsupported as error:
            raise InputError(f"{self.stream} has {error}") from None

    def _map(self, number: int) -> None:
        while len(self.running) >= self.at_once:
            self._collect()
        form = "text" if self.stream.is_text else "items"
        source = FetchedOutput([self._encode(*self.waiting.pop(number))], self.codec, str(self.stream), form)
        allowed = max(0, self.skip_bad - self.state.skipped)
        self.running.append((number, run := self.submit(source, reduces=False, skip_bad=min(allowed, 10**6))))
        run.prefetch()

    def _collect(self) -> None:
        number, run = self.running.popleft()
        result, panes = run.result(), self.state.panes
        self.flushed |= bool(result.counters.pop(FLUSH, 0))
        self._skip(result.skipped)
        pane = panes[number] = panes.get(number) or self.checkpoint.new_pane()
        self.checkpoint.append(pane, result.as_input().blocks)
        pane.count(result.counters)

    def combine_open(self) -> None:
        """Only a pane that has doubled since, lest ever new keys be merged again and again."""
        for number, pane in self.state.panes.items() if self.combines else ():
            if len(pane.sizes) > _MOST_BLOCKS and sum(pane.sizes) > 2 * pane.merged:
                self.state.panes[number] = merged = self.merged([pane])
                merged.merged = sum(merged.sizes)
