"""A level with its players and things."""

from __future__ import annotations

import random
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, ParamSpec, TypeVar

from netgame.game.player import Player
from netgame.game.records import Message, Thing
from netgame.game.types import GameT, LevelT, StateT
from netgame.undo.containers import TrackedDict, reach
from netgame.undo.transaction import remember

if TYPE_CHECKING:
    from twisted.internet.defer import Deferred

    from netgame.game.schema import Schema
    from netgame.simulation.world import Simulation

T = TypeVar("T", bound=Thing)
P = ParamSpec("P")
R = TypeVar("R")

MAX_REWIND_SECONDS = 1.0


class Past(NamedTuple):
    """A moment ago: each player's state, and each thing (by id) as it was."""

    time: float
    players: dict[Player, Any]
    things: dict[int, Thing]


class World(Generic[StateT, LevelT, GameT]):
    """On a client it holds the newest that the server has told, and only reading works."""

    def __init__(self, schema: Schema, name: str, level: Any, simulation: Simulation | None = None) -> None:
        self.schema = schema
        self.tickRate = schema.game.tickRate
        self.name = name
        self.level = level
        self.tick = 0
        #: By id, spectators too. On a server it leaves out whoever is still joining or is frozen.
        self.players: dict[int, Player[StateT]] = {}
        self.things: dict[int, Thing] = {}
        self._data: dict[str, Any] = TrackedDict()
        #: For the server's dice. A simulation seeds it.
        self.random = random.Random()
        #: Whose `step` is running.
        self.mover: Player | None = None
        self._simulation = simulation
        self._observing = False
        # Made last, and with its world already set, so that its __init__ may use that.
        self.game: Any = object.__new__(schema.game)
        self.game.world = self
        schema.game.__init__(self.game)

    @property
    def _server(self) -> Simulation:
        if self._simulation is None:
            raise RuntimeError("only a server changes the world; step must only read it, so use Game.moved")
        return self._simulation

    @property
    def data(self) -> dict[str, Any]:
        """Saved with the shard's world, as JSON."""
        data: dict[str, Any] = reach(vars(self), "_data")
        return data

    @data.setter
    def data(self, data: dict[str, Any]) -> None:
        remember(self, "_data")
        self._data = data

    @property
    def time(self) -> float:
        """The game time of this tick, in seconds. It is the same on every shard."""
        return self.tick / self.tickRate

    @property
    def playing(self) -> list[Player]:
        """The players who have a state."""
        return [player for player in self.players.values() if player.state is not None]

    @property
    def others(self) -> list[Player]:
        """In `step`: those of `playing` who are not being moved."""
        return [player for player in self.playing if player is not self.mover]

    def all(self, kind: type[T]) -> list[T]:
        return [thing for thing in self.things.values() if isinstance(thing, kind)]

    def add(self, thing: T, owner: Player | None = None) -> T:
        self._server.things.add(thing, owner)
        return thing

    def remove(self, thing: Thing) -> None:
        """Removing a thing twice does nothing."""
        self._server.things.remove(thing)

    def holds(self, x: float, y: float, z: float = 0.0) -> bool:
        """Whether a player who stood there would stay on this server."""
        return self._server.factory.holds(x, y, z)

    def send(self, message: Message, team: int | None = None, exclude: Player | None = None) -> None:
        """Send to everyone on this server, or to one team."""
        everyone = [seat.player for seat in self._server.audience.values()]
        chosen = [each for each in everyone if each is not exclude and (team is None or each.team == team)]
        self._server.send(message, chosen)

    def sendToCluster(self, message: Message) -> None:
        """Send to every player on every shard."""
        self._server.factory.broadcast(message)

    def saveTogether(self, *subjects: Player | World) -> Deferred[bool]:
        """Save players, and this world if it is named, as they are now, all or none. Call it with each trade.

        Raises PayloadError for data that cannot be stored. Fires True once the save is stored and False if it
        never will be, or fails with SaveUnknown.
        """
        for subject in subjects:
            if not (subject is self or (isinstance(subject, Player) and subject.world is self)):
                raise TypeError(f"saveTogether takes this world and its players, not {subject!r:.60}")
        players = [subject for subject in subjects if isinstance(subject, Player)]
        for player in players:
            player._checkPresent()
        return self._server.save([player._seat for player in dict.fromkeys(players)], self in subjects)

    def inThread(self, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Deferred[R]:
        """Await a blocking call, which starts once the hook awaits. It must not touch the game."""
        return self._server.threads.call(partial(function, *args, **kwargs))

    def rewound(self, viewer: Player) -> Past:
        """The others and the things that `viewer` saw when making their latest move, as they were then."""
        simulation, time = self._server, max(self.time - MAX_REWIND_SECONDS, viewer._seat.body.viewTime)
        others = simulation.seen(viewer, [each for each in self.playing if each is not viewer])
        things = simulation.things.at(time * self.tickRate, simulation.seen(viewer, self.things.values()))
        return Past(time, {each: each.stateAt(time) for each in others}, things)
