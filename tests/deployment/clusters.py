"""Real processes that play the market, and a small cluster of them on loopback."""

import http.client
import json
import sys
from contextlib import closing
from typing import NamedTuple

import yaml

from tests.processes import NETGAME, TWISTD, Processes, freeAddress, run

GAME = "tests.deployment.market:Market"


class Response(NamedTuple):
    code: int
    headers: http.client.HTTPMessage
    text: str


def get(address, path, headers=None, method="GET"):
    with closing(http.client.HTTPConnection(address, timeout=30)) as connection:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read().decode())


class MarketProcesses(Processes):
    def startBots(self, plans, prefix=()):
        """`plans` gives each bot's name its proxy's address and its plan."""
        self.start(*prefix, sys.executable, "-m", "tests.deployment.market", json.dumps(plans), name="bots")

    def botEvents(self):
        return sorted(tuple(json.loads(line)) for line in self.log("bots").split("\n")[:-1])

    def netgame(self, *arguments, prefix=(), folder=None):
        return run(*prefix, *NETGAME, *arguments, folder=folder or self.folder)


class LoopbackCluster(MarketProcesses):
    """Zeus, alice west of x = 0, bob east of it, and gate. `pages` has the status address of each."""

    def __init__(self, folder):
        super().__init__(folder)
        names = "zeus", "alice", "bob", "gate", "spare"
        self.sites = {name: {"address": freeAddress(), "status": freeAddress()} for name in names}
        self.pages = {name: site["status"] for name, site in self.sites.items()}
        self.gate = self.sites["gate"]["address"]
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
            self.start(TWISTD, "-n", *(["zeus"] if name == "zeus" else plugin), name=name)
        for name in names:
            self.waitUntil(lambda name=name: get(self.pages[name], "/healthz").code == 200)

    def open(self, plans):
        self.writeConfig(self.document)
        self.startServers("zeus", "alice", "bob", "gate")
        self.startBots({name: (self.gate, plan) for name, plan in plans.items()})
        self.waitUntil(lambda: len(self.botEvents()) == len(plans) == self.status("gate")["players"])

    def status(self, name="zeus"):
        return json.loads(get(self.pages[name], "/status.json").text)
