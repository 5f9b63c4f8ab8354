"""A game server that runs alone, with no store."""

from pathlib import Path

from msgspec import json
from twisted.internet.defer import Deferred

from netgame.frontend.authenticator import Authenticator, Refused
from netgame.frontend.clientconnection import ClientConnection
from netgame.frontend.connection import Connection, ConnectionTable
from netgame.game.level import LevelFile
from netgame.game.protocol import GameServerProtocol, ServerFactory
from netgame.game.rules import Game
from netgame.game.schema import schemaOf
from netgame.protocol.identity import Identity
from netgame.protocol.proxy import MAX_SLOTS
from netgame.protocol.v1 import Refusal, Status
from netgame.server.lonehost import LoneHost
from netgame.server.memorystore import MemoryStore
from netgame.server.session import PlayerSession
from netgame.server.versions import DIALECTS
from netgame.simulation.roster import checkMaxPlayers
from netgame.simulation.world import Simulation
from netgame.undo.transaction import hookEnded
from netgame.util.reactor import Reactor


class GameServerFactory(ServerFactory):
    """Runs one world. Whoever owns it calls `start`, and gives it to a `Listener` or dials it in-process."""

    def __init__(
        self,
        reactor: Reactor,
        game: type[Game],
        level: LevelFile | str | Path | None = None,
        maxPlayers: int = 16,
        password: str | None = None,
        worldName: str = "world",
        saves: MemoryStore | None = None,
    ) -> None:
        self.reactor, self.maxPlayers, schema = reactor, checkMaxPlayers(maxPlayers), schemaOf(game)
        self.saves = saves or MemoryStore()
        self.connections = ConnectionTable(reactor, self.now)
        self.traffic, self._startedAt = self.connections.traffic, reactor.seconds()
        self.host, log = LoneHost(reactor, self.saves), self.connections.log
        level = level if isinstance(level, LevelFile) else LevelFile.load(game, level)
        self.simulation = Simulation(reactor, self.now, log, self.host, schema, worldName, level)
        self.world, self._roster = self.simulation.world, self.simulation.roster
        self._slots = min(maxPlayers, MAX_SLOTS)
        self._authenticator = Authenticator(schema, self._slots, password, reactor.seconds, self._offerId)

    def now(self) -> float:
        """The game clock."""
        return self.reactor.seconds() - self._startedAt

    def start(self) -> None:
        self.simulation.start(json.decode(self.saves.get(None).data))
        self.host.autosave(self.simulation, "the world")

    def stop(self) -> Deferred[None]:
        self.simulation.stop()
        stopped = hookEnded().addCallback(lambda _: self.connections.closeAll("the server is stopping"))
        return stopped.addCallback(lambda _: self.host.autosaver.saveLast(self.simulation))

    def buildConnection(self) -> Connection:
        protocol = self.buildProtocol()
        protocol.factory, protocol.game = self, self.world.game
        connection = ClientConnection(self.connections, protocol, self._authenticator, DIALECTS)
        connection.handler = LoneSession(connection, protocol, self)
        return connection

    def _offerId(self, uuid: str) -> int:
        """A version-1 client's own slot. While no two have the same, they can share their updates."""
        playing = [player.uuid for player in self._roster.entered]
        if len(playing) >= self.maxPlayers and uuid not in playing:
            raise Refused(Refusal.FULL, "the server is full")
        taken = {each.resume.playerId for each in self.connections.open if each.status >= Status.ACCEPTED}
        return next((slot for slot in range(self._slots) if slot not in taken), 0)


class LoneSession(PlayerSession):
    """A session that finds its own player's save and slot, with no Zeus. Its connection owns it."""

    def __init__(self, connection: Connection, protocol: GameServerProtocol, lone: GameServerFactory) -> None:
        super().__init__(connection, protocol)
        self._server, self._host = lone, lone.host

    def admit(self, identity: Identity) -> None:
        server, connection, roster = self._server, self.connection, self._server.simulation.roster
        if not self.canPlay(server.simulation):
            return
        for other in [each for each in roster.values() if each.player.uuid == identity.uuid]:
            other.hooks.disconnect("you logged in somewhere else")
        if len(roster) >= server.maxPlayers and not server.connections.makeRoom(connection):
            connection.refuse(Refusal.FULL, "the server is full")
            return
        save = server.saves.get(identity.uuid)
        if self.load(server.simulation, identity, json.decode(save.data), save.loc):
            self._log.info("{player} joined from {host}", player=repr(self._player), host=connection.host)
            self._host.autosave(self.simulated, identity.name)
            self.attach()

    def _saveLast(self, reason: str) -> None:
        self._log.info("{player} left: {reason}", player=repr(self._player), reason=reason)
        self._host.autosaver.saveLast(self.simulated)
