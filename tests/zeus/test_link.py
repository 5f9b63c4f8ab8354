from uuid import UUID

import pytest

from netgame.cluster.link.proxy import ProxyFactory
from netgame.cluster.link.shard.protocol import ShardFactory
from netgame.transport.local import LocalEndpoint
from netgame.util.payload import PayloadError


@pytest.mark.parametrize(
    ("name", "secret", "why"), [("alice", "guess", "wrong secret"), ("eve", "guess", "no server is named")]
)
def test_bad_hello_is_refused_and_logged(scene, logged, name, secret, why):
    peer = scene.peer(name, secret)

    assert why in peer.expect("error")["message"]
    assert peer.closed
    assert any(why in line for line in logged)
    assert not any("guess" in line for line in logged)
    assert scene.alice.online


@pytest.mark.parametrize("line", [b'{"type":"ping","id":"1"}\n', b"GET / HTTP/1.1\r\n", b" " * 4096])
def test_stranger_must_start_with_a_short_hello(bare, line):
    peer = bare.peer()

    peer.transport.write(line)
    bare.advance(0.1)

    assert peer.closed


def test_stranger_has_five_seconds(bare):
    peer = bare.peer()

    bare.advance(4.9)
    assert not peer.closed
    bare.advance(0.2)
    assert peer.closed


def test_idle_strangers_cannot_keep_a_server_out(bare):
    strangers = [bare.peer() for _ in range(300)]

    bare.start("alice")

    assert sum(not each.closed for each in strangers) <= 256


@pytest.mark.parametrize(("name", "kind"), [("alice", ShardFactory), ("gate", ProxyFactory)])
def test_second_process_with_a_name_is_refused_until_the_first_has_gone(scene, logged, name, kind):
    ann = scene.join()
    second = kind(scene.network.process("second"), scene.config, name, f"hush-{name}")

    second.start()
    scene.advance(20)

    assert f'another process is running as "{name}"' in second.problem
    assert sum("has no link" in line and "another process" in line for line in logged) == 1
    assert not any("is offline" in line for line in logged)
    assert (ann.on, ann.resident.epoch) == ("alice", 1)
    scene.kill(name)
    scene.until(lambda: second.link.online, 2)


def test_shard_that_has_lost_its_link_need_not_wait_for_zeus_to_notice(scene):
    [end] = [each for each in scene.network.streams if each.process.name == "alice"]

    end.breakOff()
    scene.advance(0.5)

    assert scene.alice.online


def test_newer_link_replaces_the_older(bare):
    older, newer = bare.peer("alice"), bare.peer("alice")

    assert (older.closed, newer.closed) == (True, False)


@pytest.mark.parametrize(
    "line",
    [
        b"\xff\xfe",
        b"[]",
        b"",
        b'{"type":"nonsense"}',
        b'{"type":"ping"}',
        b'{"type":"welcome","time":1}',
        b'{"type":"broadcast","payload":[]}',
        b'{"type":"broadcast","payload":{"a":%s}}' % (b"[" * 100_000),
        b'{"type":"init_transfer","id":"t","player":"ann","loc":{"world":"over"}}',
        b'{"type":"init_transfer","id":"t","player":"%s","loc":{"world":"over","x":1e999}}'
        % str(UUID(int=1)).encode(),
    ],
    ids=range(10),
)
def test_malformed_message_gets_an_error_and_keeps_the_link(bare, line):
    alice = bare.peer("alice")

    alice.transport.write(line + b"\n")
    alice.send("ping", id="still there", extra="ignored")

    assert alice.expect("error")
    assert alice.expect("pong")["id"] == "still there"


def test_proxy_may_not_send_a_shards_messages(bare, logged):
    gate = bare.peer("gate")

    gate.send("save_player_data", id="s", saves=[])

    assert gate.expect("error")["id"] == "s"
    assert "a proxy may not send save_player_data" in logged[-1]


@pytest.fixture
def smallSaves(monkeypatch):
    monkeypatch.setattr("netgame.cluster.stream.MAX_SAVE_BYTES", 5 * 2**20)


@pytest.mark.parametrize(("name", "mebibytes"), [("gate", 4), ("alice", 5)])
def test_oversize_line_closes_the_link(smallSaves, bare, name, mebibytes):
    peer = bare.peer(name)

    peer.transport.write(b" " * (mebibytes * 2**20 - 1))
    bare.advance(0.1)
    assert not peer.closed
    peer.transport.write(b" ")
    bare.advance(0.1)

    assert peer.closed


def test_both_ends_give_up_after_twelve_silent_seconds(scene):
    def online():
        return scene.alice.online, scene.zeus.status().servers[0].online

    scene.cut("alice")
    scene.advance(9.9)
    assert online() == (True, True)
    scene.advance(2.2)
    assert online() == (False, False)


def test_peer_that_stops_reading_is_cut_off(smallSaves, scene, logged):
    scene.bob.broadcastReceived = scene.alice.broadcastReceived = lambda payload: None
    scene.peer("carol").transport.pauseProducing()

    for _ in range(41):
        scene.alice.broadcast({"bulk": "x" * 1_000_000})
        scene.advance(0.01)

    assert "carol is offline: the peer does not read what it is sent" in logged
    assert scene.bob.online


def test_flood_waits_in_the_senders_buffer_while_the_store_is_slow(bare):
    alice, delivered = bare.peer("alice"), []
    bare.disk.writeSeconds = 2
    bare.network.taps.append(lambda sender, receiver, _, data: delivered.append(receiver.name))

    for number in range(6000):
        alice.send("load_world_data", id=str(number))
    bare.advance(1)
    assert delivered.count("zeus") < 4200
    bare.advance(8)

    assert len(alice.got("world_data")) == 6000


def test_broadcast_reaches_every_shard(scene):
    assert scene.alice.broadcast({"news": "é"})
    scene.advance(0.1)

    assert scene.alice.heard == scene.bob.heard == [{"news": "é"}]
    with pytest.raises(PayloadError):
        scene.alice.broadcast({"news": float("nan")})


def test_shard_in_the_same_process_needs_no_socket(bare):
    process = bare.processes["zeus"]
    factory = ShardFactory(
        process, bare.config, "alice", "hush-alice", endpoint=LocalEndpoint(process, bare.zeus)
    )

    factory.start()
    bare.advance(0.1)

    assert factory.link.worldLoaded


def test_servers_return_to_a_restarted_zeus_within_a_second_and_not_in_step(scene):
    scene.kill("zeus")
    scene.advance(5)
    returns = []
    for link in (scene.alice, scene.bob, scene.gate):
        link.linkMade = lambda: returns.append(scene.network.now)

    scene.startZeus()
    scene.advance(1)

    assert len(returns) == 3 and max(returns) - min(returns) > 0.1


def test_refused_tickets_do_not_flood_the_log(scene, logged):
    for _ in range(500):
        scene.alice.admit("no ticket").addErrback(lambda _: None)

    assert sum("refused a ticket" in line for line in logged) == 100


def test_flood_of_bad_messages_is_answered_but_does_not_flood_the_log(bare, logged):
    peer = bare.peer("alice")

    for _ in range(300):
        peer.send("nonsense")
    bare.advance(0.1)

    assert len(peer.got("error")) == 300
    assert 0 < len([line for line in logged if "Refused a message of alice" in line]) < 150
