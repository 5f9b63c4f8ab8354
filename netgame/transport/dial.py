"""Opening a client's connection, over a network or to a server in the same process."""

import ssl
import string
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Self, cast
from urllib.parse import quote, urlsplit

import certifi
from OpenSSL import crypto
from twisted.internet.address import UNIXAddress
from twisted.internet.defer import Deferred, succeed
from twisted.internet.endpoints import clientFromString, wrapClientTLS
from twisted.internet.interfaces import IProtocol, IProtocolFactory, IStreamClientEndpoint, ITransport
from twisted.internet.protocol import connectionDone
from twisted.internet.ssl import optionsForClientTLS
from twisted.protocols.tls import TLSMemoryBIOProtocol
from twisted.python.failure import Failure
from wsproto.events import Request
from zope.interface import implementer

from netgame.transport.channel import Channel, PacketProtocol, TunnelChannel
from netgame.transport.listen import ChannelFactory, PacketFactory, streamFactory
from netgame.transport.tcpudp import ClientChannel
from netgame.transport.websocket import WebSocketChannel
from netgame.util.address import Address
from netgame.util.errors import SetupError
from netgame.util.reactor import Reactor
from netgame.util.traffic import Traffic

DEFAULT_PORT = 25045
_ADDRESS = UNIXAddress(None)


@dataclass
class Dialer:
    """A way to reach one server. A client or a proxy keeps it for as long as it may dial."""

    reactor: Reactor
    endpoint: IStreamClientEndpoint
    kind: Callable[[Reactor, PacketProtocol, Traffic], Channel]
    needsRoots: bool = False

    @classmethod
    def to(cls, reactor: Reactor, server: str | Address | PacketFactory) -> Self:
        """`server` is a local factory, `HOST[:PORT]`, `ws[s]://HOST:PORT` or `tunnel|websocket:ENDPOINT`."""
        if not isinstance(server, str | Address):
            return cls(reactor, LocalEndpoint(reactor, streamFactory(server)), TunnelChannel)
        try:
            return cls._parse(reactor, str(server))
        except Exception as error:  # Each endpoint parser has errors of its own.
            raise SetupError(f"cannot dial {server}: {error}") from None

    @classmethod
    def _parse(cls, reactor: Reactor, server: str) -> Self:
        scheme, _, description = server.partition(":")
        if scheme in ("tunnel", "websocket") and not description.isdigit():
            webSocket = partial(WebSocketChannel, request=Request("localhost", "/"))
            kind = TunnelChannel if scheme == "tunnel" else webSocket
            needsRoots = description.lower().startswith("tls:") and ":trustRoots=" not in description
            return cls(reactor, clientFromString(reactor, description), kind, needsRoots)
        if scheme in ("ws", "wss") and description.startswith("//"):
            url = urlsplit(server)
            address = Address.parse(url.netloc, 80 if scheme == "ws" else 443)
            endpoint = address.endpoint(reactor)
            if scheme == "wss":
                endpoint = wrapClientTLS(optionsForClientTLS(address.host), endpoint, reactor)
            target = quote((url.path or "/") + (url.query and "?" + url.query), safe=string.punctuation)
            webSocket = partial(WebSocketChannel, request=Request(url.netloc, target))
            return cls(reactor, endpoint, webSocket, needsRoots=scheme == "wss")
        return cls(reactor, Address.parse(server, DEFAULT_PORT).endpoint(reactor), ClientChannel)

    def connect(self, receiver: PacketProtocol, traffic: Traffic | None = None) -> Deferred[None]:
        # Twisted leaves the factory and the Deferred in a cycle, so neither may keep the receiver or channel.
        factory = ChannelFactory.forProtocol(partial(self.kind, self.reactor, receiver, traffic or Traffic()))

        def finish(result: object) -> Failure | None:
            del factory.protocol
            if self.needsRoots and isinstance(result, Channel):
                _addPublicRoots(result)
            return result if isinstance(result, Failure) else None

        return self.endpoint.connect(factory).addBoth(finish)


def _addPublicRoots(channel: Channel) -> None:
    """Call it on a TLS connection that has just been made, before the server's certificate can come."""
    # Twisted trusts only the files of pyOpenSSL's OpenSSL, which has none on Windows or on a plain macOS.
    store = cast(TLSMemoryBIOProtocol, channel.transport).getHandle().get_context().get_cert_store()
    store.load_locations(certifi.where())
    # Python's roots, which on Windows are the system's.
    for root in ssl.create_default_context().get_ca_certs(binary_form=True):
        store.add_cert(crypto.load_certificate(crypto.FILETYPE_ASN1, root))


@implementer(IStreamClientEndpoint)
@dataclass(eq=False)
class LocalEndpoint:
    """Connects to a server's factory without a socket. Whoever dials owns it."""

    _reactor: Reactor
    _serverFactory: IProtocolFactory

    def connect(self, protocolFactory: IProtocolFactory) -> Deferred[IProtocol]:
        client, server = protocolFactory.buildProtocol(_ADDRESS), self._serverFactory.buildProtocol(_ADDRESS)
        assert client is not None and server is not None
        near, far = _Pipe(self._reactor, server), _Pipe(self._reactor, client)
        near.opposite, far.opposite = far, near
        server.makeConnection(far)
        client.makeConnection(near)
        return succeed(client)


@implementer(ITransport)
@dataclass(eq=False, repr=False)
class _Pipe:
    """One direction, and its writer's transport. It is read on the reactor's next turn, so little waits."""

    _reactor: Reactor
    _reader: IProtocol
    _written: list[bytes] = field(default_factory=list)
    opposite: "_Pipe" = field(init=False)
    disconnecting = False

    def getPeer(self) -> UNIXAddress:
        return _ADDRESS

    getHost = getPeer

    def write(self, data: bytes) -> None:
        if not self.disconnecting:
            if not self._written:
                self._reactor.callLater(0, self.flush)
            self._written.append(data)

    def writeSequence(self, data: Iterable[bytes]) -> None:
        self.write(b"".join(data))

    def loseConnection(self) -> None:
        if not self.disconnecting:
            self.disconnecting = self.opposite.disconnecting = True
            self._reactor.callLater(0, self._finish)

    abortConnection = loseConnection

    def registerProducer(self, producer: object = None, streaming: bool = True) -> None:
        """A pipe never backs up, so it pauses nobody."""

    unregisterProducer = registerProducer

    def flush(self) -> None:
        data, self._written = b"".join(self._written), []
        if data:
            self._reader.dataReceived(data)

    def end(self) -> None:
        reader = self._reader
        del self._reader, self.opposite
        reader.connectionLost(connectionDone)

    def _finish(self) -> None:
        for step in (self.flush, self.opposite.flush, self.opposite.end, self.end):
            step()
