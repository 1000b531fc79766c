"""What the jobtracker remembers of tasktrackers beyond one job: which were lost, and which let a job down.

The rule: a tasktracker is set aside for one client only, since what it lacks may be that client's import.
"""

_ASIDE_FOR = 600  # Heartbeats.
_MISSED_FOR = 3600


class Records:
    def __init__(self, heartbeat: float) -> None:
        self.heartbeat = heartbeat
        self._aside: dict[tuple[str, str], tuple[float, str]] = {}  # By client and tracker: when, and why.
        self._lost: dict[str, float] = {}  # By host.

    def set_aside(self, client: str, reasons: dict[str, str], now: float) -> None:
        for tracker, why in reasons.items():
            self._aside.setdefault((client, tracker), (now, why))

    def aside_for(self, client: str | None, now: float) -> dict[str, str]:
        """The tasktrackers that are set aside for a client, or for any, with the reasons."""
        since = now - _ASIDE_FOR * self.heartbeat
        self._aside = {key: entry for key, entry in self._aside.items() if entry[0] > since}
        return {tracker: why for (whose, tracker), (_, why) in self._aside.items() if client in (None, whose)}

    def lost(self, host: str, now: float) -> None:
        self._lost[host] = now

    def joined(self, host: str) -> None:
        self._lost.pop(host, None)

    def missing(self, now: float) -> list[str]:
        self._lost = {host: at for host, at in self._lost.items() if now - at < _MISSED_FOR * self.heartbeat}
        return list(self._lost)
