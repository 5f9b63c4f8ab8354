"""How a level of up to 16 MiB reaches a client."""

import json
import random
import tracemalloc
import zlib
from collections import Counter

import pytest

from netgame import Location, Rooms, events
from netgame.client.levels import LevelCache
from netgame.game.level import LevelFile
from netgame.protocol import v3
from netgame.protocol.packet import LEVEL_PIECE_BYTES as PIECE
from netgame.server.v3.levelsender import LevelSender
from netgame.status.zeus import ZeusStatus
from netgame.testing.sockets import StreamEnd
from netgame.transport.listen import Listener
from netgame.util.errors import SetupError
from tests.large.steppe import Stride, steppe

MIB = 1024 * 1024
#: It does not compress.
NOISE = random.Random(0).randbytes(16 * MIB)
Atlas = steppe(readLevel=classmethod(lambda cls, data: data))
Sheet = steppe(readLevel=classmethod(lambda cls, data: data), viewRadius=None, things=[])


@pytest.fixture
def write(tmp_path):
    def write(data, name="map"):
        (tmp_path / name).write_bytes(data)
        return str(tmp_path / name)

    return write


@pytest.fixture
def narrow(network, monkeypatch):
    """`narrow(bits)` limits what each client's streams bring it in a second."""

    def narrow(bitsPerSecond):
        receive, freeAt = StreamEnd.receive, {}

        def receiveSlowly(end, item):
            size = len(item) if isinstance(item, bytes) and end.process.isClient else 0
            freeAt[end] = max(freeAt.get(end, 0), network.now) + size * 8 / bitsPerSecond
            network.schedule(freeAt[end], end.process, lambda: receive(end, item))

        monkeypatch.setattr(StreamEnd, "receive", receiveSlowly)

    return narrow


@pytest.fixture
def pieces(network):
    """When each piece reached a client, and its index."""
    seen = []

    def tap(sender, receiver, kind, packet):
        if receiver.isClient and kind == "reliable" and packet[0] == v3.LevelPiece.TYPE:
            seen.append((network.now, v3.LevelPiece.unpack(packet).index))

    network.packetTaps.append(tap)
    return seen


@pytest.fixture(params=["alone", "proxy"])
def serve(request, startServer, startCluster, write):
    def serve(data):
        if request.param == "alone":
            return startServer(Atlas, level=write(data), maxPlayers=50)
        return startCluster(Atlas, {"max_players": 50, "worlds": {"overworld": {"level": write(data)}}})

    return serve


def reasons(player):
    return [each.reason for each in player.received(events.Disconnected)]


def assertPlays(service, player, level):
    service.runUntil(lambda: reasons(player) or (player.state and not player.loading), timeout=120)
    assert reasons(player) == []
    assert hash(player.world.level) == hash(level)
    before = player.onServer.state.y
    player.setInput(Stride(0, 1))
    service.advance(1)
    assert player.onServer.state.y > before + 10


@pytest.mark.parametrize("game, size", [(Sheet, MIB), (Atlas, 16 * MIB)])
def test_a_level_past_its_limit_is_refused(game, size, write):
    assert len(LevelFile.load(game, write(bytes(size))).data) == size
    with pytest.raises(SetupError, match="map: a level is at most 1 MiB, or 16 MiB in a game with a viewR"):
        LevelFile.load(game, write(bytes(size + 1)))


@pytest.mark.parametrize("size", [0, 1, PIECE, PIECE + 1, 3 * PIECE])
def test_a_level_of_any_size_arrives(startServer, write, size):
    assert startServer(Atlas, level=write(NOISE[:size])).join().world.level == NOISE[:size]


@pytest.mark.parametrize("scheme", ["", "tunnel:tcp:", "ws://"])
def test_the_largest_level_comes_down_a_slow_line(serve, narrow, network, scheme):
    service, started = serve(NOISE), network.now
    narrow(2e6)
    address = service.address
    if scheme:
        front = service.proxies["gate"] if hasattr(service, "proxies") else service.factory
        Listener(front).listenStream("tcp:8000", "127.0.0.1", webSocket=scheme == "ws://")
        address = f"{scheme}127.0.0.1:8000"
    player = service.connect(roundTrip=0.1, address=address)

    service.runUntil(lambda: player.inGame or reasons(player), timeout=120)

    assert reasons(player) == []
    assert 67 < network.now - started < 72
    assert player.me.latency < 0.12, "the clock was set by answers that had queued behind the level"
    assertPlays(service, player, NOISE)


