"""The lobby of a server that runs alone."""

from collections.abc import Callable, Mapping

from netgame.game.schema import Schema
from netgame.lobby import messages as m
from netgame.lobby.directory import RoomServer
from netgame.lobby.lobby import Lobby
from netgame.server.rooms.session import RoomSession
from netgame.server.services.lone import SERVER
from netgame.util.reactor import Reactor
from netgame.util.timer import CallQueue


class LoneLobby:
    """A Lobby's host, and its one server's link to it. The GameServerFactory owns it, and sets `deliver`.

    Messages wait for the reactor to turn, as they would on a link, so neither end is called back halfway.
    """

    online = True
    deliver: Callable[[m.Body], None]

    def __init__(
        self,
        reactor: Reactor,
        now: Callable[[], float],
        schema: Schema,
        sessions: Mapping[str, RoomSession],
        maxRooms: int,
    ) -> None:
        self.lobby = Lobby(reactor, now, self, schema.rooms.matchmakerFor, ())
        self._sessions, self._maxRooms = sessions, maxRooms
        self._queue = CallQueue(reactor)

    def close(self) -> None:
        self._queue.close()
        self.lobby.close()

    def toLobby(self, message: m.Body) -> None:
        self._queue.add(self.lobby.received, SERVER, message)

    def send(self, server: str, message: m.Body) -> None:
        self._queue.add(self.deliver, message)

    def roomServers(self) -> dict[str, RoomServer]:
        return {SERVER: RoomServer(self._maxRooms, 0.0)}

    def isDraining(self, server: str) -> bool:
        return False

    def isOnline(self, player: str) -> bool:
        return player in self._sessions and bool(self._sessions[player].connection.status)

    def serverOf(self, player: str) -> str | None:
        return SERVER if player in self._sessions else None
