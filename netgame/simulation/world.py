"""Running one world, and doing what its game asks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar, cast

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from netgame.game.level import LevelFile
from netgame.game.player import Player
from netgame.game.records import Message
from netgame.game.rules import Game
from netgame.game.schema import Schema
from netgame.game.world import MAX_REWIND_SECONDS, Past, World
from netgame.protocol.identity import Identity
from netgame.simulation.host import WorldHost
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.roster import Roster
from netgame.simulation.savedplayer import SavedPlayer
from netgame.simulation.saves import loadWorld, storeWorld
from netgame.simulation.things import ThingTracker
from netgame.simulation.threads import Threads
from netgame.simulation.tickloop import TickLoop
from netgame.undo.atomic import Atomic
from netgame.undo.tracking import tracked, trackRecords
from netgame.undo.transaction import Transaction, afterHook, onUndo
from netgame.util.gamejson import JsonObject
from netgame.util.hooks import callHook
from netgame.util.location import Location
from netgame.util.ratelimit import ThrottledLog
from netgame.util.reactor import Reactor
from netgame.wire.record import RecordError

T = TypeVar("T")


@dataclass(eq=False)
class Simulation:
    """The authority of one World, on the game clock `now`. The server that hosts it owns it."""

    reactor: Reactor
    now: Callable[[], float]
    log: ThrottledLog
    host: WorldHost
    schema: Schema
    name: str
    levelFile: LevelFile

    def __post_init__(self) -> None:
        #: Called at the end of each tick, once the viewers have been updated.
        self.ticked: Callable[[], None] = lambda: None
        trackRecords(self.schema.state.cls)
        self.inThread = Threads(self.reactor).call
        self.world: World = World(self.schema.game, self.name, self.levelFile.level, self)
        self.game: Game = self.world.game
        self.roster: Roster = Roster(self.world, self.schema, self.log)
        self.things = ThingTracker(self.world, self.schema, self.log)
        self.addThing, self.removeThing = self.things.add, self.things.remove
        self.loop = TickLoop(self.reactor, self.now, self.world, self._simulate, self._publish)
        self.stop = self.loop.stop
        self._atomic = Atomic(self._checkStates)
        self._unknownFields: set[str] = set()
        self._shared: dict[object, object] = {}

    def start(self, stored: JsonObject) -> None:
        """Start the world from stored data; or start it again, after a save of it was refused."""
        with Transaction():
            data = loadWorld(self.game, stored)
            for thing in list(self.world.things.values()):
                self.things.remove(thing)
            self.world.data = tracked(data)
            self.world.tick = int(self.now() * self.world.tickRate)
            self.game.start(self.world)
        self.loop.start()

    def load(self, id: int, who: Identity, stored: JsonObject, *places: Location | None) -> PlayerSimulation:
        """A player to add to the roster, with this id if it is free. The rest is as for SavedPlayer."""
        saved = SavedPlayer(self.game, stored, *places)
        for path in sorted(saved.unknownFields - self._unknownFields):
            self._unknownFields.add(path)
            text = "Saves hold {path!r}, which {state} lacks. It is kept; rename or drop it in migrate"
            self.log.unthrottled.warn(text, path=path, state=self.schema.state.cls.__name__)
        return PlayerSimulation(self, self.roster.freeId(id), who, saved)

    def savedData(self) -> JsonObject:
        """The world's data, to be stored now."""
        self._atomic.run(self.game.saving, self.world)
        return storeWorld(self.game, self.world.data)

    def shared(self, kind: Callable[["Simulation"], T]) -> T:
        """The one `kind` that this world's viewers share, such as a cache of what all of them are sent."""
        if kind not in self._shared:
            self._shared[kind] = kind(self)
        return cast(T, self._shared[kind])

    def holds(self, x: float, y: float, z: float) -> bool:
        return self.host.holds(Location(self.name, x, y, z))

    def send(self, message: Message, team: int | None = None, exclude: Player | None = None) -> None:
        everyone = self.roster.entered
        self.roster.send(message, [p for p in everyone if p is not exclude and team in (None, p.team)])

    def tell(self, text: str, speaker: Player | None) -> None:
        self.roster.tell(text, speaker, list(self.roster.entered))

    def broadcast(self, message: Message) -> None:
        if not self.host.broadcast(message):
            self.send(message)

    def save(self, players: list[Player], withWorld: bool) -> Deferred[bool]:
        """The data is taken now, and stored when the running hook has returned."""
        result: Deferred[bool] = Deferred()
        simulated = [self.roster[player.id] for player in players]
        with Transaction() as transaction:
            for each in simulated:
                each.checkState()
                each.hooks.allowSaves()
            if withWorld:
                self.things.checkChanged(transaction.outer)
            transaction.saves.append((self.host.save(simulated, self if withWorld else None), result))
            onUndo(afterHook, result.callback, False)
        return result

    def rewound(self, viewer: Player) -> Past:
        world, seen, simulated = self.world, self.roster.seen, self.roster.find(viewer)
        tick = simulated.moves.tick if simulated else 0
        time = max(world.time - MAX_REWIND_SECONDS, (tick - 1) / world.tickRate - viewer.viewLag)
        others = seen(viewer, [each for each in world.playing if each is not viewer])
        things = self.things.at(time * world.tickRate, seen(viewer, world.things.values()))
        return Past(time, {each: each.stateAt(time) for each in others}, things)

    def _simulate(self) -> None:
        world, entered = self.world, self.roster.entered
        self.roster.dropFailed()
        for each in [entered[player] for player in world.players.values()]:
            try:
                if each.player.present and each.player.state is not None:
                    each.move(world.tick)
            except Exception:
                each.hooks.drop()
        world.mover = None
        callHook(self._atomic.run, self.game.tick, world, report=self._tickFailed)

    def _publish(self) -> None:
        entered = self.roster.entered
        for player in self.world.players.values():
            each = entered[player]
            try:
                if player.state != each.quantized and player.state is not None:
                    each.quantize()
            except Exception:
                each.hooks.failed()
        self.things.capture(self.world.tick)
        self.roster.updateViewers()
        self.ticked()

    def _checkStates(self, transaction: Transaction) -> None:
        """Undo a hook that leaves a state unfit, and drop that player, or the next tick would do the same."""
        for id in self.world.players if transaction.states else ():
            try:
                self.roster[id].checkState()
            except RecordError:
                transaction.cancelled = True
                self.roster[id].hooks.drop()

    def _tickFailed(self, failure: Failure) -> None:
        self.log.failure("Error in {game}.tick", failure, game=type(self.game).__name__)
