"""The rule that decides who plays with whom."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import Protocol, TypeVar

from netgame.lobby.teams import keepsTogether
from netgame.util.gamejson import Json

#: How many tickets or rooms the default rule looks at for one ticket.
CANDIDATES = 64


@dataclass(frozen=True, eq=False)
class Ticket:
    """A player or a whole party that waits for a match. The queue owns it."""

    #: Each one's rating, by UUID.
    ratings: dict[str, float]
    #: Their mean.
    rating: float
    since: float
    _now: Callable[[], float] = field(repr=False)

    @property
    def size(self) -> int:
        return len(self.ratings)

    @property
    def waited(self) -> float:
        return max(0.0, self._now() - self.since)


class OpenRoom(Protocol):
    """A listed room with free seats, and the mean rating of those in it."""

    @property
    def free(self) -> int: ...
    @property
    def rating(self) -> float: ...


R = TypeVar("R", bound=OpenRoom)


@dataclass
class Matchmaker:
    """Subclass it to replace the rule. The queue for one kind of room and one value of its options owns one.

    Each ticket is tried as it comes, and then about once a second, oldest first.
    """

    size: int
    least: int
    waitSeconds: float
    options: Json = None
    #: Among how many the seats are dealt, if they are.
    teams: int = 0

    def window(self, ticket: Ticket) -> float:
        """How far apart ratings may be."""
        return 100 + 10 * ticket.waited

    def chooseRoom(self, ticket: Ticket, rooms: Iterable[R]) -> R | None:
        """One of `rooms`, which come nearest in rating first. By default the fullest within the window."""
        window = self.window(ticket)
        near = takewhile(lambda room: abs(room.rating - ticket.rating) <= window, islice(rooms, CANDIDATES))
        return min((room for room in near if room.free >= ticket.size), key=lambda r: r.free, default=None)

    def chooseTickets(self, ticket: Ticket, others: Iterable[Ticket]) -> Sequence[Ticket] | None:
        """Those of `others` to open a room with, or None to wait. They come nearest in rating first."""
        window = self.window(ticket)
        near = takewhile(lambda each: abs(each.rating - ticket.rating) <= window, others)
        chosen, tried = self._fill(ticket, islice(near, self.size + CANDIDATES), window)
        if _seats(chosen) < self.size <= _seats(tried):  # A player alone may have kept a party out.
            again, _ = self._fill(ticket, sorted(tried[1:], key=lambda each: -each.size), window)
            chosen = max(chosen, again, key=_seats)
        isLate = ticket.waited >= self.waitSeconds
        return chosen[1:] if _seats(chosen) >= (self.least if isLate else self.size) else None

    def fit(self, tickets: Sequence[Ticket]) -> bool:
        """Whether one room has seats for them all, with no party on more teams than it needs."""
        if _seats(tickets) > self.size:
            return False
        parties = sorted(each.size for each in tickets if each.size > 1) if self.teams else ()
        return keepsTogether((0,) * self.teams, self.size, tuple(parties))

    def _fill(
        self, ticket: Ticket, others: Iterable[Ticket], window: float
    ) -> tuple[list[Ticket], list[Ticket]]:
        """Take each that fits, in turn. Returns those taken and those looked at, both from `ticket` on."""
        chosen, tried, free, unfit = [ticket], [ticket], self.size - ticket.size, set()
        low = high = ticket.rating
        for other in others:
            if not free:
                break
            tried.append(other)
            if other.size in unfit or max(high, other.rating) - min(low, other.rating) > window:
                continue
            if other.size > 1 and not self.fit([*chosen, other]):
                unfit.add(other.size)
            else:
                chosen.append(other)
                free, low, high = free - other.size, min(low, other.rating), max(high, other.rating)
        return chosen, tried


def _seats(tickets: Iterable[Ticket]) -> int:
    return sum(each.size for each in tickets)
