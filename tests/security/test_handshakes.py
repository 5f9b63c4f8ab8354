"""What unfinished handshakes may cost a server, and when a client falls back to version 1."""

from collections import Counter

import pytest
from twisted.internet.protocol import Factory, Protocol

from netgame import DisconnectCode, events
from netgame.ex0 import Ex0
from netgame.frontend.table import MAX_JOINING
from netgame.transport.handshakes import HANDSHAKES_BURST
from netgame.transport.tls import TlsStream
from netgame.util.address import Address
from tests.games import Yard
from tests.strict import RawClient


class Stranger(RawClient):
    def dataReceived(self, data):
        self.buffer += data


def hello():
    tls = TlsStream()
    tls.shakeHands()
    return tls.encrypt()


def test_a_flood_of_hellos_is_spread_out_and_another_host_goes_first(network, startServer):
    server, answered, greeting = startServer(Yard), Counter(), hello()
    strangers = [Stranger(server, ip="127.0.0.9") for _ in range(MAX_JOINING + 100)]
    server.advance(0.01)
    network.taps.append(
        lambda _, receiver, kind, data: (
            receiver.name == "raw" and data[0] == 0x16 and answered.update([round(network.now, 3)])
        )
    )
    for each in strangers:
        each.transport.write(greeting)
    ann = server.connect("ann")
    server.advance(0.05)
    assert ann.factory.connection.status >= ann.factory.connection.status.PUBLIC_CLIENT
    assert answered.total() < 100

    server.advance(6)
    assert max(answered.values()) <= HANDSHAKES_BURST and MAX_JOINING - 5 < answered.total() <= MAX_JOINING
    assert all(each.closed for each in strangers) and len(server.factory.connections.open) == 1


@pytest.mark.parametrize("after", [b"\x16\3\3\0\4\xff\0\0\0", b"\x17\3\3\0\x20" + bytes(32), bytes(100_000)])
@pytest.mark.parametrize("greets", [False, True])
def test_a_broken_handshake_closes_only_its_connection(startServer, greets, after):
    server = startServer(Yard)
    ann, stranger = server.join(), Stranger(server)
    stranger.transport.write((hello() if greets else b"\x16") + after)
    server.advance(6)
    assert stranger.closed and ann.inGame


class Original(Protocol):
    """The Go server closes at a frame that is too long. The C++ one waits for the rest of it."""

    def dataReceived(self, data):
        self.factory.asked.append("tls" if data[0] == 0x16 else data[4])
        if data[0] != 0x16:
            self.transport.write(b"\0\1\3" + bytes([self.factory.reason if data[4] != 1 else 1]))
        if data[0] != 0x16 or self.factory.reason == 123:
            self.transport.loseConnection()


def original(network, reason, port=0):
    """One that is full, so that a client of version 1 gets no further."""
    factory = Factory.forProtocol(Original)
    factory.asked, factory.reason = [], reason
    port = network.process("original").listenTCP(port, factory).getHost().port
    return Address("127.0.0.1", port), factory.asked


@pytest.mark.parametrize("reason", [0, 123], ids=["C++", "Go"])
def test_a_client_falls_back_to_an_original_server(network, startServer, reason):
    address, asked = original(network, reason)
    ann = startServer(Ex0).connect(address=address)
    network.advance(3)
    assert asked == ["tls", 3, 1]
    assert [each.code for each in ann.received(events.Disconnected)] == [DisconnectCode.FULL]


@pytest.mark.parametrize(("game", "password"), [(Yard, ""), (Ex0, "sesame")])
def test_no_other_client_falls_back(network, startServer, game, password):
    address, asked = original(network, 123)
    ann = startServer(game).connect(address=address, password=password, patient=True)
    network.advance(30)
    assert asked == ["tls", 3]
    [refusal] = ann.received(events.Disconnected)
    assert (refusal.code, refusal.retrying) == (DisconnectCode.INCOMPATIBLE, False)


def test_a_client_with_a_fingerprint_says_nothing_in_clear(network, startServer):
    address, asked = original(network, 123)
    startServer(Ex0).connect(address=f"{address}#{'0' * 64}", patient=True)
    network.advance(10)
    assert set(asked) == {"tls"}


def test_a_client_that_has_played_under_tls_is_never_talked_down(network, startServer):
    server = startServer(Ex0)
    server.join()
    server.kill()
    _, asked = original(network, 123, server.address.port)
    network.advance(20)
    assert set(asked) == {"tls"}


def test_our_server_is_not_taken_for_an_original_when_it_is_slow(startServer):
    server = startServer(Ex0)
    server.process.pause()
    ann = server.connect("ann")
    server.advance(4)
    server.process.resume()
    server.runUntil(lambda: ann.inGame)
    assert ann.version == 3 and not ann.received(events.Disconnected)
