"""The one rate limiter."""


class TokenBucket:
    """Allows `burst` at once, and `perSecond` after that. Whatever it limits owns it."""

    __slots__ = ("_burst", "_perSecond", "_refilledAt", "left")

    def __init__(self, perSecond: float, burst: float) -> None:
        self._perSecond = perSecond
        self._burst = self.left = burst
        self._refilledAt = 0.0

    def take(self, now: float, amount: float = 1) -> bool:
        if now > self._refilledAt:
            self.left = min(self._burst, self.left + (now - self._refilledAt) * self._perSecond)
            self._refilledAt = now
        if self.left < amount:
            return False
        self.left -= amount
        return True


class BucketsByHost:
    """A TokenBucket for each of the hosts that were seen last. Whatever it limits owns it."""

    MAX_HOSTS = 4096

    def __init__(self, perSecond: float, burst: float) -> None:
        self._limits = perSecond, burst
        self._buckets: dict[str, TokenBucket] = {}

    def __getitem__(self, host: str) -> TokenBucket:
        bucket = self._buckets.pop(host, None) or TokenBucket(*self._limits)
        self._buckets[host] = bucket
        if len(self._buckets) > self.MAX_HOSTS:
            del self._buckets[next(iter(self._buckets))]
        return bucket
