"""The client's copy of the things."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf

from netgame.game import events
from netgame.game.player import Player
from netgame.game.records import Thing, identify
from netgame.netcode.timeline import Timeline
from netgame.protocol import v3
from netgame.wire.codec import Audience, codecFor
from netgame.wire.record import Malformed


@dataclass(slots=True)
class _Copy:
    """A thing as the server last told of it, and its recent past."""

    thing: Thing
    history: Timeline[Thing]
    addedAt: int
    removedAt: float = inf


class ThingCopies:
    """Keeps `world.things`, and interpolates them. The replica owns it."""

    def __init__(self, kinds: Sequence[type[Thing]], me: Player, emit: Callable[[object], None]) -> None:
        self._me = me
        self._world = me.world
        self._emit = emit
        self._copies: dict[int, _Copy] = {}
        #: Removed, but still on screen, since the screen is a moment behind.
        self._fading: list[_Copy] = []
        self._reliableTick = -1
        self._codecs = {
            index | owned: codecFor(kind, audience)
            for index, kind in enumerate(kinds)
            for owned, audience in ((0, Audience.PUBLIC), (v3.OWNED, Audience.OWNER))
        }

    def clear(self) -> None:
        for id in list(self._copies):
            self._remove(id, 0)
        self._fading.clear()
        self._reliableTick = -1

    def read(self, tick: int, entries: bytes, reliable: bool) -> None:
        offset = 0
        while offset < len(entries):
            if offset + v3.THING_HEAD.size > len(entries):
                raise Malformed("a thing is cut short")
            id, index = v3.THING_HEAD.unpack_from(entries, offset)
            offset += v3.THING_HEAD.size
            if index == v3.REMOVED:
                self._remove(id, tick)
                continue
            if index not in self._codecs:
                raise Malformed("an unknown kind of thing")
            record, offset = self._codecs[index].read(entries, offset)
            if id in self._copies:
                self._change(self._copies[id], tick, record)
            # A late datagram must not bring back what a reliable packet has removed since.
            elif reliable or tick > self._reliableTick:
                self._add(id, index, tick, record)
        if reliable:
            self._reliableTick = tick

    def shown(self, tick: float) -> list[Thing]:
        self.forgetBefore(tick)
        things = []
        for copy in (*self._copies.values(), *self._fading):
            if copy.addedAt <= tick < copy.removedAt:
                things.append(copy.history.at(tick))
                things[-1].__dict__.update(copy.thing.__dict__)
        return things

    def forgetBefore(self, tick: float) -> None:
        self._fading = [copy for copy in self._fading if copy.removedAt > tick]

    def _add(self, id: int, index: int, tick: int, record: Thing) -> None:
        thing = self._codecs[index].clone(record)
        identify(thing, id, self._me if index & v3.OWNED else None)
        self._copies[id] = _Copy(thing, Timeline(self._world.tickRate + 2, v3.REST_TICKS), tick)
        self._copies[id].history.add(tick, record)
        self._world.things[id] = thing
        self._emit(events.ThingAdded(thing))

    def _change(self, copy: _Copy, tick: int, record: Thing) -> None:
        if type(record) is not type(copy.thing):
            raise Malformed("a thing has changed its kind")
        if copy.history.add(tick, record):
            for name in record.__struct_fields__:
                setattr(copy.thing, name, getattr(record, name))

    def _remove(self, id: int, tick: int) -> None:
        if copy := self._copies.pop(id, None):
            copy.removedAt = tick
            self._fading.append(copy)
            del self._world.things[id]
            self._emit(events.ThingRemoved(copy.thing))
