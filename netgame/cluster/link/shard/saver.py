"""What a shard saves, and what it undoes when a save cannot be made."""

from collections.abc import Callable, Sequence
from functools import partial
from weakref import WeakValueDictionary

import msgspec
from twisted.internet.defer import Deferred
from twisted.logger import Logger

from netgame.cluster import messages as m
from netgame.cluster.link.shard.hooks import ShardHooks
from netgame.cluster.link.shard.leases import (
    ExtrasLease,
    Group,
    SaveChain,
    SenderLease,
    ThingLease,
    WorldLease,
    WriteLease,
)
from netgame.cluster.link.shard.outbox import Outbox
from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.link.shard.table import PlayerSlot, ResidentTable, SlotState
from netgame.cluster.link.shard.things import ThingLeases
from netgame.cluster.reasons import Reason, Why
from netgame.services.messages import Extras
from netgame.util.autosave import MAX_PROBLEM_BYTES
from netgame.util.hooks import callHook
from netgame.util.payload import PayloadError, SaveData, checkLocation
from netgame.util.text import printable
from netgame.util.throttledlog import ThrottledLog

#: In the other states Zeus takes no new data: the target may have loaded the old.
SAVABLE = (SlotState.PLAYING, SlotState.SAVING)
MAX_NAMED = 8

log = Logger()


