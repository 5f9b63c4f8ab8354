"""What Zeus asks of a shard's world."""

from collections.abc import Iterable
from functools import partial, wraps
from typing import TYPE_CHECKING, cast

from msgspec import json, to_builtins
from twisted.internet.defer import Deferred

from netgame.cluster.link.shard.protocol import ShardProtocol
from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.reasons import Why
from netgame.protocol.build import GameBuild
from netgame.shard.session import ShardSession
from netgame.simulation.saves import readPlayer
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
        simulated = resident.avatar.simulated if resident.avatar else None
        return (simulated.location if simulated and simulated.hooks.isSaved else None) or resident.location

    def movePlayer(self, resident: GameResident, to: Location) -> None:
        resident.avatar.jump(to)

    def savePlayer(self, resident: GameResident) -> tuple[Location, JsonObject]:
        if resident.avatar and (data := resident.avatar.simulated.savedData()) is not None:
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
        with Transaction():
            self._simulation.start(data)
            self.worldLoaded = True  # Before any save that `start` has made is queued.

    def saveWorld(self) -> JsonObject:
        return self._simulation.savedData()

    def load(self) -> float:
        return self._simulation.loop.load

    # What leaves the shard waits for the running hook.

    def save(self, *residents: GameResident, world: bool = False) -> Deferred[bool]:
        if current.transaction is None:
            return super().save(*residents, world=world)
        for each in residents:
            if self.residents.get(each.player) is not each:
                raise PayloadError(f"{each.name} is not on this shard")
        return self._simulation.save([each.avatar.simulated.player for each in residents], world)

    def release(self, resident: GameResident) -> None:
        onCommit(super().release, resident)

    def transfer(self, resident: GameResident, to: Location | None = None) -> bool:
        if mayTransfer := self._mayTransfer(resident, to):
            onCommit(super().transfer, resident, to)
        return mayTransfer

    def broadcast(self, payload: JsonObject) -> bool:
        onCommit(super().broadcast, json.decode(pack(payload, "payload")))
        return self.online

    def _setUp(self) -> None:
        super()._setUp()
        # The other hooks are ours, and run the game's one at a time.
        for name in ("acceptPlayer", "linkMade", "linkLost"):
            hook = getattr(self, name)
            setattr(self, name, wraps(hook)(partial(Atomic().run, hook)))

    def _broadcastReceived(self, number: int, payload: JsonObject) -> MaybeAsync[None]:
        self.server.broadcasts.received(number, payload)
        return super()._broadcastReceived(number, payload)

    def _idsInUse(self) -> Iterable[int]:
        return (*self._simulation.roster, *self._simulation.world.things)

    def _canServe(self, resident: GameResident) -> bool:
        """An original client describes nothing."""
        own = self._simulation.schema.build
        return not (resident.client and own.objectionTo(GameBuild.fromText(resident.client)))

    def _canLoad(self, resident: GameResident) -> bool:
        game = self._simulation.game
        return readPlayer(game.teams, resident.data, None).version <= game.saveVersion

    def _canStand(self, to: Location) -> bool:
        world = self._simulation.world
        # Another world's walls are not known here. Its shard spawns a player who would arrive in one.
        return to.world != world.name or world.game.canStand(world.level, to.x, to.y, to.z)
