"""Pinging one client, and numbering its version-1 updates."""

from collections import deque
from itertools import chain, repeat

from netgame.frontend.table import HOUSEKEEPING_SECONDS
from netgame.protocol.v1 import ServerUpdate

PING_SECONDS = 2.5
MAX_ROUND_TRIP_SECONDS = 5.0
# The C++ client ignores updates whose number is 128 or more ahead. So once pongs stop, the number all but
# stops too, and the first update that gets through again is accepted.
DEAF_SECONDS = 5.0
DEAF_STEP_SECONDS = 4.0

_HEADS = [ServerUpdate(number, b"").pack() for number in range(256)]


class Pinger:
    __slots__ = ("_answers", "_head", "_heads", "_mayStep", "_outstanding", "_sincePong", "_token")

    def __init__(self) -> None:
        self._outstanding: deque[tuple[int, float]] = deque(maxlen=8)
        self._token = 0
        self._sincePong = PING_SECONDS
        self._answers = False
        self._heads = chain.from_iterable(repeat(_HEADS))
        self._head = next(self._heads)
        self._mayStep = True

    def housekeep(self, now: float) -> int | None:
        """The token to ping with, if a ping is due. An unanswered one is repeated at every sweep."""
        self._sincePong += HOUSEKEEPING_SECONDS
        if self._sincePong % DEAF_STEP_SECONDS == 0:
            self._mayStep = True
        if self._sincePong < PING_SECONDS:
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
        self._sincePong, self._answers = 0.0, True
        return min(now - sent, MAX_ROUND_TRIP_SECONDS)

    def nextUpdateHead(self) -> bytes:
        """A Server Update's type and number."""
        if self._sincePong < DEAF_SECONDS or not self._answers or self._mayStep:
            self._head = next(self._heads)
            self._mayStep = False
        return self._head
