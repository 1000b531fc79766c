"""A continuous query: it reads a stream, and reduces each window as it closes.

The rule: the state that fixes a window's records is saved before the window goes out. So after a crash a
window is made again of the same records, or not at all if its folder is there.
"""

import glob
import math
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from minihop.client.checks import check_job
from minihop.client.continuous.checkpoint import Checkpoint, Pane
from minihop.client.continuous.halves import Half
from minihop.client.continuous.panes import LATE, Panes
from minihop.client.continuous.windows import Windows
from minihop.client.everywhere import everywhere
from minihop.client.result import Result
from minihop.client.run import Run
from minihop.client.site import EngineSite
from minihop.data.codec import Codec
from minihop.data.scratch import remove_tree
from minihop.data.urls import is_url
from minihop.errors import InputError, JobError
from minihop.inputs.base import Source
from minihop.inputs.streams.base import Stream, of_values
from minihop.job import Chain, hook
from minihop.shipping.parcel import Packer

_POLL = 0.01  # Seconds between looks at a stream that has little to say.
_PLENTY = 4096  # Records in one read, after which there may be more at once.
_MAP_WITHIN = 0.5  # Seconds, so that a mapper's errors and flushes do not wait for the window's end.
_MERGE_SECONDS = 0.05  # A merge that began later than this before a window's end would delay it.
_SAVE_EVERY = 10.0


@dataclass(eq=False, repr=False)
class Window:
    """Iterates as (key, value) pairs. `start` and `end` are rows, or seconds since 1970."""

    id: int
    start: float
    end: float
    result: Result
    counters: dict[str, int]
    final: bool = True  # False for an early look at an open window, which a mapper asked for.
    late: int = 0  # Records that came too late, since the last window...
    late_records: Result | None = None  # ... and those records, if they are kept.
    skipped: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return iter(self.result)

    def __repr__(self) -> str:
        return f"<Window {self.id}, from {self.start} to {self.end}>"


