"""The handle that a user submits jobs to. It is the same class whatever runtime is behind it.

The rule: what can be refused is refused here, before any work, and leaves nothing behind.
"""

import getpass
import itertools
import os
import time
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from functools import cache, partial
from typing import Any, Self

from minihop.client.checks import check_job
from minihop.client.kept import KeptOutput
from minihop.client.link import Link, ask
from minihop.client.options import (
    check_count,
    check_estimate,
    check_reducers,
    check_request,
    check_timeout,
    parse_snapshots,
    suffix_of,
)
from minihop.client.plan import Cached, as_source
from minihop.client.request import cut_input, direct_output, pack_job
from minihop.client.result import Result
from minihop.client.run import Run
from minihop.client.site import EngineSite
from minihop.client.submission import Submission
from minihop.data.codec import Codec
from minihop.data.output import UrlOutput
from minihop.data.scratch import Files, Scratch, sweep
from minihop.errors import JobCancelled
from minihop.job import Chain, Job
from minihop.protocol.messages import Submit
from minihop.protocol.work import JobSpec
from minihop.shipping.parcel import Packer
from minihop.shipping.shared import Shared, forget_shared
lazy from minihop.client.continuous.query import Window, start
lazy from minihop.client.continuous.windows import Windows
lazy from minihop.client.portions import Portion, portions
lazy from minihop.hadoop.writer import SequenceFormat
lazy from minihop.inputs.streams.base import Stream
lazy from minihop.watch.dashboard import Dashboard
lazy from minihop.watch.trace import Trace

DEFAULT_TIMEOUT = 600.0


