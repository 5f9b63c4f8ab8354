"""The tickets that wait for a match, and trying them a few at a time."""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import merge
from itertools import count, filterfalse, islice
from typing import Protocol, TypeAlias, TypeVar

from netgame.lobby.directory import Directory, ListedRoom
from netgame.lobby.matchmaker import CANDIDATES, Matchmaker, Ticket
from netgame.lobby.messages import RoomSpec
from netgame.lobby.refusals import MAX_WAIT_SECONDS, RefusalCode
from netgame.lobby.teams import keepsTogether
from netgame.util.reactor import Reactor
from netgame.util.throttledlog import ThrottledLog
from netgame.util.timer import Timer

T = TypeVar("T")
#: Sorted by rating, and then by age.
Ranked: TypeAlias = list[tuple[float, int, T]]
MatchmakerFor: TypeAlias = Callable[[RoomSpec], Matchmaker]

ROUND_SECONDS = 0.5
#: A round pauses for this long after each match, and once this many candidates may have been looked at.
PAUSE_SECONDS, CANDIDATES_AT_ONCE = 0.005, 2048
#: For one ticket in one round.
MAX_ROOMS_TRIED = 256
#: How long a ticket keeps away from a room that one of its players has left.
AVOID_SECONDS = 30.0


def defaultMatchmaker(spec: RoomSpec) -> Matchmaker:
    return Matchmaker(spec.size, spec.least, spec.waitSeconds, teams=spec.teams)


class QueueOwner(Protocol):
    """Acts on what a MatchQueue decides, and removes the tickets that have stopped waiting."""

    def matched(self, tickets: Sequence[Ticket], room: ListedRoom | None) -> bool:
        """With no `room` they need a new one. Returns whether their seats have been asked for."""

    def gaveUp(self, ticket: Ticket, code: RefusalCode) -> None: ...


@dataclass(eq=False)
class _Pool:
    """The tickets for one RoomSpec. The MatchQueue owns it."""

    spec: RoomSpec
    tickets: Ranked[Ticket] = field(default_factory=list)
    #: As of the start of the round, with those opened since.
    rooms: Ranked[ListedRoom] = field(default_factory=list)
    matchmaker: Matchmaker | None = None


