"""The rooms that the servers have reported, and the seats that have been asked of them since."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from heapq import nsmallest
from typing import NamedTuple, Protocol

from netgame.lobby import messages as m
from netgame.lobby.codes import newCode
from netgame.lobby.refusals import LobbyRefusal, RefusalCode

MAX_LISTED_ROOMS = 100
MAX_LEAVERS = 16
#: For a server whose operator names no other number.
DEFAULT_MAX_ROOMS = 500


def defaultMaxPlayers(hasRooms: bool) -> int:
    """On one server."""
    return 2000 if hasRooms else 16


class RoomServer(NamedTuple):
    """A server that is online and may open rooms: its limit, and the share of its time that it is busy."""

    maxRooms: int
    load: float


class LobbyHost(Protocol):
    """All that a Lobby needs of the Zeus or the lone server that owns it."""

    def send(self, server: str, message: m.Body) -> None: ...
    def roomServers(self) -> dict[str, RoomServer]: ...
    def isDraining(self, server: str) -> bool: ...
    def isOnline(self, player: str) -> bool: ...

    def serverOf(self, player: str) -> str | None:
        """The one that owns the player. It may hold their seat while they are not online."""


@dataclass(eq=False)
class ListedRoom:
    """One room, as the Directory that owns it knows it."""

    code: str
    server: str
    spec: m.RoomSpec
    private: bool
    locked: bool = False
    #: By player, with the watchers'.
    seats: dict[str, m.SeatState] = field(default_factory=dict)
    taken: int = 0
    ratingSum: float = 0.0
    #: The latest players to have left it, whom a quick match does not bring straight back.
    leavers: deque[str] = field(default_factory=lambda: deque(maxlen=MAX_LEAVERS))

    @property
    def free(self) -> int:
        return self.spec.size - self.taken

    @property
    def watchers(self) -> int:
        return len(self.seats) - self.taken

    @property
    def rating(self) -> float:
        return self.ratingSum / max(1, self.taken)

    def teamSizes(self) -> tuple[int, ...]:
        counts = Counter(seat.team for seat in self.seats.values())
        return tuple(counts[team] for team in range(self.spec.teams))


class Directory:
    """A Lobby owns it. A room is in it only while its server is linked, so a dead one is never listed."""

    def __init__(self, host: LobbyHost) -> None:
        self.rooms: dict[str, ListedRoom] = {}
        #: By each server that has reported all of its rooms.
        self.synced: set[str] = set()
        self._host = host
        self._byServer: dict[str, dict[str, ListedRoom]] = {}
        self._bySpec: dict[m.RoomSpec, dict[str, ListedRoom]] = {}
        self._byPlayer: dict[str, dict[str, ListedRoom]] = {}

    def roomsOn(self, server: str) -> list[ListedRoom]:
        return list(self._byServer.get(server, {}).values())

    def seatsOf(self, player: str) -> list[m.SeatState]:
        return [room.seats[player] for room in self._byPlayer.get(player, {}).values()]

    def roomOf(self, player: str) -> ListedRoom | None:
        """The one that they are in. A server that has lost them may not know that yet."""
        rooms, server = self._byPlayer.get(player, {}).values(), self._host.serverOf(player)
        return next((r for r in rooms if r.server == server and r.seats[player].state == "taken"), None)

    def isListed(self, room: ListedRoom) -> bool:
        return self.rooms.get(room.code) is room and not (room.private or self._host.isDraining(room.server))

    def isOpen(self, room: ListedRoom) -> bool:
        return room.free > 0 and not room.locked and self.isListed(room)

    def isDeserted(self, room: ListedRoom) -> bool:
        """Whether its only players are ones who have dropped."""
        return not any(self._host.isOnline(each.player) for each in room.seats.values() if not each.watch)

    def openRooms(self, spec: m.RoomSpec) -> Iterator[ListedRoom]:
        return filter(self.isOpen, self._bySpec.get(spec, {}).values())

    def listing(self, kind: str) -> list[m.RoomEntry]:
        """Those with a free seat first, and of those the fullest."""
        rooms = (room for spec, each in self._bySpec.items() if spec.kind == kind for room in each.values())
        best = nsmallest(
            MAX_LISTED_ROOMS, filter(self.isListed, rooms), lambda r: (r.locked or r.free <= 0, r.free)
        )
        return [m.RoomEntry(r.code, r.spec.options, r.spec.size, r.taken, r.watchers, r.locked) for r in best]

    def open(self, spec: m.RoomSpec, private: bool, avoiding: set[str]) -> ListedRoom:
        """On the least loaded server. A load is seconds old, so the share of its limit in use counts too."""
        servers = {name: each for name, each in self._host.roomServers().items() if name in self.synced}
        used = {name: len(self._byServer.get(name, ())) / each.maxRooms for name, each in servers.items()}
        if not (names := [name for name in servers if used[name] < 1 and name not in avoiding]):
            limit = sum(each.maxRooms for each in servers.values())
            detail = f"No more rooms can be opened: the limit is {limit}. Try again soon."
            raise LobbyRefusal(RefusalCode.SERVERS_FULL, detail if servers else "")
        server = min(names, key=lambda name: used[name] + servers[name].load)
        return self.add(ListedRoom(newCode(self.rooms), server, spec, private))

    def add(self, room: ListedRoom) -> ListedRoom:
        self.rooms[room.code] = room
        self._byServer.setdefault(room.server, {})[room.code] = room
        self._bySpec.setdefault(room.spec, {})[room.code] = room
        return room

    def remove(self, room: ListedRoom) -> None:
        for player in list(room.seats):
            self.freeSeat(room, player)
        del self.rooms[room.code], self._byServer[room.server][room.code], self._bySpec[room.spec][room.code]
        if not self._bySpec[room.spec]:
            del self._bySpec[room.spec]

    def setSeat(self, room: ListedRoom, seat: m.SeatState) -> None:
        self.freeSeat(room, seat.player)
        room.seats[seat.player] = seat
        self._byPlayer.setdefault(seat.player, {})[room.code] = room
        if not seat.watch:
            room.taken, room.ratingSum = room.taken + 1, room.ratingSum + seat.rating

    def freeSeat(self, room: ListedRoom, player: str) -> None:
        if seat := room.seats.pop(player, None):
            del self._byPlayer[player][room.code]
            if not self._byPlayer[player]:
                del self._byPlayer[player]
            if not seat.watch:
                room.taken, room.ratingSum = room.taken - 1, room.ratingSum - seat.rating
