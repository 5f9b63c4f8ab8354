"""The class that a game subclasses, and a save as its `migrate` sees it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Generic, Literal, Self, cast, get_args, get_origin

from msgspec.structs import replace

from netgame.game.grid import Point
from netgame.game.records import Mail, Message, Thing, placed
from netgame.game.rooms import RoomRequest, Rooms
from netgame.game.types import CommandT, LevelT, StateT
from netgame.services.mail import ReturnReason
from netgame.util.gamejson import JsonObject
from netgame.util.hooks import MaybeAsync
from netgame.util.location import Location
from netgame.wire.codec import codecFor
from netgame.wire.record import Record, RecordError, fieldsOf

if TYPE_CHECKING:
    from twisted.cred.checkers import ICredentialsChecker

    from netgame.game.player import Player
    from netgame.game.protocol import GameServerProtocol
    from netgame.game.world import World


class SaveError(Exception):
    """A save that this version of the game cannot load. It stays as it is."""


@dataclass
class Saved:
    """A copy of an older save, for `Game.migrate` to change."""

    kind: Literal["player", "world", "thing", "shared", "mail"]
    #: The `saveVersion` that it was made with.
    version: int
    data: JsonObject
    #: A player's state, or the fields of a thing or of mail, by name, with enums by name.
    state: JsonObject = field(default_factory=dict)
    #: A name from `Game.teams`, or None.
    team: str | None = None
    location: Location | None = None
    #: The class of a thing or of mail, which None removes for good; and a thing's owner's UUID.
    className: str | None = None
    owner: str | None = None
    #: A shared record's.
    key: str | None = None


class Game(Generic[CommandT, StateT, LevelT]):
    """Subclass `Game[Command, State]` and write `step`. Each World owns one instance, on every client too.

    Clients run only `step`, `simulate`, `repeat`, `locate`, `place` and `readLevel`. A message from one
    goes to `on<Name>(player, message)`. A hook that raises is undone.
    """

    tickRate: ClassVar[int] = 20
    #: With teams, a player watches until they pick one. Without, they are spawned as they enter.
    teams: ClassVar[Sequence[str]] = ()
    things: ClassVar[Sequence[type[Thing]]] = ()
    messages: ClassVar[Sequence[type[Message]]] = ()
    #: What `world.post` may take. Each class needs a method `on<Name>(target, mail)`.
    mail: ClassVar[Sequence[type[Mail]]] = ()
    #: A client is told of all within this distance, across borders too, and of nothing twice as far.
    viewRadius: ClassVar[float | None] = None
    #: Whether a client runs the other players on to its own tick, and draws them there.
    predictsOthers: ClassVar[bool] = False
    #: Levels that can be named instead of given as a file, and the one to use when none is named.
    levels: ClassVar[dict[str, Path]] = {}
    defaultLevel: ClassVar[str | Path | None] = None
    #: Whether a login leads to the menu, and not to the saved place.
    menu: ClassVar[bool] = False
    #: The kinds of room, by name.
    rooms: ClassVar[Mapping[str, Rooms]] = {}
    #: How far past a border a player walks before they are handed over.
    borderMargin: ClassVar[float] = 1.0
    #: Checks each joining player's username and password; the account then decides whose data they get.
    accounts: ClassVar[ICredentialsChecker | None] = None
    #: Raise it when older saves need `migrate`.
    saveVersion: ClassVar[int] = 1
    #: Raise it when `step` changes. A client before `oldestClient`, by default this one, is told to update.
    version: ClassVar[int] = 1
    oldestClient: ClassVar[int | None] = None
    #: Whether the records are eX0's, so that original clients can play.
    originalClients: ClassVar[bool] = False

    #: The protocols that run this game when no others are named; by default, the plain ones.
    serverProtocol: ClassVar[type[GameServerProtocol] | None] = None
    clientProtocol: ClassVar[type | None] = None

    world: World[StateT, LevelT, Self]

    def step(self, state: StateT, command: CommandT, world: World[StateT, LevelT]) -> StateT:
        """Return the state one tick on. Both ends run it, so of the things it changes only the predicted."""
        raise NotImplementedError(f"{type(self).__name__} needs a step method")

    def simulate(self, world: World[StateT, LevelT]) -> None:
        """Called on both ends after each tick's moves, if things or others are predicted: move them here."""

    def repeat(self, command: CommandT) -> CommandT:
        """In such a game: a guess at the command after this one. By default the numbers are kept."""
        return replace(command, **_released(type(command)))

    def spawn(self, player: Player[StateT]) -> StateT:
        """The state for a new life. By default every field has its default, or zero."""
        return cast(StateT, codecFor(recordsOf(type(self))[1]).zero())

    def populate(self, world: World[StateT, LevelT]) -> None:
        """Called once ever for a world, on one shard, before `start`: add the saved things of all of it."""

    def regionChanged(self, world: World[StateT, LevelT]) -> None:
        """Called when a reload has redrawn this shard's borders, which `world.region` has."""

    def start(self, world: World[StateT, LevelT]) -> None:
        """Called with `world.data` and only the saved things: before anyone joins, and after a rollback."""

    def tick(self, world: World[StateT, LevelT]) -> None:
        """Called on every tick, after the players have moved and before clients are updated."""

    def joined(self, player: Player[StateT]) -> None:
        """Called when a player enters this server's game, by login or from another shard."""

    def left(self, player: Player[StateT]) -> None:
        """Called when a player has gone, to another shard too. Their last save has been made."""

    def thingArrived(self, thing: Thing) -> None:
        """Called when a thing has come from another shard or from the store, with only its fields."""

    def thingLeft(self, thing: Thing) -> None:
        """Called when a thing has gone to another shard, or back to its last save. Do not change it."""

    def mailReturned(self, sender: Player[StateT] | Thing | World, mail: Mail, reason: ReturnReason) -> None:
        """Called with durable mail that could not be delivered. Until a game takes it back, it is kept."""
        raise NotImplementedError(
            f"{type(self).__name__} needs a method mailReturned(self, sender, mail, reason)"
        )

    def quitting(self, player: Player[StateT]) -> None:
        """Called before the last save here of one who logs out, leaves a room, or is not back in time."""

    def silent(self, player: Player[StateT]) -> None:
        """Called within 2 s when a player's line is silent, or has closed and their seat is held."""

    def resumed(self, player: Player[StateT]) -> None:
        """Called when a silent player is back. Their client may be a new one, which knows only the world."""

    def enteredMenu(self, player: Player[StateT]) -> None:
        """Called in place of `joined` in the menu, which has no `start`, `tick`, `saving` or `left`."""

    def vetoRoom(self, player: Player[StateT], request: RoomRequest) -> MaybeAsync[str | None]:
        """Called for each player whom a request would take to a room, and for a list. Text refuses it."""
        return None

    def rating(self, player: Player[StateT]) -> MaybeAsync[float]:
        """Called after `vetoRoom`. A quick match is with those whose ratings are near."""
        return 0.0

    def closing(self, world: World[StateT, LevelT]) -> None:
        """Called in a room that is about to close, for whatever reason, with its players still there."""

    def moved(self, player: Player[StateT], command: CommandT) -> None:
        """Called after each of a player's moves: the place for what a button does to the world."""

    def teamRequested(self, player: Player[StateT], team: int | None) -> None:
        """Called when a client asks for a team, or with None to watch. By default, dealt teams stand."""
        if not ((room := player.world.room) and type(self).rooms[room.kind].teams):
            player.joinTeam(team)

    def sees(self, viewer: Player[StateT], subject: Player[StateT] | Thing) -> bool:
        """Called each tick for every pair in range. What a viewer does not see is not sent to them."""
        return True

    def introduce(self, viewer: Player[StateT], player: Player[StateT]) -> None:
        """Called when `viewer` has been told of `player`, or of their new life or team. Send the rest."""

    def saving(self, subject: Player[StateT] | World[StateT, LevelT]) -> None:
        """Called just before a player or the world is saved, to bring its `data` up to date."""

    def migrate(self, saved: Saved) -> None:
        """Called before any save of an older `saveVersion` is loaded. Change `saved`."""

    def locate(self, state: StateT) -> Point:
        """Where a state is. By default its fields `x`, `y` and `z`, each 0 if absent."""
        return getattr(state, "x", 0.0), getattr(state, "y", 0.0), getattr(state, "z", 0.0)

    def place(self, state: StateT, x: float, y: float, z: float) -> StateT:
        """The state, moved there."""
        return replace(state, **placed(type(state), x, y, z))

    @classmethod
    def readLevel(cls, data: bytes) -> LevelT:
        """Turn a level file into `world.level`, or raise ValueError. By default: its lines."""
        return cast(LevelT, data.decode("utf-8-sig").splitlines())

    @classmethod
    def canStand(cls, level: LevelT, x: float, y: float, z: float) -> bool:
        """Whether a spawn, a portal's exit or a saved position is clear of walls."""
        return True

    @classmethod
    def outline(cls, level: LevelT) -> list[list[tuple[float, float]]]:
        """Closed polygons that draw the level on the status page."""
        return []


@cache
def _released(command: type[Record]) -> dict[str, object]:
    """The bools and enums of a command, as they are when no key is down."""
    idle = codecFor(command).zero()
    return {
        each.name: getattr(idle, each.name) for each in fieldsOf(command) if each.kind not in (int, float)
    }


def recordsOf(game: object) -> tuple[type[Record], type[Record]]:
    """The command and the state."""
    if not isinstance(game, type):
        raise RecordError(f"give the class {type(game).__name__}, not an instance of it")
    for ancestor in game.__mro__:
        for base in vars(ancestor).get("__orig_bases__", ()):
            records = get_args(base)[:2]
            areRecords = all(isinstance(each, type) and issubclass(each, Record) for each in records)
            if get_origin(base) is Game and areRecords:
                return records
    raise RecordError(f"{game.__name__} must subclass Game[YourCommand, YourState], with two Record classes")
