"""The client's copy of the things."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf

from netgame.game import events
from netgame.game.player import Player
from netgame.game.records import Thing, identify
from netgame.game.world import indexOf
from netgame.netcode.timeline import Timeline
from netgame.protocol import v3
from netgame.wire.codec import Audience, codecFor
from netgame.wire.record import Malformed


@dataclass(slots=True, eq=False)
class _Copy:
    """A thing as the server last told of it, and its recent past."""

    thing: Thing
    history: Timeline[Thing]
    jumps: int


class ThingCopies:
    """Keeps `world.things`, and interpolates them. The replica owns it.

    Values are taken in as they arrive. A thing enters and leaves the world in its turn among the news.
    """

    def __init__(self, kinds: Sequence[type[Thing]], me: Player, emit: Callable[[object], None]) -> None:
        self._me, self._world, self._emit = me, me.world, emit
        self._index = indexOf(me.world)
        self._copies: dict[int, _Copy] = {}
        #: Those in the world, and those that have left it, until the screen has caught up.
        self._onScreen: dict[_Copy, None] = {}
        self._fading: list[_Copy] = []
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
        self._copies, self._onScreen, self._fading = {}, {}, []
        return [*gone]

    def readMoved(self, tick: int, entries: bytes) -> None:
        for id, flags, record in self._read(entries):
            if record is not None and id in self._copies:
                self._change(self._copies[id], tick, flags, record)

    def readChanged(self, tick: int, entries: bytes, wereThere: bool) -> Iterator[Callable[[], None]]:
        """Yields the steps that change `world.things`."""
        for id, flags, record in self._read(entries):
            copy = self._copies.get(id)
            if copy and record is not None:
                self._change(copy, tick, flags, record)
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
                self._copies[id] = _Copy(thing, history, flags & v3.JUMPS)
                yield partial(self._add, self._copies[id])

    def keepOnly(self, tick: int, ids: Sequence[int]) -> Iterator[Callable[[], None]]:
        for id in self._copies.keys() - ids:
            copy = self._copies.pop(id)
            copy.history.until = tick
            yield partial(self._remove, copy)

    def shown(self, tick: float) -> list[Thing]:
        self.forgetBefore(tick)
        things = {}  # By id, since one may be back before the picture has lost it.
        for copy in self._onScreen:
            if copy.history.isDrawnAt(tick):
                things[copy.thing.id] = drawn = copy.history.at(tick)
                drawn.__dict__.update(copy.thing.__dict__)
        return list(things.values())

    def forgetBefore(self, tick: float) -> None:
        for copy in self._fading:
            if copy.history.until <= tick:
                del self._onScreen[copy]
        self._fading = [copy for copy in self._fading if copy.history.until > tick]

    def _read(self, entries: bytes) -> Iterator[tuple[int, int, Thing | None]]:
        offset = 0
        while offset < len(entries):
            if offset + v3.THING_HEAD.size > len(entries):
                raise Malformed("a thing is cut short")
            id, index, flags = v3.THING_HEAD.unpack_from(entries, offset)
            record, offset = None, offset + v3.THING_HEAD.size
            if codec := self._codecs.get((index, flags & v3.OWNED)):
                record, offset = codec.read(entries, offset)
            elif index != v3.NO_VALUE:
                raise Malformed("an unknown kind of thing")
            yield id, flags, record

    def _change(self, copy: _Copy, tick: int, flags: int, record: Thing) -> None:
        thing = copy.thing
        if type(record) is not type(thing):
            raise Malformed("a thing has changed its kind")
        if copy.history.add(tick - (flags >> v3.AGE_SHIFT), record, jump=flags & v3.JUMPS != copy.jumps):
            copy.jumps = flags & v3.JUMPS
            identify(thing, thing.id, self._me if flags & v3.OWNED else None)
            for name in record.__struct_fields__:
                setattr(thing, name, getattr(record, name))

    def _add(self, copy: _Copy) -> None:
        self._index.add(copy.thing)
        self._onScreen[copy] = None
        self._emit(events.ThingAdded(copy.thing))

    def _remove(self, copy: _Copy) -> None:
        if self._index.remove(copy.thing.id) is not None:
            self._fading.append(copy)
            self._emit(events.ThingRemoved(copy.thing))
