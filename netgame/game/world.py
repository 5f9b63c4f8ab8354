"""A level with its players and things."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import TYPE_CHECKING, Generic, NamedTuple, ParamSpec, Protocol, TypeVar, cast, overload

from twisted.internet.defer import Deferred

from netgame.game.boards import Board, BoardAuthority
from netgame.game.grid import Point
from netgame.game.index import Predictor, WorldIndex
from netgame.game.player import Autopilot, Player, checkPresent
from netgame.game.records import Mail, Message, NotPredicted, Thing
from netgame.game.rooms import Party, Room
from netgame.game.types import GameT, LevelT, MaybeNone, StateT, Unchecked
from netgame.services.messages import PlayerInfo, checkKey
from netgame.undo.tracking import TrackedDict, reach
from netgame.undo.transaction import current, remember
from netgame.util.box import Box
from netgame.util.errors import LimitReached
from netgame.util.gamejson import JsonObject
from netgame.wire.record import Record

if TYPE_CHECKING:
    from netgame.game.rules import Game

T = TypeVar("T", bound=Thing)
P = ParamSpec("P")
R = TypeVar("R")

MAX_REWIND_SECONDS = 1.0


class Past(NamedTuple, Generic[StateT]):
    """A screen a moment ago: each player's state, and each thing (by id), even one that has gone since."""

    time: float
    players: dict[Player[StateT], StateT]
    things: dict[int, Thing]


class ServiceAuthority(BoardAuthority, Protocol):
    """The server's side of what all of a game's worlds share."""

    def shared(
        self, keys: list[str], subjects: list[Player | Thing | World]
    ) -> AbstractAsyncContextManager[Unchecked]: ...
    def publish(self, channel: str, message: Message) -> None: ...
    def lookUp(self, player: str) -> Deferred[list[PlayerInfo]]: ...


class WorldAuthority(Protocol):
    """The server's side of a World, which does what the game asks of it."""

    def addThing(self, thing: Thing, owner: Player | None) -> None: ...
    def removeThing(self, thing: Thing) -> None: ...
    def holds(self, x: float, y: float, z: float) -> bool: ...
    def send(
        self, message: Message, team: int | None, exclude: Player | None, about: Player | Thing | None
    ) -> None: ...
    def post(
        self, target: Player | Thing | int | str, mail: Mail, sender: Player | Thing | World | None
    ) -> None: ...
    def guard(self, function: Callable[[], object]) -> None: ...
    def tell(self, text: str, speaker: Player | None) -> None: ...
    def broadcast(self, message: Message) -> None: ...
    def save(self, players: list[Player], withWorld: bool, things: list[Thing]) -> Deferred[bool]: ...
    def inThread(self, function: Callable[[], R]) -> Deferred[R]: ...
    def rewound(self, viewer: Player) -> Past: ...
    def addBot(self, name: str, autopilot: Autopilot, team: int | None) -> Player: ...
    def removeBot(self, bot: Player) -> None: ...
    def openRoom(self, kind: str, players: list[Player], options: Record | None) -> None: ...
    @property
    def services(self) -> ServiceAuthority: ...


