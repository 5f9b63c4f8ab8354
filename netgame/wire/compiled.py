"""Compiled functions for a record of numbers alone, as a dataclass compiles its methods.

They run for every player on every tick. Each does the common case in one `struct` call, and leaves anything
unusual to the general function that it replaces, which also names the fault. A record with a hidden field
that has no default takes that way too, since its constructor raises TypeError.
"""

import struct

from netgame.wire.record import Record
from netgame.wire.values import TINY, Number

Scope = dict[str, object]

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


def compileCodec(cls: type[Record], sent: dict[str, Number], encode: object, read: object) -> Scope:
    """`encode`, `read` and `quantize`, by name."""
    numbers = {f"v{index}": number for index, number in enumerate(sent.values())}
    layout = struct.Struct(">" + "".join(number.code for number in sent.values()))
    inOrder = tuple(sent) == cls.__struct_fields__[: len(sent)]

    def every(conditions: list[str]) -> str:
        return " and ".join(conditions) or "True"

    ranges = {number: f"{number.low!r} <= {name} <= {number.high!r}" for name, number in numbers.items()}
    sane = [f"({TINY} < abs({v}) < {n.largest} or not {v})" for v, n in numbers.items() if n.sanitized]
    source = _SOURCE.format(
        names="".join(f"{name}, " for name in numbers),
        attributes="".join(f"record.{field}, " for field in sent),
        # struct checks the range of a whole number, but takes NaN for a float and anything for a bool.
        writable=every([ranges[n] for n in ranges if n.bounded or n.kind is not int]),
        readable=every(
            [ranges[n] for n in ranges if n.bounded or n.kind is float and not n.sanitized] + sane
        ),
        alreadySane=every(sane),
        arguments=", ".join(numbers if inOrder else map("{}={}".format, sent, numbers)),
        size=layout.size,
    )
    scope: Scope = {"cls": cls, "errors": _ERRORS, "generalEncode": encode, "generalRead": read}
    scope |= {"pack": layout.pack, "unpack": layout.unpack, "unpack_from": layout.unpack_from}
    exec(source, scope)
    return {name: scope[name] for name in ("encode", "read", "quantize")}
