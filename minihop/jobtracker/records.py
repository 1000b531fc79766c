"""What the jobtracker remembers beyond one job: who is missing, and which tasktrackers let a job down.

The rule: a tasktracker is set aside for one client only, since what it lacks may be that client's import.
"""

import math
from collections.abc import Collection

from minihop.jobtracker.journal import Journal

_ASIDE_FOR = 600  # Heartbeats.
_KEPT_FOR = 60  # A missing client's caches and outputs.


class Records:
    def __init__(self, heartbeat: float, journal: Journal) -> None:
        self.journal = journal
        self.heartbeat = heartbeat
        self._aside: dict[tuple[str, str], tuple[float, str]] = {}  # By client and tracker: when, and why.
        self.hosts: list[str] = journal.recall("hosts") or []  # `*:/path` must not leave one out unnoticed.
        self._clients: set[str] = set()  # Those that we are in touch with.
        self._absent: dict[str, float] = {}  # Other clients, with the time at which to give each up.

    def heard(self, client: str) -> None:
        self._clients.add(client)
        self._absent.pop(client, None)

    def missed(self, client: str, now: float) -> None:
        self._clients.discard(client)
        self.wonder_about(client, now)

    def wonder_about(self, client: str, now: float) -> None:
        if client not in self._clients:
            self._absent.setdefault(client, now + _KEPT_FOR * self.heartbeat)

    def wake_at(self) -> float:
        return next(iter(self._absent.values()), math.inf)

    def departed(self, now: float) -> list[str]:
        gone = [client for client, deadline in self._absent.items() if deadline <= now]
        for client in gone:
            del self._absent[client]
        return gone

    def set_aside(self, client: str, reasons: dict[str, str], now: float) -> None:
        for tracker, why in reasons.items():
            self._aside.setdefault((client, tracker), (now, why))

    def aside_for(self, client: str | None, now: float) -> dict[str, str]:
        """The tasktrackers that are set aside for a client, or for any, with the reasons."""
        since = now - _ASIDE_FOR * self.heartbeat
        self._aside = {key: entry for key, entry in self._aside.items() if entry[0] > since}
        return {tracker: why for (whose, tracker), (_, why) in self._aside.items() if client in (None, whose)}

    def joined(self, host: str) -> None:
        if host not in self.hosts:
            self.hosts.append(host)
            self.journal.remember("hosts", self.hosts)

    def forget_hosts(self, hosts: Collection[str]) -> None:
        self.hosts = [host for host in self.hosts if host not in hosts]
        self.journal.remember("hosts", self.hosts)
