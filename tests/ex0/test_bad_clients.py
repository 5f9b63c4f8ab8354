"""Each of these runs against a lone server and through a proxy."""

import math
import struct

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from twisted.logger import capturedLogs

from netgame import events
from netgame.ex0 import FORWARD, Ex0, Move
from netgame.ex0.messages import WeaponAction
from netgame.frontend.table import MAX_JOINING
from netgame.testing import Network, SimulatedCluster, SimulatedServer
from tests.games import Letter, Yard
from tests.strict import RawClient, StrictClient

BAD_FLOATS = [math.nan, math.inf, -math.inf, 1e-42, 3e38, -3e38]


@pytest.fixture(params=[SimulatedServer, SimulatedCluster])
def server(request, network):
    return request.param(network, Ex0)


def seats(server):
    return {
        seat.player.name: seat.player for each in server.servers() for seat in each.simulation.roster.values()
    }


def doors(server):
    fronts = [*server.servers(), *getattr(server, "proxies", {}).values()]
    return sum(len(each.connections.open) for each in fronts)


def cheater(server):
    """An original client at the west end of a long corridor, which sends only what the test says."""
    client = StrictClient(server, "cheater").play()
    client.sending = False
    seats(server)["cheater"].teleport(-400, 0)
    server.advance(0.5)
    return client


def sendMoves(client, newest, count, facing=math.pi / 2, direction=FORWARD):
    move = struct.pack(">bBf", direction, 0, facing)
    client.sendDatagram(bytes([1, newest % 256, client.spawns, count - 1]) + move * count)


def test_extra_and_future_moves_give_no_extra_distance(server):
    client = cheater(server)
    for _ in range(60):
        for lead in (0, 5, 19, 60, 120):
            sendMoves(client, int(client.time * 20) + lead, 240)
        server.advance(0.05)
    assert 150 < seats(server)["cheater"].state.x + 400 <= 3.5 * 70


def test_moves_saved_up_are_no_teleport(server):
    client = cheater(server)
    server.advance(10)
    sendMoves(client, int(client.time * 20), 200)
    places = [-400]
    for _ in range(40):
        server.advance(0.05)
        places.append(seats(server)["cheater"].state.x)
    assert 30 < places[-1] + 400 <= 3.5 * 21
    assert max(b - a for a, b in zip(places, places[1:], strict=False)) <= 4 * 3.5


@pytest.mark.parametrize("version", [1, 3])
def test_an_honest_burst_after_lag_is_applied(server, version):
    player = server.join(version=version)
    player.onServer.teleport(-400, 0)
    server.advance(0.5)
    player.setInput(Move(FORWARD, False, math.pi / 2))
    server.advance(0.5)
    player.process.conditions.udp = False
    server.advance(0.8)
    player.process.conditions.udp = True
    server.advance(1)
    assert player.corrections == 0 and player.onServer.state.x > player.state.x - 8


@pytest.mark.parametrize("seconds", [7, 13, 60])
@pytest.mark.parametrize("kind", ["original", "ours", "original with no UDP"])
def test_a_player_who_was_silent_plays_on(server, seconds, kind):
    client = server.join("quiet") if kind == "ours" else StrictClient(server, "quiet").play()
    seats(server)["quiet"].teleport(-400, 0)
    server.advance(3)
    if kind.endswith("UDP"):
        client.sending = client.process.conditions.udp = False
    else:
        client.process.pause()
    server.advance(seconds)
    client.process.resume()
    client.process.conditions.udp = True
    server.advance(0.2)

    client.sending, client.move = True, Move(FORWARD, False, math.pi / 2)
    if kind == "ours":
        client.setInput(client.move)
    server.advance(3 if kind != "original with no UDP" else 10)
    assert seats(server)["quiet"].state.x > -230


@pytest.mark.parametrize("value", BAD_FLOATS)
def test_a_wild_number_reaches_nobody(server, value):
    watcher, client = StrictClient(server, "watcher").play(), cheater(server)
    server.advance(1.5)
    for _ in range(10):
        sendMoves(client, int(client.time * 20), 20, facing=value, direction=99)
        client.fire(value)
        client.fire(0.0, time=value)
        server.advance(0.1)
    state = seats(server)["cheater"].state
    assert (state.x, state.y) == (-400, 0) and abs(state.facing) < 7
    assert not watcher.closed and not client.closed


