"""A world's saved things: when each is stored, and how it comes and goes."""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import filterfalse, islice
from math import inf
from typing import Protocol

from netgame.game.records import RemoteError, Thing
from netgame.game.world import World
from netgame.simulation.handover import Handover
from netgame.simulation.things import ThingTracker
from netgame.simulation.thingsaves import ThingSaves
from netgame.simulation.trackedthing import TrackedThing
from netgame.undo.transaction import afterHook, onCommit, onUndo
from netgame.util.autosave import Autosaver
from netgame.util.location import Location
from netgame.util.payload import REMOVED, PayloadError, SaveData
from netgame.util.reactor import Reactor
from netgame.util.throttledlog import ThrottledLog
from netgame.util.timer import Timer

#: At most this many are written at a time, this often.
BATCH_THINGS, BATCH_SECONDS = 250, 0.1
#: One that was written within the autosave period is written again once it has been still for this long.
REST_SECONDS = 1.0

#: By id.
SavesOfThings = dict[int, SaveData]


class ThingStore(Protocol):
    """Where a world's saved things go when they are saved alone. Its WorldHost has one."""

    autosaver: Autosaver

    @property
    def hasRoom(self) -> bool: ...

    def has(self, id: int) -> bool:
        """Whether a save of that thing has been queued or stored."""

    def put(self, id: int, save: SaveData) -> None:
        """Store a thing, unless it is stored so already."""

    def claimPopulation(self) -> bool:
        """As the world starts: whether its first things are due. Its next save must then have them."""


