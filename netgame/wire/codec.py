"""Records to bytes and back, for each audience."""

import copy
import math
import struct
from collections.abc import Callable, Iterator
from enum import Enum, IntEnum, auto
from functools import cache
from types import NoneType, UnionType
from typing import Generic, TypeVar, Union, get_args, get_origin

import msgspec

from netgame.wire import values
from netgame.wire.record import Field, Malformed, Mark, Record, RecordError, Rounded, fieldsOf
from netgame.wire.values import TINY, Budget, Number, Value

R = TypeVar("R", bound=Record)
_Scope = dict[str, object]

MAX_NESTING = 16
_ERRORS = struct.error, TypeError, AttributeError, OverflowError
_SOURCE = """
def encode(record):
    try:
        {names} = {attributes}
        if type(record) is cls and {writable}:
            return pack({names})
    except errors:
        pass
    return generalEncode(record)

def read(data, offset):
    try:
        {names} = unpack_from(data, offset)
        if {readable}:
            return cls({arguments}), offset + {size}
    except errors:
        pass
    return generalRead(data, offset)

def quantize(record):
    try:
        {names} = {attributes}
        if type(record) is cls and {writable}:
            {names} = unpack(pack({names}))
            if {alreadySane}:
                return cls({arguments})
    except errors:
        pass
    return generalRead(generalEncode(record), 0)[0]
"""


class Audience(IntEnum):
    """Whom an encoding is for, which decides the fields in it."""

    FULL = auto()  # Every field; unsent floats keep their double precision.
    OWNER = auto()  # All but the unsent.
    PUBLIC = auto()  # Nor the private.
    INPUT = auto()  # Every field, from a client that is not trusted.
    ORIGINAL = auto()  # The same in version 1, where a player's id is one byte.


_HIDDEN = {Audience.OWNER: {Mark.UNSENT}, Audience.PUBLIC: {Mark.UNSENT, Mark.PRIVATE}}


class Codec(Generic[R]):
    """Encodes and decodes one type of record for one audience. `codecFor` makes and keeps it."""

    def __init__(self, cls: type[R], audience: Audience, budget: Budget, depth: int = 0) -> None:
        if depth > MAX_NESTING:
            raise RecordError(f"{cls.__name__}: records cannot hold themselves, or nest this deep")
        self.cls = cls
        self._budget = budget
        hidden = _HIDDEN.get(audience, set())
        self.fields = {field.name: _valueFor(cls, field, audience, depth, budget) for field in fieldsOf(cls)}
        self.sent = {f.name: self.fields[f.name] for f in fieldsOf(cls) if hidden.isdisjoint(f.marks)}
        self._required = [field.name for field in msgspec.structs.fields(cls) if field.required]
        self._missing = [name for name in self._required if name not in self.sent]
        sizes = [each.struct.size for each in self.sent.values() if isinstance(each, Number | values.Choice)]
        #: The size of every encoding, or None if it varies.
        self.size = sum(sizes) if len(sizes) == len(self.sent) else None
        fields = [f"{f.name}:{self.fields[f.name].description}{_describeMarks(f)}" for f in fieldsOf(cls)]
        self.description = f"{cls.__name__}({','.join(fields)})"
        #: If so, two equal records may differ in the order of their keys, until they are quantized.
        self.holdsDicts = any(isinstance(each, values.Dict) for each in _parts(self))
        #: Whether it can change with no assignment to one of its own fields.
        self.holdsMutables = any(
            isinstance(each, values.List | values.Dict | Codec) for each in _parts(self) if each is not self
        )
        numbers = {name: value for name, value in self.sent.items() if isinstance(value, Number)}
        if numbers and len(numbers) == len(self.sent):
            vars(self).update(_compile(cls, numbers, self.encode, self.read))
        shallow = all(isinstance(v, Number | values.Bytes | values.Choice) for v in self.fields.values())
        #: Makes a copy that shares nothing mutable.
        self.clone: Callable[[R], R] = cls.__copy__ if shallow else _deepClone  # type: ignore[attr-defined]

    @property
    def hidesFields(self) -> bool:
        """Whether this audience misses a field, at any depth."""
        return any(isinstance(each, Codec) and len(each.sent) < len(each.fields) for each in _parts(self))

    def encode(self, record: R) -> bytes:
        """Raises RecordError, naming the field."""
        out = bytearray()
        try:
            self.write(record, out)
        except RecordError as error:
            raise RecordError(f"{self.cls.__name__}{error}") from None
        return bytes(out)

    def decode(self, data: bytes, offset: int = 0, items: Budget | None = None) -> R:
        """Read a record that ends where `data` does. Raises Malformed."""
        if items is None:
            record, end = self.read(data, offset)
        else:
            self._budget.left = items.left
            try:
                record, end = self.read(data, offset)
            finally:
                items.left, self._budget.left = max(0, self._budget.left), math.inf
        if end != len(data):
            raise Malformed(f"{self.cls.__name__} has the wrong size")
        return record

    def quantize(self, record: R) -> R:
        """A new record with the values that the other end would read."""
        return self.read(self.encode(record), 0)[0]

    def write(self, record: object, out: bytearray) -> None:
        if not isinstance(record, self.cls):
            raise values.wrongType(record, self.cls)
        for name, value in self.sent.items():
            try:
                value.write(getattr(record, name), out)
            except RecordError as error:
                raise RecordError(f".{name}{error}") from None

    def read(self, data: bytes, offset: int) -> tuple[R, int]:
        found = {}
        try:
            for name, value in self.sent.items():
                found[name], offset = value.read(data, offset)
        except (struct.error, IndexError):
            raise Malformed(f"{self.cls.__name__} is cut short or out of range") from None
        return self.complete(found), offset

    def complete(self, found: dict[str, object]) -> R:
        """A record from the sent fields; the others get their default, or zero."""
        for name in self._missing:
            found[name] = self.fields[name].zero()
        return self.cls(**found)

    def zero(self) -> R:
        return self.withDefaults({})

    def withDefaults(self, found: dict[str, object]) -> R:
        """A record from any of its fields; the others get their default, or zero."""
        return self.cls(**{name: self.fields[name].zero() for name in self._required} | found)


