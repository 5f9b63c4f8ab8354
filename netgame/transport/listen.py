"""Opening a server's ports."""

from dataclasses import dataclass
from typing import Protocol, cast

from twisted.internet.defer import Deferred, gatherResults, maybeDeferred
from twisted.internet.endpoints import serverFromString
from twisted.internet.error import CannotListenError
from twisted.internet.protocol import Factory
from twisted.internet.ssl import ContextFactory
from twisted.protocols.tls import TLSMemoryBIOFactory
from twisted.python.failure import Failure

from netgame.transport.channel import Channel, PacketProtocol, TunnelChannel
from netgame.transport.serverchannel import DatagramDemux, ServerChannel
from netgame.transport.udp import UdpSocket
from netgame.transport.websocket import WebSocketChannel
from netgame.util.address import EVERY_ADDRESS, Address
from netgame.util.errors import SetupError
from netgame.util.reactor import Port, Reactor
from netgame.util.traffic import Traffic
from netgame.util.trust import NO_TRUST, Trust

BACKLOG = 1024


class PacketFactory(Protocol):
    """A server or a proxy, as its ports see it."""

    reactor: Reactor
    traffic: Traffic

    def buildConnection(self) -> PacketProtocol: ...


class ChannelFactory(Factory):
    """Builds a Channel for each connection. A port, or one attempt to dial, owns it."""

    noisy = False


def streamFactory(
    factory: PacketFactory, kind: type[Channel] = TunnelChannel, trust: Trust = NO_TRUST
) -> Factory:
    def build() -> Channel:
        channel = kind(factory.reactor, factory.buildConnection(), factory.traffic)
        channel.trust = trust
        return channel

    return ChannelFactory.forProtocol(build)


@dataclass
class _EndpointReactor:
    """The reactor of one endpoint, however deeply that is wrapped. `interface` replaces its wildcard."""

    _reactor: Reactor
    _interface: str | None

    def __getattr__(self, name: str) -> object:
        return getattr(self._reactor, name)

    def listenTCP(self, port: int, factory: Factory, backlog: int = 50, interface: str = "") -> Port:
        if self._interface is not None and interface in ("", EVERY_ADDRESS):
            interface = self._interface
        return Address(interface, port).listen(self._reactor, factory, backlog)

    def listenSSL(
        self, port: int, factory: Factory, contextFactory: ContextFactory, backlog: int, interface: str
    ) -> Port:
        tls = TLSMemoryBIOFactory(contextFactory, False, factory, self._reactor)
        return self.listenTCP(port, cast(Factory, tls), backlog, interface)


class Listener:
    """The ports of one server, whose service owns it. Each `listen` method raises SetupError."""

    def __init__(self, factory: PacketFactory) -> None:
        self._factory = factory
        self._ports: list[Port | UdpSocket] = []

    def listen(self, address: Address) -> Address:
        """Listen on TCP and UDP, and return where. Port 0 takes any number that is free for both."""
        factory, reactor = self._factory, self._factory.reactor
        channels = ChannelFactory.forProtocol(lambda: ServerChannel(reactor, factory.buildConnection(), udp))
        for _ in range(1 if address.port else 10):
            stream = None
            try:
                stream = address.listen(reactor, channels, BACKLOG)
                bound = Address(stream.getHost().host, stream.getHost().port)
                udp = DatagramDemux(reactor, bound.port, bound.host, factory.traffic)
                self._ports += [stream, udp.socket]
                return bound
            except (CannotListenError, OSError) as error:
                cause = _cause(error)
                if stream is not None:
                    stream.stopListening()
        raise SetupError(f"cannot listen on {address}: {cause}")

    def listenStream(
        self, description: str, interface: str, webSocket: bool = False, trust: Trust = NO_TRUST
    ) -> None:
        """Serve the tunnel or WebSocket on a Twisted endpoint string, on `interface` if it names none."""
        reactor = _EndpointReactor(self._factory.reactor, None if ":interface=" in description else interface)
        channels = streamFactory(self._factory, WebSocketChannel if webSocket else TunnelChannel, trust)
        failures: list[Failure] = []
        try:
            listening = serverFromString(reactor, description).listen(channels)
            if listening.called:  # As for all of Twisted's own endpoints. Another's failure is logged.
                listening.addErrback(failures.append)
            if failures:
                failures[0].raiseException()
            listening.addCallback(self._ports.append)
        except Exception as error:  # Each endpoint parser has errors of its own.
            raise SetupError(f"cannot listen on {description}: {_cause(error)}") from None

    def stop(self) -> Deferred[list[object]]:
        ports, self._ports = self._ports, []
        return gatherResults([maybeDeferred(port.stopListening) for port in ports])


def _cause(error: Exception) -> str:
    cause = getattr(error, "socketError", error)
    return str(getattr(cause, "strerror", None) or cause)
