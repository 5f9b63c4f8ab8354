"""Making moves earlier while they reach the server late."""

from math import inf

#: A late move adds this to the lead, which gives it up again at that many seconds a second.
MARGIN_STEP, MAX_MARGIN, MARGIN_DECAY = 0.01, 0.06, 0.001
_MARGIN_SLEW = 0.05


class LeadMargin:
    """What a client adds to its lead because its moves have come late. A RollbackPlayer owns it."""

    def __init__(self) -> None:
        self.seconds = self._target = 0.0
        self._ignoredUntil = -inf

    def ignoreUntil(self, time: float) -> None:
        self._ignoredUntil = time

    def moveWasLate(self, now: float, roundTrip: float) -> None:
        """The reports of one round trip count once, since a change takes that long to show."""
        if now >= self._ignoredUntil:
            self._target = min(MAX_MARGIN, self.seconds + MARGIN_STEP)
            self._ignoredUntil = now + roundTrip + MARGIN_STEP / _MARGIN_SLEW

    def advance(self, seconds: float) -> None:
        self._target = max(0.0, self._target - MARGIN_DECAY * seconds)
        self.seconds = min(self._target, self.seconds + _MARGIN_SLEW * seconds)
