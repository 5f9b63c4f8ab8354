"""A leaderboard, as a game sees it."""

from math import isfinite
from typing import Protocol

from msgspec.structs import replace
from twisted.internet.defer import Deferred

from netgame.services.messages import MAX_ENTRIES, MAX_SCORE, BoardEntry
from netgame.util.errors import LimitReached


class Entrant(Protocol):
    """A Player."""

    id: int
    uuid: str


class BoardAuthority(Protocol):
    """The server's side of a Board. To it, a higher score is always the better."""

    def scoreOf(self, board: str, player: Entrant) -> float | None: ...
    def setScore(self, board: str, player: Entrant, score: float | None) -> None: ...
    def entries(self, board: str, count: int, uuid: str | None) -> Deferred[list[BoardEntry]]: ...


class Board:
    """What `world.board` gives. A score is stored with its player's next save, and queries show it then."""

    def __init__(self, authority: BoardAuthority, name: str, lowest: bool) -> None:
        self._authority, self._name, self._sign = authority, name, -1 if lowest else 1

    def scoreOf(self, player: Entrant) -> float | None:
        """Of a player who is here, whether or not it is stored yet."""
        score = self._authority.scoreOf(self._name, player)
        return None if score is None else self._sign * score

    def set(self, player: Entrant, score: float) -> None:
        if not (isinstance(score, int | float) and isfinite(score) and abs(score) <= MAX_SCORE):
            raise ValueError(f"a score is a number within ±{MAX_SCORE:,}, not {score!r:.60}")
        self._authority.setScore(self._name, player, self._sign * score)

    def best(self, player: Entrant, score: float) -> None:
        """Set it, unless the player has done better."""
        old = self.scoreOf(player)
        if old is None or not self._sign * score <= self._sign * old:
            self.set(player, score)

    def add(self, player: Entrant, amount: float) -> None:
        self.set(player, (self.scoreOf(player) or 0) + amount)

    def remove(self, player: Entrant) -> None:
        self._authority.setScore(self._name, player, None)

    def top(self, count: int = 10) -> Deferred[list[BoardEntry]]:
        return self._entries(count, None)

    def around(self, player: Entrant | str, count: int = 5) -> Deferred[list[BoardEntry]]:
        """The entry of a player or a UUID, with up to `count` on each side; none if they have no score."""
        return self._entries(count, player if isinstance(player, str) else player.uuid)

    def rank(self, player: Entrant | str) -> Deferred[int | None]:
        """1 for the best. It is exact in the first 1,000."""
        return self.around(player, 0).addCallback(lambda found: found[0].rank if found else None)

    def _entries(self, count: int, uuid: str | None) -> Deferred[list[BoardEntry]]:
        if count not in range(MAX_ENTRIES + 1):
            raise LimitReached(f"A board gives 0 to {MAX_ENTRIES} entries at a time.")
        return self._authority.entries(self._name, int(count), uuid).addCallback(self._signed)

    def _signed(self, entries: list[BoardEntry]) -> list[BoardEntry]:
        return [replace(each, score=self._sign * each.score) for each in entries]
