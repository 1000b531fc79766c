"""Chooses where the jobtracker listens.

The rule: where ssh reached its host, since that address is known to work. Once chosen, it never moves.
"""

import ipaddress

from minihop.errors import MinihopError
from minihop.launch.record import Record
from minihop.runtime import addresses
from minihop.runtime.connection import bracketed


def choose_bind(record: Record, wish: str, reached_at: dict[str, str]) -> str:
    """`wish` is what --bind says, and `reached_at` has the address of each login."""
    first = record.jobtracker.login
    afar = [login for login, address in reached_at.items() if login != first and not _is_loopback(address)]
    host, port = addresses.parse(wish)
    if record.connection:
        old_host, old_port = addresses.parse(record.jobtracker.options["bind"])[0], record.connection.port
        if host not in ("", old_host) or port not in (0, old_port):
            raise MinihopError(f"to move the jobtracker from {old_host}:{old_port}, run `minihop down` first")
        host, port = old_host, old_port
    elif not host:
        if not (host := reached_at[first]):
            raise MinihopError(f"ssh does not say at which address it reached {first}; give --bind HOST")
        if _is_loopback(host):  # As in `minihop up localhost node2`.
            host = addresses.EVERYWHERE if afar else "127.0.0.1"
    if afar and _is_loopback(host):
        remedy = "run `minihop down`, then name all the hosts" if record.connection else "change --bind"
        raise MinihopError(f"{afar[0]} cannot reach a jobtracker that listens on {host}; {remedy}")
    return f"{bracketed(host)}:{port}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
