"""Running one world, and doing what its game asks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from operator import attrgetter
from typing import ClassVar, Protocol, TypeVar, cast

from twisted.internet.defer import Deferred

from netgame.game.level import LevelFile
from netgame.game.player import Player
from netgame.game.records import Mail, Message, Thing
from netgame.game.rooms import Room
from netgame.game.rules import Game
from netgame.game.schema import Schema
from netgame.game.world import Past, World, indexOf
from netgame.netcode.moves import MAX_MOVES_PER_TICK
from netgame.protocol.identity import Identity
from netgame.services.messages import Extras
from netgame.simulation.bots import Bots
from netgame.simulation.handover import Handover
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.rewind import rewind
from netgame.simulation.roster import Roster
from netgame.simulation.savedthings import SavedThings, SavesOfThings, ThingStore
from netgame.simulation.saves import SavedPlayer, SavedVisitor, loadWorld, storeWorld
from netgame.simulation.serviceaccess import ServiceAccess
from netgame.simulation.stepping import roundPredicted, simulate
from netgame.simulation.things import ThingTracker
from netgame.simulation.threads import ThreadCalls
from netgame.simulation.tickloop import TickLoop
from netgame.simulation.worldsaves import PendingSave, Subject, WorldSaves
from netgame.simulation.worldservices import WorldServices
from netgame.undo.atomic import Atomic
from netgame.undo.tracking import tracked, trackRecords
from netgame.undo.transaction import Transaction, current, onCommit, remember
from netgame.util.gamejson import JsonObject
from netgame.util.hooks import callHook
from netgame.util.location import Location
from netgame.util.reactor import Reactor
from netgame.util.throttledlog import ThrottledLog
from netgame.util.timer import Timer
from netgame.wire.record import Record, RecordError

T = TypeVar("T")

#: A world that ticks less often than this tells its news between ticks, but no more often.
NEWS_RATE = 20


class WorldHost(Protocol):
    """All that a simulation needs of the server that runs it. A lone server has one, and so has a shard."""

    @property
    def things(self) -> ThingStore | None:
        """None if the world's things are not stored."""

    @property
    def services(self) -> ServiceAccess: ...

    def save(
        self,
        players: list[PlayerSimulation],
        world: "Simulation | None",
        things: SavesOfThings,
        extras: Extras | None,
    ) -> PendingSave:
        """Take their data now, or raise."""

    def move(self, player: PlayerSimulation, location: Location) -> None:
        """Send a player to a place in any world, or tell them why not."""

    def broadcast(self, message: Message) -> None:
        """Send to every world that can be reached, this one too."""

    def newId(self) -> int:
        """One that no other server gives, and that this one has not given for a long time."""

    def holds(self, location: Location) -> bool:
        """Whether that place is in this host's region, and in no portal."""


