"""The codes of rooms and parties, and the limit on guessing them."""

from collections.abc import Callable, Container, Mapping
from secrets import choice
from typing import TypeVar
from unicodedata import normalize

from netgame.lobby.refusals import GUESSES, LobbyRefusal, RefusalCode
from netgame.util.ratelimit import BucketsByHost

T = TypeVar("T")

#: No vowels, so no words; and none of B, D, N, P and V, which are misheard as T and M.
LETTERS = "CFGHJKLMQRSTWXYZ"
LENGTH = 6
#: In place of a room's code, where a player is sent or found.
MENU = "menu"


def newCode(taken: Container[str]) -> str:
    while (code := "".join(choice(LETTERS) for _ in range(LENGTH))) in taken:
        pass
    return code


def cleanCode(typed: str) -> str:
    """Without regard to case, width, spaces or hyphens."""
    return "".join(filter(str.isalnum, normalize("NFKC", typed[:64]))).upper()[: LENGTH + 1]


class Guesses:
    """Counts wrong codes by their sender's address, since a new identity is free. A Lobby owns it."""

    def __init__(self, seconds: Callable[[], float]) -> None:
        self._seconds, self._buckets = seconds, BucketsByHost(1 / GUESSES[1], GUESSES[0])

    def lookUp(self, code: str, known: Mapping[str, T], origin: str, unknown: RefusalCode) -> T:
        bucket = self._buckets[origin]
        if not bucket.take(self._seconds()):
            raise LobbyRefusal(RefusalCode.TOO_MANY_GUESSES)
        if code not in known:
            raise LobbyRefusal(unknown)
        bucket.left += 1
        return known[code]
