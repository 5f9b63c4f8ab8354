"""With the collector off, a closed connection is freed at once."""

import gc
import weakref

import pytest
import trustme

from netgame.run.polledreactor import privateReactor, turn
from netgame.testing import Conditions
from netgame.testing.impair import ImpairedReactor
from netgame.transport.channel import PacketProtocol
from netgame.transport.dial import Dialer
from netgame.transport.handshakes import HandshakeQueue
from netgame.transport.listen import Listener
from netgame.util.address import Address
from netgame.util.timer import Timer
from netgame.util.traffic import Traffic
from tests.processes import freePort, waitFor


@pytest.fixture(autouse=True)
def withoutCollector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


class Peer(PacketProtocol):
    """Plays both ends: answers each packet with a lossy one."""

    heard, handshakes = 0, None

    def connectionMade(self):
        self.channel.handshakes = self.handshakes
        if self.handshakes is None:
            self.channel.sendReliable(b"\1hello")

    def reliableReceived(self, packet):
        if packet == b"\1hello":
            self.channel.sendReliable(b"\1again")
        self.channel.keepOrder(1)
        self.channel.sendLossy(b"\2hello")

    def lossyReceived(self, packet):
        self.heard += 1


class Server:
    def __init__(self, reactor):
        self.reactor, self.traffic, self.peers = reactor, Traffic(), weakref.WeakSet()
        self.handshakes = HandshakeQueue(reactor)

    def buildConnection(self):
        self.peers.add(peer := Peer())
        peer.handshakes = self.handshakes
        return peer


@pytest.fixture(params=["real", "simulated", "impaired"])
def reactors(request, network):
    """The server's reactor, the client's, and a way to run both until something is true."""
    if request.param == "simulated":
        return network.process("server"), network.process("client"), network.runUntil
    real = privateReactor()
    client = real if request.param == "real" else ImpairedReactor(real, Conditions(0.001))
    return real, client, lambda condition: waitFor(lambda: turn(real) or condition())


def listen(listener, server, kind, folder):
    """What to dial."""
    if kind == "local":
        return server
    if kind == "tcp+udp":
        return listener.listen(Address("127.0.0.1", 0))
    port = freePort()
    if kind != "tls":
        listener.listenStream(f"tcp:{port}", "127.0.0.1", webSocket=kind == "websocket")
        return f"{kind}:tcp:127.0.0.1:{port}"
    authority = trustme.CA()
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(folder / "server.key")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    listener.listenStream(f"ssl:{port}:privateKey={folder / 'server.key'}", "127.0.0.1")
    return f"tunnel:tls:localhost:{port}:trustRoots={folder}"


@pytest.mark.parametrize("closer", ["client", "server", "abort"])
@pytest.mark.parametrize("kind", ["tcp+udp", "tunnel", "websocket", "tls", "local"])
def test_both_ends_are_freed(reactors, kind, closer, tmp_path):
    serving, dialling, runUntil = reactors
    if kind == "tls" and serving is not privateReactor():
        pytest.skip("the simulator resolves no names")
    server, client = Server(serving), Peer()
    listener = Listener(server)
    dialled = Dialer.to(dialling, listen(listener, server, kind, tmp_path)).connect(client)
    runUntil(lambda: client.heard and any(peer.heard for peer in server.peers))
    [served] = server.peers
    references = [weakref.ref(each) for peer in (client, served) for each in (peer, peer.channel)]

    if closer == "abort":
        client.channel.transport.abortConnection()
    else:
        (client if closer == "client" else served).channel.close("done")
    client = served = None

    runUntil(lambda: not any(reference() for reference in references))
    assert dialled.called
    listener.stop()


def test_a_receiver_whose_dial_fails_is_freed(reactors):
    _, dialling, runUntil = reactors
    client, failures = Peer(), []
    Dialer.to(dialling, Address("127.0.0.1", freePort())).connect(client).addErrback(failures.append)
    reference, client = weakref.ref(client), None
    runUntil(lambda: failures)
    assert reference() is None


def test_a_receiver_that_closes_and_then_raises_is_told_and_late_calls_do_nothing(network):
    class Clumsy(Peer):
        crashes = 0

        def reliableReceived(self, packet):
            self.channel.close("done")
            raise ZeroDivisionError

        def crashed(self):
            self.crashes += 1

    server, client, process = Server(network.process("server")), Clumsy(), network.process("client")
    Dialer.to(process, Listener(server).listen(Address("127.0.0.1", 0))).connect(client)
    network.advance(1)
    client.connectionMade()
    client.channel.sendLossy(b"\2late")
    client.channel.deliverLossy(b"\2late")
    assert (client.crashes, client.heard, process.getDelayedCalls()) == (1, 0, [])


@pytest.mark.parametrize("repeats", [False, True])
def test_a_timer_that_has_ended_does_not_keep_its_owner(network, repeats):
    class Owner:
        def ring(self):
            if repeats:
                self.timer.cancel()

    owner = Owner()
    owner.timer = Timer(network.process("owner"))
    (owner.timer.repeat if repeats else owner.timer.start)(1, owner.ring)
    reference, owner = weakref.ref(owner), None
    network.advance(1.5)
    assert reference() is None
