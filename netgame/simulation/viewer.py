"""What a simulation tells the client of one player."""

from typing import NamedTuple

from netgame.game.player import Player


class PackedMessage(NamedTuple):
    """A game's message, encoded once for all who get it, and the game time at which it was sent."""

    packet: bytes
    reliable: bool
    time: float


class Viewer:
    """This one, for a player with no connection, tells nobody. A session puts its replicator in its place."""

    #: Whether the client is sent a state's `Unsent` fields with each new life, or starts them afresh.
    getsUnsentFields = True

    def playerJoined(self, player: Player) -> None: ...

    def playerLeft(self, player: Player) -> None: ...

    def playerChanged(self, player: Player) -> None:
        """The player has a new life, or has become a spectator."""

    def hearsOf(self, player: Player) -> bool:
        """Whether `playerChanged` would tell the client now."""
        return True

    def chat(self, speaker: Player | None, text: str) -> None: ...

    def deliver(self, message: PackedMessage) -> None: ...

    def updatePlayers(self) -> None:
        """Called after each tick."""

    def updateThings(self) -> None:
        """Called next, in a game that has things."""
