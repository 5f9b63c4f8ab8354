"""Real processes for a test, each with a log, and a small cluster of them on loopback."""

import http.client
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from random import SystemRandom
from typing import NamedTuple

import yaml

GAME = "tests.deployment.market:Market"
DEADLINE_SECONDS = 90
TWISTD = [sys.executable, "-c", "from twisted.scripts.twistd import run; run()", "-n"]
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2]), "COLUMNS": "160"}


class Response(NamedTuple):
    code: int
    headers: http.client.HTTPMessage
    text: str


def get(address, path, headers=None, method="GET"):
    with closing(http.client.HTTPConnection(address, timeout=30)) as connection:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read().decode())


def freeAddresses(*names):
    """From below the range in which the system picks, so that no outgoing connection takes one meanwhile."""
    free = filter(_isFree, SystemRandom().sample(range(10_000, 25_000), 1000))
    return {name: f"127.0.0.1:{next(free)}" for name in names}


def _isFree(port):
    with suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False


class Processes:
    def __init__(self, folder):
        self.folder = folder
        self.running = {}

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self.running.values():
            process.kill()
            process.wait()

    def start(self, name, command, folder=None):
        with (self.folder / f"{name}.log").open("a") as log:
            self.running[name] = subprocess.Popen(
                command, cwd=folder or self.folder, env=ENVIRONMENT, stdout=log, stderr=log
            )
        return self.running[name]

    def startBots(self, plans, name="bots", prefix=()):
        """`plans` gives each bot's name its proxy's address and its plan."""
        self.start(name, [*prefix, sys.executable, "-m", "tests.deployment.market", json.dumps(plans)])

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def botEvents(self, name="bots"):
        return sorted(tuple(json.loads(line)) for line in self.log(name).split("\n")[:-1])

    def netgame(self, *arguments, prefix=(), folder=None):
        return subprocess.run(
            [*prefix, sys.executable, "-m", "netgame", *arguments],
            cwd=folder or self.folder,
            env=ENVIRONMENT,
            capture_output=True,
            text=True,
            timeout=DEADLINE_SECONDS,
        )

    def waitUntil(self, condition, pause=0.05):
        """Return the first true result. A server that is not listening yet counts as false."""
        deadline = time.monotonic() + DEADLINE_SECONDS
        while time.monotonic() < deadline:
            with suppress(ConnectionError):
                if result := condition():
                    return result
            time.sleep(pause)
        tails = [f"--- {name}\n{self.log(name)[-2000:]}" for name in self.running]
        raise AssertionError("\n".join([f"still waiting after {DEADLINE_SECONDS} s", *tails]))


class LoopbackCluster(Processes):
    """Zeus, alice west of x = 0, bob east of it, and gate. `pages` has the status address of each."""

    def __init__(self, folder):
        super().__init__(folder)
        names = "zeus", "alice", "bob", "gate", "spare"
        free = freeAddresses(*names, *(f"{name} page" for name in names))
        self.sites = {name: {"address": free[name], "status": free[f"{name} page"]} for name in names}
        self.pages = {name: site["status"] for name, site in self.sites.items()}
        self.gate = free["gate"]
        self.document = {
            "game": GAME,
            "zeus": self.sites["zeus"],
            "worlds": {"town": {}},
            "spawn": {"world": "town", "x": -12},
            "shards": {
                "alice": self.sites["alice"] | {"region": {"world": "town", "x": [None, 0]}},
                "bob": self.sites["bob"] | {"region": {"world": "town", "x": [0, None]}},
            },
            "portals": [{"from": {"world": "town", "x": [50, 60], "y": [0, 9]}, "to": {"world": "town"}}],
            "proxies": {"gate": self.sites["gate"]},
        }

    def writeConfig(self, document):
        (self.folder / "cluster.yaml").write_text(yaml.safe_dump(document, sort_keys=False))

    def startServers(self, *names):
        for name in names:
            plugin = ["ex0proxy" if name == "gate" else "ex0server", "--name", name]
            self.start(name, TWISTD + (["zeus"] if name == "zeus" else plugin))
        for name in names:
            self.waitUntil(lambda name=name: get(self.pages[name], "/healthz").code == 200)

    def open(self, plans):
        self.writeConfig(self.document)
        self.startServers("zeus", "alice", "bob", "gate")
        self.startBots({name: (self.gate, plan) for name, plan in plans.items()})
        self.waitUntil(lambda: len(self.botEvents()) == len(plans) == self.status("gate")["players"])

    def status(self, name="zeus"):
        return json.loads(get(self.pages[name], "/status.json").text)
