"""A cluster on nine hosts, each holding only the files that docs/deployment.md gives it."""

import json
import re
import shutil
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from tests.deployment.clusters import GAME, MarketProcesses, get
from tests.deployment.hosts import Hosts, PostgresOnHost
from tests.deployment.market import COINS
from tests.postgres import postgresPrograms
from tests.processes import TWISTD

ZEUSES, SHARDS, PROXIES = ("zeus1", "zeus2"), ("alice", "bob", "carol"), ("gate1", "gate2")
PLANS = {"West 1": "stand", "West 2": "stand", "East 1": "east", "East 2": "east"}
PLANS |= {f"Pacer {number}": "pace" for number in range(4)}
PORT, STATUS_PORT = 25000, 25080


class Deployment(MarketProcesses):
    pause = 0.25

    def __init__(self, folder, hosts, database, outsider):
        super().__init__(folder)
        self.hosts, self.database, self._outsider = hosts, database, outsider
        self._url = database.newDatabase()

    def open(self):
        self._install("zeus1")
        self._startServer("zeus1")
        self.waitUntil(lambda: "This Zeus is active" in self.log("zeus1"))
        self._token = (self.folder / "zeus1" / "secrets" / "status.token").read_text().strip()
        self._install("zeus2", *SHARDS, *PROXIES, "operator", "zeus.crt", "zeus.key", "status.token")
        self._install("outside", "operator", "zeus.crt")
        for name in (*SHARDS, *PROXIES):
            self._install(name, name, "zeus.crt", "status.token")
        for name in ("zeus2", *SHARDS, *PROXIES):
            self._startServer(name)
        self.waitUntil(lambda: all(self.page(name, "/healthz").code == 200 for name in (*SHARDS, *PROXIES)))
        plans = {name: (self._at(PROXIES[i % 2]), plan) for i, (name, plan) in enumerate(PLANS.items())}
        self.startBots(plans, prefix=self.hosts.on("outside"))

    def page(self, host, path, withToken=True):
        headers = {"Authorization": f"Bearer {self._token}"} if withToken else {}
        return self._outsider.submit(get, self._at(host, STATUS_PORT), path, headers).result()

    def status(self, host):
        return json.loads(self.page(host, "/status.json").text)

    def records(self):
        """Each player's owner and data, at one instant."""
        import psycopg

        def read():
            with psycopg.connect(self._url, connect_timeout=30) as connection:
                query = "SELECT name, owner, data FROM netgame_records NATURAL JOIN netgame_data"
                return connection.execute(query).fetchall()

        rows = self._outsider.submit(read).result()
        return {name: (owner, json.loads(data)) for name, owner, data in rows if name in PLANS}

    def owners(self, kind):
        return {owner for name, (owner, _) in self.records().items() if name.startswith(kind)}

    def acknowledged(self, *shards):
        return [payment for shard in shards for payment in re.findall(r"Paid (\w{32})", self.log(shard))]

    def waitForPlay(self, zeus, west, east):
        """Until players have crossed both ways, and both shards have had a payment stored, from now on."""
        self.waitUntil(lambda: self.status(zeus)["active"])
        earlier = {each["id"] for each in self.status(zeus)["transfers"]}
        paid = {shard: len(self.acknowledged(shard)) for shard in (west, east)}

        def routes():
            new = [each for each in self.status(zeus)["transfers"] if each["id"] not in earlier]
            return {(each["source"], each["target"]) for each in new if each["reason"] is None}

        self.waitUntil(lambda: routes() >= {(west, east), (east, west)})
        self.waitUntil(lambda: all(len(self.acknowledged(shard)) > count for shard, count in paid.items()))

    def checkPromise(self):
        acknowledged = self.acknowledged(*SHARDS)
        data = [each for _, each in self.records().values()]
        payments = Counter(payment for each in data for payment in each["payments"])
        coins = sorted(coin for each in data for coin in each["coins"])
        assert coins == sorted(f"{name} {number}" for name in PLANS for number in range(COINS))
        assert set(acknowledged) <= set(payments), "an acknowledged save was rolled back"
        assert set(payments.values()) == {2}, "a payment was stored for one side only"
        assert self.botEvents() == sorted((name, "entered") for name in PLANS)

    def _at(self, host, port=PORT):
        return f"{self.hosts.addresses[host]}:{port}"

    def _install(self, host, *secrets):
        def site(name, **more):
            return {"address": self._at(name), "status": self._at(name, STATUS_PORT), **more}

        west, east = {"world": "town", "x": [None, 0]}, {"world": "town", "x": [0, None]}
        document = {
            "game": GAME,
            "autosave": 1,
            "zeus": {key: [site(name)[key] for name in ZEUSES] for key in ("address", "status")},
            "worlds": {"town": {}},
            "spawn": {"world": "town", "x": -12},
            "shards": {name: site(name, region=west if name == "alice" else east) for name in SHARDS},
            "proxies": {name: site(name) for name in PROXIES},
        }
        document["zeus"]["store"] = self._url
        (self.folder / host / "secrets").mkdir(parents=True)
        (self.folder / host / "cluster.yaml").write_text(yaml.safe_dump(document))
        for name in secrets:
            shutil.copy(self.folder / "zeus1" / "secrets" / name, self.folder / host / "secrets")

    def _startServer(self, name):
        plugin = "ex0server" if name in SHARDS else "ex0proxy"
        arguments = ["zeus", "--address", self._at(name)] if name in ZEUSES else [plugin, "--name", name]
        self.start(*self.hosts.on(name), TWISTD, "-n", *arguments, name=name, folder=self.folder / name)