class SavedThings:
    """The Simulation owns it. With no `store`, as in a room, it checks what is saved and stores nothing.

    A thing is only ever read for a save of its own between hooks, so nothing that it stores can be undone.
    """

    def __init__(
        self,
        reactor: Reactor,
        world: World,
        tracker: ThingTracker,
        handover: Handover,
        store: ThingStore | None,
        log: ThrottledLog,
        run: Callable[[str, Callable[[World], object]], None],
    ) -> None:
        #: Once it is set, the game is told of the things that come and go.
        self.isStarted = False
        self._world, self._tracker, self._log, self._run = world, tracker, log, run
        self._handover, self._saves = handover, ThingSaves(world, log)
        self._store = store if self._saves.classes else None
        self._seconds, self._timer = reactor.seconds, Timer(reactor)
        #: By id: when each that may differ from its save last changed, and when each was last written.
        self._changedAt: dict[int, float] = {}
        self._writtenAt: dict[int, float] = {}
        #: Those whose removal is in no save yet; and those that go when the running hook has ended.
        self._removed: set[int] = set()
        self._lost: set[int] = set()
        #: Of those that could not be loaded: the class, and until when it counts.
        self._unloaded: dict[int, tuple[str, float]] = {}
        if self._saves.classes:
            tracker.listeners.append(self._heard)

    def claimPopulation(self) -> bool:
        return self._store is not None and self._store.claimPopulation()

    # What the game does

    def remove(self, thing: Thing) -> None:
        id = thing.id
        own = self._world.things.get(id)
        self._tracker.remove(thing)
        if own is not None and own.SAVED:
            # One that is added again gets a new id, and a save of it must take the old one along.
            vars(own)["_formerIds"] = [*self._removalsOf(own), id]
            self._removed.add(id)
            onUndo(self._removed.discard, id)
            afterHook(self.mark, id)

    def take(self, things: Iterable[Thing]) -> SavesOfThings:
        """For a save that is about to be made. Raises for one that cannot be stored, or is not here."""
        saves: SavesOfThings = {}
        for thing in things:
            if thing.isRemote:
                raise RemoteError(thing)
            own = dict.fromkeys(self._removalsOf(thing), SaveData(None, REMOVED))
            if self._world.things.get(thing.id) is thing:
                own[thing.id] = self._saves.write(thing)
            if not own or thing.id in self._lost:
                fault = f"{thing!r:.80} is not in the world, and this hook did not remove it"
                raise PayloadError(f"{fault}; after an await, check that world.things.get(thing.id) is thing")
            saves |= own
        onCommit(self._savedTogether, saves)
        return saves

    def takeIds(self, ids: Iterable[int]) -> SavesOfThings:
        """Those of them that are saved things here, or were until lately."""
        wanted = dict.fromkeys(ids)
        saves = self.take(
            each for each in map(self._world.things.get, wanted) if each is not None and each.SAVED
        )
        removals = dict.fromkeys(filter(self._removed.__contains__, wanted), SaveData(None, REMOVED))
        onCommit(self._savedTogether, removals)
        return saves | removals

    # What the host does

    def mark(self, id: int) -> None:
        """Have a thing stored soon, if it differs from its save."""
        if self._store is None:
            self._removed.discard(id)
            return
        if not self._changedAt:
            self._timer.start(BATCH_SECONDS, self._writeBatch, self._store)
        self._changedAt[id] = self._seconds()

    def dataOf(self, thing: Thing) -> bytes:
        return self._saves.write(thing).data

    def placeOf(self, id: int, data: bytes) -> Location | None:
        """Of the thing that some data would give. Raises if it cannot be loaded."""
        thing = self._saves.read(id, data).thing
        return None if thing is None else self._saves.write(thing).loc

    def isRemoved(self, id: int) -> bool:
        return id in self._removed

    def unloaded(self) -> dict[str, int]:
        """By class, how many things belong here but could not be loaded."""
        now = self._seconds()
        self._unloaded = {id: each for id, each in self._unloaded.items() if each[1] > now}
        return dict(Counter(kind for kind, _ in self._unloaded.values()))

    def passedOn(self, id: int, seconds: float) -> None:
        """One that could not be loaded has gone to another shard, and counts for only this much longer."""
        if id in self._unloaded:
            self._unloaded[id] = self._unloaded[id][0], self._seconds() + seconds

    def receive(self, id: int, data: bytes, source: str | None = None, mayReturn: bool = False) -> bool:
        """Put a stored thing in the world. False if this game cannot load it, which is logged."""
        try:
            loaded = self._saves.read(id, data)
            if (thing := loaded.thing) is not None:
                thing = self._handover.adopt(thing, id, loaded.owner, source)
        except Exception as error:
            self._saves.forget(id)
            self._unloaded[id] = self._saves.report(id, data, error, source if mayReturn else None), inf
            return False
        self._unloaded.pop(id, None)
        if thing is None:
            self._removed.add(id)
        if loaded.wasMigrated:
            self.mark(id)
        elif source:
            self._writtenAt[id] = self._seconds()
        if thing is not None:
            self._tell("thingArrived", thing)
        return True

    def release(self, tracked: TrackedThing, send: Callable[[SaveData], object]) -> bool:
        """Send a thing away with its last save. False if it cannot be stored, and so stays."""
        if not self._write(tracked.id, send):
            return False
        self._forget(tracked.id)
        self._handover.release(tracked)
        self._tell("thingLeft", tracked.thing)
        return True

    def lose(self, id: int) -> None:
        """Take a thing out of the world, unsaved."""
        self._lost.add(id)
        afterHook(self._discard, id)

    def finish(self) -> None:
        """Store all that has changed, and nothing after that."""
        if store := self._store:
            self._tracker.capture(self._tracker.nextTick)
            for id in list(self._changedAt):
                self._put(store, id)
        self._store = None
        self._timer.cancel()

    def _heard(self, tracked: TrackedThing, isRemoval: bool) -> None:
        if tracked.thing.SAVED and not isRemoval:
            self.mark(tracked.id)

    def _savedTogether(self, saves: SavesOfThings) -> None:
        for id, save in saves.items():
            if save.data == REMOVED:
                self._forget(id)
            elif self._store:
                self._writtenAt[id] = self._seconds()
                # If it is changed back within this tick, the tracker sees no change.
                self.mark(id)

    def _writeBatch(self, store: ThingStore) -> None:
        now, writtenAt = self._seconds(), self._writtenAt
        still, old = now - REST_SECONDS, now - store.autosaver.seconds
        due = (
            id
            for id, changedAt in self._changedAt.items()
            if changedAt <= still or writtenAt.get(id, -inf) <= old or id in self._removed
        )
        # What has come and gone unstored need not wait, and so cannot pile up.
        batch = islice(due, BATCH_THINGS) if store.hasRoom else filterfalse(store.has, self._removed)
        for id in list(batch):
            self._put(store, id)
        if self._changedAt:
            self._timer.start(BATCH_SECONDS, self._writeBatch, store)

    def _put(self, store: ThingStore, id: int) -> None:
        if id in self._removed:
            store.put(id, SaveData(None, REMOVED))
        if id in self._world.things:
            self._write(id, lambda save: store.put(id, save))
        else:
            self._forget(id)

    def _write(self, id: int, send: Callable[[SaveData], object]) -> bool:
        assert self._store
        self._changedAt.pop(id, None)
        self._writtenAt[id] = self._seconds()
        try:
            save = self._saves.write(self._world.things[id])
        except Exception as error:
            self._store.autosaver.report(id, f"thing {id}", error, self._log.failure)
            self.mark(id)
            self._changedAt[id] = inf  # So it is tried once a period.
            return False
        self._store.autosaver.remove(id)
        send(save)
        return True

    def _discard(self, id: int) -> None:
        self._forget(id)
        if (thing := self._world.things.get(id)) is not None:
            self._tracker.discard(self._tracker.tracked[id])
            self._tell("thingLeft", thing)

    def _forget(self, id: int) -> None:
        self._changedAt.pop(id, None)
        self._writtenAt.pop(id, None)
        self._removed.discard(id)
        self._lost.discard(id)
        self._unloaded.pop(id, None)
        self._saves.forget(id)
        if self._store:
            self._store.autosaver.remove(id)

    def _removalsOf(self, thing: Thing) -> list[int]:
        return [id for id in (thing.id, *vars(thing).get("_formerIds", ())) if id in self._removed]

    def _tell(self, hook: str, thing: Thing) -> None:
        if self.isStarted:
            self._run(hook, lambda world: getattr(world.game, hook)(thing))
