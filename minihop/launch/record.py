"""What `minihop up` keeps in the connection file: all that it takes to find each daemon again.

The rule: a connection file without such a record is somebody else's, and is never changed.
"""

import os
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from minihop.errors import MinihopError
from minihop.launch.ssh import name_of
from minihop.runtime.connection import Connection


@dataclass
class Daemon:
    role: str  # "jobtracker" or "tasktracker".
    login: str  # [USER@]HOST, as the user wrote it.
    python: str = ""
    options: dict[str, str] = field(default_factory=dict)  # Those of its command, without the dashes.

    @property
    def host(self) -> str:
        return name_of(self.login)

    def __str__(self) -> str:
        return f"{self.role} on {self.login}"


@dataclass
class Record:
    jobtracker: Daemon
    tasktrackers: dict[str, Daemon] = field(default_factory=dict)  # By host.
    ssh: list[str] = field(default_factory=lambda: ["ssh"])
    engine: str = field(default_factory=lambda: os.urandom(6).hex())  # Names its folder on every host.
    connection: Connection | None = None  # None until the jobtracker has first started.

    @classmethod
    def read(cls, path: str) -> Record:
        connection = Connection.read(path)
        started: Any = connection.started
        try:
            tasktrackers = {host: Daemon(**fields) for host, fields in started["tasktrackers"].items()}
            jobtracker = Daemon(**started["jobtracker"])
            bare = replace(connection, started=None)
            return cls(jobtracker, tasktrackers, started["ssh"], started["engine"], bare)
        except TypeError, KeyError, AttributeError:
            raise MinihopError(
                f"{path} was not written by `minihop up`, and so is left alone; name another with --connect"
            ) from None

    def write(self, path: str) -> None:
        assert self.connection
        started = asdict(self)
        del started["connection"]
        replace(self.connection, started=started).write(path)
