import socket
import struct
import time

import pytest
import trustme
import wsproto
from wsproto import events as ws

from netgame import Client, Host, RecordError, events
from netgame.ex0 import Ex0
from tests.games import Letter, Spot, Steer, Yard
from tests.processes import freeAddress, freePort, waitFor

JOIN = b"\0\0" + b"\0\x1a\1\0\1somerandompass01" + b"12345678"


def plays(host, address):
    with Client(Yard, address) as client:
        client.setInput(Steer(dx=1))
        client.send(Letter("x" * 100_000, []))
        waitFor(
            lambda: any(each.state.x > 3 for each in host.world.playing) and host.world.game.letters, client
        )
        assert client.connection.corrections == 0
        return host.world.playing[0].connection.host


@pytest.mark.parametrize(("interface", "dialled"), [("127.0.0.1", "localhost"), ("::1", "[::1]")])
def test_tcp_and_udp(interface, dialled):
    if ":" in interface and not socket.has_dualstack_ipv6():
        pytest.skip("no IPv6 here")
    with Host(Yard, port=0, interface=interface) as host:
        assert plays(host, f"{dialled}:{host.address.port}") == interface


@pytest.mark.parametrize(
    ("option", "address"),
    [
        ("tunnel", "tunnel:tcp:127.0.0.1:{}"),
        ("websocket", "ws://127.0.0.1:{}"),
        ("websocket", "websocket:tcp:127.0.0.1:{}"),
    ],
)
def test_one_stream(option, address):
    port = freePort()
    with Host(Yard, port=0, **{option: f"tcp:{port}"}) as host:
        assert plays(host, address.format(port)) == "127.0.0.1"
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.2", port)).close()


@pytest.mark.parametrize("kind", ["tunnel", "websocket"])
def test_tls_is_verified(tmp_path, kind):
    authority, port = trustme.CA(), freePort()
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.key")
    for folder, issuer in (("ours", authority), ("other", trustme.CA())):
        (tmp_path / folder).mkdir()
        issuer.cert_pem.write_to_path(tmp_path / folder / "ca.pem")

    with Host(Yard, port=0, **{kind: f"ssl:{port}:privateKey={tmp_path / 'server.key'}"}) as host:
        with Client(Yard, f"{kind}:tls:localhost:{port}:trustRoots={tmp_path / 'other'}") as client:
            seen = []
            waitFor(lambda: seen.extend(client.poll()) or seen)
            assert [type(event) for event in seen] == [events.Disconnected]
        plays(host, f"{kind}:tls:localhost:{port}:trustRoots={tmp_path / 'ours'}")


def test_the_tunnel_and_websocket_carry_the_originals_framing():
    tunnel, webSocket = freePort(), freePort()
    handshake = struct.pack("<H", 9) + b"\x6412345678"
    expected = b"\0\0\0\2\2%c\x0f" + b"\0\0\0\0\5"

    def exchange(connection, data, enough):
        connection.setblocking(False)
        connection.sendall(data)
        received = bytearray()

        def done():
            host.poll()
            try:
                received.extend(connection.recv(4096))
            except BlockingIOError:
                return enough(received)

        waitFor(done)
        return bytes(received)

    with (
        Host(Ex0, port=0, tunnel=f"tcp:{tunnel}", websocket=f"tcp:{webSocket}") as host,
        socket.create_connection(("127.0.0.1", tunnel)) as raw,
        socket.create_connection(("127.0.0.1", webSocket)) as web,
    ):
        assert exchange(raw, JOIN + handshake, lambda got: len(got) >= 12) == expected % 0

        peer = wsproto.WSConnection(wsproto.ConnectionType.CLIENT)
        peer.receive_data(exchange(web, peer.send(ws.Request("x", "/")), lambda got: b"\r\n\r\n" in got))
        assert isinstance(next(peer.events()), ws.AcceptConnection)
        split = peer.send(ws.BytesMessage(JOIN[:9])) + peer.send(ws.BytesMessage(JOIN[9:] + handshake))
        peer.receive_data(exchange(web, split, lambda got: len(got) >= 16))
        assert b"".join(event.data for event in peer.events()) == expected % 1


@pytest.mark.parametrize("fixture", ["startServer", "startCluster"])
def test_where_no_udp_gets_through_the_client_plays_over_tcp(request, fixture):
    server = request.getfixturevalue(fixture)(Yard)
    player = server.join(udp=False)
    start = player.state.x
    player.setInput(Steer(dx=1))
    server.advance(2)
    assert player.onServer.state.x > start + 35 and player.corrections == 0


def test_the_client_leaves_udp_when_it_stops_and_returns_when_it_works(network, startServer):
    server = startServer(Yard)
    player = server.join()
    player.setInput(Steer(dx=1))
    player.process.conditions.udp = False
    server.advance(10)
    assert player.onServer.state.x > 150

    player.process.conditions.udp = True
    server.advance(3)
    kinds = set()
    network.taps.append(lambda sender, receiver, kind, data: kinds.add(kind))
    server.advance(1)
    assert kinds == {"udp"} and not player.received(events.Disconnected)


def test_a_polled_client_survives_a_long_frame_and_connects_again():
    with Host(Yard) as host:
        for visit in range(2):
            with Client(Yard, host.server) as client:
                waitFor(lambda: client.me.state, client)
                time.sleep(0.4)
                client.setInput(Steer(dy=1))
                client.setInput(Steer())
                waitFor(lambda visit=visit: host.world.playing[0].state.y == visit + 1, client)


def test_a_polled_client_reports_a_dead_port_and_raises_the_games_errors():
    with Client(Yard, freeAddress()) as client:
        seen = []
        waitFor(lambda: seen.extend(client.poll()) or seen)
    assert "cannot reach 127.0.0.1" in seen[0].reason and seen[0].retrying

    class Clumsy(Yard):
        def step(self, spot, steer, world):
            return Spot(0, 0, hp=1000) if steer.punch else spot

    with Host(Clumsy) as host, Client(Clumsy, host.server) as client:
        with pytest.raises(RecordError, match="Steer.dx: 5 is not between -1 and 1"):
            client.setInput(Steer(dx=5))
        client.setInput(Steer(punch=True))
        with pytest.raises(RecordError, match="Spot.hp: 1000"):
            waitFor(lambda: False, client)
