"""The journal of a jobtracker that outlives its clients, in one SQLite file.

Summaries and logs are JSON, which every version reads. A submission holds bytecode, so only the build
that took it can finish it.
"""

import json
import logging
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from minihop.errors import MinihopError
from minihop.jobtracker.journal import Journal, Summary, Unfinished
from minihop.protocol import wire
from minihop.protocol.messages import Submit
from minihop.version import BUILD

logger = logging.getLogger("minihop")

FORMAT = 1
# Of those that have ended, and as many again of the notable ones, which an algorithm's steps would crowd out.
_JOBS_KEPT = 1000
_NOTABLE_SECONDS = 60
_SCHEMA = f"""
    pragma journal_mode = wal;
    pragma synchronous = full;
    pragma foreign_keys = on;
    create table if not exists jobs (id text primary key, summary text not null, notable int default 0);
    create table if not exists facts (name text primary key, value text);
    create table if not exists unfinished (
        job text primary key references jobs, client text, build text, submit blob, restarts int, parts text
    );
    create table if not exists logs (job text references jobs on delete cascade, line text);
    create index if not exists logs_of_job on logs (job);
    pragma user_version = {FORMAT};
"""


class SqliteJournal(Journal):
    def __init__(self, path: str) -> None:
        self.path = path
        try:
            self.database = sqlite3.connect(path)
            (found,) = self.database.execute("pragma user_version").fetchone()
            if found > FORMAT:
                raise MinihopError(f"{path} has format {found}, from a later minihop; upgrade this one")
            self.database.executescript(_SCHEMA)
        except sqlite3.Error as error:
            raise MinihopError(f"{path} is no usable journal ({error}); use another --state") from None

    def recover(self) -> list[Unfinished]:
        self._write(("update unfinished set restarts = restarts + 1", [()]))
        jobs = []
        for job, client, build, blob, restarts, parts in self._rows(
            "select * from unfinished order by rowid"
        ):
            if build == BUILD:
                (submit,) = wire.decode(blob)
                assert isinstance(submit, Submit)
                jobs.append(Unfinished(client, submit, restarts, json.loads(parts)))
            else:
                error = f"it was submitted with {build}, and the jobtracker now runs {BUILD}; submit it again"
                self.end(job, self.summaries(job)[0] | {"state": "failed", "error": error})
        return jobs

    def begin(self, client: str, submit: Submit, summary: Summary) -> None:
        job = submit.spec.job
        self._write(
            ("insert into jobs values (?, ?, 0)", [(job, json.dumps(summary))]),
            (
                "insert into unfinished values (?, ?, ?, ?, 0, 'null')",
                [(job, client, BUILD, wire.encode([submit]))],
            ),
        )

    def choose_parts(self, job: str, parts: list[str]) -> None:
        self._write(("update unfinished set parts = ? where job = ?", [(json.dumps(parts), job)]))

    def log(self, job: str, lines: list[tuple[str, str]]) -> None:
        if lines:
            with suppress(OSError):
                self._write(("insert into logs values (?, ?)", [(job, json.dumps(line)) for line in lines]))

    def end(self, job: str, summary: Summary) -> None:
        notable = (
            summary["state"] != "succeeded" or summary["detached"] or summary["seconds"] > _NOTABLE_SECONDS
        )
        old = "select rowid from jobs where notable = ? and id not in (select job from unfinished)"
        with suppress(OSError):
            self._write(
                ("delete from unfinished where job = ?", [(job,)]),
                (
                    "update jobs set summary = ?, notable = ? where id = ?",
                    [(json.dumps(summary), notable, job)],
                ),
                (
                    f"delete from jobs where rowid in ({old} order by rowid desc limit -1 offset ?)",
                    [(notable, _JOBS_KEPT)],
                ),
            )

    def remember(self, name: str, value: Any) -> None:
        with suppress(OSError):
            self._write(("replace into facts values (?, ?)", [(name, json.dumps(value))]))

    def recall(self, name: str) -> Any:
        return next(
            (json.loads(value) for (value,) in self._rows("select value from facts where name = ?", name)),
            None,
        )

    def summaries(self, job: str | None = None) -> list[Summary]:
        query = "select summary from jobs " + ("order by rowid" if job is None else "where id = ?")
        return [json.loads(summary) for (summary,) in self._rows(query, *[job] * (job is not None))]

    def logs(self, job: str) -> list[tuple[str, str]]:
        return [
            json.loads(line)
            for (line,) in self._rows("select line from logs where job = ? order by rowid", job)
        ]

    def _rows(self, query: str, *values: Any) -> list[Any]:
        return self.database.execute(query, values).fetchall()

    def _write(self, *statements: tuple[str, Iterable[Sequence[Any]]]) -> None:
        try:
            with self.database:
                for statement, rows in statements:
                    self.database.executemany(statement, rows)
        except sqlite3.Error as error:
            logger.error(problem := f"the jobtracker cannot write its journal {self.path}: {error}")
            raise OSError(problem) from None
