"""The hooks for one player on a server."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from netgame.frontend.connection import HostedProtocol
from netgame.game.player import Player
from netgame.game.records import Message
from netgame.undo.atomic import call

if TYPE_CHECKING:
    from netgame.server.factory import GameServerFactory


class GameServerProtocol(HostedProtocol):
    """Subclass it to react to one player. Each hook may be `async`; an error in one drops that player."""

    factory: GameServerFactory
    #: Set from PUBLIC_CLIENT on.
    player: Player

    @property
    def game(self) -> Any:
        return self.factory.world.game

    def playerJoined(self) -> Any:
        """Called when the player is in the game, after `Game.joined`."""

    def playerLeft(self, reason: str) -> Any:
        """Called when a player who was in the game goes, to another shard too, after `Game.left`."""

    def chatReceived(self, text: str) -> Any:
        """Called with a line of chat, already cleaned. By default everyone on this server gets it."""
        self.say(text)

    def teamRequested(self, team: int | None) -> Any:
        """Called when the client asks for a team. By default `Game.teamRequested` decides."""
        return call(self.game.teamRequested, self.player, team)

    def messageReceived(self, message: Message) -> Any:
        """Called with each of the game's messages. By default it goes to `on<Name>` here, or on the Game."""
        name = "on" + type(message).__name__
        if hasattr(self, name):
            return call(getattr(self, name), message)
        if hasattr(self.game, name):
            return call(getattr(self.game, name), self.player, message)
        self.factory.traffic.dropped["unhandled"] += 1
        return None

    def transferStarted(self) -> Any:
        """Called on a shard when the player has been frozen for a transfer."""

    def transferRejected(self, reason: str) -> Any:
        """Called on a shard when the transfer is off and the player plays on here."""

    def say(self, text: str) -> None:
        """Send a line of chat from this player to everyone on this server."""
        for seat in list(self.factory.simulation.audience.values()):
            seat.hear(self.player, text)
