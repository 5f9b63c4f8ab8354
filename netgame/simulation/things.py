"""Keeping each client's things in step with the server's, with no acknowledgements.

A thing that appears, disappears or has come to rest is sent reliably. One that is changing is sent in every
tick's datagrams. So whatever is lost, something later puts it right.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from netgame.game.player import Player
from netgame.game.records import Thing, identify
from netgame.game.schema import MAX_THING_BYTES
from netgame.netcode.timeline import Timeline
from netgame.protocol import v2
from netgame.protocol.packet import MAX_SAFE_DATAGRAM_BYTES
from netgame.undo.transaction import Transaction, afterHook, onUndo, remember
from netgame.wire.codec import Audience, codecFor
from netgame.wire.record import RecordError

if TYPE_CHECKING:
    from netgame.simulation.world import Simulation

MAX_THINGS = 20_000
#: Of new things, and again of resting ones, so that a large world does not fill a client's buffer.
MAX_RELIABLE_BYTES_PER_TICK = 32 * 1024


class Changes(NamedTuple):
    """Entries for one tick, joined into packet bodies, and the ids that their reader then knows."""

    reliable: list[bytes]
    lossy: list[bytes]
    known: frozenset[int]


class _Tracked:
    def __init__(self, thing: Thing, index: int, historyLength: int) -> None:
        self.thing = thing
        self.index = index
        self.public = codecFor(type(thing), Audience.PUBLIC)
        self.private = codecFor(type(thing), Audience.OWNER)
        self.head = v2.THING_HEAD.pack(thing.id, index)
        self.history: Timeline[Any] = Timeline(historyLength, maxGap=1)
        self.last: Thing | None = None
        self.changedAt = 0
        self.entry = self.ownersEntry = b""

    def capture(self, tick: int) -> None:
        thing, public = self.thing, self.public
        self.last = last = public.clone(thing)
        entry = longest = self.head + public.encode(last)
        if thing.owner is not None:
            longest = v2.THING_HEAD.pack(thing.id, self.index | v2.OWNED) + self.private.encode(last)
        if len(longest) > MAX_THING_BYTES:
            raise RecordError(f"{type(thing).__name__} passes {MAX_THING_BYTES} bytes")
        self.entry, self.ownersEntry = entry, longest
        self.history.add(tick, last)


class ThingTracker:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._tracked: dict[int, _Tracked] = {}
        self._lastId = 0
        self._isInOrder = True
        self._all: frozenset[int] | None = None
        self._owners: set[Player] = set()
        self._moving: list[_Tracked] = []
        self._resting: list[_Tracked] = []
        self._shared: dict[frozenset[int], Changes] = {}

    def add(self, thing: Thing, owner: Player | None) -> None:
        simulation, name = self._simulation, type(thing).__name__
        if type(thing) not in simulation.schema.thingIndex:
            raise RecordError(f"{name} is not listed in {simulation.schema.game.__name__}.things")
        if simulation.world.things.get(thing.id) is thing:
            raise ValueError(f"this {name} is in the world already")
        if len(self._tracked) >= MAX_THINGS:
            raise ValueError(f"a world holds at most {MAX_THINGS} things")
        self._lastId += 1
        onUndo(identify, thing, thing.id, thing.owner)
        identify(thing, self._lastId, owner)
        tracked = _Tracked(thing, simulation.schema.thingIndex[type(thing)], simulation.world.tickRate + 2)
        tracked.capture(simulation.world.tick)
        remember(self, "_all")
        self._insert(tracked)
        onUndo(self._delete, thing.id)

    def remove(self, thing: Thing) -> None:
        if tracked := self._tracked.get(thing.id):
            remember(self, "_all")
            self._delete(thing.id)
            onUndo(self._putBack, tracked)

    def _insert(self, tracked: _Tracked) -> None:
        thing = tracked.thing
        self._tracked[thing.id], self._simulation.world.things[thing.id], self._all = tracked, thing, None

    def _delete(self, id: int) -> None:
        del self._tracked[id], self._simulation.world.things[id]
        self._all = None

    def _putBack(self, tracked: _Tracked) -> None:
        self._insert(tracked)
        self._isInOrder = False
        afterHook(self._restoreOrder)

    def _restoreOrder(self) -> None:
        if not self._isInOrder:
            things, self._isInOrder = self._simulation.world.things, True
            for id in sorted(things):
                things[id] = things.pop(id)

    def checkChanged(self, transaction: Transaction | None) -> None:
        """Raises RecordError if a running hook has left a thing unfit. Saved so, it could not be loaded."""
        while transaction is not None:
            for thing in {id(call[1]): call[1] for call in transaction.undo}.values():
                if isinstance(thing, Thing) and thing.id in self._tracked:
                    self._tracked[thing.id].private.encode(thing)
            transaction = transaction.outer

    def at(self, tick: float, things: list[Thing]) -> dict[int, Thing]:
        past = {thing.id: self._tracked[thing.id].history.at(tick) for thing in things}
        for thing in things:
            identify(past[thing.id], thing.id, thing.owner)
        return past

    def capture(self, tick: int) -> None:
        """Find what has changed. Call it once a tick, before `changesFor`."""
        self._moving, self._resting, self._shared = [], [], {}
        restingBytes = 0
        for tracked in self._tracked.values():
            if tracked.thing != tracked.last:
                try:
                    tracked.capture(tick)
                    tracked.changedAt = tick
                except RecordError:
                    self._simulation.log.failure("Clients keep the last good value of a thing")
            if not tracked.changedAt:
                continue
            if tick - tracked.changedAt < v2.REST_TICKS or restingBytes > MAX_RELIABLE_BYTES_PER_TICK:
                self._moving.append(tracked)
            else:
                tracked.changedAt = 0
                self._resting.append(tracked)
                restingBytes += len(tracked.ownersEntry)
        if self._all is None:
            self._all = frozenset(self._tracked)
            self._owners = {each.thing.owner for each in self._tracked.values() if each.thing.owner}

    def changesFor(self, viewer: Player, known: frozenset[int]) -> Changes:
        """Viewers who know and see the same things share one answer."""
        assert self._all is not None
        if self._simulation.hidesThings:
            visible = frozenset(
                each.id for each in self._simulation.seen(viewer, self._simulation.world.things.values())
            )
            return self._changes(viewer, known, visible)
        if viewer in self._owners:
            return self._changes(viewer, known, self._all)
        if known not in self._shared:
            self._shared[known] = self._changes(viewer, known, self._all)
        return self._shared[known]

    def _changes(self, viewer: Player, known: frozenset[int], visible: frozenset[int]) -> Changes:
        owns = viewer in self._owners

        def entries(things: Iterable[_Tracked]) -> list[bytes]:
            return [
                each.ownersEntry if owns and each.thing.owner is viewer else each.entry for each in things
            ]

        reliable: list[bytes] = []
        kept = known
        if visible is not known:
            kept = known & visible
            reliable = [v2.THING_HEAD.pack(id, v2.REMOVED) for id in known - visible]
            new = sorted(visible - known)
            sent = next(_batches(entries(self._tracked[id] for id in new), MAX_RELIABLE_BYTES_PER_TICK), [])
            reliable += sent
            visible = visible if len(sent) == len(new) else kept.union(new[: len(sent)])
        reliable += entries(each for each in self._resting if each.thing.id in kept)
        moving = self._moving if visible is self._all else [e for e in self._moving if e.thing.id in visible]
        room = MAX_SAFE_DATAGRAM_BYTES - v2.THINGS_HEAD.size
        return Changes(
            [b"".join(batch) for batch in _batches(reliable, MAX_RELIABLE_BYTES_PER_TICK)],
            [b"".join(batch) for batch in _batches(entries(moving), room)],
            visible,
        )


def _batches(entries: list[bytes], room: int) -> Iterator[list[bytes]]:
    start = size = 0
    for index, entry in enumerate(entries):
        size += len(entry)
        if size > room:
            yield entries[start:index]
            start, size = index, len(entry)
    if size:
        yield entries[start:]
