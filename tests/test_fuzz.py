"""Version 3's parsers, fed mutations of a real game's packets. FUZZ_SECONDS makes each run that long."""

import os
import random
import time
from enum import Enum
from itertools import count
from typing import Annotated

import pytest

from netgame import (
    Game,
    GameClientProtocol,
    Location,
    Message,
    Private,
    Record,
    Rounded,
    Thing,
    angle,
    axis,
    f32,
    playerId,
    u16,
)
from netgame.testing import Network, SimulatedCluster, SimulatedServer
from netgame.transport.channel import Channel
from netgame.transport.cipher import DatagramCipher
from netgame.transport.tcpudp import TcpUdpChannel
from netgame.transport.tls import TlsStream

SECONDS = float(os.environ.get("FUZZ_SECONDS", 0))
EDGES = b"\0", b"\1", b"\x7f", b"\x80", b"\xff", b"\xff" * 5, b"\0" * 4, b"\x7f\xc0\0\0", b"\x7f\x80\0\0"


class Kind(Enum):
    RED = 1
    BLUE = 2


class Steer(Record):
    dx: axis = 0
    facing: angle = 0.0


class Spot(Record):
    x: Annotated[f32, Rounded(1 / 8)]
    y: f32
    gold: Private[u16] = 0


class Crate(Thing):
    x: f32
    kinds: dict[str, list[Kind | None]] = {}
    code: Private[str] = ""


class Gift(Message):
    to: playerId
    parts: dict[str, list[Steer]]


class Spark(Message, reliable=False, drawn=True):
    size: f32
    label: str


class Fair(Game[Steer, Spot]):
    teams, things, messages = ["red", "blue"], [Crate], [Gift, Spark]

    def step(self, spot, steer, world):
        return Spot(spot.x + steer.dx, spot.y)

    def tick(self, world):
        dice = world.random
        for crate in world.all(Crate):
            crate.x += dice.random() < 0.3
            if dice.random() < 0.1:
                world.remove(crate)
        for player in world.playing:
            world.add(Crate(0, {"a": [Kind.RED, None]}, "x" * dice.choice([1, 900])), player)
            if dice.random() < 0.1:
                player.name = dice.choice("abc")
                player.sendTo(Location(world.name, dice.choice([-50, 50])))

    def onGift(self, player, gift):
        self.world.send(gift)

    onSpark = onGift


class Fairgoer(GameClientProtocol):
    def tick(self):
        self.drawn = self.players, self.things
        self.send(Spark(1, "spark"))
        if self.world.tick % 5 == 0:
            self.send(Gift(self.me.id, {"a": [Steer(1)], "b": []}))
        if self.world.tick % 20 == 0:
            self.say("hello")
            self.joinTeam(self.world.tick // 20 % 2)


class Mutator:
    def __init__(self):
        self.count, self.corpus, self.isOn = 0, {}, False

    def __call__(self, data, chance):
        """Now and then one of an earlier packet instead, so that packets also come out of turn."""
        dice = self.dice
        self.corpus[data[:1]] = data
        if not (self.isOn and data and dice.random() < chance):
            return data
        self.count += 1
        changed = bytearray(dice.choice(list(self.corpus.values())) if dice.random() < 0.15 else data)
        for _ in range(dice.choice([0, 1, 1, 1, 2, 5])):
            at = dice.randrange(min(len(changed), dice.choice([16, 64, 10**6])) + 1)
            other = dice.choice(list(self.corpus.values()))[dice.randrange(8) :][: dice.randrange(40)]
            new = dice.choice([dice.randbytes(1), dice.choice(EDGES), dice.choice(EDGES), other, b""])
            changed[at : at + dice.choice([len(new), len(new), len(new), 0, 1, len(changed)])] = new
        return bytes(changed) or data


def mutatePackets(monkeypatch, mutate, isTarget):
    reliable, lossy = Channel.sendReliable, TcpUdpChannel.sendLossy

    def sendReliable(channel, packet):
        reliable(channel, mutate(packet, 0.1) if isTarget(channel) else packet)

    def sendLossy(channel, packet):
        for _ in range(3 if isTarget(channel) else 0):
            if (mutant := mutate(packet, 1)) is not packet:
                lossy(channel, mutant)
        lossy(channel, packet)

    monkeypatch.setattr(Channel, "sendReliable", sendReliable)
    monkeypatch.setattr(TcpUdpChannel, "sendLossy", sendLossy)


def toClient(monkeypatch, mutate):
    mutatePackets(monkeypatch, mutate, lambda channel: channel.host == "127.0.0.9")


def toServer(monkeypatch, mutate):
    mutatePackets(monkeypatch, mutate, lambda channel: channel.reactor.ip == "127.0.0.9")


def transport(monkeypatch, mutate):
    """Frames inside TLS, TLS's records, and sealed datagrams, in both directions."""
    encrypt, seal = TlsStream.encrypt, DatagramCipher.seal
    monkeypatch.setattr(
        TlsStream, "encrypt", lambda tls, data=b"": mutate(encrypt(tls, mutate(data, 0.03)), 0.03)
    )
    monkeypatch.setattr(DatagramCipher, "seal", lambda cipher, data: mutate(seal(cipher, data), 0.5))


@pytest.mark.parametrize("target", [toClient, toServer, transport])
def test_no_mutation_causes_an_error_or_harms_a_later_player(monkeypatch, loggedErrors, target):
    mutate, deadline = Mutator(), time.monotonic() + SECONDS
    target(monkeypatch, mutate)
    for seed in count():
        mutate.dice, mutate.corpus, mutate.isOn = random.Random(seed), {}, False
        server = (SimulatedCluster if seed % 2 else SimulatedServer)(Network(seed), Fair)
        for name in "abcd":
            mutate.isOn = name > "a"
            player = server.connect(name, ip="127.0.0.9", protocol=Fairgoer, patient=True)
            server.advance(2)
        player.leave()
        mutate.isOn = False

        assert server.join("honest").inGame
        assert loggedErrors == [], f"with seed {seed}"
        if seed >= 3 and time.monotonic() > deadline:
            break
    print(f"{mutate.count:,} mutations in {seed + 1} runs")
    assert mutate.count > 500
