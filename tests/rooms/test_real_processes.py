"""Rooms on `netgame serve` and `netgame up`, with polled clients."""

import os
import re
import signal
import sys
from contextlib import ExitStack

import pytest
import yaml
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from netgame import Client, Matchmaker, Message, Rooms, events, u8
from tests.cli.test_up import pidsIn
from tests.processes import NETGAME, freeAddress, freePort, waitFor
from tests.rooms.arena import Arena, Steer

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses signals")

GAME = f"{__name__}:Mine"
KEY = b"k" * 32
DOOMED = f"""
import sys, time
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from netgame import Client
from {__name__} import Mine, Steer

client = Client(Mine, sys.argv[1], "ben", key=Ed25519PrivateKey.from_private_bytes({KEY}))
client.joinRoom(sys.argv[2])
client.setInput(Steer(1))
for _ in range(9000):
    client.poll()
    time.sleep(0.01)
"""


class Dig(Message):
    """Adds one to the player's gold."""

    saves: bool


class Gold(Message):
    amount: u8


class Impatient(Matchmaker):
    """Opens a room for one, who would wait for ever under the default rule."""

    def chooseTickets(self, ticket, others):
        print(f"matched in {os.getpid()}", flush=True)
        return []


class Mine(Arena):
    rooms = {"duel": Rooms(size=2, holdSeconds=300), "solo": Rooms(size=4, matchmaker=Impatient)}
    messages = [*Arena.messages, Dig, Gold]

    def silent(self, player):
        print(f"{player.name} is silent", flush=True)

    def enteredMenu(self, player):
        player.send(Gold(player.data.get("gold", 0)))

    async def onDig(self, player, dig):
        player.data["gold"] = player.data.get("gold", 0) + 1
        if dig.saves:
            await self.world.saveTogether(player)
        player.send(Gold(player.data["gold"]))


class Site:
    """A server or a cluster in the test's folder, and its clients. Nothing is saved by the clock."""

    def __init__(self, processes, stack):
        self.processes, self.stack, self.port, self.heard = processes, stack, freePort(), {}
        self.address = f"127.0.0.1:{self.port}"

    def serve(self, *options):
        self.server = self.processes.start(*NETGAME, "serve", GAME, "--port", self.port, *options)
        self.server.says("listens on")

    def up(self):
        config = {
            "game": GAME,
            "autosave": 3600,
            "zeus": {"address": freeAddress()},
            "shards": {name: {"address": freeAddress(), "rooms": 10} for name in ("alice", "bob")},
            "proxies": {"gate": {"address": self.address}},
        }
        (self.processes.folder / "cluster.yaml").write_text(yaml.safe_dump(config))
        self.server = self.processes.start(*NETGAME, "up")
        self.stack.callback(self.server.stop)
        self.server.says("(?m)^Ready: ")

    def join(self, name, key=None):
        client = Client(Mine, self.address, name, key=key or Ed25519PrivateKey.generate())
        self.heard[client] = []
        client.factory.listeners.append(self.heard[client].append)
        self.until(lambda: client.inGame)
        return client

    def close(self):
        for client in self.heard:
            client.close()

    def until(self, condition):
        return waitFor(condition, *self.heard)

    def next(self, client, kind):
        """The first such event that has not been asked for yet."""
        event = self.until(lambda: [each for each in self.heard[client] if isinstance(each, kind)])[0]
        self.heard[client].remove(event)
        return event

    def command(self, *arguments):
        return self.processes.start(*NETGAME, *arguments)

    def outputOf(self, command):
        self.until(lambda: command.poll() is not None)
        assert command.returncode == 0, command.output
        return command.output

    def shardOf(self, row):
        """From the row of `netgame status` that the pattern matches."""
        assert (found := re.search(row, output := self.outputOf(self.command("status")))), output
        return found[1]


@pytest.fixture
def site(processes):
    with ExitStack() as stack:
        site = Site(processes, stack)
        yield site
        site.close()


@pytest.mark.parametrize("how", ["alone", "with a store", "cluster"])
def test_killed_client_returns_to_its_seat_in_a_private_room(site, how):
    site.up() if how == "cluster" else site.serve(*["--store", "mine.db"] * (how != "alone"))
    ann = site.join("ann")
    ann.createRoom("duel", private=True)
    code = site.next(ann, events.RoomEntered).code
    ann.listRooms("duel")
    assert site.next(ann, events.RoomList).rooms == []

    doomed = site.processes.start(sys.executable, "-c", DOOMED, site.address, code.lower())
    [seen] = site.until(lambda: [each for each in ann.players if each.state.x > 3])
    doomed.stop(signal.SIGKILL)
    site.until(lambda: "ben is silent" in site.server.output)
    ann.setInput(Steer(-1))
    ben = site.join("ben", Ed25519PrivateKey.from_private_bytes(KEY))

    assert site.next(ben, events.RoomEntered).code == code
    assert site.until(lambda: ben.avatar).state.x >= seen.state.x and ben.me.id == seen.id
    site.until(lambda: [each for each in ben.players if each.name == "ann" and each.state.x < 0])
    assert not [each for each in site.heard[ann] if isinstance(each, events.PlayerLeft)]


def test_matchmaker_runs_in_zeus_and_a_killed_shard_sends_its_players_to_the_menu(site):
    site.up()
    ann, pids = site.join("ann"), pidsIn(site.server.output)
    assert site.next(ann, Gold).amount == 0
    ann.quickMatch("solo")
    code = site.next(ann, events.RoomEntered).code
    assert int(site.server.says(r"matched in (\d+)")[1]) == pids["zeus"]
    for saves, amount in ((True, 1), (False, 2)):
        ann.send(Dig(saves))
        assert site.next(ann, Gold).amount == amount

    shard = site.shardOf(rf"{code} +solo +(\w+) +1 of 4 +0 +listed")
    os.kill(pids[shard], signal.SIGKILL)

    left = site.next(ann, events.RoomLeft)
    assert (left.code, "server was lost" in left.reason) == (code, True)
    assert site.next(ann, Gold).amount == 1 and ann.inMenu
    assert not [each for each in site.heard[ann] if isinstance(each, events.Disconnected)]


def test_drain_waits_for_a_room_until_its_deadline_and_then_closes_it_with_a_save(site):
    site.up()
    ann = site.join("ann")
    ann.createRoom("duel")
    code = site.next(ann, events.RoomEntered).code
    shard = site.shardOf(rf"{code} +duel +(\w+) +1 of 2 +0 +listed")

    patient = site.command("drain", shard, "--timeout", 0.1)
    site.until(lambda: "1 left" in patient.output)
    ann.setInput(Steer(1))
    site.until(lambda: ann.avatar.state.x > 15)
    ann.send(Dig(False))
    assert [site.next(ann, Gold).amount for _ in range(2)] == [0, 1]
    assert ann.room.code == code and patient.poll() is None
    patient.stop(signal.SIGINT)

    assert "is empty" in site.outputOf(site.command("drain", shard, "--room-seconds", 0.2))
    assert site.next(ann, events.RoomLeft).reason == "The room's server is closing."
    assert site.next(ann, Gold).amount == 1 and ann.inMenu
