"""The part of a connection that deals with the connection itself, in front of the part that plays."""

from abc import ABC, abstractmethod
from typing import Any

from netgame.game.identity import Identity
from netgame.game.server.lobby import SWEEP_SECONDS, Lobby
from netgame.transport.channel import Channel, PacketProtocol
from netgame.wire.backstage import Ledger
from netgame.wire.original import Refusal, Status


class Door(ABC):
    """Takes every packet of a channel, and passes on to its protocol those about the game."""

    ledger: Ledger

    def __init__(self, lobby: Lobby, protocol: "HostedProtocol", channel: Channel) -> None:
        self.lobby = lobby
        self.protocol = protocol
        self.channel = channel
        self.host = channel.peerHost
        self.status = Status.TCP_CONNECTED
        self.heardAt = lobby.reactor.seconds()
        self.age = 0.0

    @abstractmethod
    def reliableReceived(self, packet: bytes) -> None: ...

    @abstractmethod
    def lossyReceived(self, packet: bytes) -> None: ...

    @abstractmethod
    def sendUpdate(self, slots: bytes) -> None:
        """Send a version-1 Server Update."""

    @abstractmethod
    def refuse(self, reason: Refusal, text: str) -> None:
        """Say why, and close."""

    def sweep(self) -> None:
        self.age += SWEEP_SECONDS
        self.protocol.swept()

    def closed(self) -> None:
        self.status = Status.DISCONNECTED
        self.lobby.remove(self)

    def enter(self) -> None:
        self.status = Status.IN_GAME
        self.lobby.joining.pop(self, None)


class HostedProtocol(PacketProtocol):
    """The server's end of one client, on a game server or a proxy."""

    factory: Any
    door: Door

    @property
    def status(self) -> Status:
        return self.door.status

    def makeConnection(self, channel: Channel) -> None:
        self.channel = channel
        self.door = self.factory.openDoor(self, channel)
        self.reliableReceived = self.door.reliableReceived  # type: ignore[method-assign]
        self.lossyReceived = self.door.lossyReceived  # type: ignore[method-assign]
        self.door.lobby.add(self.door)
        if channel.open:
            self.connectionMade()

    def connectionLost(self, reason: str) -> None:
        """Call this from an override."""
        self.door.closed()

    def admit(self, identity: Identity) -> None:
        """Called when the client has said who it is, and waits for its level and roster."""
        raise NotImplementedError

    def gamePacketReceived(self, packet: bytes) -> None:
        """Called with each reliable packet from then on."""
        raise NotImplementedError

    def gameDatagramReceived(self, packet: bytes) -> None:
        """Called with each lossy packet of a client that is in the game."""
        raise NotImplementedError

    def swept(self) -> None:
        """Called twice a second."""

    def latencies(self) -> bytes:
        """The table for this client's next Ping."""
        raise NotImplementedError

    def roundTripMeasured(self, seconds: float) -> None:
        raise NotImplementedError
