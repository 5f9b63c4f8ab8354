"""A token bucket."""


class TokenBucket:
    """Allows `burst` at once, and `perSecond` after that."""

    def __init__(self, perSecond: float, burst: float) -> None:
        self._perSecond = perSecond
        self._burst = self._left = burst
        self._at = 0.0

    def take(self, now: float, amount: float = 1) -> bool:
        self._left = min(self._burst, self._left + max(0.0, now - self._at) * self._perSecond)
        self._at = now
        if self._left < amount:
            return False
        self._left -= amount
        return True

    def giveBack(self) -> None:
        self._left += 1
