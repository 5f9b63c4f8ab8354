"""The recent past of a record, for interpolation on a client and for rewinding on a server."""

from collections import deque
from typing import Generic

from netgame.netcode.blend import R, blend


class Timeline(Generic[R]):
    """Samples by rising tick, owned by whatever keeps the player or thing.

    Across a gap wider than `maxGap` the record is taken to have rested.
    """

    __slots__ = ("_maxGap", "samples")

    def __init__(self, length: int, maxGap: int) -> None:
        self.samples: deque[tuple[int, R]] = deque(maxlen=length)
        self._maxGap = maxGap

    def add(self, tick: int, record: R) -> bool:
        """Returns False for a sample older than the newest, which is ignored."""
        if self.samples and tick <= self.samples[-1][0]:
            if tick < self.samples[-1][0]:
                return False
            self.samples.pop()
        self.samples.append((tick, record))
        return True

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
