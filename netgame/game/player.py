"""One player, as a game sees them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, Protocol, TypeAlias, TypeVar, cast

from netgame.game.records import Message, RemoteError, Thing
from netgame.game.rooms import Party
from netgame.game.types import MaybeNone, StateT, Unchecked
from netgame.protocol.v1 import MAX_NAME_BYTES
from netgame.undo.tracking import TrackedDict
from netgame.undo.transaction import current, onCommit, remember
from netgame.util.gamejson import JsonObject
from netgame.util.location import Location
from netgame.util.text import printable

if TYPE_CHECKING:
    from netgame.game.protocol import GameServerProtocol
    from netgame.game.world import World

T = TypeVar("T")
#: Given the player and their world, it returns a command.
Autopilot: TypeAlias = Callable[[Unchecked, Unchecked], Unchecked]

#: What a hook may assign, and an undo puts back.
_UNDONE = frozenset(("state", "team", "mobile", "name", "autopilot", "viewpoint"))
SENT_OUT = "You have been sent out of the room."


class PlayerAway(Exception):
    """A game touched a player who has left, or whose data is on its way to another shard."""


class PlayerAuthority(Protocol):
    """The server's side of a Player, which does what the game asks of them."""

    viewLag: float

    @property
    def connection(self) -> GameServerProtocol | MaybeNone: ...
    @property
    def location(self) -> Location | None: ...
    @property
    def channels(self) -> frozenset[str]: ...
    def subscribe(self, channel: str, isWanted: bool) -> None: ...
    def stateAt(self, tick: float) -> object: ...
    def joinTeam(self, team: int | None) -> None: ...
    def renamed(self) -> None: ...
    def respawn(self) -> None: ...
    def teleport(self, x: float, y: float, z: float) -> None: ...
    def sendTo(self, location: Location) -> None: ...
    def leave(self, toMenu: bool | None, reason: str) -> None: ...
    def tellParty(self, text: str) -> None: ...
    def send(self, message: Message) -> None: ...
    def tell(self, text: str) -> None: ...
    def guard(self, function: Callable[..., T], *arguments: object) -> T | None: ...
    def kick(self, reason: str) -> None: ...


