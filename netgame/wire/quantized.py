"""Other players' states in few bytes."""

import math
import struct
from collections.abc import Callable
from typing import Generic

from netgame.wire.codec import Audience, R, codecFor
from netgame.wire.fields import Mark, Rounded
from netgame.wire.record import Malformed, RecordError, fieldsOf
from netgame.wire.values import Number


class QuantizedCodec(Generic[R]):
    """The public fields of a state of numbers, with the `Rounded` ones shortened. A Schema owns it.

    `encode` raises struct.error for a value too large to shorten.
    """

    def __init__(self, cls: type[R]) -> None:
        self._public = codecFor(cls, Audience.PUBLIC)
        codes, sent = "", []
        self._steps: list[tuple[str, float | None]] = []
        for field in fieldsOf(cls):
            value, rounded = self._public.sent.get(field.name), field.mark(Rounded)
            if value is None:
                continue
            if not isinstance(value, Number) or (rounded and field.kind is not float):
                raise RecordError(f"{cls.__name__}.{field.name}: Rounded is for floats among public numbers")
            isAngle = Mark.ANGLE in field.marks
            if rounded and isAngle:
                rounded = Rounded(math.tau / 256)
            self._steps.append((field.name, rounded.step if rounded else None))
            codes += value.code if not rounded else "B" if isAngle else "h"
            number = f"state.{field.name}"
            sent.append(f"round({number} * {1 / rounded.step!r}){' & 255' * isAngle}" if rounded else number)
        self._struct = struct.Struct(">" + codes)
        # Compiled, as a dataclass's methods are: this runs for every player on every tick.
        source = f"lambda state: pack({', '.join(sent)})"
        self.encode: Callable[[R], bytes] = eval(source, {"pack": self._struct.pack})

    def read(self, data: bytes, offset: int) -> tuple[R, int]:
        try:
            numbers = self._struct.unpack_from(data, offset)
        except struct.error:
            raise Malformed("a player's state is cut short") from None
        found: dict[str, object] = {
            name: number * step if step else number
            for (name, step), number in zip(self._steps, numbers, strict=True)
        }
        return self._public.complete(found), offset + self._struct.size
