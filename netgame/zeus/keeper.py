"""What a shard saves, and what it undoes when a save cannot be made."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec
from twisted.internet.defer import Deferred, succeed
from twisted.logger import Logger

from netgame.payload import PayloadError, checkLocation, pack
from netgame.zeus import messages as m
from netgame.zeus.hooks import callHook
from netgame.zeus.reasons import Reason, Why
from netgame.zeus.resident import Resident, Stay
from netgame.zeus.saves import Group, Outbox, Snapshot, Tenure

if TYPE_CHECKING:
    from netgame.zeus.shard import ShardProtocol

#: In the other steps Zeus takes no new data: the target may have loaded the old.
SAVABLE = (Stay.PLAYING, Stay.SAVING)

log = Logger()


class Keeper:
    """Takes snapshots of a shard's residents and world, and queues them."""

    def __init__(self, shard: ShardProtocol) -> None:
        self.outbox = Outbox(shard.reactor.seconds, self._refused)
        self._shard = shard
        self._world: Tenure | None = None
        self._loadId: str | None = None

    def save(self, residents: Sequence[Resident], world: bool, onlyChanges: bool = False) -> Deferred[bool]:
        if world and not self._shard.worldLoaded:
            # The world is going back to its last save, so those who touched it go back too. It is no error.
            self._undo(residents, Reason.SAVE_REFUSED)
            return succeed(False)
        try:
            group = self._snapshots(residents, world)
            if not group or (onlyChanges and all(tenure.latest == now for tenure, now in group.items())):
                return succeed(True)
            return self.outbox.add(group)
        except Exception as error:
            log.failure("Cannot save {whom}: {problem}", whom=list(residents) or "the world", problem=error)
        self._undo(residents, Reason.ERROR)
        if world and residents and self._world:
            self._install(self._world)
        return succeed(False)

    def saveLast(self, resident: Resident) -> None:
        """Queue the save that gives a resident up. Failing a new snapshot, it repeats the last."""
        tenure = resident._tenure
        taken = [tenure.latest]
        if resident.step in SAVABLE:
            callHook(self._snapshot, resident, then=taken.append)
        self.outbox.add({tenure: taken[-1]._replace(release=True)})

    def autosave(self) -> None:
        for resident in list(self._shard.residents.values()):
            if resident.step is Stay.PLAYING:
                self.save([resident], False, onlyChanges=True)
        self.save([], True, onlyChanges=True)

    def requestWorld(self) -> None:
        if not self._shard.worldLoaded:
            self._loadId = m.newId()
            self._shard._send(m.LoadWorldData(self._loadId))

    def worldReceived(self, message: m.WorldData) -> None:
        if message.id == self._loadId:
            self._install(Tenure(None, message.epoch, latest=Snapshot(None, bytes(message.data))))

    def _undo(self, residents: Sequence[Resident], reason: Reason) -> None:
        """Saving any of them later could store half of a trade, so all go back to their last save."""
        for resident in residents:
            self._shard._drop(resident, Why.of(reason))
            self._shard._abandon(resident.player, resident.epoch)

    def _install(self, world: Tenure) -> None:
        shard = self._shard

        def loadWorld() -> None:
            shard.loadWorld(msgspec.json.decode(world.latest.data))
            shard.worldLoaded = True

        # If the hook fails the world stays unloaded, so that its record is not overwritten with nothing.
        self._world, shard.worldLoaded = world, False
        callHook(loadWorld, then=lambda _: shard._arrivals.decide())

    def _snapshots(self, residents: Sequence[Resident], world: bool) -> Group:
        group: Group = {}
        for resident in residents:
            if resident.step in SAVABLE:
                group[resident._tenure] = self._snapshot(resident)
            elif not resident.frozen:
                raise PayloadError(f"{resident.name} is not on this shard")
            elif self._snapshot(resident).data != resident._tenure.latest.data:
                raise PayloadError(f"the data of {resident.name} changed while they were frozen")
        if world and self._world:
            group[self._world] = Snapshot(None, pack(self._shard.saveWorld(), "the world's data"))
        return group

    def _snapshot(self, resident: Resident) -> Snapshot:
        loc, data = self._shard.savePlayer(resident)
        snapshot = Snapshot(checkLocation(loc), pack(data, "data"))
        resident.location = checkLocation(loc)
        return snapshot

    def _refused(self, tenures: list[Tenure], reason: str) -> None:
        shard = self._shard
        names = [tenure.player or "the world" for tenure in tenures]
        log.warn("Zeus refused a save of {names}: {reason}", names=", ".join(names), reason=reason)
        if self._world in tenures and shard.worldLoaded:
            shard.worldLoaded = False
            self.requestWorld()
        for tenure in tenures:
            if tenure.player is not None:
                resident = shard.residents.get(tenure.player)
                if resident and resident._tenure is tenure:
                    shard._drop(resident, Why.of(Reason.SAVE_REFUSED))
                shard._abandon(tenure.player, tenure.epoch)
