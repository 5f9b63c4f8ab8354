"""The strict client logs every broken rule, which fails the test."""

import math
import random

import pytest

from netgame.ex0 import FORWARD, LAUNCHER, Ex0, Ex0Bot, Move
from netgame.testing import Network, SimulatedCluster, SimulatedServer
from tests.strict import RawClient, StrictClient


@pytest.mark.parametrize(
    "radius, roster, later",
    [(None, b"\3ann\2\3ben\2", []), (Ex0.viewRadius, b"\0\3ben\2", [(25, b"\0\3ann")])],
)
def test_the_join_is_the_originals_packet_for_packet(startServer, radius, roster, later):
    """But that with a radius the others come into sight only once the client has entered."""
    server = startServer(type("Mod", (Ex0,), {"viewRadius": radius}), maxPlayers=2)
    first = RawClient(server, "ann").climb(4)
    second = RawClient(server, "ben").climb(4)
    server.advance(0.1)
    second.process.kill()
    server.advance(0.5)

    assert second.frames == [(2, b"\1\1"), (5, b""), (20, b"arena"), (21, roster), (6, b""), *later]
    assert first.frames[5:] == [(25, b"\1\3ben"), (26, b"\1")]
    assert [data for data in first.datagrams if data[0] == 2][:2] == [b"\2\1\0\0", b"\2\2\0\0"]


def test_the_strict_client_can_fail(startServer, loggedErrors, monkeypatch):
    monkeypatch.setattr("netgame.server.v1.slots.LINGER_SECONDS", 0)
    server = startServer(Ex0)
    StrictClient(server).play()
    shooter = server.join()
    server.advance(2)
    shooter.fire(0)
    server.advance(0.2)
    shooter.leave()
    server.advance(1)
    assert "grenade in the air" in str(loggedErrors.pop())


def test_the_go_client_moves_in_its_second_life(startServer):
    server = startServer(Ex0)
    client = StrictClient(server, go=True).play()
    [player] = server.world.playing
    player.teleport(0, 0)
    client.move = Move(FORWARD, False, math.pi / 2)
    server.advance(2)
    assert client.spawns == 2 and player.state.x > 100


@pytest.mark.parametrize("kind", [SimulatedServer, SimulatedCluster])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.long
def test_nothing_breaks_under_random_joins_leaves_shots_deaths_and_crossings(loggedErrors, kind, seed):
    network, dice = Network(seed), random.Random(seed)
    server = (
        kind(network, Ex0, maxPlayers=8)
        if kind is SimulatedServer
        else kind(network, Ex0, {"max_players": 8})
    )
    originals = [
        StrictClient(server, f"o{n}", go=n == 0, latency=0.04, jitter=0.035, loss=0.02).play()
        for n in range(3)
    ]
    bots = []
    for step in range(400):
        server.advance(0.15)
        original, roll = dice.choice(originals), dice.random()
        original.fire(dice.uniform(0, 6))
        original.move = Move(
            FORWARD, False, math.copysign(math.pi / 2, math.sin(step / 8)) + dice.gauss(0, 0.1)
        )
        if roll < 0.15 and len(bots) < 5:
            bots.append(server.connect(protocol=Ex0Bot))
        elif roll < 0.2 and bots:
            bots.pop(dice.randrange(len(bots))).leave()
        elif roll < 0.3 and bots:
            dice.choice(bots).joinTeam(dice.choice([0, 1, None]))
        elif roll < 0.35 and bots and bots[0].inGame:
            bots[0].changeWeapon(LAUNCHER)
        elif roll < 0.4:
            original.sendFrame(27, bytes([dice.choice([0, 0, 1, 1, 2])]))
        elif roll < 0.5:
            original.sendFrame(10, b"hello")
        elif roll < 0.7 and (playing := dice.choice(server.servers()).world.playing):
            dice.choice(playing).teleport(dice.uniform(-30, 30), 0)

    for bot in bots:
        bot.factory.connection.shoots = False
        bot.leave()
    for original in originals:
        original.move = Move()
    server.advance(12)
    everyone = [player for each in server.servers() for player in each.world.players.values()]
    truth = sorted((p.name, 2 if p.team is None else p.team) for p in everyone)
    health = {p.name: p.world.game.soldier(p).health for p in everyone if p.team is not None}
    for original in originals:
        assert sorted((known.name.decode(), known.team) for known in original.known.values()) == truth
        assert {k.name.decode(): k.health for k in original.known.values() if k.team != 2} == health
        assert original.actions and {25, 26, 28, 40, 11} <= set(original.kinds)
    assert kind is SimulatedServer or server.zeus.transferOutcomes["COMMITTED"] > 30


@pytest.mark.long
def test_a_crowd_with_long_names_fits_its_packets_and_nobody_freezes(startServer):
    server = startServer(Ex0, maxPlayers=255)
    crowd = [RawClient(server, f"{number:032}") for number in range(254)]
    for step in (RawClient.request, lambda c: c.sendDatagram(b"\x64" + c.signature), RawClient.introduce):
        for client in crowd:
            client.dataReceived = client.datagramReceived = lambda data: None
            step(client)
        server.advance(0.01)
    for client in crowd:
        client.sendFrame(7)
        client.sendFrame(27, b"\0")

    client = StrictClient(server).play()
    server.advance(2)

    assert len(client.known) == 255
    silence = {id: client.process.seconds() - known.seenAt for id, known in client.known.items()}
    nearest = sorted(
        client.known, key=lambda id: math.dist(client.known[id].state[1:3], client.me.state[1:3])
    )
    assert max(silence.values()) < 1 and max(silence[id] for id in nearest[:10]) < 0.06
