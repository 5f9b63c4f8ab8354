"""What Zeus asks of a shard's world."""

from collections.abc import Iterable
from functools import partial, wraps
from typing import TYPE_CHECKING, cast

from msgspec import json, to_builtins
from twisted.internet.defer import Deferred, succeed

from netgame.cluster.link.shard.hooks import GameHooks
from netgame.cluster.link.shard.protocol import ShardProtocol
from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.messages import LobbyLine, ServiceLine
from netgame.cluster.reasons import Why
from netgame.game.player import SENT_OUT
from netgame.lobby.messages import Body
from netgame.server.session import HELD
from netgame.services.messages import ServiceBody
from netgame.shard.gamehooks import ShardGameHooks
from netgame.shard.homecomings import Homecomings
from netgame.shard.session import ShardSession
from netgame.shard.territory import Territory
from netgame.shard.things import ShardThings
from netgame.simulation.world import Simulation
from netgame.undo.atomic import Atomic
from netgame.undo.transaction import Transaction, current, onCommit
from netgame.util.gamejson import JsonObject
from netgame.util.hooks import MaybeAsync
from netgame.util.location import Location
from netgame.util.payload import PayloadError, pack

if TYPE_CHECKING:
    from netgame.shard.factory import ShardServerFactory

GameResident = Resident[ShardSession]


class GameShardProtocol(ShardProtocol):
    """Subclass it and override `acceptPlayer` to veto arrivals. Its shard's factory owns it."""

    server: "ShardServerFactory"
    _usesIds = True

    @property
    def _simulation(self) -> Simulation:
        return self.server.simulation

    def acceptPlayer(self, resident: GameResident) -> MaybeAsync[bool]:
        source = self.config.shards.get(resident.source or "")
        return not (resident.guest and source and source.region.world != self.region.world)

    def locate(self, resident: GameResident) -> Location:
        simulated = resident.avatar.current if resident.avatar else None
        saved = simulated.savedLocation if simulated and simulated.hooks.isSaved else None
        return saved or resident.location

    def movePlayer(self, resident: GameResident, to: Location) -> None:
        resident.avatar.jump(to)

    def savePlayer(self, resident: GameResident) -> tuple[Location, JsonObject]:
        simulated = resident.avatar.current if resident.avatar else None
        if simulated and (data := simulated.savedData()) is not None:
            return self.locate(resident), data
        return resident.lastSave.loc or resident.location, json.decode(resident.lastSave.data)

    def freezePlayer(self, resident: GameResident) -> None:
        resident.avatar.freeze(resident.destination or resident.location)

    def unfreezePlayer(self, resident: GameResident, reason: Why) -> None:
        resident.avatar.thaw(reason)

    def playerState(self, resident: GameResident) -> JsonObject:
        return cast(JsonObject, to_builtins(resident.avatar.transferState(resident.destination)))

    def dropPlayer(self, resident: GameResident, reason: Why) -> None:
        if resident.avatar:
            resident.avatar.dropped(reason)

    def loadWorld(self, data: JsonObject) -> None:
        try:
            with Transaction():
                self._simulation.start(data)
                if self.server.neighbours:
                    self.server.neighbours.started()
                self.worldLoaded = True  # Before any save that `start` has made is queued.
        except Exception:
            self.things.checkAll()  # They go to a spare, as the players do.
            raise

    def saveWorld(self) -> JsonObject:
        return self._simulation.savedData()

    def load(self) -> float:
        return self.server.rooms.load()

    def admit(self, ticket: str) -> Deferred[GameResident]:
        resident = self._gameHooks.rejoining(ticket)
        return succeed(resident) if resident else super().admit(ticket)

    def toLobby(self, message: Body) -> None:
        self._role.send(LobbyLine(message))

    def toServices(self, message: ServiceBody) -> None:
        self._role.send(ServiceLine(message))

    def sessionOf(self, uuid: str) -> ShardSession | None:
        return resident.avatar if (resident := self.residents.get(uuid)) else None

    def mayTransfer(self, resident: GameResident) -> bool:
        """Whether a transfer to another shard could start now."""
        return self._mayTransfer(resident, None)

    def endBackoff(self, resident: GameResident) -> None:
        """The next transfer is for another place than the one that failed."""
        self._departures.endBackoff(resident)

    def transferToRoom(self, resident: GameResident, code: str) -> None:
        self._saver.guard(resident, self._departures.start, resident, None, code)

    def transferHome(self, resident: GameResident, at: Location) -> None:
        self._saver.guard(resident, self._departures.start, resident, at, None, True)

    # What leaves the shard waits for the running hook.

    def save(self, *residents: GameResident, world: bool = False) -> Deferred[bool]:
        if current.transaction is None:
            return super().save(*residents, world=world)
        for each in residents:
            if self.residents.get(each.player) is not each:
                raise PayloadError(f"{each.name} is not on this shard")
        players = [each.avatar.current for each in residents]
        return self._simulation.saves.now([each for each in players if each], world)

    def release(self, resident: GameResident) -> None:
        onCommit(super().release, resident)

    def transfer(self, resident: GameResident, to: Location | None = None) -> bool:
        if self.draining and resident.avatar and resident.avatar.mustWait:
            return False
        if mayTransfer := self._mayTransfer(resident, to):
            onCommit(self._transferNow, resident, to)
        return mayTransfer

    def broadcast(self, payload: JsonObject) -> bool:
        onCommit(super().broadcast, json.decode(pack(payload, "payload")))
        return self.online

    def _transferNow(self, resident: GameResident, to: Location | None) -> None:
        if resident.avatar and resident.avatar.seat and self._mayTransfer(resident, to):
            resident.avatar.stepOut(SENT_OUT)
        super().transfer(resident, to)

    def _mayTransfer(self, resident: GameResident, to: Location | None) -> bool:
        return super()._mayTransfer(resident, to) and not (resident.avatar and resident.avatar.state is HELD)

    def _setUp(self) -> None:
        super()._setUp()
        self.things = ShardThings(self, self._saver)
        self.territory = Territory(self.name)
        self.homecomings = Homecomings(self, self.things)
        # The other hooks are ours, and run the game's one at a time.
        for name in ("acceptPlayer", "linkMade", "linkLost"):
            hook = getattr(self, name)
            setattr(self, name, wraps(hook)(partial(Atomic().run, hook)))

    def _makeGameHooks(self) -> GameHooks:
        self._gameHooks = ShardGameHooks(self)
        return self._gameHooks

    def _idsInUse(self) -> Iterable[int]:
        worlds, neighbours = self.server.rooms.simulations(), self.server.neighbours
        own = [id for each in worlds for id in (*each.roster, *each.things.tracked)]
        return [*own, *(neighbours.idsInUse() if neighbours else ())]
