"""The promise once more, with twistd, SQLite and signals. Nothing here depends on how fast anything is."""

import json
import signal
import sqlite3
import time
from contextlib import ExitStack, closing
from copy import deepcopy
from random import Random

import pytest
import yaml

from netgame import Client
from netgame.services.records import joinKey
from netgame.testing.trading import EAST, ITEMS_EACH, MARKET, WEST, Act, Deed, Go, Trading, miscount
from tests.processes import freeAddress, waitFor

PLUGINS = {"zeus": "zeus", "alice": "ex0server", "bob": "ex0server", "gate": "ex0proxy"}
TRADERS = 4


class Market:
    def __init__(self, folder, twistd, stack):
        config = deepcopy(MARKET)
        config["shards"] = {name: config["shards"][name] for name in ("alice", "bob")}
        config |= {"portals": [], "proxies": {"gate": {}}, "autosave": 0.2}
        for server in (config["zeus"], *config["shards"].values(), *config["proxies"].values()):
            server["address"] = freeAddress()
        (folder / "cluster.yaml").write_text(yaml.safe_dump(config))
        self.store, self.twistd, self.plugins = folder / "zeus.db", twistd, {}
        self.random, self.turn, self.nextTurnAt, self.records = Random(0), 0, 0, {}
        for name in PLUGINS:
            self.start(name)
        self.plugins["zeus"].says("This Zeus is active")
        for name in ("alice", "bob", "gate"):
            self.plugins[name].says("is linked to Zeus")
        address = config["proxies"]["gate"]["address"]
        self.clients = [stack.enter_context(Client(Trading, address, f"trader{n}")) for n in range(TRADERS)]

    def start(self, name):
        options = () if name == "zeus" else ("--name", name)
        self.plugins[name] = self.twistd(PLUGINS[name], "--config", "cluster.yaml", *options)

    def signal(self, name, number):
        self.plugins[name].send_signal(number)

    def read(self):
        """Check that the store holds each item once, and that no record has gone back."""
        with closing(sqlite3.connect(f"file:{self.store}?mode=ro", timeout=30, uri=True)) as store:
            query = "SELECT kind, key, epoch, counter, data FROM netgame_records NATURAL JOIN netgame_data"
            rows = store.execute(query).fetchall()
        records = {joinKey(kind, key): (*numbers, json.loads(data)) for kind, key, *numbers, data in rows}
        assert miscount({key: data for key, (_, _, data) in records.items()}) is None
        assert all(records[key][:2] >= before[:2] for key, before in self.records.items())
        self.records = records

    def play(self):
        if time.monotonic() >= self.nextTurnAt:
            self.nextTurnAt = time.monotonic() + 0.05
            self.turn += 1
            for client in self.clients:
                if client.inGame and client.me.state:
                    client.send(Act(self.random.choice(list(Deed)), self.turn))
                    client.setInput(Go(EAST if client.me.state.x < 0 else WEST))
            self.read()

    def playUntil(self, condition):
        waitFor(lambda: self.play() or condition(), *self.clients)

    def playUntilAllAreServed(self):
        """Until everyone has been given to a shard anew, and has then had a turn stored."""

        def stored(client):
            epoch, _, data = self.records.get(client.factory.uuid, (0, 0, {}))
            return epoch, data.get("turn", 0)

        turn, epochs = self.turn, {client: stored(client)[0] for client in self.clients}
        self.playUntil(lambda: all(stored(c)[0] > epochs[c] and stored(c)[1] > turn for c in self.clients))

    def playTurns(self, count):
        last = self.turn + count
        self.playUntil(lambda: self.turn >= last)


@pytest.fixture
def market(tmp_path, twistd):
    with ExitStack() as stack:
        yield Market(tmp_path, twistd, stack)


@pytest.mark.long
def test_items_are_conserved_while_real_processes_are_killed_paused_and_locked_out(market):
    market.playUntilAllAreServed()

    for name in PLUGINS:
        market.signal(name, signal.SIGSTOP)
        market.playTurns(6)
        market.signal(name, signal.SIGCONT)
        market.playTurns(2)
        market.plugins[name].stop(signal.SIGKILL)
        market.start(name)
        market.playUntilAllAreServed()

    with closing(sqlite3.connect(market.store, timeout=30)) as intruder:
        intruder.execute("BEGIN IMMEDIATE")
        market.playUntil(lambda: "the store failed: database is locked" in market.plugins["zeus"].output)
    market.playUntilAllAreServed()

    for name in ("alice", "bob"):
        market.plugins[name].stop(signal.SIGTERM)
    market.read()
    assert sum(len(data.get("items", ())) for _, _, data in market.records.values()) == TRADERS * ITEMS_EACH