class Player(Generic[StateT]):
    """A player in one world, which owns them. A client's has `id`, `name`, `team`, `state` and `latency`.

    Games may add attributes of their own, which last as long as the player is in this world.
    """

    _authority: PlayerAuthority
    _isCopy = False
    #: Who this is on every server and at every login. A guest has a new one each time.
    uuid = ""
    isGuest = isBot = False
    #: On a server: whether this is a read-only copy of one whom another shard holds, or is going to.
    isRemote = False
    #: With a `viewRadius`, where a spectator sees from: `(x, y)`, `(x, y, z)`, or a player or thing.
    viewpoint: tuple[float, ...] | Player | Thing | None = None
    #: Whether they watch a room without a seat, and so can join no team.
    isWatcher = False
    #: From `Game.silent` until `Game.resumed`.
    isSilent = False
    party: Party | MaybeNone = None

    def __init__(self, world: World[StateT], id: int, name: str) -> None:
        self._touched: set[int] = vars(world)["_index"].touched
        self.world = world
        self.id = id
        self.name = name
        #: An index into `Game.teams`, 0 in a game without teams, or None for a spectator.
        self.team: int | None = None
        #: None for a spectator; on a client, also for a player who is out of sight.
        self.state: StateT | MaybeNone = None
        #: While false, the player's moves are ignored and their client makes none.
        self.mobile = True
        #: While it is set, it makes the player's moves in place of their client.
        self.autopilot: Autopilot | None = None
        #: False once the player has left, and while they are frozen for a transfer.
        self.present = True
        #: The round trip, in seconds.
        self.latency = 0.0
        self._data: JsonObject = TrackedDict()

    if not TYPE_CHECKING:  # A checker that saw it would accept any misspelt attribute.

        def __setattr__(self, name: str, value: object) -> None:
            if self._isCopy and current.transaction:
                raise RemoteError(self)
            if name == "state":
                self._touched.add(self.id)
            if name in _UNDONE and (transaction := current.transaction) and hasattr(self, "_authority"):
                remember(self, name)
                if name == "state":
                    transaction.states.append(value)
            object.__setattr__(self, name, value)
            if name == "name" and hasattr(self, "_authority"):
                onCommit(self._authority.renamed)

    def __repr__(self) -> str:
        return f"<Player {self.id} {self.name!r}>"

    @property
    def data(self) -> JsonObject:
        """Saved with the player, as JSON. Raises PlayerAway when a change could no longer be saved."""
        if not (self.present or current.onlyReads) or self._isCopy:
            checkPresent(self)
        if current.transaction:
            current.reached[id(self)] = self
        return self._data

    def _closedData(self) -> tuple[object, Exception] | None:
        return None if self.present or self.isBot else (self._data, _away(self))

    @property
    def connection(self) -> GameServerProtocol | MaybeNone:
        return self._authority.connection

    @property
    def location(self) -> Location | None:
        """Where the player stands, or last stood."""
        return self._authority.location

    @property
    def viewLag(self) -> float:
        """How far behind their own moves this player sees the others, in seconds."""
        return self._authority.viewLag

    def stateAt(self, time: float) -> StateT:
        """The state at a game time, up to a second ago."""
        return cast(StateT, self._authority.stateAt(time * self.world.tickRate))

    def joinTeam(self, team: int | None) -> None:
        """Play on `team` from where the player stands, or with None watch."""
        checkPresent(self)
        self._authority.joinTeam(team)

    def respawn(self) -> None:
        """Start a new life from `Game.spawn`."""
        checkPresent(self)
        self._authority.respawn()

    def teleport(self, x: float, y: float, z: float = 0.0) -> None:
        """Jump within this world. Unlike a change to `state`, it is not smoothed on screen."""
        checkPresent(self)
        self._authority.teleport(x, y, z)

    def sendTo(self, location: Location) -> None:
        """Go anywhere in the cluster. If that fails the player stays, and is told why."""
        checkPresent(self)
        self._authority.sendTo(location)

    def leaveRoom(self, reason: str = SENT_OUT) -> None:
        """Go back to the menu, or to where they stood, once the current hook has returned."""
        checkPresent(self)
        self._authority.leave(None, str(reason))

    def sendToMenu(self) -> None:
        checkPresent(self)
        self._authority.leave(True, SENT_OUT)

    def sendToWorld(self) -> None:
        """From the menu or a room, go to the saved place; a new player, to the spawn."""
        checkPresent(self)
        self._authority.leave(False, SENT_OUT)

    def tellParty(self, text: str) -> None:
        """Say a line of chat to the player's party, wherever its members are."""
        self._authority.tellParty(text)

    def subscribe(self, channel: str) -> None:
        """Get what `world.publish` sends there, on every shard and in every room, until the login ends."""
        checkPresent(self)
        self._authority.subscribe(channel, True)

    def unsubscribe(self, channel: str) -> None:
        checkPresent(self)
        self._authority.subscribe(channel, False)

    def isSubscribed(self, channel: str) -> bool:
        return channel in self._authority.channels

    def send(self, message: Message) -> None:
        self._authority.send(message)

    def tell(self, text: str) -> None:
        """Show a line of chat from the server."""
        self._authority.tell(text)

    def guard(self, function: Callable[..., T], *arguments: object) -> T | MaybeNone:
        """Call `function`. An error in it is logged, undoes it, drops this player and gives None."""
        return self._authority.guard(function, *arguments)

    def kick(self, reason: str) -> None:
        """Disconnect the player, once the current hook has returned."""
        self._authority.kick(reason)


def setAuthority(player: Player, authority: PlayerAuthority, isCopy: bool = False) -> None:
    """Not a method, since a game may give its players attributes of any name."""
    object.__setattr__(player, "_authority", authority)
    if isCopy:
        vars(player).update(_isCopy=True, isRemote=True)


def nameOf(player: Player) -> str:
    """As clients and other servers are told it. A game may have set `name` to anything."""
    return printable(str(player.name), MAX_NAME_BYTES)


def checkPresent(player: Player) -> None:
    if getattr(player, "_isCopy"):  # noqa: B009
        raise RemoteError(player)
    if not player.present:
        raise _away(player)


def _away(player: Player) -> PlayerAway:
    fault = f"{player!r} has left or is being transferred, so their data is closed"
    return PlayerAway(f"{fault}; check player.present")
