"""Network namespaces as hosts on one bridge. The bridge is in a namespace too, so no packet can leave."""

import ctypes
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from tests.postgres import PostgresServer

SUBNET = "10.77.0"
CLONE_NEWNET = 0x40000000


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True, capture_output=True, timeout=60)


class Hosts:
    def __init__(self):
        self.addresses = {}
        self._stem = f"netgame-{uuid4().hex[:8]}"
        self._made = []

    def __enter__(self):
        try:
            self._add("switch")
        except (OSError, subprocess.CalledProcessError):
            pytest.skip("cannot make network namespaces; that needs Linux, root and iproute2")
        return self

    def __exit__(self, *exception):
        for namespace in self._made:
            subprocess.run(["ip", "netns", "delete", namespace], timeout=60)

    def connect(self, *hosts):
        self._ip("switch", "link add lan up type bridge")
        for number, host in enumerate(hosts, 1):
            self.addresses[host] = f"{SUBNET}.{number}"
            self._add(host)
            self._ip("switch", f"link add {host} type veth peer name eth0 netns {self._stem}-{host}")
            self._ip("switch", f"link set {host} master lan up")
            self._ip(host, f"address add {self.addresses[host]}/24 dev eth0")
            self._ip(host, "link set eth0 up")
            self._ip(host, "link set lo up")

    def unplug(self, host):
        """The host keeps its carrier, so nobody is told: its packets only stop arriving."""
        self._ip("switch", f"link set {host} nomaster")

    def plug(self, host):
        self._ip("switch", f"link set {host} master lan")

    def on(self, host):
        """What to put before a command."""
        return ["ip", "netns", "exec", f"{self._stem}-{host}"]

    def thread(self, host):
        """An executor whose sockets are on that host."""

        def enter():
            with open(f"/run/netns/{self._stem}-{host}") as namespace:
                if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET):
                    raise OSError(ctypes.get_errno(), "setns")

        return ThreadPoolExecutor(1, initializer=enter)

    def _add(self, host):
        ip("netns", "add", f"{self._stem}-{host}")
        self._made.append(f"{self._stem}-{host}")

    def _ip(self, host, command):
        ip("-n", f"{self._stem}-{host}", *command.split())


class PostgresOnHost(PostgresServer):
    def __init__(self, programs, folder, hosts, host):
        self._prefix = [*hosts.on(host), shutil.which("setpriv"), "--reuid=postgres"]
        super().__init__(programs, folder)
        self.host = hosts.addresses[host]
        with (folder / "data" / "pg_hba.conf").open("a") as rules:
            rules.write(f"host all all {SUBNET}.0/24 trust\n")
        # Only its processes crash here, never the machine, and a sync would make recovery take seconds.
        (folder / "data" / "postgresql.auto.conf").write_text("fsync = off\n")

    def _run(self, program, *args):
        subprocess.run(
            [*self._prefix, self.programs / program, *args],
            env={"PGDATA": str(self.folder / "data"), "PATH": os.environ["PATH"]},
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            timeout=60,
            check=True,
        )
