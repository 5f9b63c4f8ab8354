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