class Engine:
    """Get one from `minihop.local()`, `connect()` or `inline()`. Close it, or use it in a `with` block."""

    takes_snapshots = True

    def __init__(self, link: Link, scratch: Scratch, shared: bool = False) -> None:
        self._link = link
        self._scratch = scratch
        self._shared = shared
        self._numbers = itertools.count(1)
        self._close = weakref.finalize(self, _close, link, scratch, os.getpid())

    def submit(
        self,
        job: Job | Chain,
        source: Any,
        *,
        reducers: int | Sequence[int | None] | None = None,
        snapshots: float | str | timedelta | None = None,
        estimate: str | None = None,
        stop_at_error: float | str | None = None,
        seed: int = 0,
        output: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
        output_format: str | SequenceFormat = "text",
        pipeline: bool = True,
        skip_bad: int = 0,
        max_attempts: int = 4,
        timeout: float | None = DEFAULT_TIMEOUT,
        speculate: bool = True,
        detach: bool = False,
    ) -> Run:
        """Start a job on an input, a list, or a dict of named ones.

        reducers      the number of partitions; by default it follows the input's size. For a chain, one
                      number, or one for each job that has a reducer
        snapshots     how often to answer early: a share of the input (0.1) or a time ("2s")
        estimate      "total" or "mean": snapshots estimate the final values, with confidence intervals
        stop_at_error end once every interval is within this share of its estimate, such as "1%"
        seed          of the order in which the input is read, when there are snapshots
        output        a folder to write part files in; `overwrite` lets it replace an earlier run's
        output_format "text" for lines, "bytes" for the values alone, or "sequence" or a `SequenceFormat`
        pipeline      False keeps a map's output back until the map has ended, as stock Hadoop does
        skip_bad      how many records may be unreadable, or make the mapper raise
        max_attempts  how many times a task may fail before the job does
        timeout       the seconds that an attempt may go without progress before it is killed, or None
        speculate     whether a straggler gets a second attempt beside it
        detach        let the job go on without this process, for `attach` to pick up by its `id`
        """
        self._check_open()
        chain = job if isinstance(job, Chain) else Chain([job])
        for part in chain.jobs:
            check_job(part)
        if detach and not self._link.remote:
            raise ValueError("this engine ends with its process; to detach a job, use minihop.connect")
        counts = check_reducers(reducers, len(chain.shuffles()))
        timeout = check_timeout(timeout)
        spec = JobSpec(
            job=f"{self._link.client.name.removeprefix('client-')}-{next(self._numbers)}",
            name=chain.name,
            user=_user(),
            submitted=time.time(),
            code=b"",
            modules=[],
            stages=[],
            pipeline=bool(pipeline),
            combines=chain.combines,
            max_attempts=check_count("max_attempts", max_attempts, 1, 1000),
            timeout=timeout if self._link.times_out else None,
            speculate=bool(speculate),
            skip_bad=check_count("skip_bad", skip_bad, 0, 1_000_000),
            detached=bool(detach),
            watched=bool(self._link.client.watchers),
        )
        spec.estimate, spec.stop_at_error = check_estimate(chain, estimate, stop_at_error)
        snapshots = 0.01 if spec.stop_at_error and not snapshots else snapshots
        spec.snapshot_step, spec.snapshot_seconds = parse_snapshots(snapshots)
        files, packer = Files(self._scratch), Packer(self._link.same_process)
        try:
            site = self._site(files)
            folder = direct_output(spec, site, output, overwrite, output_format)
            splits = cut_input(spec, site, chain, source, seed, packer)
            pack_job(spec, chain, counts, splits, packer)
            served = {path: file for path, file in packer.files.items() if file.identity}
            spec.server = self._link.client.name if served and self._link.remote else None
            check_request(request := Submit(spec, splits), packer.files.values(), folder)
            if folder:
                if not detach and not isinstance(folder, UrlOutput):
                    files.adopt(folder.hidden)
                folder.stage()
        except BaseException:
            files.remove()
            raise
        codec = Codec(packer.dataclasses())
        submission = Submission(
            spec.job, spec.name, request, codec, files, spec.detached, folder, spec.text, served
        )
        submission.raw_suffix = suffix_of(output_format)
        submission.needs = [packer, *(source.values() if isinstance(source, Mapping) else [source])]
        return self._start(submission)

    def run(self, job: Job | Chain, source: Any, **options: Any) -> Result:
        """Submit a job and wait for its result. If the wait is interrupted, the job is cancelled."""
        run = self.submit(job, source, **options)
        try:
            return run.result()
        except KeyboardInterrupt:
            run.cancel()
            raise

    def stream(
        self,
        job: Job | Chain,
        source: Stream | Iterable[Any],
        window: str,
        *,
        slide: str | int | None = None,
        lateness: str | None = None,
        totals: bool = False,
        keep_late: bool = False,
        checkpoint: str | os.PathLike[str] | None = None,
        output: str | os.PathLike[str] | None = None,
        skip_bad: int = 0,
        **options: Any,
    ) -> Iterator[Window]:
        """Run a job without end, and yield its result for each window. The stream is read as you iterate.

        source      what `minihop.follow` returns, another Stream, or any iterable
        window      "rows:1000", "clock:10s", or "event:1m", which needs the job's `event_time`
        slide       how often a window begins; by default, when the last one ends
        lateness    how far behind the latest event time a record may be; `keep_late` keeps the rest
        totals      each window covers the whole stream so far
        checkpoint  a folder from which the same call resumes
        output      a folder to write window-000000/ and so on in

        `options` are those of `submit` that concern tasks, such as `reducers`.
        """
        if unknown := options.keys() - {"reducers", "pipeline", "max_attempts", "timeout", "speculate"}:
            raise TypeError(f"a continuous query has no option {min(unknown)}")

        windows = Windows.parse(window, slide, lateness, totals)
        site = self._site(Files(self._scratch))
        packer = Packer(self._link.same_process)
        submit = partial(self.submit, **options)
        return start(
            Chain([job]), source, windows, site, packer, submit, checkpoint, output, skip_bad, keep_late
        )

    def portions(self, source: Any, position: Any = None) -> Iterator[Portion]:
        """Yield an input as smaller ones, in order, each about enough to keep the workers busy.

        Each has the `position` from which a later call goes on. The input may be points without an end:
        `minihop.points(minihop.follow(...))`.
        """
        self._check_open()
        return portions(as_source(source), position, self._site(Files(self._scratch)))

    def cache(self, source: Any, *, join: bool = False) -> Cached:
        """Return an input that is parsed once and then kept in the workers, for jobs that iterate.

        With `join`, the points of small files share batches, which then have no `context.path`.
        It is freed by its `release()`, or when it is dropped.
        """
        self._check_open()
        if isinstance(source, Cached):
            return source
        files = Files(self._scratch)
        try:
            planned = (source := as_source(source)).splits(self._site(files))
            planned = list(map(source.joined, planned)) if join else planned
            needs = source if isinstance(source, KeptOutput) else None
            names, packer = getattr(source, "names", None), Packer(self._link.same_process)
            cached = Cached(self._new_name("cache"), planned, names, needs, packer)
        except BaseException:
            files.remove()
            raise
        cached.finalizer = weakref.finalize(cached, _forget, self._link, cached.name, files)
        return cached

    def share[T](self, value: T) -> Shared[T]:
        """Send a large, read-only table to the workers once. It is freed when the handle is dropped."""
        self._check_open()
        files, packer = Files(self._scratch), Packer(self._link.same_process)
        shared = Shared.write(value, self._new_name("table"), files.new_path(), packer)
        weakref.finalize(shared, _forget, self._link, shared.name, files)
        return shared

    def dashboard(self, port: int = 0) -> Dashboard:
        """Serve a live page of the jobs that are submitted from now on. Open its `url`."""
        self._link.client.watchers.append((dashboard := Dashboard(port)).watcher)
        return dashboard

    def trace(self, path: str | os.PathLike[str]) -> Trace:
        """Record the jobs that are submitted from now on, for `minihop replay`."""
        self._link.client.watchers.append((trace := Trace(path)).watcher)
        return trace

    def status(self) -> dict[str, Any]:
        """Describe the tasktrackers, as `minihop status --json` does."""
        return self._ask("status")  # type: ignore[no-any-return]

    def close(self) -> None:
        """Cancel what still runs, stop the processes and remove the temporary files."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _start(self, submission: Submission) -> Run:
        self._link.call(partial(self._link.client.submit, submission))
        if submission.detached:  # The process may end as soon as this returns.
            self._link.wait(lambda: submission.accepted or submission.ended, None)
            if submission.error and not submission.accepted:
                raise submission.error
        return Run(self, self._link, submission)

    def _site(self, files: Files) -> EngineSite:
        return EngineSite(self, files, self._shared, self._link.remote, self.status, self.run)

    def _ask(self, topic: str, job: str | None = None) -> Any:
        self._check_open()
        return ask(self._link, topic, job)

    def _new_name(self, kind: str) -> str:
        return f"{self._link.client.name}/{kind}-{next(self._numbers)}"

    def _check_open(self) -> None:
        if not self._close.alive:
            raise RuntimeError("this engine is closed")


@cache
def _user() -> str:
    try:
        return getpass.getuser()
    except ImportError, KeyError, OSError:  # A container may run under a number that has no name.
        return "unknown"


def _forget(link: Link, name: str, files: Files) -> None:
    files.remove()
    forget_shared(name.__eq__)
    link.call(partial(link.client.forget, name))


def _close(link: Link, scratch: Scratch, owner: int) -> None:
    if os.getpid() != owner:
        return  # A fork of the user's process is exiting, and the engine is not its to stop.
    try:
        link.close()
        link.client.leave(JobCancelled("the engine was closed before the result was fetched"))
    finally:
        sweep(scratch.path)
