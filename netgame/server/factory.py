"""A game server on its own. A shard subclasses it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from twisted.internet.defer import Deferred

from netgame.frontend.authenticator import Authenticator, Refused
from netgame.frontend.clientconnection import ClientConnection
from netgame.frontend.connection import Connection
from netgame.frontend.table import ConnectionTable
from netgame.game.level import LevelFile
from netgame.game.protocol import GameServerProtocol
from netgame.game.records import Message
from netgame.game.rules import Game
from netgame.game.schema import schemaOf
from netgame.protocol.identity import Identity
from netgame.protocol.v1 import Refusal, Status
from netgame.server.memorystore import MemoryStore
from netgame.server.session import PlayerSession
from netgame.simulation.world import Simulation
from netgame.undo.transaction import afterHook, hookEnded
from netgame.util.autosave import AUTOSAVE_SECONDS, Autosaver
from netgame.util.errors import SetupError
from netgame.util.location import Location
from netgame.util.payload import PayloadError, SaveData
from netgame.util.reactor import Reactor, useSteadyClock
from netgame.util.traffic import Traffic

S = TypeVar("S", bound=PlayerSession)

MAX_PLAYERS = 255


class GameServerFactory:
    """Runs one world. Call `start`, and give it to a `Listener` or dial it from this process."""

    #: Set it to a subclass, in place of the game's own.
    protocol: type[GameServerProtocol] | None = None

    def __init__(
        self,
        reactor: Reactor,
        game: type[Game],
        level: LevelFile | str | Path | None = None,
        maxPlayers: int = 16,
        password: str | None = None,
        worldName: str = "world",
    ) -> None:
        if not 1 <= maxPlayers <= MAX_PLAYERS:
            raise SetupError(f"a server holds 1 to {MAX_PLAYERS} players, not {maxPlayers}")
        useSteadyClock(reactor)
        self.reactor = reactor
        self.schema = schemaOf(game)
        self.maxPlayers = maxPlayers
        self.traffic = Traffic()
        self.connections = ConnectionTable(reactor, self.now)
        self.simulation = Simulation(
            self, worldName, level if isinstance(level, LevelFile) else LevelFile.load(game, level)
        )
        self.world = self.simulation.world
        self._admission = Authenticator(self.schema, maxPlayers, password, self._offerId)
        #: Stands in for a store.
        self.saves = MemoryStore()
        self.autosaver = Autosaver(reactor, AUTOSAVE_SECONDS)
        self._startedAt = reactor.seconds()

    def now(self) -> float:
        """The game clock."""
        return float(self.reactor.seconds() - self._startedAt)

    def start(self) -> None:
        self.simulation.start(self.saves.load(None)[0])
        self.autosaver.add(self.world, "the world", partial(self._autosave, None))

    def stop(self) -> Deferred[Any]:
        self.simulation.stop()
        return hookEnded().addCallback(lambda _: self._stop())

    def buildProtocol(self) -> GameServerProtocol:
        return (self.protocol or self.schema.game.serverProtocol or GameServerProtocol)()

    def buildConnection(self) -> Connection:
        return ClientConnection(self.connections, self._seat(PlayerSession), self._admission)

    def admit(self, seat: PlayerSession, identity: Identity) -> None:
        for other in list(self.simulation.roster.values()):
            if other.player.uuid == identity.uuid:
                other.door.refuse(Refusal.DISMISSED, "you logged in somewhere else")
        if len(self.simulation.roster) >= self.maxPlayers and not self.connections.makeRoom(seat.door):
            raise Refused(Refusal.FULL, "the server is full")
        if seat.take(self.freeId(seat.door.ledger.playerId), identity, *self.saves.load(identity.uuid)):
            self.connections.log.info(
                "{player!r} joined from {host}", player=seat.player, host=seat.door.host
            )
            self.autosaver.add(seat, seat.player.name, partial(self._autosave, seat))
            seat.begin()

    def freeId(self, preferred: int) -> int:
        return (
            preferred
            if preferred not in self.simulation.roster
            else min(set(range(MAX_PLAYERS)) - set(self.simulation.roster))
        )

    def departed(self, seat: PlayerSession, reason: str) -> None:
        player = seat.player
        self.connections.log.info("{player!r} left: {reason}", player=player, reason=reason)
        self.autosaver.saveLast(seat)

    def ticked(self) -> None:
        """Called at the end of each tick."""

    def holds(self, x: float, y: float, z: float) -> bool:
        return True

    def send(self, seat: PlayerSession, location: Location) -> None:
        if location.world != self.world.name:
            seat.hear(None, f"There is no way to {location.world}: this server runs alone.")
        else:
            seat.body.teleport(location.x, location.y, location.z)

    def broadcast(self, message: Message) -> None:
        self.world.send(message)

    def prepareSave(self, seats: list[PlayerSession], world: bool) -> Callable[[Deferred[bool]], None]:
        """Take the data now, or raise. The result stores it, and then fires the Deferred that it is given."""
        snapshots = {seat: self._snapshot(seat) for seat in [*seats, *[None] * world]}

        def store(result: Deferred[bool]) -> None:
            for seat, snapshot in snapshots.items():
                self._store(seat, snapshot)
            afterHook(result.callback, True)

        return store

    def _stop(self) -> Deferred[Any] | None:
        for door in list(self.connections.open):
            door.refuse(Refusal.UNAVAILABLE, "the server is stopping")
        self.autosaver.saveLast(self.world)
        return None

    # In these, None in place of a seat is the world.

    def _autosave(self, seat: PlayerSession | None) -> None:
        last = self.saves.get(seat.player.uuid if seat else None)
        try:
            self._store(seat, self._snapshot(seat, last.data))
        except Exception as error:
            if seat is None or isinstance(error, PayloadError):
                raise
            seat.hooks.failed()

    def _snapshot(self, seat: PlayerSession | None, checked: bytes = b"") -> SaveData:
        if seat is None:
            return SaveData.ofWorld(self.simulation.saved(), checked)
        if (data := seat.saved()) is None:
            return self.saves.get(seat.player.uuid)
        return SaveData.ofPlayer(seat.player.location, data, checked)

    def _store(self, seat: PlayerSession | None, snapshot: SaveData) -> None:
        if seat is None or not seat.player.isGuest:
            self.saves.put(seat.player.uuid if seat else None, snapshot)

    def _seat(self, kind: type[S]) -> S:
        protocol = self.buildProtocol()
        protocol.factory = self
        return kind(self, protocol)

    def _offerId(self, uuid: str) -> int:
        playing = [each.player.uuid for each in self.simulation.audience.values()]
        if len(playing) >= self.maxPlayers and uuid not in playing:
            raise Refused(Refusal.FULL, "the server is full")
        taken = {door.ledger.playerId for door in self.connections.joining if door.status >= Status.ACCEPTED}
        return next(
            (id for id in range(self.maxPlayers) if id not in taken and id not in self.simulation.roster), 0
        )
