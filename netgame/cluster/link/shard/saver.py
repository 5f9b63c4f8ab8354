"""What a shard saves, and what it undoes when a save cannot be made."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import msgspec
from twisted.internet.defer import Deferred
from twisted.logger import Logger

from netgame.cluster import messages as m
from netgame.cluster.link.shard.outbox import Group, Outbox, WriteLease
from netgame.cluster.link.shard.resident import Resident, Stay
from netgame.cluster.reasons import Reason, Why
from netgame.util.autosave import MAX_PROBLEM_BYTES
from netgame.util.hooks import callHook
from netgame.util.payload import PayloadError, SaveData, checkLocation
from netgame.util.text import printable

if TYPE_CHECKING:
    from netgame.cluster.link.shard.protocol import ShardProtocol

#: In the other steps Zeus takes no new data: the target may have loaded the old.
SAVABLE = (Stay.PLAYING, Stay.SAVING)

log = Logger()


class Saver:
    """Takes snapshots of a shard's residents and world, and queues them."""

    def __init__(self, shard: ShardProtocol) -> None:
        self.outbox = Outbox(shard.reactor.seconds, self._refused)
        self._shard = shard
        #: Why `loadWorld` failed, if it did.
        self.loadError: str | None = None
        self._world: WriteLease | None = None
        self._loadId: str | None = None

    def prepare(self, residents: Sequence[Resident], world: bool) -> Callable[[Deferred[bool]], None]:
        """Take the snapshots, or raise. The result queues them, with a Deferred for the outcome."""
        group: Group = {}
        for resident in residents:
            if resident.step in SAVABLE:
                group[resident._lease] = self._snapshot(resident)
            elif not resident.frozen:
                raise PayloadError(f"{resident.name} is not on this shard")
            elif self._snapshot(resident).data != resident._lease.latest.data:
                raise PayloadError(f"the data of {resident.name} changed while they were frozen")
        if world and self._world and not self.loadError:
            group[self._world] = SaveData.ofWorld(self._shard.saveWorld())
        self.outbox.checkRoom(group)
        return partial(self._queue, residents, world, group)

    def save(self, residents: Sequence[Resident], world: bool) -> Deferred[bool]:
        """For a server with no undo: what cannot be stored sends everyone back to their last save."""
        result: Deferred[bool] = Deferred()
        try:
            isDoomed = world and not self._shard.worldLoaded
            queue = partial(self._queue, residents, world, {}) if isDoomed else self.prepare(residents, world)
        except Exception as error:
            log.failure("Cannot save {whom}: {problem}", whom=list(residents) or "the world", problem=error)
            self._undo(residents, Reason.ERROR)
            if world and residents and self._world:
                self._install(self._world)
            result.callback(False)
        else:
            queue(result)
        return result

    def saveLast(self, resident: Resident) -> None:
        """Queue the save that gives a resident up. Failing a new snapshot, it repeats the last."""
        lease = resident._lease
        taken = [lease.latest]
        if resident.step in SAVABLE:
            callHook(self._snapshot, resident, then=taken.append)
        self.outbox.add({lease: taken[-1]._replace(release=True)})

    def autosave(self, resident: Resident) -> None:
        """Data that cannot be stored is the autosaver's to report. A hook's error drops the player."""
        if resident.step is not Stay.PLAYING:
            return
        try:
            self._saveChanges(resident._lease, self._snapshot(resident, resident._lease.latest.data))
        except PayloadError:
            raise
        except Exception:
            log.failure("Error in savePlayer({resident!r})", resident=resident)
            self._undo([resident], Reason.ERROR)

    def autosaveWorld(self) -> None:
        if self._world and self._shard.worldLoaded:
            self._saveChanges(self._world, SaveData.ofWorld(self._shard.saveWorld(), self._world.latest.data))

    def requestWorld(self) -> None:
        if not self._shard.worldLoaded:
            self._loadId = m.newId()
            self._shard._send(m.LoadWorldData(self._loadId))

    def worldReceived(self, message: m.WorldData) -> None:
        if message.id == self._loadId:
            self._install(WriteLease(None, message.epoch, latest=SaveData(None, bytes(message.data))))

    def _queue(
        self, residents: Sequence[Resident], world: bool, group: Group, result: Deferred[bool]
    ) -> None:
        if (world and not self._shard.worldLoaded) or any(each.step is Stay.GONE for each in residents):
            # One of them is going back to its last save, so the others go back too. It is no error.
            self._undo(residents, Reason.SAVE_REFUSED)
            result.callback(False)
        elif group:
            self.outbox.add(group, result)
        else:
            result.callback(True)

    def _saveChanges(self, lease: WriteLease, snapshot: SaveData) -> None:
        if snapshot != lease.latest:
            self.outbox.checkRoom({lease: snapshot})
            self.outbox.add({lease: snapshot})

    def _undo(self, residents: Sequence[Resident], reason: Reason) -> None:
        """Saving any of them later could store half of a trade, so all go back to their last save."""
        for resident in residents:
            self._shard._drop(resident, Why.of(reason))
            self._shard._abandon(resident.player, resident.epoch)

    def _install(self, world: WriteLease) -> None:
        shard = self._shard
        self._world, self.loadError, shard.worldLoaded = world, None, False
        try:
            shard.loadWorld(msgspec.json.decode(world.latest.data))
            shard.worldLoaded = True
        except Exception as error:
            # The world stays unloaded, so that its record is not overwritten with nothing.
            self.loadError = printable(f"{type(error).__name__}: {error}", MAX_PROBLEM_BYTES)
            log.failure("The world is not loaded, and its save is kept: {error}", error=self.loadError)
        shard._arrivals.decide()

    def _snapshot(self, resident: Resident, checked: bytes = b"") -> SaveData:
        loc, data = self._shard.savePlayer(resident)
        loc = checkLocation(loc)
        snapshot = SaveData.ofPlayer(loc, data, checked)
        resident.location = loc
        return snapshot

    def _refused(self, leases: list[WriteLease], reason: str) -> None:
        shard = self._shard
        names = [lease.player or "the world" for lease in leases]
        log.warn("Zeus refused a save of {names}: {reason}", names=", ".join(names), reason=reason)
        if self._world in leases and shard.worldLoaded:
            shard.worldLoaded = False
            self.requestWorld()
        for lease in leases:
            if lease.player is not None:
                resident = shard.residents.get(lease.player)
                if resident and resident._lease is lease:
                    shard._drop(resident, Why.of(Reason.SAVE_REFUSED))
                shard._abandon(lease.player, lease.epoch)
