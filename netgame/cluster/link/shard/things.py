"""The saved things that a shard holds for Zeus."""

from typing import Protocol

from twisted.internet.defer import Deferred

from netgame.cluster import messages as m
from netgame.cluster.link.shard.leases import Group, ThingLease
from netgame.cluster.link.shard.outbox import Outbox
from netgame.util.payload import REMOVED, SaveData


class ThingHolder(Protocol):
    """The world that the things are in."""

    def granted(self, lease: ThingLease, source: str | None) -> None:
        """A thing is ours, as `lease.latest`. `source` is the shard that sent it, if one did."""

    def lost(self, id: int) -> None:
        """Nothing more of it can be saved. If the store has it, some shard will be granted that."""

    def finish(self) -> None:
        """Queue the last saves."""


class ThingLeases:
    """The leases of a shard's saved things. The Saver owns it."""

    def __init__(self, send: m.Send, outbox: Outbox) -> None:
        self.byId: dict[int, ThingLease] = {}
        #: Set it before the first link. With none, the shard asks Zeus for no things.
        self.holder: ThingHolder | None = None
        #: Set it too, for a shard that posts mail, whose saves need serial numbers.
        self.postsMail = False
        #: From each new link until the shard has all that the store gives it.
        self.isSyncing = False
        self._send, self._outbox = send, outbox

    @property
    def hasRoom(self) -> bool:
        """Whether this is a good time for a save that can wait."""
        return self._outbox.hasRoom and not self.isSyncing

    def add(self, id: int) -> ThingLease:
        """For a thing that the shard has made. Its first save makes the record."""
        lease = self.byId[id] = ThingLease(None, epoch=1, thing=id)
        return lease

    def isLost(self, lease: ThingLease) -> bool:
        return self.byId.get(lease.thing) is not lease and lease.latest.data != REMOVED

    def queuing(self, group: Group) -> Group:
        """A save that is about to be queued, less the things whose removal has been."""
        for lease, save in list(group.items()):
            if isinstance(lease, ThingLease):
                if lease.latest.data == REMOVED:
                    del group[lease]
                elif save.release or save.data == REMOVED:
                    del self.byId[lease.thing]
        return group

    def save(self, group: Group, result: Deferred[bool] | None = None) -> None:
        if group := self.queuing(group):
            self._outbox.add(group, result)

    def rollBack(self, lease: ThingLease) -> None:
        self._drop(lease.thing, lease.epoch)
        self._outbox.abandonThing(lease)

    def sync(self) -> None:
        """Call it on each link, after the saves that are sent again."""
        if self.holder or self.postsMail:
            self.isSyncing = True
            unsent = [each for each in self._outbox.unsent() if isinstance(each, ThingLease)]
            known = (each for each in (*unsent, *self.byId.values()) if each.epoch > 1 or each.counter)
            held = {each.thing: each.epoch for each in known}
            self._send(m.SyncThings(held, self._outbox.serial.epoch, takesThings=bool(self.holder)))

    def finish(self) -> None:
        holder, self.holder = self.holder, None
        if holder:
            holder.finish()

    def messageReceived(self, message: m.GrantThings | m.EvictThings | m.ThingsSynced) -> None:
        match message:
            case m.GrantThings() if self.holder:
                # Before the work, so that Zeus stores the next page meanwhile.
                if message.more:
                    self._send(m.MoreThings())
                for grant in message.things:
                    self._take(grant, self.holder)
            case m.EvictThings():
                for id, epoch in message.things.items():
                    self._drop(id, epoch)
            case m.ThingsSynced():
                self._outbox.serial.epoch, self.isSyncing = message.epoch, False

    def _take(self, grant: m.ThingGrant, holder: ThingHolder) -> None:
        if older := self.byId.get(grant.thing):
            self._drop(older.thing, older.epoch)
        stored = SaveData(grant.loc, bytes(grant.data))
        lease = self.byId[grant.thing] = ThingLease(None, grant.epoch, latest=stored, thing=grant.thing)
        holder.granted(lease, grant.source)

    def _drop(self, id: int, epoch: int) -> None:
        if (lease := self.byId.get(id)) and lease.epoch == epoch:
            del self.byId[id]
            if self.holder:
                self.holder.lost(id)
