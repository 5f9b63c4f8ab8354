"""Holding back a player's transfer while a shared block that names them waits for its records."""

HOLD_SECONDS = 1.0


class TransferDelay:
    """A PlayerSimulation owns it. However many blocks follow each other, a transfer waits only so long."""

    def __init__(self) -> None:
        self.blocks = 0
        self._since: float | None = None
        self._askedAt = 0.0

    def mustWait(self, now: float) -> bool:
        if not self.blocks:
            self._since = None
            return False
        if self._since is None or now - self._askedAt > HOLD_SECONDS:
            self._since = now
        self._askedAt = now
        return now - self._since < HOLD_SECONDS
