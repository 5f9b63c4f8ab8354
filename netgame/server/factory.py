"""A game server that runs alone, with no store."""

from pathlib import Path

from msgspec import json
from twisted.internet.defer import Deferred

from netgame.frontend.authenticator import Authenticator, Refused
from netgame.frontend.clientconnection import ClientConnection
from netgame.frontend.connection import Connection
from netgame.frontend.table import ConnectionTable
from netgame.game.level import LevelFile
from netgame.game.protocol import ServerFactory
from netgame.game.rules import Game
from netgame.game.schema import schemaOf
from netgame.lobby.directory import DEFAULT_MAX_ROOMS, defaultMaxPlayers
from netgame.protocol.proxy import MAX_SLOTS
from netgame.protocol.v1 import Refusal, Status
from netgame.server.lonehost import LoneHost
from netgame.server.lonelobby import LoneLobby
from netgame.server.lonesession import LoneSession
from netgame.server.memorystore import MemoryStore
from netgame.server.rooms.table import RoomTable
from netgame.server.services.access import ServerServices
from netgame.server.services.lone import ADDRESS
from netgame.server.versions import DIALECTS
from netgame.simulation.roster import checkMaxPlayers
from netgame.simulation.world import Simulation
from netgame.undo.transaction import hookEnded
from netgame.util.reactor import Reactor

STOPPING = "the server is stopping"


class GameServerFactory(ServerFactory):
    """Runs a world and rooms. Its owner calls `start`, and gives it to a `Listener` or dials it locally."""

    def __init__(
        self,
        reactor: Reactor,
        game: type[Game],
        level: LevelFile | str | Path | None = None,
        maxPlayers: int | None = None,
        password: str | None = None,
        worldName: str = "world",
        saves: MemoryStore | None = None,
        maxRooms: int = DEFAULT_MAX_ROOMS,
        startTime: float = 0.0,
    ) -> None:
        self.reactor, schema = reactor, schemaOf(game)
        self.maxPlayers = checkMaxPlayers(
            defaultMaxPlayers(bool(game.rooms)) if maxPlayers is None else maxPlayers
        )
        self.saves = saves or MemoryStore()
        self.connections = ConnectionTable(reactor, self.now)
        self.traffic, self._startedAt = self.connections.traffic, reactor.seconds() - startTime
        self.host, log = LoneHost(reactor, self.now, self.saves, worldName), self.connections.log
        level = level if isinstance(level, LevelFile) else LevelFile.load(game, level)
        self.simulation = Simulation(reactor, self.now, log, self.host, schema, worldName, level)
        self.world, self.simulation.startsOnDemand = self.simulation.world, game.menu and bool(game.rooms)
        #: By UUID, with those whose seats are held.
        self.sessions: dict[str, LoneSession] = {}
        self.host.services = ServerServices(
            self.simulation, ADDRESS, self.host.link, lambda: True, self.sessions.get
        )
        self.host.link.deliver = self.host.services.received
        self._link = LoneLobby(reactor, self.now, schema, self.sessions, maxRooms)
        self.lobby, self.rooms = self._link.lobby, RoomTable(self.simulation, self.host, self._link)
        self._link.deliver, self.host.sendToAll = self.rooms.received, self.rooms.sendToAll
        self._slots = min(self.maxPlayers, MAX_SLOTS)
        self._authenticator = Authenticator(schema, self._slots, password, reactor.seconds, self._offerId)

    def now(self) -> float:
        """The game clock."""
        return self.reactor.seconds() - self._startedAt

    def start(self) -> None:
        for id, save in sorted(self.saves.things.items()):
            self.simulation.saved.receive(id, save.data)
        self.simulation.start(json.decode(self.saves.get(None).data))
        self.host.autosave(self.simulation, "the world")
        self.rooms.linkMade()
        self.host.link.start()

    def stop(self) -> Deferred[None]:
        self.rooms.stop()
        self._link.close()
        self.host.link.close()
        return hookEnded().addCallback(lambda _: self._saveAll())

    def buildConnection(self) -> Connection:
        protocol = self.buildProtocol()
        protocol.factory, protocol.game = self, self.world.game
        connection = ClientConnection(self.connections, protocol, self._authenticator, DIALECTS)
        connection.handler = LoneSession(connection, protocol, self)
        return connection

    def _saveAll(self) -> None:
        self.rooms.endRooms()
        self.connections.closeAll(STOPPING)
        for session in list(self.sessions.values()):
            session.end(STOPPING)
        self.host.autosaver.saveLast(self.simulation)
        self.simulation.saved.finish()

    def _offerId(self, uuid: str) -> int:
        """A version-1 client's own slot. While no two have the same, they can share their updates."""
        if self.rooms.isStopping:  # Its ports are closed, but a client in this process needs none.
            raise Refused(Refusal.UNAVAILABLE, STOPPING)
        isFull = len(self.sessions) >= self.maxPlayers and uuid not in self.sessions
        if isFull and sum(each.isInWorld for each in self.sessions.values()) >= self.maxPlayers:
            raise Refused(Refusal.FULL, "the server is full")
        if not self.simulation.schema.game.originalClients:
            return 0
        taken = {each.resume.playerId for each in self.connections.open if each.status >= Status.ACCEPTED}
        return next((slot for slot in range(self._slots) if slot not in taken), 0)
