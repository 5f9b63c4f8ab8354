"""The lobby as a whole: passing each message to its part, and starting from the servers' word."""

from collections.abc import Callable, Collection, Iterator

from netgame.lobby import messages as m
from netgame.lobby.codes import Guesses
from netgame.lobby.directory import Directory, ListedRoom, LobbyHost
from netgame.lobby.groups import Groups
from netgame.lobby.members import Member, Members
from netgame.lobby.parties import Parties
from netgame.lobby.queue import MatchmakerFor
from netgame.lobby.refusals import LobbyRefusal, RefusalCode
from netgame.lobby.searches import Searches
from netgame.util.reactor import Reactor
from netgame.util.timer import Timer

#: How long a new lobby waits for the servers to report, and how much it keeps meanwhile.
SYNC_SECONDS, MAX_EARLY_MESSAGES = 3.0, 100_000
#: How long a party keeps the place of a member who is not online, and has no seat.
AWAY_SECONDS = 60.0
HOUSEKEEPING_SECONDS = 1.0


class Lobby:
    """Decides who gets which room. It stores nothing and does no I/O, and its `host` owns it.

    `now` is the game clock, and `expected` names the servers that may have rooms or players.
    """

    def __init__(
        self,
        reactor: Reactor,
        now: Callable[[], float],
        host: LobbyHost,
        matchmakerFor: MatchmakerFor,
        expected: Collection[str],
    ) -> None:
        self._host, self._seconds, self._expected = host, reactor.seconds, set(expected)
        self.members, self.directory, guesses = Members(host), Directory(host), Guesses(reactor.seconds)
        self._searches = Searches(reactor, now, host, self.members, self.directory, matchmakerFor)
        self._parties = Parties(self.members, guesses, self._partyChanging)
        self._groups = Groups(self.members, self._parties, self.directory, guesses, reactor.seconds)
        self.waiting, self.parties = self._searches.queue.countsByKind, self._parties.byCode
        self.longestWaits = self._searches.queue.longestWaits
        self._awaySince: dict[Member, float] = {}
        self._early: list[tuple[str, m.AboutPlayer]] | None = [] if expected else None
        self._syncDeadline, self._timer = self._seconds() + SYNC_SECONDS, Timer(reactor)
        self._isKeepingHouse = False

    def close(self) -> None:
        self._timer.cancel()
        self._searches.queue.close()

    def received(self, server: str, message: m.Body) -> None:
        if not self._isKeepingHouse:
            self._isKeepingHouse = True
            self._timer.repeat(HOUSEKEEPING_SECONDS, self._housekeep)
        if isinstance(message, m.AboutRoom):
            self._aboutRoom(server, message)
        elif isinstance(message, m.RoomsSynced):
            self.directory.synced.add(server)
            self._startIfSynced()
        elif isinstance(message, m.AboutPlayer):
            if self._early is None:
                self._aboutPlayer(server, message)
            elif len(self._early) < MAX_EARLY_MESSAGES:
                self._early.append((server, message))
        self.members.flush()

    def serverLost(self, server: str) -> None:
        self.directory.synced.discard(server)
        for room in self.directory.roomsOn(server):
            players = list(room.seats)
            self._searches.roomLost(room)
            self._leaveOutAbsent(players)

    def playerLeft(self, player: str) -> None:
        """Their login has ended."""
        if member := self.members.get(player):
            member.isOnline, member.backlog, self._awaySince[member] = False, None, self._seconds()
            why = RefusalCode.PARTY_CHANGED if member.party else RefusalCode.CANCELLED
            self._searches.interrupt(member, why)
            self._parties.memberChanged(member)
            self.members.flush()

    def _aboutRoom(self, server: str, message: m.AboutRoom) -> None:
        room = self.directory.rooms.get(message.code)
        if room is None and isinstance(message, m.RoomState):
            room = self.directory.add(ListedRoom(message.code, server, message.spec, message.private))
        if room is None or room.server != server:
            return
        match message:
            case m.RoomState():
                room.private, room.locked = message.private, message.locked
            case m.SeatState():
                self._searches.seatChanged(room, message)
                self._leaveOutAbsent([message.player])
            case m.SeatsRefused():
                self._searches.seatsRefused(room, message)
            case m.RoomClosed():
                players = list(room.seats)
                self._searches.roomClosed(room)
                self._leaveOutAbsent(players)

    def _leaveOutAbsent(self, players: list[str]) -> None:
        """One who is offline goes with a search only while a seat is being held for them."""
        for member in filter(None, map(self.members.get, players)):
            isUnplaced = member.search and not member.search.server
            if isUnplaced and not (member.isOnline or self.directory.roomOf(member.player)):
                self._parties.leave(member, endsSearch=False)
                self._searches.goOnWithout(member)

    def _aboutPlayer(self, server: str, message: m.AboutPlayer) -> None:
        owner = self._host.serverOf(message.player)
        if owner != server and (owner or not isinstance(message, m.CancelSearch)):  # It may follow a kick.
            return
        if isinstance(message, m.PlayerHere):
            self.members.obtain(message.player, message.name)
        if member := self.members.get(message.player):
            try:
                self._handle(member, server, message)
            except LobbyRefusal as refusal:
                others = message.others if isinstance(message, m.FindRoom) else ()
                for each in (member, *filter(None, map(self.members.get, others))):
                    self.members.tell(each, m.Refusal.of(refusal))

    def _handle(self, member: Member, server: str, message: m.AboutPlayer) -> None:
        match message:
            case m.PlayerHere():
                self._arrived(member, server, message)
            case m.FindRoom():
                self._find(member, message)
            case m.PlayerChecked():
                self._searches.checked(member, message)
            case m.CancelSearch() if member.search and member.search.request.id == message.id:
                self._searches.cancel(member, message.why, isTold=True)
            case m.ListRooms():
                rooms = self.directory.listing(message.kind)
                self.members.send(member, m.RoomListing(member.player, message.kind, rooms))
            case m.CreateParty():
                self._parties.create(member)
            case m.JoinParty():
                self._parties.join(member, message)
            case m.LeaveParty():
                self._parties.leave(member)
            case m.PartyLine():
                self._parties.say(member, message)

    def _arrived(self, member: Member, server: str, here: m.PlayerHere) -> None:
        told, isNew, before = here.told, member.server is None, (member.name, member.isOnline)
        member.name, member.isOnline = here.name, self._host.isOnline(member.player)
        if isNew and told:
            self._parties.rebuild(member, told.party)
            self._noteAway(*(member.party.members if member.party else ()))
        self.members.arrived(member, server)
        self._noteAway(member)
        if before != (member.name, member.isOnline):
            self._parties.memberChanged(member)
        search, hadSearch = told and told.search, member.search is not None
        isAdopted = search and isNew and not hadSearch and self._searches.adopt(member, search)
        if hadSearch:
            self._searches.check(member)
        if told and search and isNew and told.room and not (isAdopted or hadSearch):
            self._searches.awaitSeat(member, told)
        self._searches.freeStaleSeats(member)
        if told and search and search.player == member.player:
            if isAdopted or told.room:
                member.asked = search.id
            self._find(member, search)

    def _find(self, member: Member, request: m.FindRoom) -> None:
        self.members.tell(member)
        if member.asked != request.id:
            member.asked = request.id
            if search := self._groups.plan(member, request):
                self._searches.start(search)

    def _partyChanging(self, member: Member) -> None:
        self._searches.interrupt(member, RefusalCode.PARTY_CHANGED)

    def _noteAway(self, *members: Member) -> None:
        for member in members:
            if member.isOnline:
                self._awaySince.pop(member, None)
            else:
                self._awaySince.setdefault(member, self._seconds())

    def _startIfSynced(self) -> None:
        if self._early is not None and (
            self._expected <= self.directory.synced or self._seconds() >= self._syncDeadline
        ):
            early, self._early = self._early, None
            for server, message in _withoutEndedSearches(early):
                self._aboutPlayer(server, message)

    def _housekeep(self) -> None:
        self._startIfSynced()
        self._searches.expire()
        due = self._seconds() - AWAY_SECONDS
        for member in [each for each, since in self._awaySince.items() if since <= due]:
            if not (member.search or self.directory.seatsOf(member.player)):
                self._parties.leave(member)
                del self._awaySince[member], self.members[member.player]
        self.members.flush()


def _withoutEndedSearches(early: list[tuple[str, m.AboutPlayer]]) -> Iterator[tuple[str, m.AboutPlayer]]:
    """A player may have left a server and come back. Only their last arrival tells of their search."""
    last = {(server, it.player): n for n, (server, it) in enumerate(early) if isinstance(it, m.PlayerHere)}
    for number, (server, message) in enumerate(early):
        arrival = last.get((server, message.player), 0)
        if isinstance(message, m.PlayerHere):
            yield early[arrival]
        elif number >= arrival or not isinstance(message, m.FindRoom):
            yield server, message
