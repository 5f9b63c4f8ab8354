"""Telling one neighbour of this shard's players and things that are near its region."""

from dataclasses import dataclass, field

from netgame.game.bounds import Bounds
from netgame.game.grid import Point
from netgame.game.player import nameOf
from netgame.game.records import Thing
from netgame.shard.neighbours.frames import Frame, PlayerNews, ThingNews
from netgame.simulation.interest import Interest
from netgame.simulation.notices import Notice
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.trackedthing import TrackedThing
from netgame.simulation.world import Simulation
from netgame.wire.codec import Codec, codecFor
from netgame.wire.record import Record, RecordError

#: Of the things that a neighbour has yet to hear of: how many one frame looks at, and how many it holds.
EXAMINED_PER_FRAME, NEW_PER_FRAME = 10_000, 1_000
MAX_COPY_BYTES = 64 * 1024


@dataclass
class Changes:
    """What has happened since the last frames. The NeighbourExchange owns it."""

    #: Those that have a new anchor or holder, or have gone.
    moved: set[int] = field(default_factory=set)
    #: The things that have a new value, and those that the game has removed.
    changed: set[int] = field(default_factory=set)
    removed: list[TrackedThing] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    #: The players' reports, by id, so that each is made once for all the neighbours.
    reports: dict[int, PlayerNews] = field(default_factory=dict)


class StripFeed:
    """Lasts as long as one link. The NeighbourExchange owns it."""

    def __init__(self, simulation: Simulation, interest: Interest, strip: Bounds) -> None:
        self._roster, self._things, self._anchors = simulation.roster, simulation.things, interest.anchors
        self._state = simulation.schema.state
        self._listed: set[int] = set()
        self._players: set[int] = set()
        #: To be examined, the last first, so that what is new does not wait for a whole world to be sent.
        self._due: dict[int, None] = {}
        self._strip = strip
        self._examineAll()

    def moveStrip(self, strip: Bounds) -> None:
        if strip != self._strip:
            self._strip = strip
            self._examineAll()

    def fill(self, frame: Frame, changes: Changes, hasRoom: bool) -> None:
        listed, due, tracked, notices = self._listed, self._due, self._things.tracked, changes.notices
        # Before any is struck off: a thing is drawn to its last value, even if it has only just come.
        last = [each for each in changes.removed if each.changedAt or each.history.since > frame.tick]
        last = [each for each in last if each.isPlaced and self._strip.contains(each.point)]
        listed.update(each.id for each in last)
        last += filter(None, map(tracked.get, changes.changed & listed))
        frame.things += [reportThing(each, self._anchors) for each in last]
        wereListed = {each.about for each in notices} & listed
        for id in changes.moved:
            if id in listed or id in self._roster:
                self._examine(id, frame)
            elif id in tracked and not tracked[id].isCopy:
                due.pop(id, None)
                due[id] = None
        most = len(frame.things) + NEW_PER_FRAME
        for _ in range(min(len(due), EXAMINED_PER_FRAME) if hasRoom else 0):
            self._examine(due.popitem()[0], frame)
            if len(frame.things) >= most:
                break
        for id in self._players.difference(changes.reports):
            changes.reports[id] = _reportPlayer(self._roster[id], self._anchors, self._state)
        frame.players = [changes.reports[id] for id in self._players]
        frame.notices = [
            e for e in notices if e.about in listed or e.about in wereListed or self._isCopy(e.about)
        ]
        frame.isSteady = bool(self._players or due) or not listed.isdisjoint(self._things.moving)

    def _examineAll(self) -> None:
        self._due = dict.fromkeys([*self._things.tracked, *self._listed, *self._roster])

    def _examine(self, id: int, frame: Frame) -> None:
        player, thing, anchor = self._roster.get(id), self._things.tracked.get(id), self._anchors.get(id)
        isOwn = player.player in self._roster.entered if player else thing and not thing.isCopy
        if not (isOwn and anchor and self._strip.contains(anchor)):
            if id in self._listed:
                (frame.handedOver if self._isCopy(id) else frame.gone).append(id)
                self._listed.discard(id)
                self._players.discard(id)
        elif id not in self._listed:
            self._listed.add(id)
            if thing:
                frame.things.append(reportThing(thing, self._anchors))
            else:
                self._players.add(id)

    def _isCopy(self, id: int) -> bool:
        return id in self._roster.copies or (id in self._things.tracked and self._things.tracked[id].isCopy)


def reportThing(tracked: TrackedThing, anchors: dict[int, Point], value: bytes | None = None) -> ThingNews:
    """By default with its last good value."""
    team = owner.team if (owner := tracked.thing.owner) else None
    head = tracked.id, tracked.kind, _encode(tracked) if value is None else value, tracked.ownerUuid
    return ThingNews(
        *head, None if team is None else int(team), tracked.jumps, anchors.get(tracked.id, tracked.point)
    )


def noteOwner(thing: Thing, report: ThingNews) -> None:
    """So that `sees` can tell whose side a thing is on, though its owner is nowhere near."""
    if (owner := thing.owner) and not owner.present:
        vars(owner)["team"] = report.ownerTeam


def _encode(tracked: TrackedThing) -> bytes:
    """With its `Unsent` fields, which `sees` may read; unless they do not fit."""
    codec = codecFor(type(tracked.last))
    try:
        if len(value := codec.encode(tracked.last)) <= MAX_COPY_BYTES:
            return value
    except RecordError:
        pass
    return codec.encode(tracked.private.quantize(tracked.last))


def _reportPlayer(own: PlayerSimulation, anchors: dict[int, Point], codec: Codec[Record]) -> PlayerNews:
    player = own.player
    state = None if player.state is None else codec.encode(own.quantized)
    team = None if player.team is None else int(player.team)
    flags = player.isBot, player.isGuest, player.isSilent
    details = nameOf(player), team, bool(player.mobile), player.latency, *flags
    where = anchors[player.id], state, own.stateTick, own.life
    return PlayerNews(player.id, player.uuid, *where, not player.present, details)