def test_unknown_weapons_and_actions_reach_nobody(server):
    watcher, client = server.join(), cheater(server)
    for action, detail in ((3, b"\2"), (3, b"\xff"), (0, b""), (9, b""), (1, b""), (2, b"x")):
        client.sendDatagram(struct.pack(">BBd", 3, action, client.time) + detail)
    server.advance(0.5)
    assert watcher.received(WeaponAction) == [] and not client.closed


def test_an_unknown_team_costs_its_sender_the_connection(server):
    watcher, client = StrictClient(server, "watcher").play(), cheater(server)
    client.sendFrame(27, b"\3")
    server.advance(5)
    assert client.closed and watcher.names == ["watcher"]


def test_nobody_fires_faster_than_the_weapon_or_from_another_time_or_as_a_spectator(server):
    watcher, client = server.join(), cheater(server)
    server.advance(5)
    for offset in (-1000, -1.1, 5, 1000):
        client.fire(0.0, client.time + offset)
    server.advance(6)
    assert watcher.received(WeaponAction) == []

    for _ in range(100):
        client.fire(0.0)
        server.advance(0.01)
    server.advance(0.2)
    assert 9 <= len(watcher.received(WeaponAction)) <= 10

    client.sendFrame(27, b"\2")
    server.advance(0.2)
    client.fire(0.0)
    server.advance(0.2)
    assert len(watcher.received(WeaponAction)) <= 10


def test_a_strange_datagram_gets_no_answer_and_changes_nothing(server):
    member, stranger = RawClient(server, "member").climb(3), RawClient(server)
    for client in (member, stranger):
        for data in (
            b"",
            b"\1",
            b"\x69",
            b"\x69\0\0",
            b"\x4d" * 30,
            b"\x69\0" * 1000,
            b"\x0b\0\0\0\1",
            b"\x64",
        ):
            client.sendDatagram(data)
    for data in (b"\x69\0", b"\xff\1", b"\x64" + bytes(8)):
        stranger.sendDatagram(data)
    server.advance(1)
    assert member.datagrams == stranger.datagrams == stranger.frames == [] and not member.closed


def test_a_handshake_is_answered_once_and_takes_nothing_over(server):
    joining, thief, neighbour = (
        RawClient(server).climb(1),
        RawClient(server, ip="127.0.0.66"),
        RawClient(server),
    )
    thief.sendDatagram(b"\x64" + joining.signature)
    server.advance(0.1)
    assert joining.kinds == [2]

    for client in (joining, joining, neighbour):
        client.sendDatagram(b"\x64" + joining.signature)
        client.sendDatagram(b"\x69\0")
        server.advance(0.1)
    assert joining.kinds == [2, 5] and len(joining.datagrams) == 2
    assert thief.datagrams == neighbour.datagrams == []


def test_two_clients_with_one_signature_both_join(server):
    one, other = RawClient(server, "one"), RawClient(server, "other")
    other.signature = one.signature
    one.climb(4), other.climb(4)
    assert sorted(seats(server)) == ["one", "other"]


@pytest.mark.parametrize("steps", range(5))
@pytest.mark.parametrize("cut", [False, True])
def test_a_connection_that_stalls_or_is_cut_frees_everything(server, steps, cut):
    client = RawClient(server).climb(steps)
    if cut:
        client.process.kill()
    server.advance(1 if cut else {0: 6, 4: 92}.get(steps, 31))
    assert (seats(server), doors(server)) == ({}, 0)


@pytest.mark.parametrize("steps", range(4))
def test_a_flood_of_stalled_joins_does_not_keep_a_player_out(server, steps):
    for _ in range(MAX_JOINING + 50 if steps == 0 else 40):
        RawClient(server).climb(steps)
    server.advance(0.6)
    assert server.join().state is not None and doors(server) <= MAX_JOINING + 16


def test_a_full_server_says_so(startServer):
    server = startServer(Ex0, maxPlayers=1)
    server.join()
    assert RawClient(server).climb(1).frames == [(3, b"\1")]
    with pytest.raises(ConnectionError, match="full"):
        server.join()