class Saver:
    """Takes snapshots of a shard's residents and world, and queues them. The ShardRole owns it."""

    def __init__(self, hooks: ShardHooks, send: m.Send, table: ResidentTable) -> None:
        self.outbox = Outbox(hooks.reactor.seconds, hooks.saveDurations, self._refused)
        self.things = ThingLeases(send, self.outbox)
        self._hooks, self._send, self._table, self._autosaver = hooks, send, table, hooks.autosaver
        self._ids = hooks.ids
        #: Why `loadWorld` failed, if it did.
        self.loadError: str | None = None
        self._world: WorldLease | None = None
        self._loadId: str | None = None
        self._mayPopulate = False
        self._senders: WeakValueDictionary[str, SenderLease] = WeakValueDictionary()
        #: After a failover thousands of things may be refused, and one line says it.
        self._thingLog = ThrottledLog(hooks.reactor.seconds, log, perSecond=0.1, burst=1)

    def add(self, slot: PlayerSlot) -> None:
        """Put a player in the table, and autosave them until they are dropped."""
        self._table.add(slot)
        self._autosaver.add(slot.resident, slot.resident.name, partial(self._autosave, slot))

    def prepare(
        self,
        residents: Sequence[Resident],
        world: bool,
        chain: SaveChain | None = None,
        things: Group | None = None,
        extras: Extras | None = None,
    ) -> Callable[[Deferred[bool]], None]:
        """Take the snapshots, or raise. The result queues them, with a Deferred for the outcome."""
        group: Group = dict(things or {})
        for resident in residents:
            slot = self._table.find(resident)
            if slot is None:
                raise PayloadError(f"{resident.name} is not on this shard")
            if slot.state in SAVABLE:
                group[slot.lease] = self._snapshot(resident)
            elif self._snapshot(resident).data != resident.lastSave.data:
                raise PayloadError(f"the data of {resident.name} changed while they were frozen")
        if world and self._world and not self.loadError:
            group[self._world] = SaveData.ofWorld(self._hooks.saveWorld())
        if extras:
            group[ExtrasLease(None)] = SaveData(None, msgspec.json.encode(extras))
            for letter in extras.posts:
                group[self._senders.setdefault(letter.sender, SenderLease(None))] = SaveData()
        if chain and group:
            group[chain] = SaveData()
        self.outbox.checkRoom(group)
        return partial(self._queue, residents, world, group)

    def save(self, residents: Sequence[Resident], world: bool) -> Deferred[bool]:
        """For a server with no undo: what cannot be stored sends everyone back to their last save."""
        result: Deferred[bool] = Deferred()
        try:
            isDoomed = world and not self._hooks.worldLoaded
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

    def release(self, resident: Resident, why: Why) -> None:
        """Queue the save that gives a player up, and drop them. Failing a new snapshot, repeat the last."""
        if slot := self._table.find(resident):
            last = resident.lastSave
            taken = callHook(self._snapshot, resident) if slot.state in SAVABLE else None
            self.outbox.add({slot.lease: (taken or last)._replace(release=True)})
            self._table.drop(resident, why)

    def guard(self, resident: Resident, hook: Callable[..., object], *args: object) -> None:
        """Call a hook, and release the player if it raises."""
        callHook(hook, *args, failed=lambda: self.release(resident, Why.of(Reason.ERROR)))

    def autosaveWorld(self) -> None:
        if self._world and self._hooks.worldLoaded:
            self._saveChanges(self._world, SaveData.ofWorld(self._hooks.saveWorld(), self._world.latest.data))

    def claimPopulation(self) -> bool:
        """While the world loads: whether its first save is to populate it, as the caller then must."""
        assert self._world
        self._world.populates, self._mayPopulate = self._mayPopulate, False
        return self._world.populates

    def requestWorld(self) -> None:
        if not (self._hooks.worldLoaded or self.things.isSyncing):
            self._loadId = m.newId()
            self._ids.whenStocked(partial(self._send, m.LoadWorldData(self._loadId)))

    def worldReceived(self, message: m.WorldData) -> None:
        if message.id == self._loadId:
            self._mayPopulate = message.populate
            self._install(WorldLease(None, message.epoch, latest=SaveData(None, bytes(message.data))))

    def _queue(
        self, residents: Sequence[Resident], world: bool, group: Group, result: Deferred[bool]
    ) -> None:
        chains = [each for each in group if isinstance(each, SaveChain)]
        isDoomed = (world and not self._hooks.worldLoaded) or any(each.isBroken for each in chains)
        things = [each for each in group if isinstance(each, ThingLease)]
        if isDoomed or not all(map(self._table.find, residents)) or any(map(self.things.isLost, things)):
            # One of them is going back to its last save, so the others go back too. It is no error.
            for chain in chains:
                chain.breakOff()
            for thing in things:
                self.things.rollBack(thing)
            self._undo(residents, Reason.SAVE_REFUSED)
            result.callback(False)
        elif group := self.things.queuing(group):
            self.outbox.add(group, result)
        else:
            result.callback(True)

    def _autosave(self, slot: PlayerSlot) -> None:
        """Data that cannot be stored is the autosaver's to report. A hook's error drops the player."""
        resident = slot.resident
        try:
            if slot.state is SlotState.PLAYING:
                self._saveChanges(slot.lease, self._snapshot(resident, resident.lastSave.data))
        except PayloadError:
            raise
        except Exception:
            log.failure("Error in savePlayer({resident!r})", resident=resident)
            self._undo([resident], Reason.ERROR)

    def _saveChanges(self, lease: WriteLease, snapshot: SaveData) -> None:
        if snapshot != lease.latest:
            self.outbox.checkRoom({lease: snapshot})
            self.outbox.add({lease: snapshot})

    def _undo(self, residents: Sequence[Resident], reason: Reason) -> None:
        """Saving any of them later could store half of a trade, so all go back to their last save."""
        for resident in residents:
            self._table.drop(resident, Why.of(reason))
            self.outbox.abandon(resident.player, resident.epoch)

    def _install(self, world: WorldLease) -> None:
        self._world, self.loadError, self._hooks.worldLoaded = world, None, False
        try:
            self._hooks.loadWorld(msgspec.json.decode(world.latest.data))
            self._hooks.worldLoaded = True
        except Exception as error:
            # The world stays unloaded, so that its record is not overwritten with nothing.
            self.loadError = printable(f"{type(error).__name__}: {error}", MAX_PROBLEM_BYTES)
            log.failure("The world is not loaded, and its save is kept: {error}", error=self.loadError)

    def _snapshot(self, resident: Resident, checked: bytes = b"") -> SaveData:
        loc, data = self._hooks.savePlayer(resident)
        loc = checkLocation(loc)
        snapshot = SaveData.ofPlayer(loc, data, checked)
        resident.location = loc
        return snapshot

    def _refused(self, leases: list[WriteLease], reason: str) -> None:
        names = ", ".join(map(_nameOf, leases[:MAX_NAMED])) + ", ..." * (len(leases) > MAX_NAMED)
        areThings = all(isinstance(each, ThingLease) for each in leases)
        warn = self._thingLog.warn if areThings else log.warn
        warn("Zeus refused a save of {names}: {reason}", names=names, reason=reason)
        # First, so that they are back before the world starts again.
        for lease in leases:
            if isinstance(lease, ThingLease):
                self.things.rollBack(lease)
        if self._world in leases and self._hooks.worldLoaded:
            self._hooks.worldLoaded = False
            self.requestWorld()
        for lease in leases:
            if isinstance(lease, SaveChain):
                lease.breakOff()
            elif lease.player is not None:
                slot = self._table.slots.get(lease.player)
                if slot and slot.lease is lease:
                    self._table.drop(slot.resident, Why.of(Reason.SAVE_REFUSED))
                self.outbox.abandon(lease.player, lease.epoch)


def _nameOf(lease: WriteLease) -> str:
    if isinstance(lease, ExtrasLease | SenderLease):
        return "mail or a shared record"
    if isinstance(lease, SaveChain):
        return "a room"
    return f"thing {lease.thing}" if isinstance(lease, ThingLease) else lease.player or "the world"
