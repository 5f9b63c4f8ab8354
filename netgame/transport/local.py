"""A connection to a server in the same process."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from twisted.internet.address import UNIXAddress
from twisted.internet.defer import Deferred, succeed
from twisted.internet.interfaces import IProtocol, IProtocolFactory, IStreamClientEndpoint, ITransport
from twisted.internet.protocol import connectionDone
from zope.interface import implementer

from netgame.transport.channel import TunnelChannel
from netgame.util.reactor import Reactor

_ADDRESS = UNIXAddress(None)


class LocalChannel(TunnelChannel):
    """Either end of a connection within this process, where nobody can listen or stand between."""

    binding = b"local"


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
