"""Which things one client has been told of, and in what order it gets the rest."""

from collections import deque
from heapq import heapify, heappop, heappush
from math import dist

from netgame.protocol import v3
from netgame.server.v3.news import NewsWriter
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.trackedthing import TrackedThing
from netgame.simulation.world import Simulation


class ThingFeed:
    """Writes the things that appear, go or come to rest into a client's News. A V3Replicator owns it.

    What the line has no room for waits, by `generation` and then nearest first.
    """

    def __init__(self, simulation: Simulation, own: PlayerSimulation, news: NewsWriter) -> None:
        self._things, self._own, self._news, self._uuid = simulation.things, own, news, own.player.uuid
        self._wouldSee = simulation.roster.wouldSee
        #: Raise it for those that start to wait from now on to go after all that wait already.
        self.generation = 0
        #: By id, those that wait, and whether the client lacks them or only their newest value.
        self.waiting: dict[int, bool] = {}
        self._queue: list[tuple[int, float, int]] = []
        self._life, self._origin = -1, (0.0, 0.0, 0.0)
        #: How much of the journal has been read; None before the first update.
        self._position: int | None = None
        #: Whether the client is about to go, so that nothing is to wait for things.
        self.isAbandoned = False
        #: In a game that hides, the things in sight.
        self.seen: set[int] | None = None
        #: By tick, those that were sent late.
        self._late: deque[tuple[int, list[int]]] = deque(maxlen=own.player.world.tickRate + 2)

    def hasSent(self, generation: int) -> bool:
        """Whether all have gone that were waiting in that generation."""
        return not self.waiting or self._queue[0][0] > generation

    def lacked(self, tick: float) -> set[int]:
        late = (ids for at, ids in self._late if at > tick)
        return {id for id, isLacked in self.waiting.items() if isLacked}.union(*late)

    def beginUpdate(self, tick: int, firstMessageAt: int) -> None:
        """Write all but the journal, which `readJournal` must then read to its end.

        A first update tells the world as it was at `firstMessageAt` in the journal.
        """
        things, isFirst = self._things, self._position is None
        self._news.flags = v3.FIRST if isFirst else 0
        if self._life != self._own.life:
            self._moveOrigin()
        if self._position is None:
            self._position = firstMessageAt
        if isFirst or self._own.sight:
            unread = things.journal[self._position - things.journalStart :]
            added = {tracked.id for tracked, isRemoval in unread if not isRemoval}
            if self._own.sight:
                self._followSight(self._own.sight[-1][1], added)
            else:
                for id in things.tracked.keys() - added:
                    self._wait(things.tracked[id], True)
            for tracked, isRemoval in unread if isFirst else ():
                if isRemoval and tracked.id not in added:
                    self._add(tracked)
        for tracked in () if isFirst else things.resting:
            if self.seen is None or tracked.id in self.seen:
                self._write(tracked, False)
        if self._queue and (sent := self._load()) and not isFirst:
            self._late.append((tick, sent))

    def readJournal(self, end: int) -> None:
        start, seen = self._things.journalStart, self.seen
        if self._position is None or end <= self._position:
            return
        events, self._position = self._things.journal[self._position - start : end - start], end
        for tracked, isRemoval in events:
            if isRemoval:
                if seen is None or tracked.id in seen:
                    self._remove(tracked.id, tracked)
            else:
                self._add(tracked)

    def _add(self, tracked: TrackedThing) -> None:
        if self.seen is not None:
            isGone = tracked.id not in self._things.tracked
            if not (
                self._wouldSee(self._own.player, tracked.thing)
                if isGone
                else tracked.id in self._own.sight[-1][1]
            ):
                return
            self.seen.add(tracked.id)
        self._write(tracked, True)

    def _followSight(self, sight: frozenset[int], added: set[int]) -> None:
        things, self.seen = self._things, self.seen or set()
        for id in sorted(self.seen - sight):
            if id in things.tracked:
                self._remove(id, None)
        for id in sight - self.seen - added:
            if tracked := things.tracked.get(id):
                self.seen.add(id)
                self._wait(tracked, True)

    def _write(self, tracked: TrackedThing, isLacked: bool) -> None:
        if self._news.hasRoom and tracked.id not in self.waiting:
            self._news.addThing(tracked.entryFor(self._uuid))
        else:
            self._wait(tracked, isLacked)

    def _remove(self, id: int, gone: TrackedThing | None) -> None:
        """One that has `gone` from the world while it moved comes with its last value, to be drawn to."""
        if self.seen is not None:
            self.seen.discard(id)
        if self.waiting.pop(id, False):
            return
        if gone and gone.changedAt and self._news.hasRoom:
            entry = bytearray(gone.entryFor(self._uuid))
            entry[v3.THING_HEAD.size - 1] |= v3.REMOVED
            self._news.addThing(bytes(entry))
        else:
            self._news.addThing(v3.THING_HEAD.pack(id, v3.NO_VALUE, v3.REMOVED))

    def _wait(self, tracked: TrackedThing, isLacked: bool) -> None:
        if tracked.id not in self.waiting:
            self.waiting[tracked.id] = isLacked
            heappush(self._queue, (self.generation, dist(tracked.point, self._origin), tracked.id))

    def _load(self) -> list[int]:
        """Returns those that the client lacked."""
        queue, sent = self._queue, []
        while queue and (self._news.hasRoom or queue[0][2] not in self.waiting):
            id = heappop(queue)[2]
            if id in self.waiting and (tracked := self._things.tracked.get(id)):
                self._news.addThing(tracked.entryFor(self._uuid))
                if self.waiting.pop(id):
                    sent.append(id)
            else:
                self.waiting.pop(id, None)
        if len(queue) > 2 * len(self.waiting) + 64:
            self._sort()
        return sent

    def _moveOrigin(self) -> None:
        self._life = self._own.life
        if place := self._own.location:
            self._origin = place.x, place.y, place.z
            self._sort()

    def _sort(self) -> None:
        tracked, oldest = self._things.tracked, {id: n for n, _, id in sorted(self._queue, reverse=True)}
        self._queue = [
            (oldest[id], dist(tracked[id].point, self._origin) if id in tracked else 0.0, id)
            for id in self.waiting
        ]
        heapify(self._queue)
