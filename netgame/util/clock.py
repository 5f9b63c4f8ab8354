"""Following a server's clock: a client its game server's, and a shard or a proxy Zeus's."""

from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import NamedTuple

WINDOW = 16
#: How much slower a clock runs while it is far ahead and may not step back.
BRAKING = 0.5


class ClockTuning(NamedTuple):
    """How closely a clock follows. The defaults are a client's."""

    window: int = WINDOW
    #: A correction bends time by at most this share, which nobody sees.
    slew: float = 0.05
    #: An error beyond this would take too long to ease away.
    stepSeconds: float = 0.5
    #: An answer later than this tells of a stall, not of the line.
    maxRoundTripSeconds: float = 2.0
    #: A server's clock never steps back, and takes its first sample however late it comes.
    isServer: bool = False


class _Eased:
    """A value that moves gradually toward its target. A SyncedClock owns it."""

    def __init__(self, tuning: ClockTuning) -> None:
        self._tuning = tuning
        self._value = self._target = self._since = self._rate = 0.0

    def at(self, now: float) -> float:
        reach = (now - self._since) * self._rate
        return min(max(self._target, self._value - reach), self._value + reach)

    def aim(self, target: float, now: float, atOnce: bool) -> None:
        value, tuning = self.at(now), self._tuning
        isFar = abs(target - value) > tuning.stepSeconds
        brakes = isFar and target < value and tuning.isServer
        self._value = target if atOnce or (isFar and not brakes) else value
        self._target, self._since, self._rate = target, now, BRAKING if brakes else tuning.slew


class SyncedClock:
    """An estimate of a server's clock and of the line to it. Whoever asks that server the time owns it."""

    def __init__(self, tuning: ClockTuning | None = None, seconds: Callable[[], float] = monotonic) -> None:
        self.count = 0
        self.roundTrip = 0.0
        self._tuning = tuning = tuning or ClockTuning()
        self._seconds = seconds
        self._samples: deque[tuple[float, float]] = deque(maxlen=tuning.window)
        self._offset, self._oneWay = _Eased(tuning), _Eased(tuning)
        self._latest = 0.0

    @property
    def isSet(self) -> bool:
        return self.count > 0

    def sample(self, sent: float, received: float, serverTime: float, atOnce: bool) -> None:
        """Take in the answer to a time request. `sent` and `received` are local times."""
        limit = self._tuning.maxRoundTripSeconds
        if received - sent > limit and (self.isSet or not self._tuning.isServer):
            return
        roundTrip = min(received - sent, limit)
        offset = serverTime + roundTrip / 2 - received
        # A sample is wrong by at most half its round trip. Two that cannot both be right mean a clock jumped.
        if any(abs(offset - other) > (roundTrip + trip) / 2 + 0.05 for trip, other in self._samples):
            self.forgetSamples()
        self._samples.append((roundTrip, offset))
        self.count += 1
        trips = sorted(trip for trip, _ in self._samples)
        self.roundTrip = trips[len(trips) // 2]
        # The quickest exchange queued least, so its halves are the most alike. The newer wins a tie.
        _, best = min(reversed(self._samples), key=lambda sample: round(sample[0], 4))
        self._offset.aim(best, received, atOnce)
        self._oneWay.aim(trips[(len(trips) - 1) * 4 // 5] - trips[0] / 2, received, atOnce)

    def forgetSamples(self) -> None:
        self._samples.clear()

    def now(self) -> float:
        """The server's time at the local time `seconds()`, and never less than before. 0 until it is set."""
        if self.count:
            self._latest = max(self._latest, self.serverTime(self._seconds()))
        return self._latest

    def serverTime(self, now: float) -> float:
        return now + self._offset.at(now)

    def slowOneWay(self, now: float) -> float:
        """A one-way delay that few packets exceed."""
        return self._oneWay.at(now)
