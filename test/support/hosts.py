"""Small disks and separate hosts, made from Linux namespaces. They need root."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

ADDRESSES = ("192.0.2.1", "192.0.2.2")


def run(*command):
    subprocess.run([*map(str, command)], check=True, capture_output=True)


@contextmanager
def _held(kinds, setup):
    """Yield the id of a process that holds new namespaces, which end with it."""
    holder = subprocess.Popen(
        ["unshare", *kinds, "sh", "-c", f"{setup} && echo ready && exec cat"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    with holder:
        if not holder.stdout.readline():
            pytest.skip("namespaces cannot be made here; run as root")
        yield holder.pid


class SmallDisk:
    """A folder of a given size. Processes started with `prefix` see it at `folder`."""

    def __init__(self, folder, holder):
        self.folder, self.seen_from_here = folder, Path(f"/proc/{holder}/root{folder}")
        self.prefix = ["nsenter", "-t", holder, "-m", f"--wd={folder.parent}"]

    def fill(self, spare_bytes=0):
        free = os.statvfs(self.seen_from_here)
        (self.seen_from_here / "ballast").write_bytes(
            bytes(free.f_bavail * free.f_frsize - spare_bytes)
        )

    def make_room(self):
        (self.seen_from_here / "ballast").unlink()

    def copy_out(self, name):
        run(*self.prefix, "cp", "-r", self.folder / name, self.folder.parent)
        return self.folder.parent / name


@contextmanager
def small_disk(folder, size_mb):
    folder.mkdir()
    with _held(["-m"], f"mount -t tmpfs -o size={size_mb}m none '{folder}'") as holder:
        yield SmallDisk(folder, holder)


class TwoHosts:
    """Each has its own network and shared memory, and a cable that reaches only the other."""

    def __init__(self, holders):
        self._enter = [["nsenter", "-t", holder, "-n", "-m", "--wd=."] for holder in holders]
        run(
            *self._enter[0],
            "ip",
            "link",
            "add",
            "cable",
            "type",
            "veth",
            "peer",
            "name",
            "cable",
            "netns",
            holders[1],
        )
        for enter, address in zip(self._enter, ADDRESSES, strict=True):
            run(*enter, "ip", "address", "add", f"{address}/24", "dev", "cable")
            run(*enter, "ip", "link", "set", "cable", "up")
        self.prefixes = [
            [*enter, "env", f"ROS_STATIC_PEERS={peer}"]
            for enter, peer in zip(self._enter, ADDRESSES[::-1], strict=True)
        ]

    def set_link(self, state):
        run(*self._enter[0], "ip", "link", "set", "cable", state)


@contextmanager
def two_hosts():
    host = ["-n", "-m"], "ip link set lo up && mount -t tmpfs -o size=4g none /dev/shm"
    with _held(*host) as first, _held(*host) as second:
        yield TwoHosts([first, second])


@contextmanager
def own_network():
    """Yield the prefix of commands that can reach each other, and nothing else."""
    with _held(["-n"], "ip link set lo up") as holder:
        yield ["nsenter", "-t", holder, "-n"]
