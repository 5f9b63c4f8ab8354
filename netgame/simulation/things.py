"""A world's things: adding and removing them, their past, and which have changed in each tick."""

from netgame.game.player import Player
from netgame.game.records import Thing, identify
from netgame.game.schema import MAX_THING_BYTES, Schema
from netgame.game.world import World
from netgame.netcode.timeline import Timeline
from netgame.protocol import v3
from netgame.undo.tracking import trackRecords
from netgame.undo.transaction import Transaction, afterHook, onUndo
from netgame.util.ratelimit import ThrottledLog
from netgame.wire.codec import Audience, codecFor
from netgame.wire.record import RecordError

MAX_THINGS = 20_000
#: Of new things, and again of resting ones, so that a large world does not fill a client's buffer.
MAX_RELIABLE_BYTES_PER_TICK = 32 * 1024


class TrackedThing:
    """A thing's past, and its newest value as others and as its owner are sent it. The tracker owns it."""

    def __init__(self, thing: Thing, index: int, historyLength: int) -> None:
        self.thing = thing
        self.index = index
        self.public = codecFor(type(thing), Audience.PUBLIC)
        self.private = codecFor(type(thing), Audience.OWNER)
        self.head = v3.THING_HEAD.pack(thing.id, index)
        self.history: Timeline[Thing] = Timeline(historyLength, maxGap=1)
        self.last: Thing | None = None
        self.changedAt = 0
        self.entry = self.ownersEntry = b""

    def capture(self, tick: int) -> None:
        thing, public = self.thing, self.public
        self.last = last = public.clone(thing)
        entry = longest = self.head + public.encode(last)
        if thing.owner is not None:
            longest = v3.THING_HEAD.pack(thing.id, self.index | v3.OWNED) + self.private.encode(last)
        if len(longest) > MAX_THING_BYTES:
            raise RecordError(f"{type(thing).__name__} passes {MAX_THING_BYTES} bytes")
        self.entry, self.ownersEntry = entry, longest
        self.history.add(tick, last)


class ThingTracker:
    """Keeps `world.things`, for the Simulation that owns it."""

    def __init__(self, world: World, schema: Schema, log: ThrottledLog) -> None:
        self._world, self._schema, self._log = world, schema, log
        self.tracked: dict[int, TrackedThing] = {}
        #: As of the last `capture`: every id, who owns a thing, what is changing and what has just stopped.
        self.ids: frozenset[int] = frozenset()
        self.owners: set[Player] = set()
        self.moving: list[TrackedThing] = []
        self.resting: list[TrackedThing] = []
        self._lastId = 0
        self._isInOrder, self._capturedIds = True, (0, 0)
        for kind in schema.game.things:
            trackRecords(kind, isState=False)

    def add(self, thing: Thing, owner: Player | None) -> None:
        world, name = self._world, type(thing).__name__
        if type(thing) not in self._schema.thingIndex:
            raise RecordError(f"{name} is not listed in {self._schema.game.__name__}.things")
        if world.things.get(thing.id) is thing:
            raise ValueError(f"this {name} is in the world already")
        if len(self.tracked) >= MAX_THINGS:
            raise ValueError(f"a world holds at most {MAX_THINGS} things")
        self._lastId += 1
        onUndo(identify, thing, thing.id, thing.owner)
        identify(thing, self._lastId, owner)
        tracked = TrackedThing(thing, self._schema.thingIndex[type(thing)], world.tickRate + 2)
        tracked.capture(world.tick)
        self.tracked[thing.id], world.things[thing.id] = tracked, thing
        onUndo(self._delete, thing.id)

    def remove(self, thing: Thing) -> None:
        if tracked := self.tracked.get(thing.id):
            self._delete(thing.id)
            onUndo(self._putBack, tracked)

    def _delete(self, id: int) -> None:
        del self.tracked[id], self._world.things[id]

    def _putBack(self, tracked: TrackedThing) -> None:
        self.tracked[tracked.thing.id], self._world.things[tracked.thing.id] = tracked, tracked.thing
        self._isInOrder = False
        afterHook(self._restoreOrder)

    def _restoreOrder(self) -> None:
        if not self._isInOrder:
            things, self._isInOrder = self._world.things, True
            for id in sorted(things):
                things[id] = things.pop(id)

    def checkChanged(self, transaction: Transaction | None) -> None:
        """Raises RecordError if a running hook has left a thing unfit. Saved so, it could not be loaded."""
        while transaction is not None:
            for thing in {id(arguments[0]): arguments[0] for _, *arguments in transaction.undo}.values():
                if isinstance(thing, Thing) and thing.id in self.tracked:
                    self.tracked[thing.id].private.encode(thing)
            transaction = transaction.outer

    def at(self, tick: float, things: list[Thing]) -> dict[int, Thing]:
        past = {thing.id: self.tracked[thing.id].history.at(tick) for thing in things}
        for thing in things:
            identify(past[thing.id], thing.id, thing.owner)
        return past

    def capture(self, tick: int) -> None:
        """Find what has changed. Call it once a tick."""
        self.moving, self.resting = [], []
        restingBytes = 0
        for tracked in self.tracked.values():
            if tracked.thing != tracked.last:
                try:
                    tracked.capture(tick)
                    tracked.changedAt = tick
                except RecordError:
                    self._log.failure("Clients keep the last good value of a thing")
            if not tracked.changedAt:
                continue
            if tick - tracked.changedAt < v3.REST_TICKS or restingBytes > MAX_RELIABLE_BYTES_PER_TICK:
                self.moving.append(tracked)
            else:
                tracked.changedAt = 0
                self.resting.append(tracked)
                restingBytes += len(tracked.ownersEntry)
        # No id is used twice, so these two numbers change whenever the set does.
        if self._capturedIds != (counts := (self._lastId, len(self.tracked))):
            self.ids, self._capturedIds = frozenset(self.tracked), counts
            self.owners = {each.thing.owner for each in self.tracked.values() if each.thing.owner}
