"""Keeping each saved thing on the shard whose region holds it."""

from collections import Counter
from functools import partial

from twisted.internet.defer import Deferred
from twisted.logger import Logger

from netgame.cluster.link.shard.hooks import ShardHooks
from netgame.cluster.link.shard.leases import Group, ThingLease
from netgame.cluster.link.shard.saver import Saver
from netgame.cluster.messages import Peer
from netgame.game.grid import Point
from netgame.game.index import pointOf
from netgame.shard.borders import boundsOf
from netgame.simulation.savedthings import SavesOfThings
from netgame.simulation.trackedthing import TrackedThing
from netgame.simulation.world import Simulation
from netgame.undo.transaction import onUndo
from netgame.util.location import Location
from netgame.util.payload import REMOVED, SaveData
from netgame.util.timer import Timer

#: At most this many are looked at in one go, and this many sent; and then the shard gets on with its game.
BATCH_THINGS, BATCH_SENDS, BATCH_SECONDS = 4000, 200, 0.05
#: Things that have come back are sent again after this long, and then after twice as long.
FIRST_RETRY_SECONDS, MAX_RETRY_SECONDS = 1.0, 64.0

log = Logger()


class ShardThings:
    """The ThingStore of a shard's world, and the ThingHolder of its link. The link owns it."""

    def __init__(self, link: ShardHooks, saver: Saver) -> None:
        self.autosaver, self.claimPopulation = link.autosaver, saver.claimPopulation
        self._link, self._saver, self._leases = link, saver, saver.things
        #: The shards that take things, in the order of the file.
        self.homes: list[Peer] = []
        #: To look at: those that have just moved or come, and then the rest after a change of `homes`.
        self._moved: dict[int, None] = {}
        self._unchecked: list[int] = []
        #: By shard, how many have been sent since `_unchecked` was filled.
        self._swept: Counter[str] = Counter()
        #: Those whose release Zeus has not answered, and those that their home has sent back.
        self._leaving: dict[int, TrackedThing] = {}
        self._returned: set[int] = set()
        #: Where each thing that crosses last stood, if that is past the margin.
        self._outside: dict[int, Point] = {}
        self._timer, self._retry = Timer(link.reactor), Timer(link.reactor)
        self._retrySeconds = FIRST_RETRY_SECONDS
        self._isScheduled = self._isFinished = False

    def serve(self, simulation: Simulation) -> None:
        self._simulation, self._world, self._saved = simulation, simulation.world, simulation.saved
        self._bounds = boundsOf(self._link.region, simulation.game.borderMargin)
        self._leases.postsMail = bool(simulation.schema.durableMail)
        if any(kind.SAVED for kind in simulation.game.things):
            self._leases.holder = self
            simulation.things.listeners.append(self._thingChanged)

    def configured(self, peers: tuple[Peer, ...]) -> None:
        self._bounds = boundsOf(self._link.region, self._world.game.borderMargin)
        homes = [each for each in peers if each.holdsThings and not each.draining]
        if homes != self.homes:
            self.homes, self._retrySeconds = homes, FIRST_RETRY_SECONDS
            self._returned.clear()
            self.checkAll()

    def checkAll(self) -> None:
        leases = self._leases.byId
        unwritten = self._world.things.keys() - leases.keys() if self._leases.holder else ()
        self._unchecked = [*sorted(unwritten, reverse=True), *reversed(leases)]
        self._schedule(0)

    def leased(self, saves: SavesOfThings) -> Group:
        """For a save that is being prepared. One that is removed before its first save needs none."""
        group: Group = {}
        for id, save in saves.items():
            if id not in self._leases.byId and save.data != REMOVED:
                self._leases.add(id)
                onUndo(self._leases.byId.pop, id)
            if lease := self._leases.byId.get(id):
                group[lease] = save
        return group

    def dataOf(self, id: int) -> bytes | None:
        """What a save of a thing would hold now; None if it is not this shard's."""
        if (lease := self._leases.byId.get(id)) is None or self._saved.isRemoved(id):
            return None
        thing = self._world.things.get(id)
        return lease.latest.data if thing is None else self._saved.dataOf(thing)

    def saveNow(self, id: int) -> None:
        if (thing := self._world.things.get(id)) is not None:
            self.put(id, self._saved.take([thing])[id])

    def replace(self, id: int, data: bytes) -> Deferred[bool]:
        """Store other data for a thing, and have it granted anew. Raises if that could not be loaded."""
        save = SaveData(self._saved.placeOf(id, data), data)
        self.lost(id)
        return self._send(id, self._link.name, save)

    # ThingStore

    @property
    def hasRoom(self) -> bool:
        return self._leases.hasRoom

    def has(self, id: int) -> bool:
        return id in self._leases.byId

    def put(self, id: int, save: SaveData) -> None:
        if (lease := self._leases.byId.get(id)) is None or lease.latest != save:
            self._leases.save(self.leased({id: save}))

    # ThingHolder

    def granted(self, lease: ThingLease, source: str | None) -> None:
        id, (loc, data, _), name = lease.thing, lease.latest, self._link.name
        leaving, home = self._leaving.pop(id, None), self.homeOf(loc)
        sender = source if source != name else None
        # Only its home sends a thing back, so two shards that cannot load it do not pass it to and fro.
        mayRefuse = sender is not None and home == name
        isShut = mayRefuse and (self._saver.loadError or self._simulation.things.isFull)
        isLoaded = (
            not isShut and self._isForThisWorld(loc) and self._saved.receive(id, data, sender, mayRefuse)
        )
        if isLoaded and loc and loc.world != self._world.name:
            self._saved.mark(id)
        if (thing := self._world.things.get(id)) is None and leaving:
            self._simulation.things.discard(leaving)
        elif thing is not None and thing.CROSSES:
            self._stopAtMargin(self._simulation.things.tracked[id])  # Or each return would gain it a step.
        if thing is not None and pointOf(thing) != (loc and (loc.x, loc.y, loc.z)):
            # An edit or `migrate` has moved it.
            self._saved.mark(id)
            self._check(id)
        if isLoaded and self._link.worldLoaded and self._simulation.startsOnDemand:
            self._simulation.run("start", lambda _: self._simulation.wake())
        if sender and mayRefuse and not isLoaded:
            self._send(id, sender, lease.latest)
            self._saved.passedOn(id, 2 * MAX_RETRY_SECONDS)  # While it is there, it is offered again.
        elif source and home != name and source in (name, home):
            self._holdBack(id)
        elif home not in (None, name):
            self._check(id)

    def lost(self, id: int) -> None:
        self._outside.pop(id, None)
        self._saved.lose(id)

    def finish(self) -> None:
        self._saved.finish()
        self._isFinished = True
        self._timer.cancel()
        self._retry.cancel()

    # Where each belongs

    def _isForThisWorld(self, loc: Location | None) -> bool:
        """One from a world that has been renamed has come with that world's data."""
        name = self._world.name
        return bool(name) and (loc is None or loc.world == name or loc.world not in self._link.levels)

    def homeOf(self, loc: Location | None, skipped: str | None = None) -> str | None:
        homes = (each.name for each in self.homes if loc and each.region.contains(loc))
        return next((name for name in homes if name != skipped), None)

    def _targetOf(self, id: int) -> str | None:
        """The shard to send a thing to now, if any."""
        link, thing = self._link, self._world.things.get(id)
        if thing is None:
            loc = lease.latest.loc if (lease := self._leases.byId.get(id)) else None
        elif thing.SAVED and (tracked := self._simulation.things.tracked[id]).isPlaced:
            loc = Location(self._world.name, *tracked.point)
        else:
            return None
        home = self.homeOf(loc, skipped=link.name if self._saver.loadError else None)
        if loc is None or home in (None, link.name) or id in self._returned:
            return None
        if thing is not None and thing.CROSSES and not (link.draining or link.region.contains(loc)):
            return None if link.region.contains(loc, self._world.game.borderMargin) else home
        return home

    def _thingChanged(self, tracked: TrackedThing, isRemoval: bool) -> None:
        if isRemoval:
            self._moved.pop(tracked.id, None)
            self._outside.pop(tracked.id, None)
        elif tracked.thing.SAVED:
            if tracked.thing.CROSSES:
                self._stopAtMargin(tracked)
            if self._targetOf(tracked.id):
                self._check(tracked.id)

    def _stopAtMargin(self, tracked: TrackedThing) -> None:
        """One that is still here a tick after passing the margin has met a closed border."""
        before = self._outside.pop(tracked.id, None)
        if not self._bounds.contains(tracked.point):
            point = self._bounds.stopThing(tracked.thing, before or tracked.point, tracked.point)
            self._outside[tracked.id] = point
            if point != tracked.point:
                tracked.capture(tracked.changedAt)

    def _check(self, id: int) -> None:
        self._moved[id] = None
        self._schedule(0)

    def _schedule(self, seconds: float) -> None:
        if (self._moved or self._unchecked) and not (self._isScheduled or self._isFinished):
            self._isScheduled = True
            self._timer.start(seconds, self._sendBatch)

    def _sendBatch(self) -> None:
        sent, isSweep = 0, bool(self._unchecked)
        for _ in range(BATCH_THINGS):
            if not ((self._moved or self._unchecked) and self.hasRoom and sent < BATCH_SENDS):
                break
            id = self._moved.popitem()[0] if self._moved else self._unchecked.pop()
            if target := self._targetOf(id):
                sent += 1
                self._release(id, target)
                if isSweep and id not in self._world.things:
                    self._swept[target] += 1
        if self._swept and not self._unchecked:
            counts = ", ".join(f"{count} to {target}" for target, count in self._swept.items())
            log.info("{name} has sent saved things away: {counts}", name=self._link.name, counts=counts)
            self._swept.clear()
        self._isScheduled = False
        self._schedule(BATCH_SECONDS)

    def _release(self, id: int, target: str) -> None:
        if id in self._world.things:
            tracked = self._simulation.things.tracked[id]
            if self._saved.release(tracked, partial(self._send, id, target)):
                self._leaving[id] = tracked
            else:
                self._holdBack(id)
        elif not self._saved.isRemoved(id):
            self._send(id, target, self._leases.byId[id].latest)
            self._saved.passedOn(id, 0)

    def _send(self, id: int, target: str, save: SaveData) -> Deferred[bool]:
        group, answered = self.leased({id: save._replace(release=True)}), Deferred[bool]()
        self._leases.byId[id].to = target
        self._outside.pop(id, None)
        self._leases.save(group, answered)
        return answered.addBoth(self._answered, id)

    def _answered(self, outcome: object, id: int) -> bool:
        """Whatever the outcome it is ours no longer, unless Zeus grants it again."""
        tracker = self._simulation.things
        if (tracked := self._leaving.pop(id, None)) and tracker.tracked.get(id) is tracked:
            self._simulation.handover.handedOver(tracked)
        return outcome is True

    def _holdBack(self, id: int) -> None:
        if not self._returned:
            self._retry.start(self._retrySeconds, self._tryAgain)
            self._retrySeconds = min(2 * self._retrySeconds, MAX_RETRY_SECONDS)
        self._returned.add(id)

    def _tryAgain(self) -> None:
        self._moved = dict.fromkeys(sorted(self._returned)) | self._moved
        self._returned.clear()
        self._schedule(0)
