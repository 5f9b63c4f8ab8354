"""A game server on its own. A shard subclasses it."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec
from twisted.internet.defer import Deferred, succeed

from netgame.address import Reactor
from netgame.errors import SetupError
from netgame.game.identity import Identity
from netgame.game.level import LevelFile
from netgame.game.records import Message
from netgame.game.rules import Game
from netgame.game.schema import schemaOf
from netgame.game.server.admission import Admission, Refused
from netgame.game.server.door import Door
from netgame.game.server.lobby import Lobby
from netgame.game.server.protocol import GameServerProtocol
from netgame.game.server.reception import Reception
from netgame.game.server.seat import Seat
from netgame.game.server.stage import Stage
from netgame.location import Location
from netgame.payload import EMPTY, pack
from netgame.steady import useSteadyClock
from netgame.transport.channel import Traffic
from netgame.wire.original import Refusal, Status

S = TypeVar("S", bound=Seat)

MAX_PLAYERS = 255
AUTOSAVE_SECONDS = 10
#: With no store, the data of this many departed players is kept until the server stops.
MAX_REMEMBERED_PLAYERS = 10_000


class GameServerFactory:
    """Runs one world. Call `start`, and give it to a `Listener` or dial it from this process."""

    #: Set it to a subclass, in place of the game's own.
    protocol: type[GameServerProtocol] | None = None

    def __init__(
        self,
        reactor: Reactor,
        game: type[Game[Any, Any]],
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
        self.lobby = Lobby(reactor, self.now)
        self.stage = Stage(
            self, worldName, level if isinstance(level, LevelFile) else LevelFile.load(game, level)
        )
        self.world = self.stage.world
        self._admission = Admission(self.schema, maxPlayers, password, self._offerId)
        self._remembered: dict[str, tuple[bytes, Location | None]] = {}
        self._startedAt = reactor.seconds()

    def now(self) -> float:
        """The game clock."""
        return float(self.reactor.seconds() - self._startedAt)

    def start(self) -> None:
        self.stage.start({})

    def stop(self) -> Deferred[Any]:
        self.stage.stop()
        for door in list(self.lobby.doors):
            door.refuse(Refusal.UNAVAILABLE, "the server is stopping")
        return succeed(None)

    def buildProtocol(self) -> GameServerProtocol:
        return (self.protocol or self.schema.game.serverProtocol or GameServerProtocol)()

    def buildDoor(self) -> Door:
        return Reception(self.lobby, self._seat(Seat), self._admission)

    def admit(self, seat: Seat, identity: Identity) -> None:
        for other in list(self.stage.seats.values()):
            if other.player.uuid == identity.uuid:
                other.door.refuse(Refusal.DISMISSED, "you logged in somewhere else")
        if len(self.stage.seats) >= self.maxPlayers and not self.lobby.makeRoom(seat.door):
            raise Refused(Refusal.FULL, "the server is full")
        data, location = self._remembered.get(identity.uuid, (EMPTY, None))
        seat.take(self.freeId(seat.door.ledger.playerId), identity, msgspec.json.decode(data), location)
        self.lobby.log.info("{player!r} joined from {host}", player=seat.player, host=seat.door.host)
        seat.begin()

    def freeId(self, preferred: int) -> int:
        return (
            preferred
            if preferred not in self.stage.seats
            else min(set(range(MAX_PLAYERS)) - set(self.stage.seats))
        )

    def departed(self, seat: Seat, reason: str) -> None:
        player = seat.player
        self.lobby.log.info("{player!r} left: {reason}", player=player, reason=reason)
        self.save([seat], world=False)

    def ticked(self) -> None:
        """Called at the end of each tick."""
        if self.world.tick % (AUTOSAVE_SECONDS * self.world.tickRate) == 0:
            for seat in self.stage.audience.values():
                seat.guard(self.save, [seat], False)

    def holds(self, x: float, y: float, z: float) -> bool:
        return True

    def send(self, seat: Seat, location: Location) -> None:
        if location.world != self.world.name:
            seat.hear(None, f"There is no way to {location.world}: this server runs alone.")
        else:
            seat.body.teleport(location.x, location.y, location.z)

    def broadcast(self, message: Message) -> None:
        self.world.send(message)

    def save(self, seats: list[Seat], world: bool) -> Deferred[Any]:
        """Players are kept in memory. What a store would refuse is refused here too."""
        saves = {seat.player: pack(seat.saved(), "player.data") for seat in seats}
        if world:
            self.world.game.saving(self.world)
            pack(self.world.data, "world.data")
        for player, data in saves.items():
            if not player.isGuest:
                self._remembered.pop(player.uuid, None)
                self._remembered[player.uuid] = data, player.location
        while len(self._remembered) > MAX_REMEMBERED_PLAYERS:
            del self._remembered[next(iter(self._remembered))]
        return succeed(True)

    def _seat(self, kind: type[S]) -> S:
        protocol = self.buildProtocol()
        protocol.factory = self
        return kind(self, protocol)

    def _offerId(self, uuid: str) -> int:
        playing = [each.player.uuid for each in self.stage.audience.values()]
        if len(playing) >= self.maxPlayers and uuid not in playing:
            raise Refused(Refusal.FULL, "the server is full")
        taken = {door.ledger.playerId for door in self.lobby.joining if door.status >= Status.ACCEPTED}
        return next(
            (id for id in range(self.maxPlayers) if id not in taken and id not in self.stage.seats), 0
        )
