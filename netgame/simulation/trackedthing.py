"""One thing as clients are sent it, and its past."""

from collections.abc import Iterable
from copy import deepcopy
from functools import cache
from math import inf

from msgspec.structs import replace

from netgame.game.records import Thing, identify
from netgame.game.rules import Point
from netgame.game.schema import MAX_THING_BYTES
from netgame.netcode.timeline import Timeline
from netgame.protocol import v3
from netgame.wire.codec import Audience, codecFor
from netgame.wire.record import RecordError, fieldsOf


class TrackedThing:
    """A thing's past, and its newest value as others and as its owner are sent it. The tracker owns it.

    Raises RecordError for a thing that does not fit.
    """

    def __init__(self, thing: Thing, index: int, order: int, historyLength: int, tick: int) -> None:
        self.thing, self.id, self.order, self.attributes = thing, thing.id, order, vars(thing)
        self.private = codecFor(type(thing), Audience.OWNER)
        self.history: Timeline[Thing] = Timeline(historyLength, maxGap=1, since=inf)
        #: The tick of its last change, or 0 once it has come to rest.
        self.changedAt = 0
        self.revision = self.attributes.setdefault("_revision", 0)
        self._index, self._public = index, codecFor(type(thing), Audience.PUBLIC)
        self._hasPrivate = _hasPrivateFields(type(thing))
        self._teleports, self._jumps, self._fault = self.attributes.get("_jumps", 0), 0, ""
        self._point: Point | None = None
        self._take(thing, tick)

    @property
    def point(self) -> Point:
        """Its fields `x`, `y` and `z`, each 0 if absent."""
        if self._point is None:
            x, y, z = (getattr(self.last, axis) if axis else 0.0 for axis in _axesOf(type(self.last)))
            self._point = x, y, z
        return self._point

    def entryFor(self, uuid: str) -> bytes:
        return self.ownersEntry if uuid == self.ownerUuid else self.entry

    def at(self, tick: float) -> Thing:
        past = self.history.at(tick)
        identify(past, self.id, self.thing.owner)
        return past

    def capture(self, tick: int) -> None:
        """Take in any change. An unfit field keeps its last value, and raises RecordError the first time."""
        isRevised, self.revision = self.revision != self.attributes["_revision"], self.attributes["_revision"]
        try:
            if isRevised or self.thing != self.last:
                self._take(self.thing, tick)
                self.changedAt, self._fault = tick, ""
        except Exception as error:  # Even comparing or copying a stray value may raise.
            fit, unfit = self._fitFields()
            if isRevised or fit != self.last:
                self.changedAt = tick
                self._take(fit, tick, checksSize=False)
            before, self._fault = self._fault, f"{type(fit).__name__}.{unfit}"
            if self._fault != before:
                raise error if isinstance(error, RecordError) else RecordError(self._fault) from None

    def _take(self, value: Thing, tick: int, checksSize: bool = True) -> None:
        owner, jumps = self.thing.owner, self.attributes.get("_jumps", 0)
        longest = public = self._public.encode(value)
        if self._hasPrivate:
            longest = self.private.encode(value)
        if checksSize and len(public if owner is None else longest) > MAX_THING_BYTES:
            raise RecordError(
                f"{type(value).__name__}.{self._longestField(value)}: it all passes {MAX_THING_BYTES} bytes"
            )
        hasJumped, self._teleports = jumps != self._teleports, jumps
        self._jumps = (self._jumps + hasJumped) & v3.JUMPS
        self.last = self._public.clone(value)
        self.ownerUuid = None if owner is None else owner.uuid
        self.entry = self.ownersEntry = v3.THING_HEAD.pack(self.id, self._index, self._jumps) + public
        if owner is not None:
            self.ownersEntry = v3.THING_HEAD.pack(self.id, self._index, self._jumps | v3.OWNED) + longest
        self.history.add(tick, self.last, jump=hasJumped)
        self._point = None

    def _fitFields(self) -> tuple[Thing, str]:
        """The thing with each unfit field replaced by its last value or by zero, and the first such field."""
        found: dict[str, object] = {}
        unfit = ""
        for name, field in self.private.fields.items():
            for value in (getattr(self.thing, name, None), getattr(self.last, name), field.zero()):
                try:
                    if name in self.private.sent:
                        field.write(value, bytearray())
                    found[name] = deepcopy(value)
                    bool(found[name] == value)
                    break
                except Exception:
                    unfit = unfit or name
        fit = type(self.last)(**found)
        changed = [name for name in self.private.sent if found[name] != getattr(self.last, name)]
        codec = self._public if self.thing.owner is None else self.private
        while changed and len(codec.encode(fit)) > MAX_THING_BYTES:
            changed.remove(name := self._longestField(fit, changed))
            fit, unfit = replace(fit, **{name: getattr(self.last, name)}), unfit or name
        return fit, unfit

    def _longestField(self, value: Thing, names: Iterable[str] = ()) -> str:
        def size(name: str) -> int:
            self.private.sent[name].write(getattr(value, name), out := bytearray())
            return len(out)

        return max(names or self.private.sent, key=size)


@cache
def _hasPrivateFields(kind: type[Thing]) -> bool:
    return codecFor(kind, Audience.PUBLIC).hidesFields


@cache
def _axesOf(kind: type[Thing]) -> list[str | None]:
    numbers = {field.name for field in fieldsOf(kind) if field.kind in (int, float)}
    return [axis if axis in numbers else None for axis in "xyz"]
