"""Zeus as the host of a cluster's lobby."""

from collections.abc import Callable
from itertools import islice

from netgame.cluster import messages as m
from netgame.cluster.config import Config
from netgame.cluster.reports import FoundPlayer, RoomReport, StatusReport
from netgame.lobby.codes import MENU
from netgame.lobby.directory import ListedRoom, RoomServer
from netgame.lobby.lobby import Lobby
from netgame.lobby.messages import Body
from netgame.lobby.queue import MatchmakerFor
from netgame.util.reactor import Reactor
from netgame.zeus.links import LinkTable
from netgame.zeus.recordcache import RecordCache

MAX_REPORTED_ROOMS = 1000
#: Of a private room's code, a report shows this many letters.
SHOWN_LETTERS = 2


def _shownCode(room: ListedRoom) -> str:
    return room.code[:SHOWN_LETTERS].ljust(len(room.code), "*") if room.private else room.code


class ClusterRooms:
    """Answers the Lobby, which it owns, from the records and the links. The Leader owns it."""

    def __init__(
        self,
        reactor: Reactor,
        now: Callable[[], float],
        cache: RecordCache,
        links: LinkTable,
        config: Callable[[], Config],
        matchmakerFor: MatchmakerFor,
    ) -> None:
        self._cache, self._links, self._config, self._turn = cache, links, config, 0
        self.lobby = Lobby(reactor, now, self, matchmakerFor, config().shards)

    def shardsFor(self, code: str) -> list[str]:
        """A room's shard. Any shard has a menu: those that host rooms take turns at coming first."""
        if code != MENU:
            room = self.lobby.directory.rooms.get(code)
            return [room.server] if room else []
        shards, self._turn = list(self._config().shards.values()), self._turn + 1
        hosts = list(self.roomServers())
        first = self._turn % max(1, len(hosts))
        return [*hosts[first:], *hosts[:first], *(each.name for each in shards if each.name not in hosts)]

    def fillIn(self, status: StatusReport) -> None:
        directory = self.lobby.directory
        status.waiting, status.parties = self.lobby.waiting(), len(self.lobby.parties)
        status.longestWaits = self.lobby.longestWaits()
        for server in status.servers:
            server.rooms = len(directory.roomsOn(server.name))
        for room in directory.rooms.values():
            isOpen = not (room.private or room.locked) and self._links.isOpenToPlayers(room.server)
            free = (room.spec.size - room.taken) * isOpen
            status.freeSeats[room.spec.kind] = status.freeSeats.get(room.spec.kind, 0) + free
        for room in islice(directory.rooms.values(), MAX_REPORTED_ROOMS):
            seats = room.spec.size, room.taken, room.watchers
            status.rooms.append(
                RoomReport(_shownCode(room), room.spec.kind, room.server, *seats, room.private, room.locked)
            )

    def locate(self, found: FoundPlayer) -> None:
        room, member = self.lobby.directory.roomOf(found.player), self.lobby.members.get(found.player)
        found.room = _shownCode(room) if room else None
        if member and member.search and member.search.ticket:
            found.waiting = member.search.spec.kind

    # LobbyHost

    def send(self, server: str, message: Body) -> None:
        self._links.send(server, m.LobbyLine(message))

    def roomServers(self) -> dict[str, RoomServer]:
        links = self._links
        shards = [
            each for each in self._config().shards.values() if each.rooms and links.isOpenToPlayers(each.name)
        ]
        return {
            each.name: RoomServer(each.rooms, links.servers[each.name].health.load or 0.0) for each in shards
        }

    def isDraining(self, server: str) -> bool:
        return server in self._links.draining

    def isOnline(self, player: str) -> bool:
        return player in self._cache.records and self._cache.records[player].login is not None

    def serverOf(self, player: str) -> str | None:
        return record.owner if (record := self._cache.records.get(player)) else None
