"""A client's estimate of the server's clock, and of the line between them."""

from collections import deque

WINDOW = 16
#: An estimate bends time by at most this share, which nobody sees.
SLEW = 0.05
#: An error beyond this would take too long to ease away.
STEP_SECONDS = 0.5
#: An answer later than this tells of a stall, not of the line.
MAX_ROUND_TRIP_SECONDS = 2.0


class Eased:
    """A value that moves toward its target at the SLEW rate."""

    def __init__(self) -> None:
        self._value = self._target = self._since = 0.0

    def at(self, now: float) -> float:
        reach = (now - self._since) * SLEW
        return min(max(self._target, self._value - reach), self._value + reach)

    def aim(self, target: float, now: float, atOnce: bool) -> None:
        value = self.at(now)
        self._value = target if atOnce or abs(target - value) > STEP_SECONDS else value
        self._target, self._since = target, now


class SyncedClock:
    """Fed the answers to time requests; asked with the local time."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, float]] = deque(maxlen=WINDOW)
        self._offset = Eased()
        self._oneWay = Eased()
        self.count = 0
        self.roundTrip = 0.0

    def sample(self, sent: float, received: float, serverTime: float, atOnce: bool) -> None:
        roundTrip = received - sent
        if roundTrip > MAX_ROUND_TRIP_SECONDS:
            return
        offset = serverTime + roundTrip / 2 - received
        # A sample is wrong by at most half its round trip. Two that cannot both be right mean a clock jumped.
        if any(abs(offset - other) > (roundTrip + trip) / 2 + 0.05 for trip, other in self._samples):
            self._samples.clear()
        self._samples.append((roundTrip, offset))
        self.count += 1
        ranked = sorted(self._samples)
        fastest, slow = ranked[0][0], ranked[(len(ranked) - 1) * 4 // 5][0]
        self.roundTrip = ranked[len(ranked) // 2][0]
        self._offset.aim(ranked[0][1], received, atOnce)
        self._oneWay.aim(slow - fastest / 2, received, atOnce)

    def serverTime(self, now: float) -> float:
        return now + self._offset.at(now)

    def slowOneWay(self, now: float) -> float:
        """A one-way delay that few packets exceed."""
        return self._oneWay.at(now)
