"""The handle that a user submits jobs to. It is the same class whatever runtime is behind it.

The rule: what can be refused is refused here, before any work, and leaves nothing behind.
"""

import itertools
import os
import weakref
from collections.abc import Mapping
from datetime import timedelta
from functools import partial
from typing import Any, Self, TypeVar

from minihop.client.checks import check_job, parse_snapshots
from minihop.client.link import Link
from minihop.client.machine import Submission
from minihop.client.output import OutputFolder
from minihop.client.plan import Cached, as_source, default_reducers, plan
from minihop.client.result import Result
from minihop.client.run import Run
from minihop.client.scratch import Files, Scratch, sweep
from minihop.data.codec import Codec
from minihop.errors import JobCancelled
from minihop.job import Job, hook
from minihop.machines.messages import Forget, JobSpec, Submit
from minihop.shipping.modules import collect
from minihop.shipping.parcel import Packer
from minihop.shipping.shared import Shared, forget_shared

T = TypeVar("T")

_MOST_REDUCERS = 10_000


class Engine:
    """Get one from `minihop.local()` or `minihop.inline()`. Close it, or use it in a `with` block."""

    def __init__(self, link: Link, scratch: Scratch) -> None:
        self._link = link
        self._scratch = scratch
        self._numbers = itertools.count(1)
        self._close = weakref.finalize(self, _close, link, scratch, os.getpid())

    def submit(
        self,
        job: Job,
        source: Any,
        *,
        reducers: int | None = None,
        snapshots: float | str | timedelta | None = None,
        output: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
        pipeline: bool = True,
        skip_bad: int = 0,
        max_attempts: int = 4,
    ) -> Run:
        """Start a job on an input, a list, or a dict of named ones.

        reducers      the number of partitions; by default it follows the input's size
        snapshots     how often to answer early: a share of the input (0.1) or a time ("2s")
        output        a folder to write part files in; `overwrite` lets it replace an earlier run's
        pipeline      False keeps a map's output back until the map has ended, as stock Hadoop does
        skip_bad      how many records may be unreadable, or make the mapper raise
        max_attempts  how many times a task may fail before the job does
        """
        self._check_open()
        check_job(job)
        _check_count("reducers", 1 if reducers is None else reducers, 1, _MOST_REDUCERS)
        _check_count("skip_bad", skip_bad, 0, 1_000_000)
        _check_count("max_attempts", max_attempts, 1, 1000)
        step, seconds = parse_snapshots(snapshots)
        folder = None if output is None else OutputFolder(output, overwrite)
        files, packer = Files(self._scratch), Packer(self._link.same_process)
        try:
            splits = plan(source, files.new_path, packer)
            spec = JobSpec(
                job=self._new_name("job"),
                name=type(job).__name__,
                code=packer.pack_job(job),
                modules=[] if packer.same_process else collect(packer.modules),
                partitions=int(reducers or default_reducers(splits)) if hook(job, "reducer") else 0,
                pipeline=bool(pipeline),
                snapshot_step=step,
                snapshot_seconds=seconds,
                max_attempts=int(max_attempts),
                skip_bad=int(skip_bad),
                output=folder.stage(self._scratch) if folder else None,
            )
        except BaseException:
            files.remove()
            raise
        needs = [packer, *(source.values() if isinstance(source, Mapping) else [source])]
        submission = Submission(spec.job, spec.name, Codec(packer.dataclasses()), files, folder, needs)
        self._link.call(partial(self._link.client.submit, submission, Submit(spec, splits)))
        return Run(self, self._link, submission)

    def run(self, job: Job, source: Any, **options: Any) -> Result:
        """Submit a job and wait for its result. If the wait is interrupted, the job is cancelled."""
        run = self.submit(job, source, **options)
        try:
            return run.result()
        except KeyboardInterrupt:
            run.cancel()
            raise

    def cache(self, source: Any) -> Cached:
        """Return an input that is parsed once and then kept in the workers, for jobs that iterate.

        It is freed by its `release()`, or when it is dropped.
        """
        self._check_open()
        if isinstance(source, Cached):
            return source
        files = Files(self._scratch)
        try:
            cached = Cached(self._new_name("cache"), as_source(source).splits(files.new_path))
        except BaseException:
            files.remove()
            raise
        cached.finalizer = weakref.finalize(cached, _forget, self._link, cached.name, files)
        return cached

    def share(self, value: T) -> Shared[T]:
        """Send a large, read-only table to the workers once. It is freed when the handle is dropped."""
        self._check_open()
        files, packer = Files(self._scratch), Packer(self._link.same_process)
        shared = Shared.write(value, self._new_name("table"), files.new_path(), packer)
        weakref.finalize(shared, _forget, self._link, shared.name, files)
        return shared

    def close(self) -> None:
        """Cancel what still runs, stop the processes and remove the temporary files."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _new_name(self, kind: str) -> str:
        return f"{self._link.client.name}/{kind}-{next(self._numbers)}"

    def _check_open(self) -> None:
        if not self._close.alive:
            raise RuntimeError("this engine is closed")


def _check_count(name: str, count: int, least: int, most: int) -> None:
    if not hasattr(count, "__index__") or not least <= count <= most:
        raise ValueError(f"{name} is a whole number from {least} to {most:,}, not {count!r}")


def _forget(link: Link, name: str, files: Files) -> None:
    files.remove()
    forget_shared(name)
    link.call(partial(link.client.send, link.client.jobtracker, Forget(name)))


def _close(link: Link, scratch: Scratch, owner: int) -> None:
    if os.getpid() != owner:
        return  # A fork of the user's process is exiting, and the engine is not its to stop.
    try:
        link.close()
        link.client.lose_engine(JobCancelled("the engine was closed before the result was fetched"))
    finally:
        sweep(scratch.path)
