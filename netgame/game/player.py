"""One player, as a game sees them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic

from netgame.game.records import Message
from netgame.game.types import MaybeNone, StateT
from netgame.undo.containers import TrackedDict
from netgame.undo.transaction import current, onCommit, remember
from netgame.util.location import Location

if TYPE_CHECKING:
    from netgame.game.protocol import GameServerProtocol
    from netgame.game.world import World
    from netgame.server.session import PlayerSession

#: What a hook may assign, and an undo puts back.
_UNDONE = frozenset(("state", "team", "mobile", "name"))


class PlayerAway(Exception):
    """A game touched a player who has left, or whose data is on its way to another shard."""


class Player(Generic[StateT]):
    """A client's copy has `id`, `name`, `team`, `state` and `latency`. The rest is the server's.

    Games may add attributes of their own, which last as long as the player is on this server.
    """

    _seat: PlayerSession
    #: Who this is on every server and at every login. A guest has a new one each time.
    uuid = ""
    isGuest = False

    def __init__(self, world: World, id: int, name: str) -> None:
        self.world = world
        self.id = id
        self.name = name
        #: An index into `Game.teams`, 0 in a game without teams, or None for a spectator.
        self.team: int | None = None
        #: None for a spectator; on a client, also for a player who is out of sight.
        self.state: StateT | MaybeNone = None
        #: While false, the player's moves are ignored and their client makes none.
        self.mobile = True
        #: False once the player has left, and while they are frozen for a transfer.
        self.present = True
        #: The round trip, in seconds.
        self.latency = 0.0
        self._data: dict[str, Any] = TrackedDict()

    if not TYPE_CHECKING:  # A checker that saw it would accept any misspelt attribute.

        def __setattr__(self, name: str, value: object) -> None:
            if name in _UNDONE and (transaction := current.transaction) and hasattr(self, "_seat"):
                remember(self, name)
                if name == "state":
                    transaction.states.append(value)
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        return f"<Player {self.id} {self.name!r}>"

    @property
    def data(self) -> dict[str, Any]:
        """Saved with the player, as JSON. Raises PlayerAway when a change could no longer be saved."""
        if not self.world._observing:
            self._checkPresent()
        return self._data

    def _checkPresent(self) -> None:
        if not self.present:
            raise PlayerAway(
                f"{self!r} has left or is being transferred, so their data is closed; check player.present"
            )

    @property
    def connection(self) -> GameServerProtocol:
        return self._seat.protocol

    @property
    def location(self) -> Location | None:
        """Where the player stands, or last stood."""
        return self._seat.body.location

    @property
    def viewLag(self) -> float:
        """How far behind their own moves this player sees the others, in seconds."""
        return self._seat.body.viewLag

    def stateAt(self, time: float) -> Any:
        """The state at a game time, up to a second ago."""
        return self._seat.body.history.at(time * self.world.tickRate)

    def joinTeam(self, team: int | None) -> None:
        """Play on `team` from where the player stands, or with None watch."""
        self._checkPresent()
        self._seat.body.joinTeam(team)

    def respawn(self) -> None:
        """Start a new life from `Game.spawn`."""
        self._checkPresent()
        self._seat.body.respawn()

    def teleport(self, x: float, y: float, z: float = 0.0) -> None:
        """Jump within this world. Unlike a change to `state`, it is not smoothed on screen."""
        self._checkPresent()
        self._seat.body.teleport(x, y, z)

    def sendTo(self, location: Location) -> None:
        """Go anywhere in the cluster. If that fails the player stays, and is told why."""
        self._checkPresent()
        self._seat.factory.send(self._seat, location)

    def send(self, message: Message) -> None:
        self._seat.simulation.send(message, [self])

    def tell(self, text: str) -> None:
        """Show a line of chat from the server."""
        self._seat.hear(None, text)

    def guard(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call `function`. An error in it is logged, undoes it, drops this player and gives None."""
        return self._seat.hooks.guard(function, *arguments)

    def kick(self, reason: str) -> None:
        """Disconnect the player, once the current hook has returned."""
        onCommit(self._seat.dismissSoon, reason)