def test_a_long_line_is_kept_full(serve, network):
    service, started = serve(NOISE), network.now
    service.join(roundTrip=0.2)
    assert network.now - started < 12


def test_fifty_clients_share_one_compression_and_take_turns(serve, pieces, monkeypatch):
    level, compressed, compress = random.randbytes(64) * (MIB // 64), [], zlib.compress
    monkeypatch.setattr(zlib, "compress", lambda *arguments: compressed.append(1) or compress(*arguments))
    service = serve(level)
    players = [service.connect() for _ in range(50)]

    service.runUntil(lambda: len(pieces) == 50 * 32)
    service.advance(1)

    assert all(each.inGame and each.world.level == level for each in players)
    assert len(compressed) == 32
    assert max(Counter(int(at * 20) for at, _ in pieces).values()) <= 48


def test_a_join_ends_when_its_level_stops_coming(serve, pieces, narrow, monkeypatch):
    narrow(2e6)
    player = (service := serve(NOISE[: 2 * MIB])).connect()
    service.runUntil(lambda: len(pieces) == 20)
    with monkeypatch.context() as patch:
        patch.setattr(LevelSender, "requested", lambda self, request: None)
        service.advance(29)
        assert reasons(player) == []
        service.runUntil(lambda: reasons(player), timeout=3)

    player.factory.connect(service.address)
    service.runUntil(lambda: player.inGame)
    assert [index for _, index in pieces] == list(range(64)), "the next connection goes on from there"


def test_asking_again_brings_no_more_pieces_and_no_more_time(serve, pieces, monkeypatch):
    monkeypatch.setattr("netgame.client.v3.download.LevelDownload.pieceReceived", lambda self, piece: None)
    player = (service := serve(NOISE[:MIB])).connect()
    service.runUntil(lambda: pieces)
    [channel] = [end.producer for end in service.network.streams if end.process is player.process]

    for second in range(32):
        for request in (1, 0, 5), (1, 0, 1), (1, 600, 600 + second), (2 + second, 0, 9):
            channel.sendReliable(v3.LevelRequest(*request).pack())
            service.advance(0.25)
        if reasons(player):
            break

    assert [index for _, index in pieces] == [0, 1, 2, 3, 4]
    assert reasons(player)


@pytest.fixture
def twoWorlds(startCluster, write):
    """Alice has the first, and Bob and Carol share the second."""
    shards = {
        name: {"address": f"127.0.0.1:{25101 + number}", "region": region}
        for number, (name, region) in enumerate(
            {
                "alice": {"world": "overworld"},
                "bob": {"world": "deep", "x": [None, 0]},
                "carol": {"world": "deep", "x": [0, None]},
            }.items()
        )
    }
    worlds = {"overworld": {"level": write(b"small")}, "deep": {"level": write(NOISE[: 12 * MIB], "deep")}}
    return startCluster(Atlas, {"worlds": worlds, "shards": shards})


@pytest.mark.parametrize("udp", [True, False])
def test_a_download_for_another_world_goes_on_at_the_next_shard(twoWorlds, narrow, pieces, udp):
    player = twoWorlds.join(roundTrip=0.1, udp=udp)
    narrow(2e6)
    pieces.clear()
    player.onServer.sendTo(Location("deep", -500, 0))
    twoWorlds.runUntil(lambda: len(pieces) == 50)
    assert player.loading

    player.onServer.teleport(500, 0)

    assertPlays(twoWorlds, player, NOISE[: 12 * MIB])
    assert twoWorlds.ownerOf(player) == "carol"
    assert [index for _, index in pieces] == list(range(384))
    assert [each.world for each in player.received(events.WorldEntered)] == ["overworld", "deep"]


def test_a_player_may_go_back_in_mid_download(twoWorlds, narrow, pieces):
    player = twoWorlds.join(roundTrip=0.1)
    narrow(2e6)
    player.onServer.sendTo(Location("deep", -500, 0))
    twoWorlds.runUntil(lambda: len(pieces) == 10)

    player.onServer.sendTo(Location("overworld", 0, 0))
    twoWorlds.advance(40)

    assertPlays(twoWorlds, player, b"small")


def test_a_client_gives_up_on_the_next_worlds_level_if_it_never_comes(twoWorlds, monkeypatch):
    player = twoWorlds.join()
    monkeypatch.setattr(LevelSender, "requested", lambda self, request: None)
    player.onServer.sendTo(Location("deep", -500, 0))
    twoWorlds.runUntil(lambda: reasons(player), timeout=37)
    assert reasons(player) == ["the level has stopped coming"]


def test_a_first_download_outlives_its_shard(startCluster, write, narrow, pieces):
    cluster = startCluster(Atlas, {"worlds": {"overworld": {"level": write(NOISE[: 2 * MIB])}}})
    narrow(2e6)
    player = cluster.connect(roundTrip=0.1)
    cluster.runUntil(lambda: len(pieces) == 20)

    cluster.kill("alice")
    cluster.advance(2)
    cluster.start("alice")

    assertPlays(cluster, player, NOISE[: 2 * MIB])
    assert [index for _, index in pieces] == list(range(64))


def test_a_seat_is_kept_while_its_rooms_level_comes(startServer, write, narrow):
    rooms = {"quest": Rooms(size=1, level=write(NOISE[: 12 * MIB]))}
    server = startServer(type("Quests", (Atlas,), {"menu": True, "rooms": rooms}))
    player = server.join(roundTrip=0.1)
    narrow(2e6)
    player.quickMatch("quest")
    server.advance(1)
    assertPlays(server, player, NOISE[: 12 * MIB])


@pytest.mark.parametrize(
    "size, index, data, fault",
    [
        (16 * MIB + 1, 0, zlib.compress(bytes(PIECE)), "at most"),
        (MIB, 1, zlib.compress(bytes(PIECE)), "out of order"),
        (MIB, 0, zlib.compress(bytes(32 * MIB), 1), "wrong size"),
        (MIB, 0, zlib.compress(b"short"), "wrong size"),
        (MIB, 0, b"not zlib", "decompressing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_piece_is_refused_in_little_memory(startServer, write, monkeypatch, size, index, data, fault):
    packet = v3.LevelPiece(size, index, data).pack()
    monkeypatch.setattr("netgame.server.v3.levelsender._packed", lambda level, index: packet)
    player = (server := startServer(Atlas, level=write(b"map"))).connect()
    tracemalloc.start()
    try:
        server.runUntil(lambda: reasons(player))
        assert tracemalloc.get_traced_memory()[1] < 8 * MIB
    finally:
        tracemalloc.stop()
    assert fault in reasons(player)[0]


def test_a_client_keeps_only_a_few_large_levels(tmp_path):
    cache = LevelCache(Atlas, tmp_path)
    for number in range(6):
        cache.keep(LevelFile("map", NOISE, None, bytes([number])))
    assert [number for number in range(6) if cache.withDigest("map", bytes([number]))] == [2, 3, 4, 5]


def test_the_status_page_gets_only_the_widest_of_a_large_levels_walls(startCluster):
    pebbles = [[(x, 0), (x + 1, 0), (x, 1)] for x in range(30_000)]
    hill, coast = [(0, 5), (90, 5), (0, 90)], [(x, x % 2) for x in range(50_000)]
    status = ZeusStatus(startCluster(Atlas).zeus, {"overworld": [*pebbles, hill, coast]})

    outline = json.loads(status.pages()["/layout.json"]().body)["worlds"][0]["outline"]

    assert 19_000 < sum(map(len, outline)) <= 20_000
    assert outline[0][-1][0] > 49_990
    assert outline[1] == [list(each) for each in hill]
