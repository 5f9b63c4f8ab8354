"""A game server that runs alone, with no store."""

from functools import partial
from pathlib import Path

from msgspec import json
from twisted.internet.defer import Deferred

from netgame.frontend.authenticator import Authenticator, Refused
from netgame.frontend.clientconnection import ClientConnection
from netgame.frontend.connection import Connection, ConnectionTable
from netgame.game.level import LevelFile
from netgame.game.protocol import GameServerProtocol, ServerFactory
from netgame.game.records import Message
from netgame.game.rules import Game
from netgame.game.schema import schemaOf
from netgame.protocol.identity import Identity
from netgame.protocol.v1 import Refusal, Status
from netgame.server.session import PlayerSession
from netgame.server.versions import DIALECTS
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.roster import checkMaxPlayers
from netgame.simulation.world import PendingSave, Simulation
from netgame.undo.transaction import afterHook, hookEnded
from netgame.util.autosave import AUTOSAVE_SECONDS, Autosaver
from netgame.util.location import Location
from netgame.util.payload import PayloadError, SaveData
from netgame.util.reactor import Reactor

Subject = PlayerSimulation | Simulation
MAX_REMEMBERED_PLAYERS = 10_000


class MemoryStore:
    """The last saves of players, by UUID, and of the world, under None. A lone server owns it."""

    def __init__(self) -> None:
        self._saves: dict[str | None, SaveData] = {None: SaveData()}

    def get(self, uuid: str | None) -> SaveData:
        return self._saves.get(uuid, SaveData())

    def put(self, uuid: str | None, save: SaveData) -> None:
        self._saves.pop(uuid, None)
        self._saves[uuid] = save
        if len(self._saves) > 1 + MAX_REMEMBERED_PLAYERS:
            del self._saves[next(each for each in self._saves if each is not None)]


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
        self._authenticator = Authenticator(schema, maxPlayers, password, reactor.seconds, self._offerId)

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
        playing = [player.uuid for player in self._roster.entered]
        if len(playing) >= self.maxPlayers and uuid not in playing:
            raise Refused(Refusal.FULL, "the server is full")
        taken = {each.resume.playerId for each in self.connections.joining if each.status >= Status.ACCEPTED}
        return next((id for id in range(self.maxPlayers) if id not in taken and id not in self._roster), 0)


class LoneSession(PlayerSession):
    """A session that finds its own player's save and slot, with no Zeus. Its connection owns it."""

    def __init__(self, connection: Connection, protocol: GameServerProtocol, lone: GameServerFactory) -> None:
        super().__init__(connection, protocol)
        self._server, self._host = lone, lone.host

    def admit(self, identity: Identity) -> None:
        server, connection, roster = self._server, self.connection, self._server.simulation.roster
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


class LoneHost:
    """The WorldHost of the GameServerFactory that owns it: saves in memory, and no other place to go."""

    def __init__(self, reactor: Reactor, store: MemoryStore) -> None:
        self.autosaver = Autosaver(reactor, AUTOSAVE_SECONDS)
        self._store = store

    def autosave(self, subject: Subject, name: str) -> None:
        """From now until `autosaver.saveLast`."""
        self.autosaver.add(subject, name, partial(self._autosave, subject))

    def save(self, players: list[PlayerSimulation], world: Simulation | None) -> PendingSave:
        saves = {subject: self._take(subject) for subject in [*players, world] if subject}

        def store(result: Deferred[bool]) -> None:
            for subject, save in saves.items():
                self._put(subject, save)
            afterHook(result.callback, True)

        return store

    def move(self, player: PlayerSimulation, location: Location) -> None:
        if location.world == player.player.world.name:
            player.teleport(location.x, location.y, location.z)
        else:
            player.tell(f"There is no way to {location.world}: this server runs alone.")

    def broadcast(self, message: Message) -> bool:
        return False

    def holds(self, location: Location) -> bool:
        return True

    def _autosave(self, subject: Subject) -> None:
        try:
            self._put(subject, self._take(subject, self._store.get(_key(subject)).data))
        except Exception as error:
            if isinstance(subject, Simulation) or isinstance(error, PayloadError):
                raise
            subject.hooks.failed()

    def _take(self, subject: Subject, checked: bytes = b"") -> SaveData:
        if isinstance(subject, Simulation):
            return SaveData.ofWorld(subject.savedData(), checked)
        if (data := subject.savedData()) is None:
            return self._store.get(_key(subject))
        return SaveData.ofPlayer(subject.location, data, checked)

    def _put(self, subject: Subject, save: SaveData) -> None:
        if isinstance(subject, Simulation) or not subject.player.isGuest:
            self._store.put(_key(subject), save)


def _key(subject: Subject) -> str | None:
    return None if isinstance(subject, Simulation) else subject.player.uuid
