"""A stream between two protocols in one process."""

from typing import Any

from twisted.internet.address import UNIXAddress
from twisted.internet.defer import Deferred, succeed
from twisted.internet.interfaces import IStreamClientEndpoint
from twisted.internet.protocol import connectionDone
from zope.interface import implementer

from netgame.util.reactor import Reactor

_ADDRESS = UNIXAddress(None)


@implementer(IStreamClientEndpoint)
class LocalEndpoint:
    """Connects to a server's factory without a socket."""

    def __init__(self, reactor: Reactor, serverFactory: Any) -> None:
        self._reactor = reactor
        self._serverFactory = serverFactory

    def connect(self, protocolFactory: Any) -> Deferred[Any]:
        near = _Pipe(self._reactor, protocolFactory.buildProtocol(_ADDRESS))
        far = _Pipe(self._reactor, self._serverFactory.buildProtocol(_ADDRESS))
        near.peer, far.peer = far, near
        far.protocol.makeConnection(far)
        near.protocol.makeConnection(near)
        return succeed(near.protocol)


class _Pipe:
    """One end. What it writes is read on the reactor's next turn, so no more than a turn's worth waits."""

    peer: "_Pipe"

    def __init__(self, reactor: Reactor, protocol: Any) -> None:
        self._reactor = reactor
        self.protocol = protocol
        self.disconnecting = False
        self._written: list[bytes] = []

    def getPeer(self) -> UNIXAddress:
        return _ADDRESS

    getHost = getPeer

    def write(self, data: bytes) -> None:
        if not self.disconnecting:
            if not self._written:
                self._reactor.callLater(0, self._flush)
            self._written.append(data)

    def writeSequence(self, pieces: list[bytes]) -> None:
        self.write(b"".join(pieces))

    def loseConnection(self) -> None:
        if not self.disconnecting:
            self.disconnecting = self.peer.disconnecting = True
            self._reactor.callLater(0, self._finish)

    abortConnection = loseConnection

    def registerProducer(self, producer: object = None, streaming: bool = True) -> None:
        """A pipe never backs up, so it pauses nobody."""

    unregisterProducer = registerProducer

    def _flush(self) -> None:
        data, self._written = b"".join(self._written), []
        if data:
            self.peer.protocol.dataReceived(data)

    def _finish(self) -> None:
        for end in (self, self.peer):
            end._flush()
        for end in (self, self.peer):
            end.protocol.connectionLost(connectionDone)