_cachedCodec = cache(lambda cls, audience: Codec(cls, audience, Budget()))


def codecFor(cls: type[R], audience: Audience = Audience.FULL) -> Codec[R]:
    return _cachedCodec(cls, audience)


@cache
def unsentFields(cls: type[Record]) -> list[str]:
    return [field.name for field in fieldsOf(cls) if Mark.UNSENT in field.marks]


def _describeMarks(field: Field) -> str:
    """By name, so that the text stays the same from release to release."""
    names, rounded = sorted(each.name for each in field.marks if isinstance(each, Mark)), field.mark(Rounded)
    return " ".join(["", *names, *([f"ROUNDED {float(rounded.step)}"] if rounded else [])])


def _deepClone(record: R) -> R:
    return type(record)(**copy.deepcopy(msgspec.structs.asdict(record)))


def _parts(value: Value) -> Iterator[Value]:
    """A value, and all that is in it."""
    yield value
    if isinstance(value, values.List | values.Dict | values.Optional):
        yield from _parts(value.item)
    elif isinstance(value, Codec):
        for field in value.fields.values():
            yield from _parts(field)


def _valueFor(owner: type, field: Field, audience: Audience, depth: int, budget: Budget) -> Value:
    kind, arguments, place = field.kind, get_args(field.kind), f"{owner.__name__}.{field.name}"
    if kind in (int, float, bool):
        exact = kind is float and Mark.UNSENT in field.marks
        isSlot = audience is Audience.ORIGINAL and Mark.PLAYER_ID in field.marks
        return Number(field, audience >= Audience.INPUT, "d" if exact else "B" if isSlot else None)
    if kind in (str, bytes):
        return values.Bytes(field)
    isOptional = get_origin(kind) in (Union, UnionType) and len(arguments) == 2 and NoneType in arguments
    isDict = get_origin(kind) is dict and len(arguments) == 2
    if isDict and arguments[0] is not str:
        raise RecordError(f"{place}: a dict's keys must be str; or use a list of records")
    if isOptional or isDict or get_origin(kind) is list:
        inner = Field.of(field.name, arguments[isDict or (isOptional and arguments[0] is NoneType)])
        if Mark.PRIVATE in inner.marks:
            raise RecordError(f"{place}: put Private[...] around the field's whole type")
        item = _valueFor(owner, inner, audience, depth, budget)
        return values.Optional(item) if isOptional else (values.Dict if isDict else values.List)(item, budget)
    if isinstance(kind, type) and issubclass(kind, Enum):
        return values.Choice(kind)
    if isinstance(kind, type) and issubclass(kind, Record):
        return Codec(kind, audience, budget, depth + 1)
    advice = "use a number, bool, str, bytes, Enum, Record, list[T], dict[str, T] or T | None"
    raise RecordError(f"{place}: {getattr(kind, '__name__', kind)} cannot be sent; {advice}")


def _compile(cls: type[Record], sent: dict[str, Number], encode: object, read: object) -> _Scope:
    """`encode`, `read` and `quantize` for a record of numbers alone. They run for every player on every tick.

    Each does the common case in one `struct` call, and leaves the rest to the general function, which names
    the fault. So too with a hidden field that has no default, since the constructor raises TypeError.
    """
    numbers = {f"v{index}": number for index, number in enumerate(sent.values())}
    layout = struct.Struct(">" + "".join(number.code for number in sent.values()))
    inOrder = tuple(sent) == cls.__struct_fields__[: len(sent)]
    ranges = {number: f"{number.low!r} <= {name} <= {number.high!r}" for name, number in numbers.items()}
    # struct checks the range of a whole number, but takes NaN for a float and anything for a bool.
    checkedOnWrite = [ranges[n] for n in ranges if n.bounded or n.kind is not int]
    checkedOnRead = [ranges[n] for n in ranges if n.bounded or (n.kind is float and not n.sanitized)]
    sane = [f"({TINY} < abs({v}) < {n.largest} or not {v})" for v, n in numbers.items() if n.sanitized]
    source = _SOURCE.format(
        names="".join(f"{name}, " for name in numbers),
        attributes="".join(f"record.{field}, " for field in sent),
        writable=" and ".join(checkedOnWrite) or True,
        readable=" and ".join(checkedOnRead + sane) or True,
        alreadySane=" and ".join(sane) or True,
        arguments=", ".join(numbers if inOrder else map("{}={}".format, sent, numbers)),
        size=layout.size,
    )
    scope: _Scope = {"cls": cls, "errors": _ERRORS, "generalEncode": encode, "generalRead": read}
    scope |= {"pack": layout.pack, "unpack": layout.unpack, "unpack_from": layout.unpack_from}
    exec(source, scope)
    return {name: scope[name] for name in ("encode", "read", "quantize")}
