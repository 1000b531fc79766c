"""The engine that `minihop.spark` returns.

The rule: what Spark cannot do is refused at once, with the engine that can.
"""

from typing import Any, NoReturn

from minihop.client.engine import Engine
from minihop.client.run import Run
from minihop.client.site import EngineSite
from minihop.client.submission import Submission
from minihop.data.scratch import Files, Scratch
from minihop.errors import InputError, JobError, MinihopError
from minihop.job import Chain, Job
from minihop.onspark.driver import Driver
from minihop.onspark.session import start_session
from minihop.runtime.shape import DEFAULT_MEMORY

_MOST_SENT = 512 << 20  # Bytes of the driver's own files, for one job.


def spark(session: Any, *, shared: bool = False, memory: int = DEFAULT_MEMORY) -> SparkEngine:
    """Run jobs on a SparkSession, which closing the engine leaves running. Given a master's address, such as
    "yarn", it starts a session of its own.

    `shared` says that every executor sees this host's files at the same paths.
    """
    if is_own := isinstance(session, str):
        session = start_session(session)
    try:
        context = getattr(session, "sparkContext", session)
        context.statusTracker()
    except Exception:
        raise MinihopError(
            "minihop needs a running classic SparkSession, since Spark Connect has no RDDs"
        ) from None
    return SparkEngine(Driver(context, memory, session.stop if is_own else lambda: None), Scratch(), shared)


def _refuse(what: str) -> NoReturn:
    raise JobError(
        f"Spark has no {what}; for that, use minihop.local() or minihop.connect(), or leave out --spark"
    )


class _Site(EngineSite):
    def owners(self, host: str) -> list[str]:
        _refuse("HOST:/path inputs")


class SparkEngine(Engine):
    takes_snapshots = False
    _link: Driver

    def submit(self, job: Job | Chain, source: Any, **options: Any) -> Run:
        for name, what in (
            ("snapshots", "snapshots"),
            ("stop_at_error", "estimates"),
            ("detach", "detached jobs"),
        ):
            if options.get(name):
                _refuse(what)
        return super().submit(job, source, **options)

    def stream(self, *arguments: Any, **options: Any) -> NoReturn:
        _refuse("continuous queries of minihop's")

    def dashboard(self, port: int = 0) -> NoReturn:
        _refuse("dashboard but its own")

    def trace(self, path: object) -> NoReturn:
        _refuse("traces")

    def _start(self, submission: Submission) -> Run:
        if self._link.remote and (size := sum(file.size for file in submission.served.values())) > _MOST_SENT:
            submission.files.remove()
            if submission.output:
                submission.output.discard()
            raise InputError(
                f"{size >> 20} MB of this host's files would go to every executor, and the limit is "
                f"{_MOST_SENT >> 20}; use a URL, files that all hosts see (--shared), or minihop.connect()"
            )
        return super()._start(submission)

    def _site(self, files: Files) -> EngineSite:
        return _Site(**vars(super()._site(files)))

    def _new_name(self, kind: str) -> str:
        with self._link.changed:
            self._link.live.add(name := super()._new_name(kind))
        return name
