"""A world's things: adding and removing them, who owns them, and which have changed in each tick."""

from collections import deque
from collections.abc import Callable
from itertools import count
from math import inf
from typing import NamedTuple

from netgame.game.player import Player
from netgame.game.records import Thing, identify
from netgame.game.schema import Schema
from netgame.game.world import World
from netgame.protocol import v3
from netgame.simulation.trackedthing import TrackedThing
from netgame.undo.tracking import trackRecords
from netgame.undo.transaction import Transaction, afterHook, onCommit, onUndo
from netgame.util.throttledlog import ThrottledLog
from netgame.wire.record import RecordError

MAX_THINGS = 20_000


class ThingEvent(NamedTuple):
    """A thing was added or removed."""

    tracked: TrackedThing
    isRemoval: bool


class ThingTracker:
    """Keeps `world.things`, for the Simulation that owns it."""

    def __init__(self, world: World, schema: Schema, log: ThrottledLog, newId: Callable[[], int]) -> None:
        self._world, self._schema, self._log, self._newId = world, schema, log, newId
        self.tracked: dict[int, TrackedThing] = {}
        #: Those that went within the last second, and so may still be on a screen.
        self.removed: deque[TrackedThing] = deque()
        #: What has happened since the last tick's updates, and the number of its first event.
        self.journal: list[ThingEvent] = []
        self.journalStart = 0
        #: As of the last `capture`: what is changing, by id, and what has just stopped.
        self.moving: list[TrackedThing] = []
        self.resting: list[TrackedThing] = []
        #: By their owner's UUID.
        self.owned: dict[str, set[TrackedThing]] = {}
        self._order, self._isInOrder, self._publishedTick = count(), True, -1
        for kind in schema.game.things:
            trackRecords(kind, isState=False)

    @property
    def journalEnd(self) -> int:
        return self.journalStart + len(self.journal)

    @property
    def nextTick(self) -> int:
        """The tick that will show what is done now."""
        return max(self._world.tick, self._publishedTick + 1)

    def add(self, thing: Thing, owner: Player | None) -> None:
        world, name = self._world, type(thing).__name__
        if type(thing) not in self._schema.thingIndex:
            raise RecordError(f"{name} is not listed in {self._schema.game.__name__}.things")
        if world.things.get(thing.id) is thing:
            raise ValueError(f"this {name} is in the world already")
        if len(self.tracked) >= MAX_THINGS:
            raise ValueError(f"a world holds at most {MAX_THINGS} things")
        # One that is used again does not keep the owner that it had.
        if owner is not None or (
            thing.id and vars(thing).get("_removedAt", inf) >= vars(thing).get("_revision", 0)
        ):
            thing.owner = owner
        onUndo(identify, thing, thing.id, thing.owner)
        identify(thing, self._newId(), thing.owner)
        index = self._schema.thingIndex[type(thing)]
        tracked = TrackedThing(thing, index, next(self._order), world.tickRate + 2, self.nextTick)
        self.tracked[thing.id], world.things[thing.id] = tracked, thing
        onUndo(self._delete, tracked)
        onCommit(self._record, ThingEvent(tracked, False))

    def remove(self, thing: Thing) -> None:
        if tracked := self.tracked.get(thing.id):
            self._refresh(tracked, self.nextTick)
            self._delete(tracked)
            tracked.attributes["_removedAt"] = tracked.revision
            onUndo(self._putBack, tracked)
            onCommit(self._record, ThingEvent(tracked, True))

    def returnTo(self, player: Player) -> None:
        """Give a player who has come back the things that they owned."""
        for tracked in self.owned.get(player.uuid, ()):
            if (owner := tracked.thing.owner) and owner.uuid == player.uuid:
                identify(tracked.thing, tracked.id, player)

    def checkChanged(self, transaction: Transaction | None) -> None:
        """Raises RecordError if a running hook has left a thing unfit. Saved so, it could not be loaded."""
        while transaction is not None:
            for thing in {id(arguments[0]): arguments[0] for _, *arguments in transaction.undo}.values():
                if isinstance(thing, Thing) and thing.id in self.tracked:
                    self.tracked[thing.id].private.encode(thing)
            transaction = transaction.outer

    def capture(self, tick: int, mayRest: bool) -> None:
        """Find what has changed. Things come to rest only in an update that goes to every viewer."""
        self.moving, self.resting = [], []
        for tracked, _ in self.journal:
            tracked.history.since = min(tick, tracked.history.since)
        for tracked in self.tracked.values():
            try:
                isSame = tracked.thing == tracked.last and tracked.attributes["_revision"] == tracked.revision
            except Exception:  # A stray value may not compare.
                isSame = False
            if not isSame:
                self._refresh(tracked, tick)
            if not tracked.changedAt:
                continue
            if mayRest and tick - tracked.changedAt >= v3.REST_TICKS:
                tracked.changedAt = 0
                self.resting.append(tracked)
            else:
                self.moving.append(tracked)
        self.moving.sort(key=lambda each: each.id)

    def published(self, tick: int) -> None:
        """Every viewer has been told of the journal."""
        for tracked, isRemoval in self.journal:
            if isRemoval:
                tracked.history.until = tick
                self.removed.append(tracked)
        while self.removed and self.removed[0].history.until < tick - self._world.tickRate:
            self.removed.popleft()
        self.journalStart, self.journal, self._publishedTick = self.journalEnd, [], tick

    def _refresh(self, tracked: TrackedThing, tick: int) -> None:
        owner, revision = tracked.ownerUuid, tracked.revision
        try:
            tracked.capture(tick)
        except RecordError:
            self._log.failure("Clients keep the last good value of thing {id}", id=tracked.id)
        if tracked.revision != revision:
            self._disown(tracked, owner)
            self._own(tracked)

    def _record(self, event: ThingEvent) -> None:
        self.journal.append(event)
        if event.isRemoval:
            self._disown(event.tracked, event.tracked.ownerUuid)
        else:
            self._own(event.tracked)

    def _own(self, tracked: TrackedThing) -> None:
        if tracked.ownerUuid is not None:
            self.owned.setdefault(tracked.ownerUuid, set()).add(tracked)
            # A game may give a thing to a player who has left, and has come back since.
            if (owner := tracked.thing.owner) and not owner.present:
                for player in self._world.players.values():
                    if player.uuid == owner.uuid:
                        identify(tracked.thing, tracked.thing.id, player)

    def _disown(self, tracked: TrackedThing, uuid: str | None) -> None:
        if uuid in self.owned:
            self.owned[uuid].discard(tracked)
            if not self.owned[uuid]:
                del self.owned[uuid]

    def _delete(self, tracked: TrackedThing) -> None:
        del self.tracked[tracked.id], self._world.things[tracked.id]

    def _putBack(self, tracked: TrackedThing) -> None:
        self.tracked[tracked.id], self._world.things[tracked.id] = tracked, tracked.thing
        self._isInOrder = False
        afterHook(self._restoreOrder)

    def _restoreOrder(self) -> None:
        if not self._isInOrder:
            things, self._isInOrder = self._world.things, True
            for id in sorted(things, key=lambda id: self.tracked[id].order):
                things[id] = things.pop(id)
