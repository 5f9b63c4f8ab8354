"""What somebody on the path can read, and what they can change."""

import pytest

from netgame import DisconnectCode, events
from netgame.ex0 import Ex0
from netgame.protocol.identity import Challenge, Identify
from netgame.protocol.v1 import Refusal
from netgame.testing import Network, SimulatedServer
from netgame.testing.sockets import DatagramPort
from netgame.transport.channel import PacketProtocol
from netgame.transport.cipher import REPLAY_WINDOW, SEAL_BYTES, DatagramCipher
from netgame.transport.dial import Dialer
from netgame.transport.handshakes import HandshakeQueue
from netgame.transport.listen import Listener
from netgame.transport.serverkey import keyOfSeed
from netgame.transport.tls import TlsStream
from netgame.util.address import Address
from netgame.util.traffic import Traffic
from tests.games import Letter, Steer, Yard
from tests.strict import RawClient, StrictClient


@pytest.fixture(params=["startServer", "startCluster"])
def start(request):
    return request.getfixturevalue(request.param)


def record(taps, wanted=lambda sender, receiver, kind: True):
    seen = []
    taps.append(lambda *delivery: wanted(*delivery[:3]) and seen.append(delivery[3]))
    return seen


def portOf(player):
    ports = player.process.network.ports.values()
    [port] = [each for each in ports if isinstance(each, DatagramPort) and each.process is player.process]
    return port


def test_no_packet_can_be_read_on_any_link(network, start):
    server = start(Yard)
    wire = record(network.taps, lambda sender, receiver, _: "zeus" not in (sender.name, receiver.name))
    packets = record(network.packetTaps)
    ann = server.join("ann")
    ann.say("meet me at the well")
    ann.setInput(Steer(dx=1))
    server.advance(1)

    wire = b"".join(wire)
    assert b"meet me at the well" in b"".join(packets)
    assert [packet for packet in packets if len(packet) > 7 and packet in wire] == []


def test_an_original_clients_packets_are_hidden_between_proxy_and_shard(network, startCluster):
    cluster = startCluster(Ex0)
    outer = record(network.taps, lambda sender, receiver, _: receiver.name == "gate")
    inner = record(
        network.taps, lambda sender, receiver, _: {sender.name, receiver.name} == {"gate", "alice"}
    )
    original = StrictClient(cluster).play()
    original.sendFrame(10, b"meet me at the well")
    cluster.advance(1)

    assert original.chat[-1] == ("original", "meet me at the well")
    assert b"the well" in b"".join(outer) and b"the well" not in b"".join(inner)


def test_a_proxy_shows_no_ticket_to_a_shard_with_another_key(network, startCluster):
    cluster = startCluster(Yard)
    shown = record(network.packetTaps, lambda sender, receiver, _: receiver.name == "alice")
    handshakes = cluster.shards["alice"].connections.handshakes
    true, handshakes.key = handshakes.key, lambda: keyOfSeed("11" * 32)
    ann = cluster.connect("ann")
    cluster.advance(2)
    assert shown == [] and not ann.inGame

    handshakes.key = true
    cluster.runUntil(lambda: ann.inGame)
    assert shown


def test_forged_repeated_and_redirected_datagrams_change_nothing(network, startServer):
    server = startServer(Yard)
    ann, mallory = server.join("ann"), RawClient(server, "mallory")
    sent = record(network.taps, lambda sender, _, kind: (sender.name, kind) == ("ann", "udp"))
    answers = record(network.taps, lambda _, receiver, kind: (receiver.name, kind) == ("ann", "udp"))
    ann.setInput(Steer(dx=1))
    server.advance(2)
    ann.process.pause()
    server.advance(0.1)
    taken = record(network.packetTaps, lambda sender, _, kind: sender is ann.process)

    port, genuine = portOf(ann), list(sent)
    flipped = [
        each[:at] + bytes([each[at] ^ 1]) + each[at + 1 :] for each in genuine for at in (6, 11, 12, -1)
    ]
    for datagram in [*genuine, *flipped, *answers, *(genuine[0][:size] for size in range(30))]:
        port.write(datagram, tuple(server.address))
        mallory.sendDatagram(datagram)
    server.advance(0.1)

    assert len(genuine) > 30 and taken == [] and mallory.datagrams == []
    ann.process.resume()
    server.advance(1)
    assert taken and not ann.received(events.Disconnected)


def test_copies_that_win_the_race_from_elsewhere_take_nothing_from_the_player(network, startServer):
    server = startServer(Yard)
    ann, mallory = server.join("ann", roundTrip=0.1), RawClient(server, "mallory")
    port, channel = portOf(ann), portOf(ann).protocol.datagramReceived.__self__
    channel.socket.sendto = lambda data, to: (mallory.sendDatagram(data), port.write(data, to))
    heard = record(network.taps, lambda _, receiver, kind: (receiver.name, kind) == ("ann", "udp"))
    before = ann.state.x
    ann.setInput(Steer(dx=1))
    server.advance(4)

    assert len(heard) >= 80 and ann.corrections == 0 and ann.onServer.state.x > before + 70
    assert {len(each) for each in mallory.datagrams} == {SEAL_BYTES + 10}, "only echoes"