@pytest.mark.parametrize("kind", [SimulatedServer, SimulatedCluster])
def test_a_client_that_stops_reading_is_dropped(network, kind):
    server = kind(network, Yard)
    deaf, other = server.join("deaf"), server.join()
    next(end for end in network.streams if end.process is deaf.process).pauseProducing()
    for _ in range(30):
        server.servers()[0].world.send(Letter("x" * 100_000, []))
        server.advance(0.05)
    server.advance(0.1)
    assert "deaf" not in seats(server) and len(other.received(Letter)) == 30


def test_floods_are_limited_and_so_is_the_log(server):
    watcher, client = server.join(), cheater(server)
    watcher.events.clear()
    with capturedLogs() as lines:
        for _ in range(300):
            client.sendFrame(10, b"spam")
            client.sendFrame(27, b"\1")
        client.sendFrame(27, b"\0")
        asked = client.answers
        client.asked = dict.fromkeys(range(256), 0)
        for _ in range(5000):
            client.sendDatagram(b"\x69\0")
        server.advance(2)
    assert len(watcher.received(events.ChatLine)) == 5 and len(watcher.received(events.TeamChanged)) <= 7
    assert client.me.team == 0, "the last request is answered"
    assert client.answers - asked <= 340 and lines == []

    for _ in range(2000):
        client.sendFrame(10, b"spam")
    server.advance(0.1)
    assert client.closed and watcher.inGame


def test_refusals_do_not_flood_the_log(server):
    with capturedLogs() as lines:
        for _ in range(400):
            RawClient(server).request(version=9)
        server.advance(0.1)
    assert 0 < sum(line["log_namespace"] == "netgame" for line in lines) < 120


def test_names_and_chat_are_plain_text_cut_at_a_character(server):
    watcher, client = StrictClient(server, "watcher").play(), RawClient(server).climb(2)
    client.introduce("\x1b]0;x\x07\n\u202ea".encode() + "é".encode() * 100)
    server.advance(0.1)
    client.sendFrame(7)
    client.sendFrame(10, b"\r\x00\xff" + "€".encode() * 480)
    server.advance(0.1)
    assert watcher.chat == [("]0;xa" + "é" * 13, "\ufffd" + "€" * 84)]


def test_a_client_cannot_speak_for_the_proxy(startCluster):
    cluster = startCluster(Ex0)
    client = cheater(cluster)
    client.sendFrame(75, struct.pack(">f", 4.0))
    cluster.advance(0.1)
    assert client.closed


packets = st.tuples(
    st.sampled_from([1, 3, 7, 10, 11, 21, 23, 27, 30, 51, 55, 56, 100, 105, 255]), st.binary(max_size=30)
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 4), st.lists(st.tuples(st.booleans(), packets), max_size=6))
def test_any_packets_at_any_step_of_a_join_cost_only_their_sender(loggedErrors, steps, sent):
    server = SimulatedServer(Network(), Ex0)
    watcher, client = StrictClient(server, "watcher").play(), RawClient(server).climb(steps)
    for reliable, (kind, payload) in sent:
        client.sendFrame(kind, payload) if reliable else client.sendDatagram(bytes([kind]) + payload)
        server.advance(0.03)
    client.process.kill()
    server.advance(1)
    assert (list(seats(server)), doors(server), watcher.closed, loggedErrors) == (["watcher"], 1, False, [])


@pytest.mark.parametrize("steps", [0, 4])
def test_a_flood_of_empty_frames_or_probes_is_cut_short(server, steps):
    client = RawClient(server).climb(steps)
    for _ in range(500):
        client.sendDatagram(b"\xff\1")
    server.advance(0.1)
    assert client.datagrams.count(b"\xff\1") <= 10 and not client.closed

    client.transport.write(b"\0\0\xff" * 20_000)
    server.advance(0.1)
    assert client.closed


def test_shots_dated_back_do_not_land_in_one_tick(server):
    watcher, client = server.join(), cheater(server)
    server.advance(3)
    for back in (0.2, 0.1, 0.0):
        client.fire(0.0, client.time - back)
    server.runUntil(lambda: watcher.received(WeaponAction))
    server.advance(0.04)
    assert len(watcher.received(WeaponAction)) == 1
