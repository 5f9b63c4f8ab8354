"""A search, from the request until its players are in their room.

The players are checked, wait in the queue if need be, and get seats. Nothing yields between looking at a room
and counting those seats in it. The room's own server has the last word.
"""

from collections.abc import Callable, Sequence
from statistics import fmean

from netgame.lobby import messages as m
from netgame.lobby.directory import Directory, ListedRoom, LobbyHost
from netgame.lobby.matchmaker import Ticket
from netgame.lobby.members import Member, Members, Search
from netgame.lobby.queue import MatchmakerFor, MatchQueue
from netgame.lobby.refusals import LobbyRefusal, RefusalCode
from netgame.lobby.teams import deal, seatsPerTeam
from netgame.util.reactor import Reactor

#: How long a server may take to answer, or to return after its link was lost.
ANSWER_SECONDS = 5.0
#: Another server may do better than one that could not open a room for these reasons.
_OF_ONE_SERVER = (
    RefusalCode.OUTDATED,
    RefusalCode.UNKNOWN_KIND,
    RefusalCode.ROOM_FAILED,
    RefusalCode.DRAINING,
)


class Searches:
    """The Lobby owns it. `now` is the game clock, and `flush` follows whatever the queue does by itself."""

    def __init__(
        self,
        reactor: Reactor,
        now: Callable[[], float],
        host: LobbyHost,
        members: Members,
        directory: Directory,
        matchmakerFor: MatchmakerFor,
    ) -> None:
        self.queue = MatchQueue(reactor, directory, matchmakerFor, self)
        self._seconds, self._now, self._host = reactor.seconds, now, host
        self._members, self._directory = members, directory
        self._queued: dict[Ticket, Search] = {}
        #: Of those that wait for a server.
        self._deadlines: dict[Search, float] = {}

    def start(self, search: Search) -> None:
        self._deadlines[search] = self._seconds() + ANSWER_SECONDS
        for member in search.members:
            member.search = search
            self._members.tell(member)
            self.check(member)

    def check(self, member: Member) -> None:
        """Ask the player's server, if their search is waiting for that."""
        search = member.search
        if (
            search
            and not search.server
            and member.player not in search.checks
            and self._members.isReachable(member)
        ):
            request = search.request
            asked = m.CheckPlayer(
                member.player, request.id, request.how, search.spec, search.code, request.watch
            )
            self._members.send(member, asked)

    def checked(self, member: Member, answer: m.PlayerChecked) -> None:
        search = member.search
        if (
            search is None
            or search.request.id != answer.id
            or search.server
            or member.player in search.checks
        ):
            return
        search.checks[member.player] = answer
        if answer.refusal:
            self.end(search, answer.refusal)
        else:
            self._placeIfChecked(search)

    def adopt(self, member: Member, request: m.FindRoom) -> bool:
        """Go on with a search for which an earlier lobby has reserved a seat."""
        for seat in self._directory.seatsOf(member.player):
            if seat.search == request.id:
                if seat.state == "reserved":
                    room = self._directory.rooms[seat.code]
                    member.search = Search(request, room.spec, [member], room.code, server=room.server)
                    member.room = room.code
                return True
        return False

    def awaitSeat(self, member: Member, told: m.Standing) -> None:
        """The same, when the room's server has yet to report to this lobby."""
        assert told.search
        spec = m.RoomSpec(told.kind, "", 0, 0, 0, 0, "")
        member.search = Search(told.search, spec, [member], told.room, server="unknown")
        # Or a later lobby would start the search again, without those who have entered.
        member.room = told.room
        self._deadlines[member.search] = self._seconds() + ANSWER_SECONDS

    def cancel(self, member: Member, code: RefusalCode, isTold: bool = False) -> None:
        """Once seats are reserved the others may have entered, so then it is for this player alone."""
        if search := member.search:
            for each in [member] if member.room else list(search.members):
                self._finish(each, None if isTold and each is member else m.Refusal(code))

    def interrupt(self, member: Member, code: RefusalCode) -> None:
        """Cancel. If seats have been asked for it goes on, but these players get no others together."""
        if member.search and member.search.server:
            member.search.hasChosen = True
        else:
            self.cancel(member, code)

    def goOnWithout(self, member: Member) -> None:
        """For a search that has yet to ask for seats."""
        search = member.search
        assert search
        search.checks.pop(member.player, None)
        self._finish(member, None)
        if search.members:
            self._placeIfChecked(search)

    def end(self, search: Search, refusal: m.Refusal) -> None:
        for member in list(search.members):
            self._finish(member, refusal)

    def expire(self) -> None:
        """Those whose seats a linked server has confirmed go on, since that server ends their wait."""
        now = self._seconds()
        for search in [each for each, deadline in self._deadlines.items() if deadline <= now]:
            del self._deadlines[search]
            room = self._directory.rooms.get(search.code)
            refusal = m.Refusal(RefusalCode.ROOM_LOST if search.server else RefusalCode.MEMBER_SILENT)
            for member in list(search.members):
                if not (room and member.room and member.player in room.seats):
                    self._finish(member, refusal)

    def freeStaleSeats(self, member: Member) -> None:
        """Those that are reserved for a search which is over."""
        for seat in self._directory.seatsOf(member.player):
            if seat.state == "reserved" and not self._searchFor(seat.code, seat.player, seat.search):
                room = self._directory.rooms[seat.code]
                self._directory.freeSeat(room, seat.player)
                self._host.send(room.server, m.FreeSeat(seat.code, seat.player, seat.search))

    # What the queue decides

    def matched(self, tickets: Sequence[Ticket], room: ListedRoom | None) -> bool:
        searches = [self._queued[each] for each in tickets]
        try:
            self._reserve(searches, room)
        except LobbyRefusal:  # They wait for a server to have room.
            for each in searches:
                each.tried.clear()
            return False
        self._members.flush()
        return True

    def gaveUp(self, ticket: Ticket, code: RefusalCode) -> None:
        self.end(self._queued[ticket], m.Refusal(code))
        self._members.flush()

    # What a room's server says

    def seatChanged(self, room: ListedRoom, seat: m.SeatState) -> None:
        member, search = self._members.get(seat.player), self._searchFor(room.code, seat.player, seat.search)
        if seat.state != "free":
            self._directory.setSeat(room, seat)
        elif (known := room.seats.get(seat.player)) and known.search == seat.search:
            self._directory.freeSeat(room, seat.player)
            if known.state == "taken":
                room.leavers.append(seat.player)
        if member and search and seat.state == "reserved":
            member.room, search.server = room.code, room.server
            self._members.tell(member)
        elif member and search:
            self._finish(member, m.Refusal(RefusalCode.SEAT_EXPIRED) if seat.state == "free" else None)
        elif member and member.server:
            self.freeStaleSeats(member)

    def seatsRefused(self, room: ListedRoom, refused: m.SeatsRefused) -> None:
        for player in refused.players:
            if (known := room.seats.get(player)) and known.search == refused.search:
                self._directory.freeSeat(room, player)
        found = (self._searchFor(room.code, player, refused.search) for player in refused.players)
        if search := next(filter(None, found), None):
            self._tryElsewhere(search, room, refused.refusal)

    def roomClosed(self, room: ListedRoom) -> None:
        searches = self._searchesIn(room)
        self._directory.remove(room)
        for search in searches:
            self._tryElsewhere(search, room, m.Refusal(RefusalCode.ROOM_CLOSED))

    def roomLost(self, room: ListedRoom) -> None:
        """Its seats may still be there when its server returns."""
        for search in self._searchesIn(room):
            self._deadlines[search] = self._seconds() + ANSWER_SECONDS
        self._directory.remove(room)

    def _searchFor(self, code: str, player: str, id: str) -> Search | None:
        search = member.search if (member := self._members.get(player)) else None
        return search if search and search.server and (search.code, search.request.id) == (code, id) else None

    def _searchesIn(self, room: ListedRoom) -> list[Search]:
        found = (self._searchFor(room.code, seat.player, seat.search) for seat in room.seats.values())
        return list(dict.fromkeys(filter(None, found)))

    def _tryElsewhere(self, search: Search, room: ListedRoom, refusal: m.Refusal) -> None:
        mayHelp = search.request.how == "quick"
        if refusal.code in _OF_ONE_SERVER:
            search.tried.add(room.server)
            mayHelp = bool(self._host.roomServers().keys() - search.tried)
        isWhole = len(search.members) == len(search.checks) and not any(each.room for each in search.members)
        if mayHelp and isWhole and not search.hasChosen:
            search.code, search.server = "", None
            self._deadlines.pop(search, None)
            self._place(search, isRetry=True)
        else:
            self.end(search, refusal)

    def _placeIfChecked(self, search: Search) -> None:
        if len(search.checks) == len(search.members):
            self._deadlines.pop(search, None)
            self._place(search)

    def _place(self, search: Search, isRetry: bool = False) -> None:
        if search.request.how == "quick":
            ratings = {player: check.rating for player, check in search.checks.items()}
            search.ticket = Ticket(ratings, fmean(ratings.values()), search.request.since, self._now)
            self._queued[search.ticket] = search
            self.queue.add(search.spec, search.ticket, tryNow=not isRetry)
            return
        try:
            room = self._directory.rooms.get(search.code)
            if search.code:
                self._checkSeats(room, len(search.members), search.request.watch)
            self._reserve([search], room)
        except LobbyRefusal as refusal:
            self.end(search, m.Refusal.of(refusal))

    def _checkSeats(self, room: ListedRoom | None, count: int, watch: bool) -> None:
        if room is None:
            raise LobbyRefusal(RefusalCode.ROOM_CLOSED)
        if self._host.isDraining(room.server):
            raise LobbyRefusal(RefusalCode.DRAINING)
        room.spec.checkSeats(room.watchers if watch else room.taken, count, watch, room.locked)

    def _reserve(self, searches: list[Search], room: ListedRoom | None) -> None:
        first, isNew, orders = searches[0], room is None, []
        watch, private = first.request.watch, first.request.private
        room = room or self._directory.open(first.spec, private, set().union(*(s.tried for s in searches)))
        dealt = _dealTeams(room, searches) if room.spec.teams and not watch else None
        for number, search in enumerate(searches):
            self._unqueue(search)
            search.code, search.server = room.code, room.server
            self._deadlines[search] = self._seconds() + ANSWER_SECONDS
            for player, check in search.checks.items():
                team = dealt[number].pop() if dealt else None
                orders.append(m.SeatOrder(player, search.request.id, check.rating, check.client, team))
                self._directory.setSeat(room, orders[-1].stateIn(room.code, "reserved", watch))
        if isNew:
            self.queue.roomOpened(room)
        spec = first.spec if isNew else None
        self._host.send(room.server, m.ReserveSeats(room.code, orders, watch, spec, private))

    def _unqueue(self, search: Search) -> None:
        if search.ticket:
            self.queue.remove(search.ticket)
            del self._queued[search.ticket]
            search.ticket = None

    def _finish(self, member: Member, refusal: m.Refusal | None) -> None:
        search, member.search, member.room = member.search, None, ""
        assert search
        search.members.remove(member)
        self._unqueue(search)
        if not search.members:
            self._deadlines.pop(search, None)
        self.freeStaleSeats(member)
        self._members.tell(member, refusal)


def _dealTeams(room: ListedRoom, searches: list[Search]) -> list[list[int]]:
    """Those who follow their party into a room join its team, if that has the seats."""
    taken, sizes = room.teamSizes(), [len(each.checks) for each in searches]
    party = searches[0].members[0].party
    seats = (room.seats.get(each.player) for each in party.members) if party else ()
    team = next((each.team for each in seats if each and each.team is not None), None)
    if team is not None and taken[team] + sizes[0] <= seatsPerTeam(room.spec.size, room.spec.teams):
        return [[team] * sizes[0]]
    return deal(taken, room.spec.size, sizes)
