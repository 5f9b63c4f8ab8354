"""Arithmetic on the numbers and angles of records."""

import math
from functools import cache
from typing import TypeVar

from msgspec.structs import replace

from netgame.wire.record import Mark, Record, fieldsOf

R = TypeVar("R", bound=Record)


@cache
def _smoothFields(cls: type[Record]) -> list[tuple[str, bool, bool]]:
    return [
        (field.name, Mark.ANGLE in field.marks, field.kind is int)
        for field in fieldsOf(cls)
        if field.kind in (int, float) and Mark.STEPPED not in field.marks and Mark.UNSENT not in field.marks
    ]


def difference(start: R, end: R) -> list[float]:
    """What each number must gain to get from `start` to `end`. Angles go the short way round."""
    gains = []
    for name, isAngle, _ in _smoothFields(type(start)):
        gain = getattr(end, name) - getattr(start, name)
        gains.append(math.remainder(gain, math.tau) if isAngle else gain)
    return gains


def shift(record: R, gains: list[float], share: float) -> R:
    changes = {}
    for (name, _, isWhole), gain in zip(_smoothFields(type(record)), gains, strict=True):
        changes[name] = getattr(record, name) + (round(gain * share) if isWhole else gain * share)
    return replace(record, **changes)


def blend(start: R, end: R, share: float) -> R:
    """A new record `share` of the way to `end`. Fields that do not interpolate are `start`'s."""
    return shift(start, difference(start, end), share)