@pytest.fixture
def cluster(tmp_path):
    with ExitStack() as stack:
        hosts = stack.enter_context(Hosts())
        programs = postgresPrograms()
        hosts.connect(*ZEUSES, "database", *SHARDS, *PROXIES, "outside")
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="netgame-postgres-")))
        database = PostgresOnHost(programs, folder, hosts, "database")
        database.start()
        stack.callback(database.stop, "immediate")
        outsider = stack.enter_context(hosts.thread("outside"))
        deployment = stack.enter_context(Deployment(tmp_path, hosts, database, outsider))
        deployment.open()
        yield deployment


@pytest.mark.long
def test_nobody_and_nothing_is_lost_with_the_database_a_zeus_or_a_shard(cluster):
    hosts = cluster.hosts
    cluster.waitUntil(lambda: sum("coins" in data for _, data in cluster.records().values()) == len(PLANS))
    cluster.waitForPlay("zeus1", "alice", "bob")
    cluster.checkPromise()
    assert all("(TLS)" in cluster.log(name) for name in ZEUSES)
    assert cluster.page("zeus2", "/healthz").text.startswith("standby")
    for name in ("zeus1", "alice", "gate1"):
        assert cluster.page(name, "/metrics", withToken=False).code == 401

    # PostgreSQL crashes and comes back.
    cluster.database.crashAndRestart()
    cluster.waitUntil(lambda: "the store failed" in cluster.log("zeus1"))
    active = cluster.waitUntil(
        lambda: next((each for each in ZEUSES if cluster.status(each)["active"]), None)
    )
    cluster.waitForPlay(active, "alice", "bob")
    cluster.checkPromise()

    # The active Zeus's host vanishes, without closing a connection.
    (heir,) = set(ZEUSES) - {active}
    hosts.unplug(active)
    cluster.running[active].kill()
    cluster.waitForPlay(heir, "alice", "bob")
    cluster.checkPromise()

    # Bob is cut off, and goes on trading the coins of players who by then are on his spare.
    cluster.waitUntil(lambda: cluster.owners("East") == {"bob"})
    hosts.unplug("bob")
    cluster.waitUntil(lambda: cluster.owners("East") == {"carol"})
    cluster.waitForPlay(heir, "alice", "carol")
    cluster.checkPromise()

    # He comes back with those saves, which must be refused.
    hosts.plug("bob")
    cluster.waitForPlay(heir, "alice", "bob")
    cluster.waitUntil(lambda: sum(cluster.status(name)["players"] for name in SHARDS) == len(PLANS))
    cluster.checkPromise()
    assert cluster.owners("East") == {"carol"}
    cluster.running[heir].says("Refused bob's save")

    shown = cluster.netgame("status", "--json", prefix=hosts.on("outside"), folder=cluster.folder / "outside")
    assert all(server["online"] for server in json.loads(shown.stdout)["servers"])
