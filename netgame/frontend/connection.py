"""The part of a connection that deals with the connection itself, in front of the part that plays."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from netgame.frontend.table import HOUSEKEEPING_SECONDS, ConnectionTable
from netgame.protocol.identity import Identity
from netgame.protocol.proxy import ResumeState
from netgame.protocol.v1 import Refusal, Status
from netgame.transport.channel import PacketProtocol
from netgame.undo.atomic import HookRunner
from netgame.util.tokenbucket import TokenBucket

#: What a connection may send on its stream before it has said who it is.
STRANGERS_RECORDS = 200


class HostedProtocol:
    """What the protocols of a game server and of a proxy share. There is one for each client."""

    factory: Any
    _door: "Connection"

    @property
    def status(self) -> Status:
        return self._door.status

    @property
    def host(self) -> str:
        """The client's IP address."""
        return self._door.host

    def connectionMade(self) -> None:
        """Called once the connection is open and `host` is known, before the client has joined."""

    def connectionLost(self, reason: str) -> None:
        """Called once the connection has ended."""


class SessionHandler(ABC):
    """What a door lets packets through to: a seat in a game, or a proxy's passage to one."""

    door: "Connection"
    protocol: HostedProtocol

    @abstractmethod
    def admit(self, identity: Identity) -> None:
        """The client has said who it is, and waits for its level and roster."""

    @abstractmethod
    def reliableReceived(self, packet: bytes) -> None: ...

    @abstractmethod
    def lossyReceived(self, packet: bytes) -> None: ...

    @abstractmethod
    def housekeep(self) -> None: ...

    @abstractmethod
    def latencies(self) -> bytes:
        """The table for this client's next Ping."""

    @abstractmethod
    def roundTripMeasured(self, seconds: float) -> None: ...

    @abstractmethod
    def leave(self, reason: str) -> None: ...


class Connection(PacketProtocol, ABC):
    ledger: ResumeState

    def __init__(self, connections: ConnectionTable, guest: SessionHandler) -> None:
        self.connections = connections
        self.guest = guest
        guest.door = guest.protocol._door = self
        self.status = Status.TCP_CONNECTED
        self.heardAt = connections.reactor.seconds()
        self.age = 0.0
        self._isAnnounced = False
        #: The type of the client's moves, which are most of its packets, and the short way for them.
        self.movesType = -1
        self.movesReceived: Callable[[bytes], None] = guest.lossyReceived

    @abstractmethod
    def sendUpdate(self, slots: bytes) -> None:
        """Send a version-1 Server Update."""

    @abstractmethod
    def refuse(self, reason: Refusal, text: str) -> None:
        """Say why, and close."""

    def connectionMade(self) -> None:
        self.host = self.channel.host
        self.channel.frameLimit = TokenBucket(0, STRANGERS_RECORDS)
        self.connections.add(self)

    def hostKnown(self) -> None:
        self.host, self._isAnnounced = self.channel.host, True
        try:
            HookRunner().run(self.guest.protocol.connectionMade)
        except Exception:
            self.crashed()

    def connectionLost(self, reason: str) -> None:
        self.status = Status.DISCONNECTED
        self.connections.remove(self)
        self.guest.leave(reason)
        if self._isAnnounced:
            HookRunner().run(self.guest.protocol.connectionLost, reason)

    def handshakeRefused(self, reason: str) -> None:
        self.connections.log.info("Refused {host}: {text}", host=self.channel.host, text=reason)

    def crashed(self) -> None:
        self.connections.log.failure("Error on the connection with {host}", host=self.host)
        self.refuse(Refusal.DISMISSED, "an error on the server")

    def housekeep(self) -> None:
        self.age += HOUSEKEEPING_SECONDS
        self.guest.housekeep()

    def enter(self) -> None:
        self.status = Status.IN_GAME
        self.connections.joining.pop(self, None)
