"""Stand-ins for a browser and for a reverse proxy."""

import socket
from contextlib import contextmanager, suppress

from twisted.internet.protocol import Factory
from twisted.protocols.portforward import ProxyServer

from netgame.run.polledreactor import privateReactor, turn
from netgame.transport.channel import PacketProtocol
from netgame.transport.dial import Dialer
from tests.processes import waitFor


class BarePeer(PacketProtocol):
    """Dials with our transport, sends `packets`, and keeps the reliable ones that come."""

    def __init__(self, reactor, address, *packets, **options):
        self.frames, self.closed, self._packets = [], False, packets
        Dialer.to(reactor, address).connect(self, **options)

    def connectionMade(self):
        for packet in self._packets:
            self.channel.sendReliable(packet)

    def reliableReceived(self, packet):
        self.frames.append(packet)

    def connectionLost(self, reason):
        self.closed = True


def upgrade(*headers, host="127.0.0.1"):
    own = "Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13"
    lines = "GET / HTTP/1.1", f"Host: {host}", *own, "Sec-WebSocket-Key: c2l4dGVlbiBsZXR0ZXJzIQ==", *headers
    return "\r\n".join([*lines, "", ""]).encode()


def ask(connection, data, host):
    """Send, and poll the host until it answers or closes."""

    def answer():
        with suppress(BlockingIOError):
            return [connection.recv(4096)]

    connection.sendall(data)
    connection.setblocking(False)
    return waitFor(answer, host)[0]


def statusOf(host, port, request):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        return int(ask(connection, request, host).split()[1])


@contextmanager
def reverseProxy(port, *headers, prefix=b""):
    """A port that relays to `port` while a client is polled. It adds to the start of each stream."""

    class Front(ProxyServer):
        reactor, isNew = privateReactor(), True

        def dataReceived(self, data):
            if self.isNew:
                added = "".join(f"\r\n{header}" for header in headers).encode()
                self.isNew, data = False, prefix + data.replace(b"\r\n\r\n", added + b"\r\n\r\n", 1)
            super().dataReceived(data)

    factory = Factory.forProtocol(Front)
    factory.host, factory.port = "127.0.0.1", port
    front = privateReactor().listenTCP(0, factory, interface="127.0.0.1")
    try:
        yield front.getHost().port
    finally:
        front.stopListening()
        turn(privateReactor())