class MatchQueue:
    """Its `owner` owns it."""

    def __init__(
        self,
        reactor: Reactor,
        directory: Directory,
        matchmakerFor: MatchmakerFor,
        owner: QueueOwner,
    ) -> None:
        self._directory, self._matchmakerFor, self._owner = directory, matchmakerFor, owner
        self._pools: dict[RoomSpec, _Pool] = {}
        #: Oldest first.
        self._waiting: dict[Ticket, tuple[_Pool, int]] = {}
        self._order, self._timer, self._log = count(), Timer(reactor), ThrottledLog(reactor.seconds)
        self._round: Iterator[None] | None = None
        self.close = self._timer.cancel

    def countsByKind(self) -> dict[str, int]:
        counts: dict[str, int] = {}
        for ticket, (pool, _) in self._waiting.items():
            counts[pool.spec.kind] = counts.get(pool.spec.kind, 0) + ticket.size
        return counts

    def longestWaits(self) -> dict[str, float]:
        """In seconds, by kind."""
        oldest = {pool.spec.kind: ticket for ticket, (pool, _) in reversed(self._waiting.items())}
        return {kind: ticket.waited for kind, ticket in oldest.items()}

    def add(self, spec: RoomSpec, ticket: Ticket, tryNow: bool) -> None:
        if spec not in self._pools:
            self._pools[spec] = self._rankRooms(_Pool(spec))
        pool, order = self._waiting[ticket] = self._pools[spec], next(self._order)
        insort(pool.tickets, (ticket.rating, order, ticket))
        if self._round is None:
            self._round = self._tryAll()
            self._timer.start(ROUND_SECONDS, self._resume)
        if tryNow:
            self._try(ticket, pool)

    def remove(self, ticket: Ticket) -> None:
        pool, order = self._waiting.pop(ticket)
        del pool.tickets[bisect_left(pool.tickets, (ticket.rating, order))]

    def roomOpened(self, room: ListedRoom) -> None:
        if (pool := self._pools.get(room.spec)) and self._directory.isOpen(room):
            insort(pool.rooms, (room.rating, next(self._order), room))

    def _resume(self) -> None:
        assert self._round is not None
        if next(self._round, True) is None:
            self._timer.start(PAUSE_SECONDS, self._resume)
        elif self._pools:
            self._round = self._tryAll()
            self._timer.start(ROUND_SECONDS, self._resume)
        else:
            self._round = None

    def _tryAll(self) -> Iterator[None]:
        self._pools = {spec: self._rankRooms(pool) for spec, pool in self._pools.items() if pool.tickets}
        work = 0
        for ticket, (pool, _) in list(self._waiting.items()):
            if ticket in self._waiting:
                work += CANDIDATES + pool.spec.size * (1 + pool.spec.teams)
                if self._try(ticket, pool) or work >= CANDIDATES_AT_ONCE:
                    work = 0
                    yield

    def _rankRooms(self, pool: _Pool) -> _Pool:
        pool.rooms = sorted(
            (each.rating, next(self._order), each) for each in self._directory.openRooms(pool.spec)
        )
        return pool

    def _try(self, ticket: Ticket, pool: _Pool) -> bool:
        try:
            tickets, room = self._choose(ticket, pool)
        except Exception:
            self._log.failure("Error in the matchmaker for {kind}", kind=pool.spec.kind)
            self._owner.gaveUp(ticket, RefusalCode.ROOM_FAILED)
            return False
        if tickets and self._owner.matched(tickets, room):
            return True
        if ticket in self._waiting and ticket.waited > MAX_WAIT_SECONDS:
            self._owner.gaveUp(ticket, RefusalCode.NO_MATCH)
        return False

    def _choose(self, ticket: Ticket, pool: _Pool) -> tuple[list[Ticket], ListedRoom | None]:
        rule = pool.matchmaker = pool.matchmaker or self._matchmakerFor(pool.spec)
        rooms = filter(self._directory.isOpen, _nearest(pool.rooms, ticket.rating))
        suitable = (each for each in islice(rooms, MAX_ROOMS_TRIED) if _suits(each, ticket))
        others = filterfalse(self._directory.isDeserted, suitable)
        if pool.rooms and (room := rule.chooseRoom(ticket, others)) is not None:
            if room.spec != pool.spec or not self._directory.isOpen(room) or room.free < ticket.size:
                raise ValueError("chooseRoom must return one of `rooms`, with a free seat for each player")
            return [ticket], room
        chosen = rule.chooseTickets(
            ticket, (e for e in _nearest(pool.tickets, ticket.rating) if e is not ticket)
        )
        if chosen is None:
            return [], None
        tickets = list(dict.fromkeys([ticket, *chosen]))
        isOurs = all(each in self._waiting and self._waiting[each][0] is pool for each in tickets)
        if not isOurs or sum(each.size for each in tickets) > pool.spec.size:
            raise ValueError(f"chooseTickets must return some of `others`, to fit {pool.spec.size} seats")
        return tickets, None


def _suits(room: ListedRoom, ticket: Ticket) -> bool:
    """Whoever asks from inside a room, or has just left one, wants another."""
    players = ticket.ratings.keys()
    return (
        room.free >= ticket.size
        and players.isdisjoint(room.seats)
        and (ticket.waited >= AVOID_SECONDS or players.isdisjoint(room.leavers))
        and (ticket.size == 1 or keepsTogether(room.teamSizes(), room.spec.size, (ticket.size,)))
    )


def _nearest(ranked: Ranked[T], rating: float) -> Iterator[T]:
    start = bisect_left(ranked, (rating,))
    sides = (map(ranked.__getitem__, side) for side in (range(start, len(ranked)), range(start - 1, -1, -1)))
    return (each for _, _, each in merge(*sides, key=lambda entry: abs(entry[0] - rating)))