class Query:
    def __init__(
        self, stream: Stream, windows: Windows, panes: Panes, submit: Callable[..., Run], output: str | None
    ) -> None:
        self.stream = stream
        self.windows = windows
        self.panes = panes
        self.submit = submit
        self.output = output
        self.checkpoint: Checkpoint = panes.checkpoint
        self.state = panes.state
        self.saved_at = time.monotonic()
        if output:
            self._prepare(output)

    def run(self) -> Iterator[Window]:
        state, panes = self.state, self.panes
        try:
            yield from self._emit_closed()
            while found := self.stream.read(state.position):
                keys, values, state.position = found
                if len(keys) and state.ended:
                    raise InputError(
                        f"{self.stream} has grown since this query read it to its end, and closed its last "
                        "windows; begin a new checkpoint, and use --follow for a stream that goes on"
                    )
                panes.add(keys, values)
                yield from self._emit_closed()
                if self._until_next_pane() > _MERGE_SECONDS or self.windows.slide < 4 * _MERGE_SECONDS:
                    panes.combine_open()
                now = time.monotonic()
                if now - panes.waiting_since > self._until_next_pane() - _POLL:
                    panes.map_waiting()  # Batches halve as a window's end nears, so little is left then.
                if now - panes.waiting_since > _MAP_WITHIN and len(keys) < _PLENTY:
                    panes.settle()
                if panes.flushed:
                    yield from self._emit_open()
                if now - self.saved_at > _SAVE_EVERY:
                    self._save()
                if len(keys) < _PLENTY:
                    self._rest()
                panes.watch_clock()  # Before the next read, whose records a window need not wait for.
                yield from self._emit_closed()
            state.ended = True  # And with the stream, every window.
            if numbers := panes.numbers():
                panes.close_before(max(numbers) + (1 if self.windows.by == "rows" else self.windows.panes))
            yield from self._emit_closed()
            if state.late:
                self._save()
                yield self._emit(last := (state.emitted or 0) - 1, self._panes_of(last) * self.windows.totals)
            self._save()
        finally:
            for _, run in panes.running:
                run.cancel()
            self.stream.close()
            self.checkpoint.close()

    def _rest(self) -> None:
        try:
            time.sleep(min(_POLL, self._until_next_pane()))
        except KeyboardInterrupt:  # Here nothing is half done, and the source may not repeat what it said.
            self._save()
            raise

    def _until_next_pane(self) -> float:
        return -time.time() % self.windows.slide if self.windows.by == "clock" else math.inf

    def _save(self) -> None:
        self.panes.settle()
        self.checkpoint.save()
        self.saved_at = time.monotonic()

    def _next_window(self) -> int | None:
        """The last pane of the first window that is not out, and has records that are new to it."""
        numbers, emitted = self.panes.numbers(), self.state.emitted
        if emitted is not None:
            numbers = {max(number, emitted) for number in numbers if number + self.windows.panes > emitted}
        return min(numbers, default=None)

    def _emit_closed(self) -> Iterator[Window]:
        state, saved = self.state, False
        while (last := self._next_window()) is not None and state.closed is not None and last < state.closed:
            if not saved:
                self._save()
                saved = True
            window = self._emit(last, self._panes_of(last))
            state.emitted = last + 1
            if self.windows.totals:
                state.panes[last] = self.panes.merged(self._panes_of(last))
            for number in [number for number in state.panes if number <= last - self.windows.panes + 1]:
                if number < last or not self.windows.totals:
                    del state.panes[number]
            yield window
        if saved:
            self._save()

    def _emit_open(self) -> Iterator[Window]:
        self.panes.settle()
        self.panes.flushed = False
        if (last := self._next_window()) is not None:
            yield self._reduce(last, self._panes_of(last), final=False)

    def _panes_of(self, last: int) -> list[Pane]:
        numbers = sorted(number for number in self.state.panes if number <= last)
        return [self.state.panes[n] for n in numbers if self.windows.totals or n > last - self.windows.panes]

    def _reduce(self, last: int, panes: list[Pane], final: bool) -> Window:
        result = self.submit(self.panes.input_of(panes), maps=False).result()
        counters = Counter(result.counters)
        for pane in panes:
            counters.update(pane.counters)
        return Window(self.state.windows, *self.windows.bounds(last), result, dict(counters), final)

    def _emit(self, last: int, panes: list[Pane]) -> Window:
        state, window = self.state, self._reduce(last, panes, final=True)
        window.skipped, self.panes.skipped = tuple(self.panes.skipped), []
        if state.late:
            window.late = state.late.counters[LATE]
            if state.late.sizes:
                window.late_records = window.result.with_blocks(self.checkpoint.blocks(state.late))
        for name, result in [("late", window.late_records), ("window", window.result)]:
            if self.output and result:
                with suppress(FileExistsError):  # It was written just before a crash.
                    result.write(os.path.join(self.output, f"{name}-{window.id:06d}"))
        state.windows, state.late = state.windows + 1, None
        return window

    def _prepare(self, output: str) -> None:
        inside = glob.escape(output)
        begun = self.state.closed is not None
        if not begun and glob.glob(os.path.join(inside, "window-*")):
            raise FileExistsError(
                f"{output} holds windows already; name another, or resume with its checkpoint"
            )
        for draft in glob.glob(os.path.join(inside, ".*-[0-9]*.minihop-*")):
            remove_tree(draft)
        os.makedirs(output, exist_ok=True)


def start(
    job: Chain,
    source: Any,
    windows: Windows,
    site: EngineSite,
    packer: Packer,
    submit_job: Callable[..., Run],
    checkpoint: str | os.PathLike[str] | None,
    output: str | os.PathLike[str] | None,
    skip_bad: int,
    keep_late: bool,
) -> Iterator[Window]:
    """Refuse what can be refused now, and return the windows to come."""
    for part in job.jobs:
        check_job(part)
    if windows.by == "event" and not hook(job.jobs[0], "event_time"):
        raise JobError(f"windows by event time need {job.name} to define event_time(self, key, value)")
    if windows.totals and not job.combines:
        raise JobError(f"running totals need {job.name} to have a combiner, or they would grow without end")
    if isinstance(source, str | bytes | os.PathLike | Source):
        raise TypeError("a continuous query reads minihop.follow(path), another Stream, or an iterable")
    if output and is_url(os.fspath(output)):
        raise ValueError("the windows of a continuous query are written on this host, and not at a URL")
    stream = source if isinstance(source, Stream) else of_values(source)
    if isinstance(stream, everywhere):
        stream.site = site
    half = Half(job, packer)

    def submit(source: Any, maps: bool = True, reduces: bool = True, **options: Any) -> Run:
        return submit_job(half.that(maps, reduces), source, **options)

    at_once = 2 * max(1, site.status()["workers"])
    folder = os.path.expanduser(checkpoint) if checkpoint else site.new_path()
    saved = Checkpoint(folder, f"{job.name} on {stream} in {windows}", durable=bool(checkpoint))
    try:
        panes = Panes(
            job, stream, windows, saved, Codec(packer.dataclasses()), submit, at_once, skip_bad, keep_late
        )
        return Query(stream, windows, panes, submit, os.path.expanduser(output) if output else None).run()
    except BaseException:
        saved.close()
        raise
