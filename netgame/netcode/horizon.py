"""How far a client runs a predicted world ahead of the server."""

from collections import deque
from math import inf
from statistics import median_low

#: No replay is longer.
MAX_REPLAY_SECONDS = 0.75
#: A replay should take no more than this share of a tick's time, since every tick may need one.
REPLAY_SHARE = 0.5
#: One that takes more than this share is done in two halves, a tick apart, which delays its correction.
SPLIT_SHARE = 0.03
#: A tick is taken to cost the median of this many, so that a stall of the machine counts for nothing.
COST_SAMPLES = 25
#: The shortfall falls by one tick at a time, this often; and not to 0 until this long after it was needed.
RECOVERY_SECONDS, CALM_SECONDS = 0.1, 2.0
TOO_SLOW = "this machine is too slow to replay the game's step and simulate"
TOO_FAR = "the round trip to the server is too long"


class Horizon:
    """Keeps replays short, by predicting less far than the moves are made. A RollbackPlayer owns it."""

    def __init__(self, tickRate: int) -> None:
        self.maxTicks = max(3, int(MAX_REPLAY_SECONDS * tickRate))
        self._budget, self._splitAbove = REPLAY_SHARE / tickRate, SPLIT_SHARE / tickRate
        self._costs = deque([0.0] * COST_SAMPLES, maxlen=COST_SAMPLES)
        #: How far ahead it has lately had to be. The least counts, since a hiccup of the line passes.
        self._depths = deque([0], maxlen=max(2, tickRate // 4))
        #: By how many ticks the prediction is to fall short, and why.
        self.shortfall, self.reason = 0, ""
        self._measuredAt = self._neededAt = self._loweredAt = -inf

    def tickPredicted(self, started: float, ended: float) -> None:
        self._costs.append(ended - started)
        self._measuredAt = ended

    def update(self, ticksAhead: int, now: float) -> int:
        """Returns how many ticks may be predicted beyond the newest from the server."""
        self._depths.append(ticksAhead)
        affordable = int(self._budget / max(median_low(self._costs), 1e-9))
        if (needed := min(self._depths) - min(affordable, self.maxTicks)) > 0:
            self._neededAt, self.reason = now, TOO_SLOW if affordable < self.maxTicks else TOO_FAR
        if needed > self.shortfall:
            self.shortfall = needed
        least = max(needed, int(now - self._neededAt < CALM_SECONDS))
        if self.shortfall > least and now - self._loweredAt >= RECOVERY_SECONDS:
            self.shortfall, self._loweredAt = self.shortfall - 1, now
        return self.maxTicks if affordable else 0

    def splits(self, ticks: int) -> bool:
        """Whether a replay of that many is done in two halves."""
        return ticks > 3 and ticks * median_low(self._costs) > self._splitAbove

    def wantsSample(self, now: float) -> bool:
        """Whether to predict one tick whatever it costs, to learn if that is still too much."""
        return self.shortfall > 0 and (now - self._measuredAt > 1 or self._costs[-1] < self._budget)
