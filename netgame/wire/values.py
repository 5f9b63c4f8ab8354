"""How each type of field is written and read."""

import math
import struct
import sys
from dataclasses import dataclass
from enum import Enum
from typing import Protocol, cast

from netgame.wire.record import Between, Field, Format, Malformed, Mark, RecordError

# The original C++ programs write a denormal as garbage, and reduce an angle by repeated subtraction.
TINY = 1e-12
MAX_ANGLE = 1024.0
MAX_INPUT = 1e15
MAX_F32 = 2.0**128 - 2.0**104

_DEFAULT_FORMATS = {int: "i", float: "f", bool: "?"}


class Value(Protocol):
    """How one field is written and read. Its record's Codec owns it. `read` also returns where it ends."""

    #: Everything that both ends must agree on.
    description: str

    def write(self, value: object, out: bytearray) -> None: ...  # Raises RecordError with the fault.
    def read(self, data: bytes, offset: int) -> tuple[object, int]: ...
    def zero(self) -> object: ...


def wrongType(value: object, wanted: type) -> RecordError:
    hint = "; is a return missing?" if value is None else ""
    return RecordError(f": {value!r:.60} is {type(value).__name__}, not {wanted.__name__}{hint}")


class Number:
    """An int, float or bool. One from a client is `sanitized`: flushed to zero when tiny, and kept small."""

    def __init__(self, field: Field, sanitized: bool, code: str | None = None) -> None:
        declared, between = field.mark(Format), field.mark(Between)
        self.kind = cast(type[float], field.kind)
        self._accepted: tuple[type[float], ...] = (int, float) if self.kind is float else (int,)
        self.code = code or (declared.code if declared else _DEFAULT_FORMATS[self.kind])
        self.struct = struct.Struct(">" + self.code)
        self.isAngle = Mark.ANGLE in field.marks
        self.sanitized = sanitized and field.kind is float
        self.bounded = between is not None
        self.largest = MAX_ANGLE if self.isAngle else MAX_INPUT
        self.low, self.high = self._range()
        if between:
            self.low, self.high = max(self.low, between.low), min(self.high, between.high)
            if self.code == "f":  # A bound such as 0.1 is no 32-bit float, and rounding may pass it.
                low, high = struct.unpack("ff", struct.pack("ff", self.low, self.high))
                self.low, self.high = min(self.low, low), max(self.high, high)
        self.description = f"{self.code}{self.low, self.high}{'angle' * self.isAngle}"

    def _range(self) -> tuple[float, float]:
        if self.kind is float:
            largest = MAX_F32 if self.code == "f" else sys.float_info.max
            return -largest, largest
        span = 2 if self.kind is bool else 256**self.struct.size
        return (0, span - 1) if self.kind is bool or self.code.isupper() else (-span // 2, span // 2 - 1)

    def write(self, value: object, out: bytearray) -> None:
        if not isinstance(value, self._accepted):
            raise wrongType(value, self.kind)
        if not self.low <= value <= self.high:
            raise RecordError(f": {value!r:.60} is not between {self.low} and {self.high}")
        out += self.struct.pack(value)

    def read(self, data: bytes, offset: int) -> tuple[object, int]:
        [value] = self.struct.unpack_from(data, offset)
        if not self.low <= value <= self.high:
            raise Malformed("a number is out of range")
        if self.sanitized and not TINY < abs(value) < self.largest:
            if abs(value) > TINY and not self.isAngle:
                raise Malformed("a number is too large")
            [value] = self.struct.unpack(self.struct.pack(value % math.tau if abs(value) > TINY else 0.0))
        return value, offset + self.struct.size

    def zero(self) -> object:
        return self.kind(min(max(0, self.low), self.high))


def _writeCount(count: int, out: bytearray) -> None:
    """A length is one byte, or 255 and then four."""
    out += bytes([count]) if count < 255 else struct.pack(">BI", 255, count)


def _readCount(data: bytes, offset: int) -> tuple[int, int]:
    count, offset = data[offset], offset + 1
    if count == 255:
        count, offset = struct.unpack_from(">I", data, offset)[0], offset + 4
    if count > len(data) - offset:
        raise Malformed("a length passes the end of the packet")
    return count, offset


class Bytes:
    """`bytes` or `str`: counted, of a fixed size, or the rest of the packet."""

    def __init__(self, field: Field) -> None:
        declared = field.mark(Format)
        self.kind: type[str | bytes] = str if field.kind is str else bytes
        self.size = struct.calcsize(declared.code) if declared else None
        self.counted = self.size is None and Mark.REST not in field.marks
        self.description = f"{self.kind.__name__}{self.size, self.counted}"

    def write(self, value: object, out: bytearray) -> None:
        if not isinstance(value, self.kind):
            raise wrongType(value, self.kind)
        data = value.encode(errors="replace") if isinstance(value, str) else value
        if self.counted:
            _writeCount(len(data), out)
        elif self.size not in (None, len(data)):
            raise RecordError(f": {len(data)} bytes, not {self.size}")
        out += data

    def read(self, data: bytes, offset: int) -> tuple[object, int]:
        size = len(data) - offset if self.size is None else self.size
        if self.counted:
            size, offset = _readCount(data, offset)
        if not 0 <= size <= len(data) - offset:
            raise Malformed("bytes are cut short")
        value = data[offset : offset + size]
        return value.decode(errors="replace") if self.kind is str else value, offset + size

    def zero(self) -> object:
        return "" if self.kind is str else bytes(self.size or 0)


@dataclass
class Budget:
    """How many more items of lists and dicts may be read. One can be a byte, and cost what a packet does."""

    left: float = math.inf


def _readItemCount(data: bytes, offset: int, budget: Budget) -> tuple[int, int]:
    count, offset = _readCount(data, offset)
    budget.left -= count
    if budget.left < 0:
        raise Malformed("too many list items or dict keys")
    return count, offset


class List:
    """A count, and then the items."""

    def __init__(self, item: Value, budget: Budget) -> None:
        self.item = item
        self._budget = budget
        self.description = f"[{item.description}]"

    def write(self, value: object, out: bytearray) -> None:
        if not isinstance(value, (list, tuple)):
            raise wrongType(value, list)
        _writeCount(len(value), out)
        for index, item in enumerate(value):
            try:
                self.item.write(item, out)
            except RecordError as error:
                raise RecordError(f"[{index}]{error}") from None

    def read(self, data: bytes, offset: int) -> tuple[object, int]:
        count, offset = _readItemCount(data, offset, self._budget)
        items = []
        for _ in range(count):
            item, offset = self.item.read(data, offset)
            items.append(item)
        return items, offset

    def zero(self) -> object:
        return []


class Dict:
    """A count, and then each key and its item. The keys rise, so equal dicts are written and read alike."""

    def __init__(self, item: Value, budget: Budget) -> None:
        self.item = item
        self._budget = budget
        self.description = f"{{{item.description}}}"

    def write(self, value: object, out: bytearray) -> None:
        if not isinstance(value, dict):
            raise wrongType(value, dict)
        _writeCount(len(value), out)
        for data, key in sorted((_encodeKey(key), key) for key in value):
            _writeCount(len(data), out)
            out += data
            try:
                self.item.write(value[key], out)
            except RecordError as error:
                raise RecordError(f"[{key!r:.60}]{error}") from None

    def read(self, data: bytes, offset: int) -> tuple[object, int]:
        count, offset = _readItemCount(data, offset, self._budget)
        items: dict[str, object] = {}
        last = ""
        for _ in range(count):
            size, offset = _readCount(data, offset)
            key = data[offset : offset + size].decode(errors="replace")
            if items and key <= last:
                raise Malformed("a dict's keys are repeated or out of order")
            items[key], offset = self.item.read(data, offset + size)
            last = key
        return items, offset

    def zero(self) -> object:
        return {}


def _encodeKey(key: object) -> bytes:
    if not isinstance(key, str):
        raise RecordError(f": the key {key!r:.60} is {type(key).__name__}, not str")
    try:
        return key.encode()
    except UnicodeEncodeError:  # Replacing what is wrong could make two keys one.
        raise RecordError(f": the key {key!r:.60} is not valid Unicode") from None


class Optional:
    """A byte that says whether the item follows."""

    def __init__(self, item: Value) -> None:
        self.item = item
        self.description = item.description + "?"

    def write(self, value: object, out: bytearray) -> None:
        out.append(value is not None)
        if value is not None:
            self.item.write(value, out)

    def read(self, data: bytes, offset: int) -> tuple[object, int]:
        return self.item.read(data, offset + 1) if data[offset] else (None, offset + 1)

    def zero(self) -> object:
        return None


class Choice:
    """An Enum, as the position of its member."""

    def __init__(self, kind: type[Enum]) -> None:
        self.kind = kind
        self.members = list(kind)
        self.positions = {member: index for index, member in enumerate(self.members)}
        self.struct = struct.Struct(">B" if len(self.members) <= 256 else ">H")
        self.description = "|".join(member.name for member in self.members)

    def write(self, value: object, out: bytearray) -> None:
        if not isinstance(value, self.kind):
            raise wrongType(value, self.kind)
        if value not in self.positions:
            raise RecordError(f": {value!r} is not one member of {self.kind.__name__}")
        out += self.struct.pack(self.positions[value])

    def read(self, data: bytes, offset: int) -> tuple[object, int]:
        return self.members[self.struct.unpack_from(data, offset)[0]], offset + self.struct.size

    def zero(self) -> object:
        return self.members[0]
