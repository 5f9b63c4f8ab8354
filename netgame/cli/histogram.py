"""Percentiles of any number of durations, in bounded memory."""

from collections import Counter
from itertools import accumulate


class Histogram:
    """Durations by the millisecond. All over `limit` count as it. A Swarm owns it."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._counts: Counter[int] = Counter()
        self._longest = 0

    def add(self, seconds: float) -> None:
        ms = round(seconds * 1000)
        self._counts[min(ms, self._limit)] += 1
        self._longest = max(self._longest, ms)

    def percentile(self, percent: float) -> int | None:
        ordered, wanted = sorted(self._counts), self._counts.total() * percent / 100
        reached = accumulate(self._counts[ms] for ms in ordered)
        return next((ms for ms, count in zip(ordered, reached, strict=True) if count >= wanted), None)

    def summary(self) -> dict[str, int | None]:
        longest = self._longest if self._counts else None
        return {"p50": self.percentile(50), "p99": self.percentile(99), "max": longest}
