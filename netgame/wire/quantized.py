"""A state's `Rounded` fields, shortened for other players."""

import math
import struct
from collections.abc import Callable
from typing import Generic

from netgame.wire.codec import Audience, R, codecFor
from netgame.wire.record import Malformed, Mark, RecordError, Rounded, fieldsOf
from netgame.wire.values import Number


class QuantizedCodec(Generic[R]):
    """The public fields of a state of numbers, with the `Rounded` ones shortened. A Schema owns it."""

    def __init__(self, cls: type[R]) -> None:
        self._public = codecFor(cls, Audience.PUBLIC)
        codes, sent = "", []
        self._steps: list[tuple[str, float | None]] = []
        for field in (each for each in fieldsOf(cls) if each.name in self._public.sent):
            value, rounded = self._public.sent[field.name], field.mark(Rounded)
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
        #: Raises struct.error for a value too large to shorten.
        self.encode: Callable[[R], bytes] = eval(source, {"pack": self._struct.pack})

    def read(self, data: bytes, offset: int) -> tuple[R, int]:
        try:
            numbers = self._struct.unpack_from(data, offset)
        except struct.error:
            raise Malformed("a player's state is cut short") from None
        steps = zip(self._steps, numbers, strict=True)
        found = {name: number * step if step else number for (name, step), number in steps}
        return self._public.complete(found), offset + self._struct.size