class World(Generic[StateT, LevelT, GameT]):
    """One world, which a simulation or a client's session owns. On a client only reading works."""

    def __init__(
        self,
        game: type[Game],
        name: str,
        level: LevelT,
        authority: WorldAuthority | None = None,
        room: Room | None = None,
        isMenu: bool = False,
    ) -> None:
        self.tickRate = game.tickRate
        self.name = name
        self.level = level
        #: None outside one. In a room, `name` is its kind.
        self.room: Room | MaybeNone = room
        self.isMenu = isMenu
        #: For drawing: the least and the greatest corner of each portal's entrance. No bound is 1e30.
        self.portals: list[tuple[Point, Point]] = []
        #: The part of the world that this shard holds. None on a lone server, in a room and on a client.
        self.region: Box | MaybeNone = None
        self.tick = 0
        self._data: JsonObject = TrackedDict()
        #: For the server's dice. A test seeds it.
        self.random = random.Random()
        #: Whose `step` is running.
        self.mover: Player[StateT] | None = None
        #: On a client: whether `step` and `simulate` have run for this tick before.
        self.isReplay = False
        self._authority = authority
        # Made last, and with its world already set, so that its __init__ may use that.
        rules = object.__new__(game)
        self.game, rules.world = cast(GameT, rules), cast(World, self)
        self._index = WorldIndex(rules.locate, game.locate.__qualname__ != "Game.locate")
        self._index.isPredicted = predictsWorld(game)
        game.__init__(rules)

    @property
    def _server(self) -> WorldAuthority:
        if self._authority is None:
            raise RuntimeError("only a server can do that, so do it in Game.moved or Game.tick")
        return self._authority

    def _authorityOver(self, thing: Thing) -> WorldAuthority | Predictor:
        if not self._index.touched.isStepping:
            return self._server
        if not getattr(thing, "PREDICTED", False):
            raise NotPredicted(thing)
        return self._index.predictor or self._server

    @property
    def players(self) -> dict[int, Player[StateT]]:
        """By id, spectators too. On a server it leaves out whoever is still joining or is frozen.

        There, it and `things`, `playing` and `all` hold the copies from across a border only in `step`
        and `simulate`.
        """
        index = self._index
        return index.allPlayers if index.remotePlayers and index.touched.isStepping else index.players

    @property
    def things(self) -> dict[int, Thing]:
        index = self._index
        return index.allThings if index.remoteThings and index.touched.isStepping else index.things

    @property
    def data(self) -> JsonObject:
        """Saved with the shard's world, as JSON."""
        if current.transaction:
            current.reached[id(self)] = self
        return cast(JsonObject, reach(vars(self), "_data"))

    @data.setter
    def data(self, data: JsonObject) -> None:
        remember(self, "_data")
        self._data = data

    @property
    def time(self) -> float:
        """The game time of this tick, in seconds. It is the same on every shard."""
        return self.tick / self.tickRate

    @property
    def playing(self) -> list[Player[StateT]]:
        """The players who have a state."""
        index, players = self._index, self.players
        listed = (
            index.inOrder(players) if index.isPredicted and index.touched.isStepping else players.values()
        )
        return [each for each in listed if each.state is not None]

    @property
    def others(self) -> list[Player[StateT]]:
        """In `step`: those of `playing` who are not being moved."""
        return [player for player in self.playing if player is not self.mover]

    def all(self, kind: type[T]) -> list[T]:
        index = self._index
        things = index.things.ofKind(kind)
        if index.touched.isStepping:
            if index.remoteThings:
                things = things | index.remoteThings.ofKind(kind)
            if index.isPredicted:
                return index.inOrder(things)
        return [*things.values()]

    @overload
    def near(
        self, x: float, y: float, radius: float, kind: type[Player], *, z: float | None = None
    ) -> list[Player[StateT]]: ...
    @overload
    def near(
        self, x: float, y: float, radius: float, kind: type[T], *, z: float | None = None
    ) -> list[T]: ...
    @overload
    def near(
        self, x: float, y: float, radius: float, *, z: float | None = None
    ) -> list[Player[StateT] | Thing]: ...
    def near(
        self, x: float, y: float, radius: float, kind: type = object, *, z: float | None = None
    ) -> list[Unchecked]:
        """The players and things within `radius`, nearest first, with copies from across a border.

        `kind` is Player or a class of thing. With no `z`, height is ignored. `step` does not find its mover.
        """
        return self._index.near(x, y, z, radius, kind)

    def find(self, id: int) -> Player[StateT] | Thing | MaybeNone:
        """The player or thing with that id, be it a copy from across a border; or None."""
        return self._index.find(id)

    def add(self, thing: T, owner: Player | None = None) -> T:
        self._authorityOver(thing).addThing(thing, owner)
        return thing

    def remove(self, thing: Thing) -> None:
        """Removing a thing twice does nothing."""
        self._authorityOver(thing).removeThing(thing)

    def holds(self, x: float, y: float, z: float = 0.0) -> bool:
        """Whether that place is this server's own: in its region, without the margin, and in no portal."""
        return self._server.holds(x, y, z)

    def send(
        self,
        message: Message,
        team: int | None = None,
        exclude: Player | None = None,
        about: Player | Thing | None = None,
    ) -> None:
        """Send to everyone on this server, or with `about` to those on any who see that; or to one team."""
        self._server.send(message, team, exclude, about)

    def post(
        self, target: Player | Thing | int | str, mail: Mail, sender: Player | Thing | World | None = None
    ) -> None:
        """Call `Game.on<Name>(target, mail)` once, on the server that has the target; at once on this one.

        Durable mail may be for a UUID, and is first stored, with all that the hook changes. If it cannot be
        delivered it returns to `sender`: by default the hook's own player or recipient, or else this world.
        """
        self._server.post(target, mail, sender)

    def shared(
        self, *keysAndSubjects: str | Player | Thing | World
    ) -> AbstractAsyncContextManager[Unchecked]:
        """For `async with`: each key's dict, which nobody else has meanwhile. Raises Unavailable.

        Leaving the block saves them with the players named and all that it has changed. It cannot await.
        """
        keys = [each for each in keysAndSubjects if isinstance(each, str)]
        if not keys:
            raise TypeError("shared needs a key, as a str")
        if len(set(keys)) < len(keys):
            raise LimitReached("That names one record twice.")
        return self._server.services.shared(
            keys, self._checked(it for it in keysAndSubjects if not isinstance(it, str))
        )

    def board(self, name: str, *, lowest: bool = False) -> Board:
        """A leaderboard of all servers. With `lowest`, as for times, the lowest score is the best."""
        return Board(self._server.services, checkKey(name), lowest)

    def publish(self, channel: str, message: Message) -> None:
        """Send to the players who subscribe, on every server."""
        self._server.services.publish(channel, message)

    def lookUp(self, player: str) -> Deferred[list[PlayerInfo]]:
        """The player with that UUID, or up to eight who logged in under that name, online or not."""
        return self._server.services.lookUp(player)

    def guard(self, function: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs) -> None:
        """Call a function as a hook of its own, which may be async. An error is logged, and undoes it."""
        self._server.guard(partial(function, *args, **kwargs))

    def tell(self, text: str, speaker: Player | None = None) -> None:
        """Show a line of chat to everyone on this server; with a `viewRadius`, to those near a speaker."""
        self._server.tell(text, speaker)

    def sendToCluster(self, message: Message) -> None:
        """Send to every player on every shard."""
        self._server.broadcast(message)

    def addBot(self, name: str, autopilot: Autopilot, team: int | None = None) -> Player[StateT]:
        """A player with no connection. With no `team`, and none from `joined`, it joins the smallest."""
        return self._server.addBot(name, autopilot, team)

    def removeBot(self, bot: Player) -> None:
        """Removing a bot twice does nothing."""
        if not bot.isBot:
            raise ValueError(f"{bot!r} is no bot; use player.kick or player.leaveRoom")
        self._server.removeBot(bot)

    def openRoom(
        self, kind: str, players: Player | Party | Iterable[Player], options: Record | None = None
    ) -> None:
        """Send players, each with their party, to a new private room, or to the one that it is in."""
        if isinstance(players, Party):
            players = [
                each for each in self.players.values() if each.party and each.party.code == players.code
            ]
        named = [players] if isinstance(players, Player) else list(players)
        for player in named:
            if not (isinstance(player, Player) and player.world is self):
                raise TypeError(f"openRoom takes a party or this world's players, not {player!r:.60}")
            checkPresent(player)
        self._server.openRoom(kind, named, options)

    def saveTogether(self, *subjects: Player | Thing | World) -> Deferred[bool]:
        """Save players, saved things and this world as they are now, all or none. Call it with each trade.

        A thing that the hook has removed counts. Raises PayloadError for data that cannot be stored. Fires
        True once the save is stored and False if it never will be, or fails with SaveUnknown.
        """
        named = self._checked(subjects)
        players = list(dict.fromkeys(each for each in named if isinstance(each, Player)))
        for player in players:
            checkPresent(player)
        things = [each for each in named if isinstance(each, Thing)]
        return self._server.save(players, any(each is self for each in named), things)

    def _checked(self, subjects: Iterable[Player | Thing | World]) -> list[Player | Thing | World]:
        named = list(subjects)
        for each in named:
            isOwn = each is self or (isinstance(each, Player) and each.world is self)
            if not (isOwn or (isinstance(each, Thing) and each.SAVED)):
                takes = "this world, its players and things with saved=True"
                raise TypeError(f"a save takes {takes}, not {each!r:.60}")
        return named

    def inThread(self, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Deferred[R]:
        """Await a blocking call, which starts once the hook awaits. It must not touch the game."""
        return self._server.inThread(partial(function, *args, **kwargs))

    def rewound(self, viewer: Player) -> Past[StateT]:
        """The others and the things that `viewer` saw when making their latest move, as they were then."""
        return self._server.rewound(viewer)


def predictsWorld(game: type[Game]) -> bool:
    """Whether clients predict more than their own player."""
    return bool(game.predictsOthers or any(kind.PREDICTED for kind in game.things))


def indexOf(world: World) -> WorldIndex:
    """For whoever fills the world."""
    return world._index  # noqa: SLF001
