"""Arithmetic on the numbers and angles of records."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple, cast

from msgspec.structs import replace

from netgame.wire.codec import R
from netgame.wire.record import Mark, Record, fieldsOf


class _Arithmetic(NamedTuple):
    """For one class of record."""

    difference: Callable[[Record, Record], list[float]]
    shift: Callable[[Record, list[float], float], Record]


@cache
def _arithmeticOf(cls: type[Record]) -> _Arithmetic:
    """Compiled, as a dataclass's methods are: it runs for all that is drawn, in every frame."""
    gains: list[str] = []
    changes = []
    for name, kind, marks in fieldsOf(cls):
        if kind in (int, float) and Mark.STEPPED not in marks and Mark.UNSENT not in marks:
            gain, part = f"end.{name} - start.{name}", f"gains[{len(gains)}] * share"
            gains.append(f"remainder({gain}, {math.tau!r})" if Mark.ANGLE in marks else gain)
            changes.append(f"{name}=record.{name} + {f'round({part})' if kind is int else part}")
    names = {"remainder": math.remainder, "replace": replace}
    return _Arithmetic(
        eval(f"lambda start, end: [{', '.join(gains)}]", names),
        eval(f"lambda record, gains, share: replace(record, {', '.join(changes)})", names),
    )


def difference(start: R, end: R) -> list[float]:
    """What each number must gain to get from `start` to `end`. Angles go the short way round."""
    return _arithmeticOf(type(start)).difference(start, end)


def shift(record: R, gains: list[float], share: float) -> R:
    return cast(R, _arithmeticOf(type(record)).shift(record, gains, share))


def blend(start: R, end: R, share: float) -> R:
    """A new record `share` of the way to `end`. Fields that do not interpolate are `start`'s."""
    difference, shift = _arithmeticOf(type(start))
    return cast(R, shift(start, difference(start, end), share))
