"""Keeping the copies of what the neighbours report.

A copy lasts while any neighbour reports it, and for a moment longer if it may be on its way to another. One
who is here is not copied, though the shard that they came from may not yet know that they have gone.
"""

from collections.abc import Iterable
from operator import attrgetter

from netgame.game.records import Thing
from netgame.shard.neighbours.feed import noteOwner, reportThing
from netgame.shard.neighbours.frames import Frame, PlayerNews, ThingNews
from netgame.shard.neighbours.mesh import Neighbour
from netgame.simulation.copies import COPIED
from netgame.simulation.interest import Interest
from netgame.simulation.trackedthing import TrackedThing
from netgame.simulation.world import Simulation
from netgame.wire.codec import Codec, codecFor

#: How long a copy waits for its new shard to report it; and for a link that has broken to be made again.
HANDOVER_SECONDS, RELINK_SECONDS = 1.5, 0.3

_detailsOf = attrgetter(*COPIED)


class Mirror:
    """Makes, updates and drops a shard's copies of players and things. The NeighbourExchange owns it."""

    def __init__(self, simulation: Simulation, interest: Interest, neighbours: Iterable[Neighbour]) -> None:
        self._roster, self._things, self._interest = simulation.roster, simulation.things, interest
        self._copyThing = simulation.handover.copy
        self._now, self._state, self.neighbours = simulation.now, simulation.schema.state, neighbours
        self._codecs: list[Codec[Thing]] = [codecFor(each) for each in simulation.schema.game.things]
        #: The copies that nobody may be reporting, and until when each stays.
        self._orphans: dict[int, float] = {}
        #: The last report of each thing that is here too, in case it stops being.
        self._shadowed: dict[int, tuple[ThingNews, int]] = {}

    def show(self, neighbour: Neighbour, frame: Frame) -> list[int]:
        """Returns the ids that it had not reported before."""
        listed, tracked, new = neighbour.listed, self._things.tracked, []
        for player in frame.players:
            if player.id not in listed:
                new.append(player.id)
            if player.id not in self._roster:
                self._showPlayer(neighbour, player)
        for thing in frame.things:
            if thing.id not in listed:
                new.append(thing.id)
            self._showThing(thing, frame.tick)
        listed.update(new)
        for id in listed.intersection(self._things.moving) if frame.isTick else ():
            if tracked[id].isCopy and tracked[id].valueTick < frame.tick:
                tracked[id].valueTick = frame.tick
        return new

    def hide(self, neighbour: Neighbour, frame: Frame) -> None:
        neighbour.listed.difference_update(frame.gone, frame.handedOver)
        for id in frame.gone:
            self._drop(id)
        for id in frame.handedOver:
            self.linger(id)

    def linkLost(self, neighbour: Neighbour) -> None:
        self._orphans |= dict.fromkeys(neighbour.listed, self._now() + RELINK_SECONDS)
        neighbour.listed = set()

    def linger(self, id: int) -> None:
        self._orphans[id] = self._now() + HANDOVER_SECONDS

    def adopted(self, tracked: TrackedThing) -> None:
        if self._sourcesOf(tracked.id):
            self._shadowed[tracked.id] = reportThing(tracked, self._interest.anchors), tracked.valueTick

    def tidy(self) -> None:
        """Call it on every tick, and every round."""
        now, tracked = self._now(), self._things.tracked
        for id in [id for id, until in self._orphans.items() if until <= now]:
            del self._orphans[id]
            self._drop(id)
        for id in [id for id in self._shadowed if id not in tracked or tracked[id].isCopy]:
            report, tick = self._shadowed.pop(id)
            if self._sourcesOf(id):
                self._showThing(report, tick)

    def _sourcesOf(self, id: int) -> list[Neighbour]:
        return [each for each in self.neighbours if id in each.listed]

    def _drop(self, id: int) -> None:
        if self._sourcesOf(id):
            return
        self._shadowed.pop(id, None)
        self._roster.removeCopy(id)
        if (tracked := self._things.tracked.get(id)) and tracked.isCopy:
            self._things.discard(tracked)

    def _showThing(self, report: ThingNews, tick: int) -> None:
        tracked = self._things.tracked.get(report.id)
        if tracked and not tracked.isCopy:
            self._shadowed[report.id] = report, tick
        elif not tracked or tick >= tracked.valueTick:
            value = self._codecs[report.kind].decode(report.value)
            self._copyThing(value, report.id, report.owner, tick, report.jumps)
            self._interest.anchor(report.id, report.anchor)
            noteOwner(self._things.tracked[report.id].thing, report)

    def _showPlayer(self, neighbour: Neighbour, report: PlayerNews) -> None:
        roster = self._roster
        if (copy := roster.copies.get(report.id)) is None:
            copy = roster.addCopy(report.id, report.uuid)
        elif (report.isFrozen or (report.state and report.tick < copy.stateTick)) and any(
            each is not neighbour for each in self._sourcesOf(report.id)
        ):
            return
        player = copy.player
        name, team, life = player.name, player.team, copy.life
        if _detailsOf(player) != report.details:
            vars(player).update(zip(COPIED, report.details, strict=True))
        copy.setState(
            None if report.state is None else self._state.decode(report.state), report.tick, report.life
        )
        if (team, life) != (player.team, copy.life):
            roster.announcer.announce(player)
        if name != player.name:
            roster.announcer.rename(player)
        self._interest.anchor(report.id, report.anchor)