def test_one_datagram_repeated_from_elsewhere_keeps_nobody_off_udp(network, startServer):
    server = startServer(Yard)
    mallory = RawClient(server, "mallory")
    sent = record(network.taps, lambda sender, _, kind: (sender.name, kind) == ("ann", "udp"))
    heard = record(network.taps, lambda _, receiver, kind: (receiver.name, kind) == ("ann", "udp"))
    server.connect("ann", roundTrip=0.1)
    server.runUntil(lambda: sent)
    for _ in range(800):
        mallory.sendDatagram(sent[0])
        server.advance(0.01)

    assert len(heard) > 150 and len(mallory.datagrams) <= 1


@pytest.mark.parametrize("roundTrip", [0.02, 0.4])
def test_a_client_is_back_on_udp_soon_after_a_router_changes_its_port(network, start, roundTrip):
    server = start(Yard)
    ann = server.join("ann", roundTrip=roundTrip)
    server.advance(3)

    port = portOf(ann)
    del network.ports[port.key]
    port.key = (*port.key[:2], 61000)
    network.ports[port.key] = port
    server.advance(2.2)
    kinds = []
    network.taps.append(lambda _, receiver, kind, data: receiver is ann.process and kinds.append(kind))
    ann.setInput(Steer(dx=1))
    server.advance(0.8)

    assert len(kinds) >= 15 and set(kinds) == {"udp"} and not ann.received(events.Disconnected)


@pytest.mark.parametrize("seed", range(8))
def test_a_client_reaches_udp_whichever_probes_are_lost(seed):
    server = SimulatedServer(Network(seed), Yard)
    ann = server.join("ann", roundTrip=0.1, loss=0.4)
    ann.process.conditions.loss = 0
    server.advance(3)
    kinds = []
    server.network.taps.append(lambda *delivery: kinds.append(delivery[2]))
    server.advance(1)
    assert set(kinds) == {"udp"}


def test_a_datagram_opens_once_and_late_only_within_the_window():
    client, server = TlsStream(), TlsStream(keyOfSeed("00" * 32).context)
    for one, other in [(client, server), (server, client)] * 2:
        one.shakeHands()
        other.feed(one.encrypt())
    sender, receiver = DatagramCipher(client, isServer=False), DatagramCipher(server, isServer=True)
    sealed = [sender.seal(b"%d" % number) for number in range(REPLAY_WINDOW + 1)]

    assert len(sender.seal(bytes(1216))) <= 1252
    assert sender.open(sealed[0]) is None
    opened = [receiver.open(sealed[at]) for at in (REPLAY_WINDOW, 0, 1, 1, REPLAY_WINDOW)]
    assert opened == [b"%d" % REPLAY_WINDOW, None, b"1", None, None]


class Middle(PacketProtocol):
    """One side of a server that passes each packet on to the true one, under TLS of its own."""

    handshakes = None

    def connectionMade(self):
        self.channel.handshakes, self.channel.maxPacketBytes = self.handshakes, 8192

    def reliableReceived(self, packet):
        self.other.channel.sendReliable(packet)


class Relay:
    def __init__(self, process, address):
        self.reactor, self.traffic, self.back = process, Traffic(), Middle()
        Dialer.to(process, address).connect(self.back)
        self.address = Listener(self).listen(Address("127.0.0.1", 0))

    def buildConnection(self):
        front = self.back.other = Middle()
        front.handshakes, front.other = HandshakeQueue(self.reactor), self.back
        return front


def test_a_server_in_the_middle_cannot_enter_another_as_its_player(network, start):
    server = start(Yard)
    relay = Relay(network.process("relay"), server.address)
    passed = record(network.packetTaps, lambda sender, *_: sender.name == "relay")
    server.advance(0.1)
    ann = server.connect("ann", address=relay.address)
    server.advance(2)

    assert {Challenge.TYPE, Identify.TYPE} <= {packet[0] for packet in passed}
    [refusal] = ann.received(events.Disconnected)
    assert "made for another connection" in refusal.reason and refusal.code is DisconnectCode.DISMISSED
    assert not any(each.world.players for each in server.servers())


@pytest.mark.parametrize(
    ("version", "reason", "text"),
    [(2, Refusal.UPDATE, b"update your"), (3, Refusal.ENCRYPT, b"only under TLS")],
)
def test_our_versions_are_refused_in_clear_text(start, version, reason, text):
    server = start(Ex0)
    client = RawClient(server)
    client.request(version)
    server.advance(0.1)

    [(kind, payload)] = client.frames
    assert (kind, payload[0], client.closed) == (3, reason, True) and text in payload


def test_a_message_sent_just_before_leaving_arrives(network, start):
    server = start(Yard)
    ann = server.join("ann", roundTrip=0.2, loss=0.2)
    game = ann.onServer.world.game
    ann.send(Letter("farewell", []))
    ann.leave()
    server.advance(4)

    assert len(game.letters) == 1 and not [end for end in network.streams if end.process is ann.process]
