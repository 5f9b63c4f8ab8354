"""Compiled functions for a record of numbers alone, as a dataclass compiles its methods.

They run for every player on every tick. Each does the common case in one `struct` call, and leaves anything
unusual to the general function that it replaces, which also names the fault. A record with a hidden field
that has no default takes that way too, since its constructor raises TypeError.
"""

import struct
from collections.abc import Callable

from netgame.wire.record import Record
from netgame.wire.values import TINY, Number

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


def compileCodec(
    cls: type[Record], sent: dict[str, Number], encode: Callable[..., object], read: Callable[..., object]
) -> dict[str, object]:
    """`encode`, `read` and `quantize`, by name."""
    numbers = {f"v{index}": number for index, number in enumerate(sent.values())}
    layout = struct.Struct(">" + "".join(number.code for number in sent.values()))
    arguments = dict(zip(sent, numbers, strict=True))
    inOrder = tuple(sent) == cls.__struct_fields__[: len(sent)]

    def within(wanted: Callable[[Number], bool]) -> list[str]:
        return [f"{each.low!r} <= {name} <= {each.high!r}" for name, each in numbers.items() if wanted(each)]

    def every(conditions: list[str]) -> str:
        return " and ".join(conditions) or "True"

    sane = [
        f"({TINY} < abs({name}) < {n.largest} or not {name})" for name, n in numbers.items() if n.sanitized
    ]
    source = _SOURCE.format(
        names="".join(f"{name}, " for name in numbers),
        attributes="".join(f"record.{field}, " for field in sent),
        # struct checks the range of a whole number, but takes NaN for a float and anything for a bool.
        writable=every(within(lambda n: n.bounded or n.kind is not int)),
        readable=every(within(lambda n: n.bounded or (n.kind is float and not n.sanitized)) + sane),
        alreadySane=every(sane),
        arguments=", ".join(name if inOrder else f"{field}={name}" for field, name in arguments.items()),
        size=layout.size,
    )
    scope = {
        "cls": cls,
        "pack": layout.pack,
        "unpack": layout.unpack,
        "unpack_from": layout.unpack_from,
        "errors": (struct.error, TypeError, AttributeError, OverflowError),
        "generalEncode": encode,
        "generalRead": read,
    }
    exec(source, scope)
    return {name: scope[name] for name in ("encode", "read", "quantize")}
