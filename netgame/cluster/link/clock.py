"""The cluster's game clock, as a follower sees it."""

from collections import deque

from netgame.util.reactor import Reactor

SAMPLES = 8
MAX_ROUND_TRIP_SECONDS = 1.0
#: An error up to this size is eased away, in seconds per second, at the gentle rate.
GENTLE_SECONDS = 1.0
GENTLE_RATE = 0.02
BRAKING_RATE = 0.5


class FollowedClock:
    """Eases toward Zeus's time, never stepping back. Far behind, it jumps; far ahead, it slows by half."""

    def __init__(self, reactor: Reactor) -> None:
        #: False until Zeus has first been heard. Until then `now` is 0.
        self.isSet = False
        self._reactor = reactor
        self._samples: deque[tuple[float, float]] = deque(maxlen=SAMPLES)
        self._offset = self._target = self._since = self._latest = 0.0

    def now(self) -> float:
        if self.isSet:
            local = self._reactor.seconds()
            self._latest = max(self._latest, local + self._offsetAt(local))
        return self._latest

    def observe(self, time: float, askedAt: float) -> None:
        """Take in Zeus's `time`, from its answer to what was sent at the reactor's time `askedAt`."""
        local = self._reactor.seconds()
        roundTrip = local - askedAt
        if self.isSet and roundTrip > MAX_ROUND_TRIP_SECONDS:
            return
        self._samples.append((roundTrip, time + min(roundTrip, MAX_ROUND_TRIP_SECONDS) / 2 - local))
        self._offset, self._since = self._offsetAt(local), local
        # The quickest exchange waited least in queues, so its two halves are the most alike.
        self._target = min(reversed(self._samples), key=lambda sample: round(sample[0], 4))[1]
        if not self.isSet or self._target - self._offset > GENTLE_SECONDS:
            self._offset = self._target
        self.isSet = True

    def forgetSamples(self) -> None:
        """The next answer may come from another Zeus."""
        self._samples.clear()

    def _offsetAt(self, local: float) -> float:
        error = self._target - self._offset
        reach = (local - self._since) * (BRAKING_RATE if error < -GENTLE_SECONDS else GENTLE_RATE)
        return self._offset + max(-reach, min(reach, error))
