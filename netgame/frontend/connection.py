"""The part of a connection that deals with the connection itself, in front of the session that plays."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from twisted.python.failure import Failure

from netgame.frontend.table import HOUSEKEEPING_SECONDS, ConnectionTable
from netgame.game.protocol import ConnectionProtocol
from netgame.protocol.identity import Identity
from netgame.protocol.proxy import ResumeState
from netgame.protocol.v1 import Refusal, Status
from netgame.transport.channel import PacketProtocol
from netgame.undo.atomic import Atomic
from netgame.util.hooks import callHook
from netgame.util.ratelimit import TokenBucket

#: How long a peer may take over its first packet, and what it may send before it has said who it is.
REQUEST_SECONDS = 5.0
UNIDENTIFIED_FRAMES = 200


class SessionHandler:
    """Takes a client's packets from the Connection that owns it. This one ignores them."""

    def admit(self, identity: Identity) -> None:
        """The client has said who it is, and waits for its level and roster."""

    def reliableReceived(self, packet: bytes) -> None: ...

    def lossyReceived(self, packet: bytes) -> None: ...

    def housekeep(self) -> None: ...

    def latencies(self) -> bytes:
        """The table for this client's next Ping."""
        return b""

    def roundTripMeasured(self, seconds: float) -> None: ...

    def closed(self, reason: str) -> None: ...


class Connection(PacketProtocol, ABC):
    """One player's connection, from their client or from a proxy. A ConnectionTable owns it.

    Its factory gives it a `handler`.
    """

    resume: ResumeState
    #: Sends a datagram of the game's, which may need a number.
    sendUpdate: Callable[[bytes], None]

    def __init__(self, table: ConnectionTable, protocol: ConnectionProtocol) -> None:
        self.table = table
        self.handler = SessionHandler()
        self.status = Status.TCP_CONNECTED
        self.heardAt = table.reactor.seconds()
        #: As housekeeping counts it.
        self.age = 0.0
        self._protocol = protocol
        self._isAnnounced = False
        self.routeMoves()

    @abstractmethod
    def refuse(self, reason: Refusal, text: str) -> None:
        """Say why, and close."""

    def routeMoves(self, packetType: int = -1, receive: Callable[[bytes], None] = lambda _: None) -> None:
        """Fast path: move packets, which are most of a client's, skip the general dispatch."""
        self._movesType, self._movesReceived = packetType, receive

    def connectionMade(self) -> None:
        self._setHost(self.channel.host)
        self.channel.frameLimit = TokenBucket(0, UNIDENTIFIED_FRAMES)
        self.table.add(self)

    def hostKnown(self) -> None:
        self._setHost(self.channel.host)
        self._isAnnounced = True
        callHook(Atomic().run, self._protocol.connectionMade, report=self.crashed)

    def connectionLost(self, reason: str) -> None:
        self._setStatus(Status.DISCONNECTED)
        self.table.remove(self)
        self.routeMoves()
        handler, self.handler = self.handler, SessionHandler()
        handler.closed(reason)
        if self._isAnnounced:
            callHook(Atomic().run, self._protocol.connectionLost, reason, report=self.crashed)

    def handshakeRefused(self, reason: str) -> None:
        self.table.log.info("Refused {host}: {text}", host=self.channel.host, text=reason)

    def crashed(self, failure: Failure | None = None) -> None:
        self.table.log.failure("Error on the connection with {host}", failure, host=self.host)
        self.refuse(Refusal.DISMISSED, "an error on the server")

    def housekeep(self) -> None:
        self.age += HOUSEKEEPING_SECONDS
        self.handler.housekeep()

    def enter(self) -> None:
        self._setStatus(Status.IN_GAME)
        self.resume.entered = True
        self.table.joining.pop(self, None)

    def _setStatus(self, status: Status) -> None:
        self.status = self._protocol.status = status

    def _setHost(self, host: str) -> None:
        self.host = self._protocol.host = host
