"""A player's connection, in front of the session that plays."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

from twisted.python.failure import Failure

from netgame.game.protocol import ConnectionProtocol
from netgame.protocol.identity import Identity
from netgame.protocol.proxy import Attach, ResumeState, ShardGreeting
from netgame.protocol.v1 import Refusal, Status
from netgame.transport.channel import PacketProtocol
from netgame.undo.atomic import Atomic
from netgame.util.hooks import callHook
from netgame.util.ratelimit import TokenBucket

if TYPE_CHECKING:
    from netgame.frontend.table import ConnectionTable

#: How long a peer may take over its first packet, and what it may send before it has said who it is.
REQUEST_SECONDS = 5.0
UNIDENTIFIED_FRAMES = 200

HOUSEKEEPING_SECONDS = 0.5
#: A client that has joined asks for the time every second.
QUIET_SECONDS = 4.0


class SessionHandler:
    """Takes a client's packets from the Connection that owns it. This one ignores them."""

    def admit(self, identity: Identity) -> None:
        """The client has said who it is, and waits for its level and roster."""

    def showTicket(self, attach: Attach) -> None:
        """In place of `admit`, when a proxy has brought the client."""

    def greetShard(self, greeting: ShardGreeting) -> bool:
        """In place of both, for a link from another shard. Returns whether it has taken the channel over."""
        return False

    def latencies(self) -> bytes:
        """The table for this client's next Ping."""
        return b""

    def closing(self) -> None:
        """This end is about to refuse the client, and what is sent now still reaches it."""

    def reliableReceived(self, packet: bytes) -> None: ...
    def lossyReceived(self, packet: bytes) -> None: ...
    def housekeep(self) -> None: ...
    def roundTripMeasured(self, seconds: float) -> None: ...
    def closed(self, reason: str) -> None: ...


class Connection(PacketProtocol, ABC):
    """One player's connection, from their client or from a proxy. A ConnectionTable owns it.

    Its factory gives it a `handler`.
    """

    # What each move reads. Past 30 other attributes, an object gets a slower dict of its own.
    __slots__ = (
        "_datagrams", "_heardAtAge", "_movesReceived", "_movesType", "age", "datagramAtAge", "handler",
        "status", "table",
    )  # fmt: skip

    resume: ResumeState
    #: Sends a datagram of the game's, which may need a number.
    sendUpdate: Callable[[bytes], None]
    #: Whether its end is the player's doing. That of a proxy's connection may be the proxy's own.
    endsByPlayer = True
    #: Whether the client has sent nothing at all for QUIET_SECONDS.
    isQuiet = False

    def __init__(self, table: "ConnectionTable", protocol: ConnectionProtocol) -> None:
        self.table = table
        self.handler = SessionHandler()
        self.status = Status.TCP_CONNECTED
        self.heardAt = table.reactor.seconds()
        #: As housekeeping counts it.
        self.age = 0.0
        #: When the client's last datagram for the game came.
        self.datagramAtAge = 0.0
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
        self.channel.handshakes = self.table.handshakes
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
