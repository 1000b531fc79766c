"""Test hosts: network namespaces on a bridge of their own. Each has a private folder that no other sees."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
from daemons import kill_tree


def why_not():
    """Say why there can be no hosts here, or return None."""
    if sys.platform != "linux" or os.geteuid() != 0:
        return "making network namespaces needs root, on Linux"
    if missing := [tool for tool in ("ip", "tc", "unshare", "nsenter") if not shutil.which(tool)]:
        return f"making network namespaces needs {missing[0]}"
    if subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True).returncode:
        return "this system does not allow network namespaces"
    return None


class Host:
    """It lasts as long as a process that holds its namespaces, so a crash leaves no trace of it."""

    def __init__(self, name, private):
        self.name = name
        self.private = private
        self.address = None
        script = f"hostname {name} && ip link set lo up && mount -t tmpfs none {private} && echo && exec cat"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.holder = psutil.Popen(["unshare", "--net", "--mount", "--uts", "sh", "-c", script], **pipes)
        assert self.holder.stdout.readline(), f"the host {name} could not be made"
        self.words = ["nsenter", "--target", str(self.holder.pid), "--net", "--mount", "--uts", "--wd=."]

    def __iter__(self):
        """The words that run a command on it."""
        return iter(self.words)

    def run(self, *command, **options):
        options = {"check": True, "stdout": subprocess.PIPE, "text": True} | options
        return subprocess.run([*self, *map(str, command)], **options)

    def path(self, name=""):
        """How this process reaches what the host knows as `private / name`."""
        return Path(f"/proc/{self.holder.pid}/root{self.private}", name)

    def close(self):
        kill_tree(self.holder)
        self.holder.stdin.close()
        self.holder.stdout.close()


class Hosts:
    """Hosts at 10.0.0.1, 10.0.0.2 and so on. No route leads from them to anything else."""

    def __init__(self, *names):
        self._folder = tempfile.TemporaryDirectory(prefix="private-")
        self.private = Path(self._folder.name)
        self.switch = Host("switch", self.private)
        self.switch.run("sh", "-c", "ip link add bridge0 type bridge && ip link set bridge0 up")
        self.hosts = [Host(name, self.private) for name in names]
        for number, host in enumerate(self.hosts, 1):
            host.address = f"10.0.0.{number}"
            wire = f"ip link add name {host.name} type veth peer name eth0 netns {host.holder.pid}"
            self.switch.run("sh", "-c", f"{wire} && ip link set dev {host.name} master bridge0 up")
            host.run("sh", "-c", f"ip address add {host.address}/24 dev eth0 && ip link set eth0 up")

    def __iter__(self):
        return iter(self.hosts)

    def cut_off(self, host):
        """Packets vanish, and the host is not told."""
        self.switch.run("ip", "link", "set", "dev", host.name, "nomaster")

    def heal(self, host):
        self.switch.run("ip", "link", "set", "dev", host.name, "master", "bridge0")

    def throttle(self, host, rate):
        host.run(
            "tc",
            "qdisc",
            "add",
            "dev",
            "eth0",
            "root",
            "tbf",
            "rate",
            rate,
            "burst",
            "64kb",
            "latency",
            "50ms",
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for host in (*self.hosts, self.switch):
            host.close()
        self._folder.cleanup()
