"""The connection file: where a jobtracker listens, and the key that every process of its engine shows.

The rule: whoever can read the file can run code on every host, so it is never readable by others.
"""

import json
import logging
import os
import tempfile
from dataclasses import asdict, dataclass, field
from typing import Any

import zmq

from minihop.errors import MinihopError
from minihop.runtime.sockets import Network

logger = logging.getLogger("minihop")

FORMAT = 1


@dataclass(frozen=True)
class Connection:
    hosts: list[str]  # The jobtracker's addresses. Each caller uses one that it can reach.
    port: int
    secret_key: str = field(repr=False, default_factory=lambda: zmq.curve_keypair()[1].decode())
    heartbeat: float = 1.0
    started: dict[str, Any] | None = None  # By `minihop up`, for `minihop down`.

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Connection:
        remedy = "copy connection.json from the jobtracker's --state folder, or run `minihop up`"
        try:
            with open(os.path.expanduser(path), "rb") as file:
                mode, fields = os.fstat(file.fileno()).st_mode, json.loads(file.read(1 << 20))
            if (found := fields.pop("format")) > FORMAT:
                raise MinihopError(f"{path} has format {found}, from a later minihop; upgrade this one")
            connection = cls(**fields | {"secret_key": fields["secret_key"]})
            connection.network()
            connection._check()
        except FileNotFoundError:
            raise FileNotFoundError(f"the connection file {path} does not exist; {remedy}") from None
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError, zmq.ZMQError) as error:
            raise MinihopError(f"{path} is not a connection file ({error!s:.100}); {remedy}") from None
        if mode & 0o077:
            logger.warning("others can read %s, and so run code as you; run: chmod 600 %s", path, path)
        return connection

    def _check(self) -> None:
        fits = {
            "hosts": type(self.hosts) is list
            and self.hosts
            and all(type(host) is str for host in self.hosts),
            "port": type(self.port) is int and 0 < self.port < 65536,
            "heartbeat": type(self.heartbeat) in (int, float) and 0.01 <= self.heartbeat <= 3600,
        }
        for name, fit in fits.items():
            if not fit:
                raise ValueError(f"{name} is {getattr(self, name)!r}")

    def write(self, path: str) -> None:
        """It appears whole, so its being there says that the jobtracker is ready."""
        descriptor, draft = tempfile.mkstemp(
            dir=os.path.dirname(os.path.abspath(path)), prefix=".connection-"
        )
        try:
            with open(descriptor, "w") as file:
                json.dump({"format": FORMAT, **asdict(self)}, file, indent=2)
                file.flush()
                os.fsync(descriptor)
            os.replace(draft, path)
        except BaseException:
            os.unlink(draft)
            raise

    def addresses(self) -> dict[str, str]:
        return {host: f"tcp://{bracketed(host)}:{self.port}" for host in self.hosts}

    def network(self, jobtracker_host: str = "") -> Network:
        secret = self.secret_key.encode()
        if len(secret) != 40:
            raise ValueError("the key is cut short")
        return Network(zmq.curve_public(secret), secret, self.heartbeat, bracketed(jobtracker_host))


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
