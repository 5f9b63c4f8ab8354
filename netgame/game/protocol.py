"""The hooks for one client's connection to a server."""

from abc import ABC, abstractmethod
from typing import Generic

from twisted.internet.defer import Deferred

from netgame.game.player import Player
from netgame.game.records import Message
from netgame.game.types import GameT, StateT
from netgame.game.world import World
from netgame.protocol.v1 import Status
from netgame.undo.atomic import call
from netgame.util.reactor import Reactor
from netgame.util.traffic import Traffic


class ConnectionProtocol:
    """What the protocols of a game server and of a proxy share. One client's connection owns it."""

    status = Status.TCP_CONNECTED
    #: The client's IP address.
    host: str

    def connectionMade(self) -> None:
        """Called once the connection is open and `host` is known, before the client has joined."""

    def connectionLost(self, reason: str) -> None:
        """Called once the connection has ended."""


class ServerFactory(ABC):
    """What a lone server's factory and a shard's share. Whoever runs the server owns it."""

    #: Set it to a subclass, in place of the game's own.
    protocol: "type[GameServerProtocol] | None" = None
    reactor: Reactor
    traffic: Traffic
    world: World

    @abstractmethod
    def start(self) -> None: ...
    @abstractmethod
    def stop(self) -> Deferred[None]: ...

    def buildProtocol(self) -> "GameServerProtocol":
        return (self.protocol or self.world.game.serverProtocol or GameServerProtocol)()


class GameServerProtocol(ConnectionProtocol, Generic[GameT, StateT]):
    """Subclass it to react to one player, whose connection owns it.

    Each hook may be `async`; an error in one drops that player.
    """

    factory: ServerFactory
    game: GameT
    #: Set from PUBLIC_CLIENT on.
    player: Player[StateT]

    def playerJoined(self) -> object:
        """Called when the player is in the game, after `Game.joined`."""

    def playerLeft(self, reason: str) -> object:
        """Called when a player who was in the game goes, to another shard too, after `Game.left`."""

    def chatReceived(self, text: str) -> object:
        """Called with a line of chat, already cleaned. By default everyone in the player's world gets it."""
        self.say(text)
        return None

    def partyChatReceived(self, text: str) -> object:
        """Called with a line for the player's party, already cleaned. By default the party gets it."""
        self.player.tellParty(text)
        return None

    def teamRequested(self, team: int | None) -> object:
        """Called when the client asks for a team. By default `Game.teamRequested` decides."""
        return call(self.player.world.game.teamRequested, self.player, team)

    def messageReceived(self, message: Message) -> object:
        """Called with each of the game's messages. By default it goes to `on<Name>` here, or on the Game."""
        name = "on" + type(message).__name__
        if hasattr(self, name):
            return call(getattr(self, name), message)
        if hasattr(self.game, name):
            return call(getattr(self.game, name), self.player, message)
        self.factory.traffic.dropped["unhandled"] += 1
        return None

    def transferStarted(self) -> object:
        """Called on a shard when the player has been frozen for a transfer."""

    def transferRejected(self, reason: str) -> object:
        """Called on a shard when the transfer is off and the player plays on here."""

    def say(self, text: str) -> None:
        """Send a line of chat from this player to everyone in their world; in the menu, to their party."""
        self.player.world.tell(text, self.player)