class Exchange(Protocol):
    """What passes between a shard's world and those of the other shards."""

    def isAsleep(self) -> bool:
        """Whether the game is not to be run on this tick."""

    def changed(self, ids: list[int]) -> None:
        """The game has changed these things."""

    def ticked(self, publish: Callable[[], None]) -> None:
        """Call `publish`, at once or very soon, and before the next tick."""

    def flush(self) -> None:
        """Send what should not wait for the next tick."""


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
    room: Room | None = None
    #: Whether `start` only keeps its data until the first player or saved thing comes.
    startsOnDemand: bool = False
    #: For a room or a menu, those of its server's own world.
    threads: ThreadCalls | None = None
    isMenu: ClassVar[bool] = False

    def __post_init__(self) -> None:
        #: Called at the end of each tick, once the viewers have been updated.
        self.ticked: Callable[[], None] = lambda: None
        #: A shard sets it, to swap news with its neighbours.
        self.exchange: Exchange | None = None
        #: A shard sets it if things would leave a spare, as fast as a game that counts them made more.
        self.shardAhead: Callable[[Location], str | None] = lambda place: None
        trackRecords(self.schema.state.cls)
        #: As they were before the game could change them.
        self.roomOptions = self.schema.rooms.encode(self.room.kind, self.room.options) if self.room else b""
        self.threads = self.threads or ThreadCalls(self.reactor)
        self.inThread = self.threads.call
        self.world: World = World(
            self.schema.game, self.name, self.levelFile.level, self, self.room, self.isMenu
        )
        self.game: Game = self.world.game
        self.things: ThingTracker = ThingTracker(self.world, self.schema, self.log, self.newId)
        self.roster: Roster = Roster(self.world, self.schema, self.log, self.things, self.now, self.run)
        self.handover = Handover(self.world, self.things)
        self.saved = SavedThings(
            self.reactor, self.world, self.things, self.handover, self.host.things, self.log, self.run
        )
        self.saves = WorldSaves(self.world, self.roster, self.things, self.saved, self._prepareSave)
        self.addThing, self.removeThing = self.things.add, self.saved.remove
        self.send, self._index = self.roster.announcer.sendAll, indexOf(self.world)
        self.move: Callable[[PlayerSimulation, Location], None] = self.host.move
        self._bots = Bots(self.world, self.roster, self._loadBot)
        self.addBot, self.removeBot = self._bots.add, self._bots.remove
        self._unstarted: JsonObject = {}
        self.loop = TickLoop(self.reactor, self.now, self.world, self._simulate, self._finishTick)
        self._flushTimer, self._flushedAt = Timer(self.reactor), -1.0
        self._isFlushDue = False
        self._atomic = Atomic(self._checkStates)
        #: Those that have been logged. A server's worlds share one set.
        self.unknownFields: set[str] = set()
        self._shared: dict[object, object] = {}

    def start(self, stored: JsonObject) -> None:
        """Start the world from stored data; or start it again, after a save of it was refused."""
        with Transaction():
            isNew = type(self.game).populate is not Game.populate and self.saved.claimPopulation()
            if self.startsOnDemand and not (isNew or self.world.things):
                self._unstarted = stored
                return
            remember(self, "startsOnDemand")
            remember(self.saved, "isStarted")
            self.startsOnDemand, self.saved.isStarted = False, True
            data = loadWorld(self.game, stored)
            self._bots.removeAll()
            for thing in [each for each in self.world.things.values() if not each.SAVED]:
                self.things.remove(thing)
            self.world.data = tracked(data)
            self.world.tick = int(self.now() * self.world.tickRate)
            with self._index.placing():
                if isNew:
                    self.game.populate(self.world)
                self.game.start(self.world)
            if isNew:
                self.saves.atEnd([self.world, *self.world.things], None)
        self.loop.start()

    def wake(self) -> None:
        """Start a world that starts on demand, unless it has."""
        if self.startsOnDemand:
            with Transaction():
                remember(self, "startsOnDemand", "_unstarted")
                kept, self._unstarted, self.startsOnDemand = self._unstarted, {}, False
                self.start(kept)

    def stop(self) -> None:
        self.loop.stop()
        self._flushTimer.cancel()

    def load(self, id: int, who: Identity, stored: JsonObject, *places: Location | None) -> PlayerSimulation:
        """A player to add to the roster, with a new id in place of 0. The rest is as for SavedPlayer."""
        self.wake()
        saved = (SavedVisitor if self.room or self.isMenu else SavedPlayer)(self.game, stored, *places)
        for path in sorted(saved.unknownFields - self.unknownFields):
            self.unknownFields.add(path)
            text = "Saves hold {path!r}, which {state} lacks. It is kept; rename or drop it in migrate"
            self.log.unthrottled.warn(text, path=path, state=self.schema.state.cls.__name__)
        return PlayerSimulation(self, id if id and id not in self.roster else self.newId(), who, saved)

    def savedData(self) -> JsonObject:
        """The world's data, to be stored now."""
        if self.startsOnDemand:
            return self._unstarted
        self._atomic.run(self.game.saving, self.world)
        return storeWorld(self.game, self.world.data)

    def run(self, name: str, hook: Callable[[World], object]) -> None:
        """Call a hook of the world's. An error in it is undone and logged."""
        report = partial(
            self.log.failure, "Error in {game}.{hook}", game=self.schema.game.__name__, hook=name
        )
        callHook(self._atomic.run, hook, self.world, report=report)

    def catchUp(self) -> None:
        """Set the clock of a world that does not tick."""

    def shared(self, kind: Callable[["Simulation"], T]) -> T:
        """The one `kind` that this world's viewers share, such as a cache of what all of them are sent."""
        if kind not in self._shared:
            self._shared[kind] = kind(self)
        return cast(T, self._shared[kind])

    def holds(self, x: float, y: float, z: float) -> bool:
        place = Location(self.name, x, y, z)
        return self.host.holds(place) and (self._index.isPlacing or not self.shardAhead(place))

    @cached_property
    def services(self) -> WorldServices:
        return WorldServices(self, self.host.services)

    def guard(self, function: Callable[[], object]) -> None:
        self.run("guard", lambda world: function())

    def post(self, target: Player | Thing | int | str, mail: Mail, sender: Subject | None) -> None:
        if self._index.touched.isStepping:
            raise RuntimeError("clients run step and simulate too, so post from Game.moved or Game.tick")
        if getattr(mail, "DURABLE", False) and isinstance(target, Player | Thing | int | str):
            self.services.post(target, mail, sender)
            return
        if not isinstance(target, Player | Thing | int):
            whom = "a player, a thing or the id of one, and if it is durable=True a UUID as a str"
            raise TypeError(f"mail is for {whom}, not {target!r:.60}")
        if isinstance(target, Player) and not target.present and self.roster.withUuid(target.uuid).present:
            target = self.roster.withUuid(target.uuid)  # They have logged in again, with a new id.
        self.roster.postbox.post(target if isinstance(target, int) else target.id, mail)

    def tell(self, text: str, speaker: Player | None) -> None:
        self.roster.announcer.tell(text, speaker)

    def broadcast(self, message: Message) -> None:
        self.schema.messages.pack(message)  # A mistake shows even if nobody is there.
        self.host.broadcast(message)

    def save(self, players: list[Player], withWorld: bool, things: list[Thing]) -> Deferred[bool]:
        simulated = [self.roster[each.id] for each in players if not each.isBot]
        return self.saves.now(simulated, withWorld, partial(self.saved.take, things))

    def openRoom(self, kind: str, players: list[Player], options: Record | None) -> None:
        spec = self.schema.rooms.specOf(kind, options)
        people = [each for each in players if not each.isBot]
        if len(people) > spec.size:
            raise ValueError(f"a {kind!r} has {spec.size} seats, too few for {len(people)} players")
        sessions = [session for each in people if (session := self.roster[each.id].hooks.session)]
        uuids = [each.uuid for each in people]
        onCommit(lambda: any(each.openRoom(spec, uuids, each is sessions[-1]) for each in sessions))

    def rewound(self, viewer: Player) -> Past:
        return rewind(self.world, self.roster, self.things, viewer)

    def newId(self) -> int:
        while (id := self.host.newId()) in self.roster or id in self.things.tracked:
            pass
        return id

    def flush(self, players: list[PlayerSimulation]) -> None:
        """Give these players an extra update now. What a running hook has done may yet be undone."""
        if players and current.transaction is None:
            self.capture(self.things.nextTick)
            self._update(players, self.things.nextTick, isExtra=True)

    def capture(self, tick: int) -> None:
        """Take in what the game has done to the players' states and to the things."""
        sightings = self.roster.sightings
        if self.things.predicted:
            roundPredicted(self.things, self.world)
        for player in self.world.players.values():
            each = self.roster[player.id]
            try:
                if player.state != each.quantized and player.state is not None:
                    each.quantize()
                if sightings:
                    sightings.placePlayer(player)
            except Exception:
                each.hooks.failed()
        changed = self.things.capture(tick)
        if sightings:
            sightings.placeThings(changed)
        else:
            self.things.takeStarted()
        if self.exchange:
            self.exchange.changed(changed)

    def flushSoon(self) -> None:
        """For a viewer that has news, so that it does not wait long for a tick."""
        if (self.world.tickRate < NEWS_RATE or self.isMenu) and not self._isFlushDue:
            self._isFlushDue = True
            self._flushTimer.start(max(0.0, self._flushedAt + 1 / NEWS_RATE - self.now()), self._flushNews)

    def _prepareSave(
        self, players: list[PlayerSimulation], withWorld: bool, things: SavesOfThings, extras: Extras | None
    ) -> PendingSave:
        return self.host.save(players, self if withWorld else None, things, extras)

    def _loadBot(self, name: str) -> PlayerSimulation:
        id = self.newId()
        return PlayerSimulation(self, id, Identity(f"bot {id}", name, True), SavedPlayer(self.game, {}))

    def _flushNews(self) -> None:
        self._isFlushDue, self._flushedAt = False, self.now()
        if self.exchange:
            self.exchange.flush()
        self.flush([each for each in self.roster.entered.values() if each.viewer.hasNews])

    def _simulate(self) -> None:
        world, entered = self.world, self.roster.entered
        most = MAX_MOVES_PER_TICK + int(self.loop.cost)  # A slow server skips ticks, and no moves.
        self.roster.dropFailed()
        if self.exchange and self.exchange.isAsleep():
            return
        players = list(world.players.values())
        if isPredicted := self.schema.predictsWorld:
            players.sort(key=attrgetter("id"))
            roundPredicted(self.things, world)
        for each in list(map(entered.__getitem__, players)):
            try:
                if each.player.present and each.player.state is not None:
                    each.move(world.tick, most)
            except Exception:
                each.hooks.drop()
        world.mover = None
        if isPredicted:
            self.run("simulate", partial(simulate, self.things))
        self.run("tick", self.game.tick)

    def _finishTick(self) -> None:
        self.capture(self.world.tick)
        if self.exchange:
            self.exchange.ticked(self._publish)
        else:
            self._publish()

    def _publish(self) -> None:
        if self.exchange:  # Mail has come meanwhile, and other hooks may have run.
            self.capture(self.world.tick)
        self._update(self.roster.entered.values(), self.world.tick, isExtra=False)
        self.things.published(self.world.tick)
        if self.roster.sightings:
            self.roster.sightings.published()
        self.ticked()

    def _update(self, players: Iterable[PlayerSimulation], tick: int, isExtra: bool) -> None:
        self.things.beginUpdate(tick, mayRest=not isExtra)
        announcer, viewers, journalEnd = self.roster.announcer, list(players), self.things.journalEnd
        announcer.look(viewers, introduces=True)
        if self.things.journalEnd != journalEnd:  # `introduce` has added or removed a thing.
            self.capture(tick)
            self.things.beginUpdate(tick, mayRest=False)
            announcer.look(viewers, introduces=False)
        announcer.updateViewers(viewers, tick, isExtra)

    def _checkStates(self, transaction: Transaction) -> None:
        """Undo a hook that leaves a state unfit, and drop that player, or the next tick would do the same."""
        for id in self.world.players if transaction.states else ():
            try:
                self.roster[id].checkState()
            except RecordError:
                transaction.cancelled = True
                self.roster[id].hooks.drop()
        if transaction.states:
            self.roster.checkCopies()
