"""The recent past of a record, for interpolation on a client and for rewinding on a server."""

from collections import deque
from math import inf
from typing import Generic, Self

from netgame.netcode.blend import blend
from netgame.wire.codec import R

#: A record stays where it was until this many ticks before a jump.
_INSTANT = 1e-4


class Timeline(Generic[R]):
    """Samples by rising tick, owned by whatever keeps the player or thing.

    Across a gap wider than `maxGap` the record is taken to have rested. It is drawn from `since` to `until`.
    """

    __slots__ = ("_maxGap", "samples", "since", "until")

    def __init__(self, length: int, maxGap: int, since: float = -inf) -> None:
        self.samples: deque[tuple[float, R]] = deque(maxlen=length)
        self.since, self.until = since, inf
        self._maxGap = maxGap

    def copy(self) -> Self:
        copied = type(self)(0, self._maxGap, self.since)
        copied.samples = self.samples.copy()
        return copied

    def add(self, tick: int, record: R, jump: bool = False) -> bool:
        """Returns False for a sample older than the newest, which is ignored."""
        samples = self.samples
        if samples and tick <= samples[-1][0]:
            if tick < samples[-1][0]:
                return False
            samples.pop()
        if jump and samples and samples[-1][0] < tick - _INSTANT:
            samples.append((tick - _INSTANT, samples[-1][1]))
        samples.append((tick, record))
        return True

    def isDrawnAt(self, tick: float) -> bool:
        return self.since <= tick < self.until

    def sampleAt(self, tick: int) -> tuple[float, R]:
        """The newest that is not later; or the first."""
        for sample in reversed(self.samples):
            if sample[0] <= tick:
                break
        return sample

    def at(self, tick: float) -> R:
        """A new record for that moment; before the first sample or after the last, a copy of that one."""
        laterTick, later = self.samples[-1]
        for earlierTick, earlier in reversed(self.samples):
            if earlierTick <= tick:
                if laterTick - earlierTick > self._maxGap:
                    earlierTick = laterTick - 1
                span = laterTick - earlierTick
                return blend(earlier, later, max(0.0, tick - earlierTick) / span if span else 0.0)
            laterTick, later = earlierTick, earlier
        return blend(later, later, 0.0)
