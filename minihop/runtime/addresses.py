"""Finds the addresses by which other hosts can reach this one.

The rule: a host's name is never resolved for that, since many resolve their own to 127.0.1.1.
"""

import ipaddress
import re
import socket

lazy import psutil

from minihop.errors import MinihopError

EVERYWHERE = "0.0.0.0"


def parse(address: str) -> tuple[str, int]:
    """Read HOST, HOST:PORT or :PORT. What is left out is "" or 0."""
    match = re.fullmatch(r"(?:\[([\w:.%]+)\]|([\w.*-]*))(?::(\d{1,5}))?", address.removeprefix("tcp://"))
    if not match or int(match[3] or 0) > 65535:
        raise MinihopError(f"{address} is not an address such as 10.0.0.5, 10.0.0.5:7400 or :7400")
    return EVERYWHERE if match[2] == "*" else match[1] or match[2], int(match[3] or 0)


def to_bind(host: str) -> str:
    """The interface that a name stands for. One that is not "localhost" and yet means it stands for all."""
    try:
        found = sorted(socket.getaddrinfo(host, None, type=socket.SOCK_STREAM))[0][4][0]
    except socket.gaierror as error:
        raise MinihopError(f"cannot find the host {host}: {error.strerror}") from None
    return EVERYWHERE if found == "127.0.1.1" != host else str(found)


def toward(host: str, port: int) -> str:
    """This host's address on the route to another. No packet is sent."""
    family, kind, _, _, address = sorted(socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM))[0]
    with socket.socket(family, kind) as probe:
        probe.connect(address)
        return str(probe.getsockname()[0])


def own() -> list[str]:
    """The IPv4 addresses of this host's interfaces, without loopback unless there is nothing else."""
    up = {name for name, status in psutil.net_if_stats().items() if status.isup}
    found = [
        entry.address
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if name in up and entry.family == socket.AF_INET
    ]
    return [address for address in found if not ipaddress.ip_address(address).is_loopback] or ["127.0.0.1"]
