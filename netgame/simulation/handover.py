"""Things that come from the store or from another shard, that leave for one, and that are copies."""

from collections.abc import Callable

from netgame.game.records import Thing, dropAttributes, identify, keepFormerValues
from netgame.game.world import World, indexOf
from netgame.simulation.things import ThingTracker
from netgame.simulation.trackedthing import TrackedThing
from netgame.undo.transaction import onCommit, onUndo


class Handover:
    """Changes who holds a thing, with no event for clients or the tracker. A Simulation owns it."""

    def __init__(self, world: World, things: ThingTracker) -> None:
        self._world, self._index, self._things = world, indexOf(world), things
        #: For a shard to set. They are told of `adopt`, with its `source`, and of `handedOver`.
        self.adopted: Callable[[int, str | None], None] = lambda id, source: None
        self.lingers: Callable[[int], bool] = lambda id: False

    def adopt(
        self,
        value: Thing,
        id: int,
        ownerUuid: str | None,
        source: str | None = None,
        jumps: int | None = None,
    ) -> Thing:
        """Make the world's own a thing from the store, or from the shard `source`. Raises RecordError."""
        if tracked := self._things.tracked.get(id):
            onUndo(self._setRemote, tracked, id in self._index.remoteThings, tracked.isCopy)
        tracked = self._assign(value, id, ownerUuid, self._things.nextTick, jumps)
        self._setRemote(tracked, False, False)
        onCommit(self.adopted, id, source)
        return tracked.thing

    def release(self, tracked: TrackedThing) -> None:
        """It is leaving, and is read-only until it is adopted again or `handedOver`."""
        self._things.refresh(tracked, self._things.nextTick)
        tracked.valueTick = self._world.tick
        self._setRemote(tracked, True, False)

    def handedOver(self, tracked: TrackedThing) -> None:
        """Another shard has it now."""
        tracked.isCopy = True
        dropAttributes(tracked.thing)
        keepFormerValues(tracked.thing)
        if not self.lingers(tracked.id):
            self._things.discard(tracked)

    def copy(self, value: Thing, id: int, ownerUuid: str | None, tick: int, jumps: int) -> None:
        """Show another shard's thing as it was at that tick."""
        if id in self._things.tracked and tick < self._things.tracked[id].valueTick:
            return
        if not (tracked := self._assign(value, id, ownerUuid, tick, jumps)).isCopy:
            self._setRemote(tracked, True, True)

    def _assign(
        self, value: Thing, id: int, ownerUuid: str | None, tick: int, jumps: int | None
    ) -> TrackedThing:
        """One that is known stays the same object, so that neither clients nor the game notice."""
        tracked = self._things.tracked.get(id)
        if tracked and type(tracked.thing) is not type(value):
            self._things.discard(tracked)
            tracked = None
        before = tracked.ownerUuid if tracked else None
        owner = (
            tracked.thing.owner
            if tracked and before == ownerUuid
            else ownerUuid and self._things.owners.withUuid(ownerUuid)
        )
        if tracked is None:
            tracked = self._things.insert(value, id, owner or None)
            tracked.valueTick = tick
            if jumps:
                tracked.assign(value, self._things.nextTick, jumps)
            return tracked
        identify(tracked.thing, id, owner or None)
        if value != tracked.last or before != ownerUuid or jumps not in (None, tracked.jumps):
            tracked.assign(value, tick, tracked.jumps if jumps is None else jumps)
            self._index.touched.add(id)
            self._things.noteChange(tracked, self._things.nextTick, before, before != ownerUuid)
        return tracked

    def _setRemote(self, tracked: TrackedThing, isRemote: bool, isCopy: bool) -> None:
        tracked.isCopy = isCopy
        self._index.remove(tracked.id)
        self._index.add(tracked.thing, isRemote)
        tracked.setAge(0)
        if tracked.thing.PREDICTED:  # Clients start or stop predicting it.
            tracked.renewTrailer()
            self._things.noteChange(tracked, self._things.nextTick, tracked.ownerUuid, False)
