"""A game server's part in Zeus's protocol: freezing, saving and dropping its players."""

from __future__ import annotations

from functools import partial, wraps
from typing import TYPE_CHECKING, Any

from msgspec import json
from twisted.internet.defer import Deferred

from netgame.cluster.link.shard.protocol import ShardProtocol
from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.reasons import Reason, Why
from netgame.protocol.v1 import Refusal
from netgame.shard.session import ShardSession
from netgame.simulation.saves import isTooNew
from netgame.undo.atomic import HookRunner
from netgame.undo.transaction import Transaction, current, onCommit
from netgame.util.hooks import MaybeAsync
from netgame.util.location import Location
from netgame.util.payload import pack

if TYPE_CHECKING:
    from netgame.shard.factory import ShardServerFactory

PROXY_LEAVES_SECONDS = 10.0

#: After any other, the proxy logs the player in again.
_FINAL = (Reason.KICKED, Reason.BANNED, Reason.ERROR)


class GameShardProtocol(ShardProtocol):
    """Subclass it and override `acceptPlayer` to veto arrivals."""

    server: ShardServerFactory

    def acceptPlayer(self, resident: Resident) -> MaybeAsync[bool]:
        source = self.config.shards.get(resident.source or "")
        return not (resident.guest and source and source.region.world != self.region.world)

    def locate(self, resident: Resident) -> Location:
        seat: ShardSession = resident.avatar
        return (seat.body.location if seat and seat.hooks.isSaved else None) or resident.location

    def movePlayer(self, resident: Resident, to: Location) -> None:
        resident.avatar.jump(to)

    def savePlayer(self, resident: Resident) -> tuple[Location, dict[str, Any]]:
        seat: ShardSession = resident.avatar
        if seat and (data := seat.saved()) is not None:
            return self.locate(resident), data
        last = resident.lastSave
        return last.loc or resident.location, json.decode(last.data)

    def freezePlayer(self, resident: Resident) -> None:
        resident.avatar.freeze(resident.destination)

    def unfreezePlayer(self, resident: Resident, reason: Why) -> None:
        resident.avatar.thaw(reason)

    def playerState(self, resident: Resident) -> dict[str, Any]:
        seat: ShardSession = resident.avatar
        return seat.carry()

    def dropPlayer(self, resident: Resident, reason: Why) -> None:
        seat: ShardSession = resident.avatar
        seat.leave(reason.text)
        if reason.code is Reason.TRANSFERRED:
            seat.door.closeIn(PROXY_LEAVES_SECONDS)
        else:
            seat.door.refuse(Refusal.DISMISSED if reason.code in _FINAL else Refusal.UNAVAILABLE, reason.text)

    def loadWorld(self, data: dict[str, Any]) -> None:
        with Transaction():
            self.server.simulation.start(data)
            self.worldLoaded = True  # Before any save that `start` has made is queued.

    def saveWorld(self) -> dict[str, Any]:
        return self.server.simulation.saved()

    def broadcastReceived(self, payload: dict[str, Any]) -> None:
        schema = self.server.schema
        if payload.get("schema") == schema.fingerprint.hex():
            packet = bytes.fromhex(payload["packet"])
            self.server.world.send(schema.readMessage(packet, payload["reliable"]))

    def load(self) -> float:
        return self.server.simulation.load

    # What leaves the shard waits for the running hook.

    def save(self, *residents: Resident, world: bool = False) -> Deferred[bool]:
        if current.transaction is None:
            return super().save(*residents, world=world)
        return self.server.simulation.save([each.avatar for each in residents], world)

    def release(self, resident: Resident) -> None:
        onCommit(super().release, resident)

    def transfer(self, resident: Resident, to: Location | None = None) -> bool:
        if mayTransfer := self._mayTransfer(resident, to):
            onCommit(super().transfer, resident, to)
        return mayTransfer

    def broadcast(self, payload: dict[str, Any]) -> bool:
        onCommit(super().broadcast, json.decode(pack(payload, "payload")))
        return self.online

    def _setUp(self) -> None:
        super()._setUp()
        # The other hooks are ours, and run the game's one at a time.
        for name in ("acceptPlayer", "linkMade", "linkLost"):
            hook = getattr(self, name)
            setattr(self, name, wraps(hook)(partial(HookRunner().run, hook)))

    def _canLoad(self, resident: Resident) -> bool:
        return not isTooNew(self.server.simulation.game, resident.data)

    def _canStand(self, to: Location) -> bool:
        world = self.server.world
        # Another world's walls are not known here. Its shard spawns a player who would arrive in one.
        return to.world != world.name or self.server.schema.game.canStand(world.level, to.x, to.y, to.z)
