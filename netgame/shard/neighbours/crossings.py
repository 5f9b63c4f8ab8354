"""Handing the things that cross a border, and are not saved, straight to the next shard."""

from collections.abc import Callable, Iterable
from itertools import islice

from netgame.cluster.link.shard.protocol import ShardProtocol
from netgame.game.grid import Point
from netgame.shard.borders import boundsOf
from netgame.shard.neighbours.feed import MAX_COPY_BYTES, noteOwner, reportThing
from netgame.shard.neighbours.frames import Parcel, ThingNews
from netgame.shard.neighbours.mesh import Neighbour
from netgame.shard.territory import Territory
from netgame.simulation.trackedthing import TrackedThing
from netgame.simulation.world import Simulation
from netgame.util.location import Location
from netgame.wire.codec import codecFor
from netgame.wire.record import RecordError

#: So that redrawing a border, or draining, stalls no tick.
EXAMINED_PER_TICK = 1_000


class Crossings:
    """A thing is read-only here before it is sent, so it is never simulated twice. The exchange owns this."""

    def __init__(
        self,
        simulation: Simulation,
        link: ShardProtocol,
        territory: Territory,
        handedOver: Callable[[int, Neighbour], None],
    ) -> None:
        self._simulation, self._things, self._link = simulation, simulation.things, link
        self._territory, self._handedOver, self._game = territory, handedOver, simulation.game
        self._kinds = dict.fromkeys(kind for kind in self._game.things if kind.CROSSES and not kind.SAVED)
        #: Those that are to leave, and where each was when last looked at.
        self._leaving: dict[int, Point] = {}
        self._region = boundsOf(link.region, 0)
        self._bounds = boundsOf(link.region, self._game.borderMargin)
        if self._kinds:
            self._things.listeners.append(self._changed)

    def configured(self) -> None:
        self._region = boundsOf(self._link.region, 0)
        self._bounds = boundsOf(self._link.region, self._game.borderMargin)
        for tracked in self.own():
            self._changed(tracked, False)

    def own(self) -> list[TrackedThing]:
        world, tracked = self._simulation.world, self._things.tracked
        return [tracked[each.id] for kind in self._kinds for each in world.all(kind) if type(each) is kind]

    def started(self) -> None:
        """What `start` has made in another shard's charge would double what that shard has."""
        for tracked in self.own():
            if self._homeOf(tracked):
                self._simulation.world.remove(tracked.thing)

    def send(self, neighbours: Iterable[Neighbour]) -> bool:
        """Returns whether it has changed any thing, by stopping it at a closed border."""
        takers, hasChanged = [each for each in neighbours if each.isUp and not each.peer.draining], False
        for id in list(islice(self._leaving, EXAMINED_PER_TICK)):
            before = self._leaving.pop(id, None)
            tracked = self._things.tracked.get(id)
            if before is None or tracked is None or not self._mustLeave(tracked):
                continue
            taker = self._takerOf(tracked, takers)
            if taker and self._handOver(tracked, taker):
                hasChanged = True
                continue
            self._leaving[id] = point = self._bounds.stopThing(tracked.thing, before, tracked.point)
            hasChanged |= point != tracked.point
        return hasChanged

    def receive(self, report: ThingNews) -> None:
        value = codecFor(self._game.things[report.kind]).decode(report.value)
        if sightings := self._simulation.roster.sightings:
            sightings.interest.anchor(report.id, report.anchor)
        thing = self._simulation.handover.adopt(value, report.id, report.owner, jumps=report.jumps)
        noteOwner(thing, report)
        self._changed(self._things.tracked[thing.id], False)
        self._simulation.run("thingArrived", lambda world: world.game.thingArrived(thing))

    def _mustLeave(self, tracked: TrackedThing) -> bool:
        return not tracked.isCopy and (self._isOutside(tracked) or self._homeOf(tracked) is not None)

    def _isOutside(self, tracked: TrackedThing) -> bool:
        return self._link.draining or not self._bounds.contains(tracked.point)

    def _homeOf(self, tracked: TrackedThing) -> str | None:
        """The other shard that is in charge of the nearest place in this one's region, if any."""
        if not self._territory.ahead:
            return None
        nearest = self._region.nearest(tracked.point)
        return self._territory.shardAhead(Location(self._simulation.name, *nearest))

    def _takerOf(self, tracked: TrackedThing, takers: list[Neighbour]) -> Neighbour | None:
        here, owner = Location(self._simulation.name, *tracked.point), tracked.thing.owner
        holders = (each for each in takers if each.peer.region.contains(here))
        if self._isOutside(tracked) and (taker := next(holders, None)):
            return taker
        if owner and owner.id in self._simulation.roster and not (owner.isBot or self._link.draining):
            return None
        home = self._homeOf(tracked)
        return next((each for each in takers if each.name == home), None)

    def _changed(self, tracked: TrackedThing, isRemoval: bool) -> None:
        if type(tracked.thing) in self._kinds and not isRemoval and self._mustLeave(tracked):
            self._leaving.setdefault(tracked.id, tracked.point)

    def _handOver(self, tracked: TrackedThing, taker: Neighbour) -> bool:
        thing, sightings = tracked.thing, self._simulation.roster.sightings
        try:
            value = codecFor(type(thing)).encode(thing)
            if thing != tracked.last or len(value) > MAX_COPY_BYTES:
                raise RecordError(f"{type(thing).__name__} is too large")
        except RecordError:
            self._simulation.log.failure("Thing {id} cannot cross the border", id=tracked.id)
            return False
        report = reportThing(tracked, sightings.interest.anchors if sightings else {}, value)
        if not taker.courier.add(Parcel(thing=report)):
            return False
        self._simulation.handover.release(tracked)
        self._handedOver(tracked.id, taker)
        self._simulation.run("thingLeft", lambda world: world.game.thingLeft(thing))
        self._simulation.handover.handedOver(tracked)
        return True
