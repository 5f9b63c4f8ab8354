"""The client's copy of the things."""

import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import NamedTuple

from netgame.game import events
from netgame.game.player import Player
from netgame.game.records import Thing, identify, overwrite
from netgame.game.world import indexOf
from netgame.netcode.timeline import Timeline
from netgame.protocol import v3
from netgame.protocol.packet import unwrap
from netgame.wire.codec import Audience, codecFor
from netgame.wire.record import Malformed


class Origin(NamedTuple):
    """What `step` or `simulate` added, whose step it was (0 for `simulate`), and for which tick."""

    kind: type[Thing]
    maker: int
    tick: int


@dataclass(slots=True, eq=False)
class ThingCopy:
    """A thing as the server last told of it, and its recent past."""

    id: int
    thing: Thing
    history: Timeline[Thing]
    jumps: int
    #: The rest is for a predicted thing. One that moves is in every update.
    isMoving: bool = False
    isRemote: bool = False
    #: Their id and team.
    owner: tuple[int, int | None] | None = None
    origin: Origin | None = None
    #: Whether a player's picture leaves it to its history; and until which tick it stays out of the world.
    isInterpolated: bool = False
    hiddenUntil: int = 0

    def existsAt(self, tick: int) -> bool:
        since = min(self.history.since, self.origin.tick if self.origin else inf)
        return since <= tick < self.history.until


class _ThingEntry(NamedTuple):
    """One thing in a packet. The fields after `record` are as in ThingCopy."""

    id: int
    flags: int
    record: Thing | None
    isRemote: bool = False
    owner: tuple[int, int | None] | None = None
    origin: Origin | None = None


