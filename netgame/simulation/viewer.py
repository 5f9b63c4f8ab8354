"""What a world tells of itself to whatever shows it to one player."""

from collections.abc import Collection
from typing import NamedTuple

from netgame.game.bounds import Bounds
from netgame.game.player import Player


class PackedMessage(NamedTuple):
    """A game's message, encoded once for all who get it; the id of its class; and when it was sent."""

    packet: bytes
    reliable: bool
    kind: int
    time: float


class Viewer:
    """Tells one player's client of the world, as a session's replicator does. This one tells nobody."""

    #: Whether the client is sent a state's `Unsent` fields with each new life, or starts them afresh.
    getsUnsentFields = True
    #: Whether the client has yet to be sent something that should not wait for the next tick.
    hasNews = False

    def playerJoined(self, player: Player) -> None: ...
    def playerLeft(self, player: Player) -> None: ...
    def playerRenamed(self, player: Player) -> None: ...
    def chat(self, speaker: Player | None, text: str) -> None: ...
    def deliver(self, message: PackedMessage) -> None: ...

    def playerSighted(self, player: Player) -> None:
        """In place of `playerJoined`, with a `viewRadius`: the player has come near."""

    def playerKept(self, player: Player) -> None:
        """In place of `playerSighted`: the client's last shard had told it of the player."""

    def playerChanged(self, player: Player) -> None:
        """The player has a new life, or has become a spectator."""

    def borderClosed(self, bounds: Bounds | None) -> None:
        """The player is kept within these, or with None no longer."""

    def hearsOf(self, player: Player) -> bool:
        """Whether `playerChanged` would tell the client now."""
        return True

    def update(self, tick: int, isExtra: bool) -> None:
        """Called after each tick; and between two, with the next one's number, for an extra update."""

    def lacked(self, tick: float) -> Collection[int]:
        """The things that were in sight at a recent tick, but had yet to be sent."""
        return ()
