"""A token bucket."""


class Allowance:
    """Allows `burst` at once, and `perSecond` after that."""

    def __init__(self, perSecond: float, burst: float) -> None:
        self._perSecond = perSecond
        self._burst = self._left = burst
        self._at = 0.0

    def has(self, now: float, amount: float = 1) -> bool:
        self._left = min(self._burst, self._left + max(0.0, now - self._at) * self._perSecond)
        self._at = now
        return self._left >= amount

    def take(self, now: float, amount: float = 1) -> bool:
        if not self.has(now, amount):
            return False
        self._left -= amount
        return True
