"""A game server's part in Zeus's protocol: freezing, saving and dropping its players."""

from functools import partial, wraps
from typing import TYPE_CHECKING

from msgspec import json, to_builtins
from twisted.internet.defer import Deferred

from netgame.cluster.link.shard.protocol import ShardProtocol
from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.reasons import Why
from netgame.shard.host import readBroadcast
from netgame.shard.session import ShardSession
from netgame.simulation.saves import isTooNew
from netgame.simulation.world import Simulation
from netgame.undo.atomic import Atomic
from netgame.undo.transaction import Transaction, current, onCommit
from netgame.util.gamejson import JsonObject
from netgame.util.hooks import MaybeAsync
from netgame.util.location import Location
from netgame.util.payload import PayloadError, pack

if TYPE_CHECKING:
    from netgame.shard.factory import ShardServerFactory


class GameShardProtocol(ShardProtocol):
    """Subclass it and override `acceptPlayer` to veto arrivals. Its shard's factory owns it."""

    server: "ShardServerFactory"

    @property
    def _simulation(self) -> Simulation:
        return self.server.simulation

    def acceptPlayer(self, resident: Resident) -> MaybeAsync[bool]:
        source = self.config.shards.get(resident.source or "")
        return not (resident.guest and source and source.region.world != self.region.world)

    def locate(self, resident: Resident) -> Location:
        simulated = _session(resident).simulated if resident.avatar else None
        return (simulated.location if simulated and simulated.hooks.isSaved else None) or resident.location

    def movePlayer(self, resident: Resident, to: Location) -> None:
        _session(resident).jump(to)

    def savePlayer(self, resident: Resident) -> tuple[Location, JsonObject]:
        if resident.avatar and (data := _session(resident).simulated.savedData()) is not None:
            return self.locate(resident), data
        return resident.lastSave.loc or resident.location, json.decode(resident.lastSave.data)

    def freezePlayer(self, resident: Resident) -> None:
        _session(resident).freeze(resident.destination or resident.location)

    def unfreezePlayer(self, resident: Resident, reason: Why) -> None:
        _session(resident).thaw(reason)

    def playerState(self, resident: Resident) -> JsonObject:
        return to_builtins(_session(resident).handOff(resident.destination)) or {}

    def dropPlayer(self, resident: Resident, reason: Why) -> None:
        if resident.avatar:
            _session(resident).dropped(reason)

    def loadWorld(self, data: JsonObject) -> None:
        with Transaction():
            self._simulation.start(data)
            self.worldLoaded = True  # Before any save that `start` has made is queued.

    def saveWorld(self) -> JsonObject:
        return self._simulation.savedData()

    def broadcastReceived(self, payload: JsonObject) -> None:
        if message := readBroadcast(self._simulation.schema, payload):
            self._simulation.send(message)

    def load(self) -> float:
        return self._simulation.loop.load

    # What leaves the shard waits for the running hook.

    def save(self, *residents: Resident, world: bool = False) -> Deferred[bool]:
        if current.transaction is None:
            return super().save(*residents, world=world)
        for each in residents:
            if self.residents.get(each.player) is not each:
                raise PayloadError(f"{each.name} is not on this shard")
        return self._simulation.save([_session(each).simulated.player for each in residents], world)

    def release(self, resident: Resident) -> None:
        onCommit(super().release, resident)

    def transfer(self, resident: Resident, to: Location | None = None) -> bool:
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

    def _canLoad(self, resident: Resident) -> bool:
        return not isTooNew(self._simulation.game, resident.data)

    def _canStand(self, to: Location) -> bool:
        world = self._simulation.world
        # Another world's walls are not known here. Its shard spawns a player who would arrive in one.
        return to.world != world.name or world.game.canStand(world.level, to.x, to.y, to.z)


def _session(resident: Resident) -> ShardSession:
    session: ShardSession = resident.avatar
    return session
