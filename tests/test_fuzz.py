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
    Rooms,
    Rounded,
    Thing,
    angle,
    axis,
    events,
    f32,
    playerId,
    u16,
)
from netgame.protocol.rooms import AskLobby, LobbyState, PartySaid, RoomsListed
from netgame.protocol.v3 import EnterWorld
from netgame.testing import Network, SimulatedCluster, SimulatedServer
from netgame.transport.channel import Channel
from netgame.transport.cipher import DatagramCipher
from netgame.transport.tcpudp import TcpUdpChannel
from netgame.transport.tls import TlsStream

SECONDS = float(os.environ.get("FUZZ_SECONDS", 0))
EDGES = b"\0", b"\1", b"\x7f", b"\x80", b"\xff", b"\xff" * 5, b"\0" * 4, b"\x7f\xc0\0\0", b"\x7f\x80\0\0"
RARE = {each.TYPE for each in (AskLobby, PartySaid, RoomsListed)}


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


class Stakes(Record):
    kind: Kind = Kind.RED
    notes: list[str] = []


class Fair(Game[Steer, Spot]):
    rooms = {"tent": Rooms(3, least=1, waitSeconds=0, options=Stakes, holdSeconds=2)}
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
            elif dice.random() < 0.01:
                world.openRoom("tent", player)

    def onGift(self, player, gift):
        self.world.send(gift)
        if self.world.isMenu and self.world.random.random() < 0.03:
            player.sendToWorld()

    onSpark = onGift


class Foyer(Fair):
    menu = True


class Fairgoer(GameClientProtocol):
    def wander(self, dice, others):
        room = dice.choice([each.room.code for each in others if each.room] or ["NONE"])
        party = dice.choice([each.party.code for each in others if each.party] or ["NONE"])
        dice.choice(
            [
                lambda: self.quickMatch("tent", Stakes(Kind.BLUE, ["a"])),
                lambda: self.createRoom("tent", private=dice.random() < 0.3),
                lambda: self.joinRoom(room, watch=dice.random() < 0.3),
                lambda: self.listRooms("tent"),
                lambda: self.joinParty(party),
                lambda: self.sayToParty("hello"),
                self.createParty,
                dice.choice([self.leaveRoom, self.leaveParty, self.cancelSearch]),
            ]
        )()
        self.send(Gift(self.me.id, {}))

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
        self.count, self.corpus, self.isOn, self.kinds = 0, {}, False, set()

    def __call__(self, data, chance):
        """Now and then one of an earlier packet instead, so that packets also come out of turn."""
        dice = self.dice
        self.corpus[data[:1]] = data
        if not (self.isOn and data and dice.random() < chance):
            return data
        self.count += 1
        self.kinds.add(data[0])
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
        reliable(channel, mutate(packet, 0.3 if packet[0] in RARE else 0.1) if isTarget(channel) else packet)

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


ROOM_PACKETS = {toClient: (EnterWorld, LobbyState, RoomsListed, PartySaid), toServer: (AskLobby,)}


@pytest.mark.parametrize("target", [toClient, toServer, transport])
def test_no_mutation_causes_an_error_or_harms_a_later_player(monkeypatch, loggedErrors, target):
    mutate, deadline = Mutator(), time.monotonic() + SECONDS
    wanted = {each.TYPE for each in ROOM_PACKETS.get(target, ())}
    target(monkeypatch, mutate)
    for seed in count():
        mutate.dice, mutate.corpus, mutate.isOn = random.Random(seed), {}, False
        server = (SimulatedCluster if seed % 2 else SimulatedServer)(
            Network(seed), [Fair, Foyer][seed // 2 % 2]
        )
        players = []
        for name in "abcd":
            mutate.isOn = name > "a"
            players.append(server.connect(name, ip="127.0.0.9", protocol=Fairgoer, patient=True))
            for _ in range(8):
                server.advance(0.25)
                for each in [each for each in players if each.inGame]:
                    each.wander(mutate.dice, players)
        players[-1].leave()
        mutate.isOn = False

        honest = server.join("honest")
        honest.createRoom("tent")
        server.runUntil(lambda: honest.received(events.RoomEntered))  # noqa: B023
        assert loggedErrors == [], f"with seed {seed}"
        if seed >= (3 if wanted <= mutate.kinds else 20) and time.monotonic() > deadline:
            break
    print(f"{mutate.count:,} mutations in {seed + 1} runs")
    assert mutate.count > 500 and wanted <= mutate.kinds
