"""Pinging one client."""

from collections import deque

from netgame.frontend.table import HOUSEKEEPING_SECONDS

PING_SECONDS = 2.5
MAX_ROUND_TRIP_SECONDS = 5.0


class Pinger:
    """Says when to ping, and times the answers. A ClientConnection owns it."""

    def __init__(self) -> None:
        self.sincePong = PING_SECONDS
        self.hasAnswered = False
        self._outstanding: deque[tuple[int, float]] = deque(maxlen=8)
        self._token = 0

    def housekeep(self, now: float) -> int | None:
        """The token to ping with, if a ping is due. An unanswered one is repeated every time."""
        self.sincePong += HOUSEKEEPING_SECONDS
        if self.sincePong < PING_SECONDS:
            return None
        self._token += 1
        self._outstanding.append((self._token, now))
        return self._token

    def pong(self, token: int, now: float) -> float | None:
        """The round trip, if the token is one of ours."""
        sent = dict(self._outstanding).get(token)
        if sent is None:
            return None
        self._outstanding.clear()
        self.sincePong, self.hasAnswered = 0.0, True
        return min(now - sent, MAX_ROUND_TRIP_SECONDS)