class ThingCopies:
    """Keeps `world.things`, and interpolates them. The replica owns it.

    Values are taken in as they arrive. A thing enters and leaves the world in its turn among the news.
    The predicted are only recorded here, for a RollbackPlayer to put into the world.
    """

    def __init__(self, kinds: Sequence[type[Thing]], me: Player, emit: Callable[[object], None]) -> None:
        self._me, self._world, self._emit = me, me.world, emit
        self._index = indexOf(me.world)
        self._copies: dict[int, ThingCopy] = {}
        #: Those in the world, and those that have left it, until the screen has caught up.
        self._onScreen: dict[ThingCopy, None] = {}
        self._fading: list[ThingCopy] = []
        #: By id, until the screen has caught up with their removal.
        self.predicted: dict[int, ThingCopy] = {}
        self._codecs = {
            (index, owned): codecFor(kind, audience)
            for index, kind in enumerate(kinds)
            for owned, audience in ((0, Audience.PUBLIC), (v3.OWNED, Audience.OWNER))
        }

    def clear(self) -> list[object]:
        """Returns the events to emit."""
        gone = [events.ThingRemoved(thing) for thing in self._world.things.values()]
        for id in list(self._world.things):
            self._index.remove(id)
        self._copies, self._onScreen, self._fading, self.predicted = {}, {}, [], {}
        return [*gone]

    def readMoved(self, tick: int, entries: bytes) -> None:
        for entry in self._read(entries, tick):
            if entry.id in self._copies:
                self._change(self._copies[entry.id], tick, entry, isMoving=True)

    def readChanged(self, tick: int, entries: bytes, wereThere: bool) -> Iterator[Callable[[], None]]:
        """Yields the steps that change `world.things`."""
        for entry in self._read(entries, tick):
            id, flags, record, isRemote, owner, origin = entry
            if copy := self._copies.get(id):
                self._change(copy, tick, entry, isMoving=False)
            if flags & v3.REMOVED:
                if copy:
                    self._copies.pop(id).history.until = tick
                    yield partial(self._remove, copy)
            elif not copy and record is not None:
                history: Timeline[Thing] = Timeline(self._world.tickRate + 8, v3.REST_TICKS)
                history.since = -inf if wereThere else tick
                history.add(tick - (flags >> v3.AGE_SHIFT), record)
                thing = codecFor(type(record)).clone(record)
                identify(thing, id, self._me if flags & v3.OWNED else None)
                copy = self._copies[id] = ThingCopy(
                    id, thing, history, flags & v3.JUMPS, False, isRemote, owner, origin
                )
                if thing.PREDICTED:
                    self.predicted[id] = copy
                yield partial(self._add, copy)

    def keepOnly(self, tick: int, ids: Sequence[int]) -> Iterator[Callable[[], None]]:
        for id in self._copies.keys() - ids:
            copy = self._copies.pop(id)
            copy.history.until = tick
            yield partial(self._remove, copy)

    def shown(self, tick: float, isLeftOut: Callable[[ThingCopy], bool] | None = None) -> list[Thing]:
        self.forgetBefore(tick)
        things = {}  # By id, since one may be back before the picture has lost it.
        for copy in self._onScreen:
            if copy.history.isDrawnAt(tick) and not (isLeftOut and isLeftOut(copy)):
                things[copy.id] = drawn = copy.history.at(tick)
                drawn.__dict__.update(copy.thing.__dict__)
        return list(things.values())

    def forgetBefore(self, tick: float) -> None:
        for copy in self._fading:
            if copy.history.until <= tick:
                del self._onScreen[copy]
                if self.predicted.get(copy.id) is copy:
                    del self.predicted[copy.id]
        self._fading = [copy for copy in self._fading if copy.history.until > tick]

    def _read(self, entries: bytes, tick: int) -> Iterator[_ThingEntry]:
        offset = 0
        try:
            while offset < len(entries):
                id, index, flags = v3.THING_HEAD.unpack_from(entries, offset)
                record, offset = None, offset + v3.THING_HEAD.size
                if codec := self._codecs.get((index, flags & v3.OWNED)):
                    record, offset = codec.read(entries, offset)
                elif index != v3.NO_VALUE:
                    raise Malformed("an unknown kind of thing")
                if record is None or not record.PREDICTED:
                    yield _ThingEntry(id, flags, record)
                    continue
                more, owner, origin, offset = entries[offset], None, None, offset + 1
                if more & v3.HAS_OWNER:
                    (whose, team), offset = v3.OWNER.unpack_from(entries, offset), offset + v3.OWNER.size
                    owner = whose, None if team == v3.NO_TEAM else team
                if more & v3.HAS_ORIGIN:
                    (maker, made), offset = v3.ORIGIN.unpack_from(entries, offset), offset + v3.ORIGIN.size
                    origin = Origin(type(record), maker, unwrap(made, tick, 65536))
                yield _ThingEntry(id, flags, record, bool(more & v3.REMOTE), owner, origin)
        except (struct.error, IndexError):
            raise Malformed("a thing is cut short") from None

    def _change(self, copy: ThingCopy, tick: int, entry: _ThingEntry, isMoving: bool) -> None:
        thing, (_, flags, record, isRemote, owner, _) = copy.thing, entry
        if record is None:
            return
        if type(record) is not type(thing):
            raise Malformed("a thing has changed its kind")
        if copy.history.add(tick - (flags >> v3.AGE_SHIFT), record, jump=flags & v3.JUMPS != copy.jumps):
            copy.jumps, copy.isMoving = flags & v3.JUMPS, isMoving
            copy.isRemote, copy.owner = isRemote, owner
            if not thing.PREDICTED:
                identify(thing, thing.id, self._me if flags & v3.OWNED else None)
                overwrite(thing, record)
                self._index.touched.add(copy.id)

    def _add(self, copy: ThingCopy) -> None:
        self._onScreen[copy] = None
        if not copy.thing.PREDICTED:
            self._index.add(copy.thing)
            self._emit(events.ThingAdded(copy.thing))

    def _remove(self, copy: ThingCopy) -> None:
        if copy in self._onScreen:
            self._fading.append(copy)
        if not copy.thing.PREDICTED and self._index.remove(copy.id) is not None:
            self._emit(events.ThingRemoved(copy.thing))
