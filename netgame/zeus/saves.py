"""Loading saved data for a shard, and deciding whether to store what it saves."""

from collections.abc import Callable
from dataclasses import InitVar, dataclass

from msgspec import Raw
from twisted.logger import Logger

from netgame.cluster import messages as m
from netgame.cluster.reasons import Reason
from netgame.services.messages import Extras, SharedSave
from netgame.services.records import SHARED, StoredRecord, joinKey, worldKey
from netgame.services.services import Services
from netgame.util.throttledlog import ThrottledLog
from netgame.zeus.links import PeerLink
from netgame.zeus.ownership import Ownership
from netgame.zeus.recordcache import RecordCache
from netgame.zeus.things import ThingOwnership
from netgame.zeus.transfer import Transfers

Entry = m.PlayerSave | m.WorldSave | m.ThingSave | SharedSave

_NO_EXTRAS = Extras()

log = Logger()


@dataclass
class SaveHandler:
    """Answers the shards' loads and saves. The Leader owns it."""

    _cache: RecordCache
    _transfers: Transfers
    _ownership: Ownership
    _things: ThingOwnership
    _services: Services
    seconds: InitVar[Callable[[], float]]

    def __post_init__(self, seconds: Callable[[], float]) -> None:
        #: A shard that returns may be refused thousands of things, and one line says it.
        self._thingLog = ThrottledLog(seconds, log, perSecond=0.1, burst=1)

    def save(self, link: PeerLink, save: m.SavePlayerData) -> None:
        entries: dict[str, Entry] = {entry.player: entry for entry in save.saves}
        if save.world is not None:
            entries[worldKey(link.name)] = save.world
        extras = save.extras or _NO_EXTRAS
        entries.update((joinKey(SHARED, entry.key), entry) for entry in extras.shared)
        mailboxes = self._services.mail.keysFor(extras.posts, self._removed(save), worldKey(link.name))
        keys = [*entries, *mailboxes]
        if all(map(self._cache.records.__contains__, keys)):
            self._save(link, save, entries)
        else:  # Meanwhile more mail may come for a thing that it removes.
            self._withRecords(link, keys, lambda: self.save(link, save))

    def loadPlayer(self, link: PeerLink, request: m.LoadPlayerData) -> None:
        record = self._cache.records.get(request.player)
        transfer = self._transfers.byPlayer.get(request.player)
        mayLoad = record and link.name in (record.owner, transfer and transfer.target)
        if record and mayLoad and not self._cache.isDamaged(record):
            link.send(m.PlayerData(request.id, record.key, Raw(record.data)))
        else:
            link.send(m.Error(m.LOAD_REFUSED, request.id))

    def loadWorld(self, link: PeerLink, request: m.LoadWorldData) -> None:
        def load() -> None:
            record = self._cache.records[worldKey(link.name)]
            if self._cache.isDamaged(record):
                link.send(m.Error("the world's stored data is damaged; see the log of Zeus", request.id))
                return
            record.beginEpoch()
            self._cache.touch(record)
            populate = link.holdsThings and self._things.mayPopulate(link.name)
            answer = m.WorldData(request.id, record.epoch, Raw(record.data), populate)
            self._cache.whenDurable(link.send, answer)

        self._withRecords(link, [worldKey(link.name)], load)

    def _save(self, link: PeerLink, save: m.SavePlayerData, entries: dict[str, Entry]) -> None:
        cache, shard, id = self._cache, link.name, save.id
        parts = [(cache.records[key], entry) for key, entry in entries.items()]
        parts += self._things.partsOf(shard, save)
        fresh = [(record, entry) for record, entry in parts if not _isRepeat(record, shard, entry)]
        current = [(record, entry) for record, entry in fresh if record.epoch == entry.epoch]
        extras, mail = save.extras or _NO_EXTRAS, self._services.mail
        if not parts and extras.posts and not self._things.isCurrent(shard, save.serial):
            cache.whenDurable(link.send, m.RejectSave(id, Reason.NOT_OWNER, unsure=True))
            return
        if not self._isFirstTime(shard, save, len(fresh), len(parts)):
            extras = _NO_EXTRAS
        if len(fresh) < len(parts):
            # A save is stored whole, so if one part is a repeat, so are those whose epochs have ended since.
            fresh = current
        for record, entry in fresh:
            if reason := self._refusal(record, shard, entry):
                warn = log.warn if entries else self._thingLog.warn
                warn("Refused {shard}'s save of {key}: {reason}", shard=shard, key=record.key, reason=reason)
                cache.whenDurable(link.send, m.RejectSave(id, reason, unsure=not current))
                return
        if extras.takes and not mail.holds(extras.takes, [record for record, _ in fresh]):
            log.error("Refused {shard}'s save, which takes mail that is not there", shard=shard)
            cache.whenDurable(link.send, m.RejectSave(id, Reason.OUT_OF_ORDER))
            return
        removed = [record for record, entry in fresh if isinstance(entry, m.ThingSave) and entry.isRemoval]
        mail.take(extras.takes)
        for record, entry in fresh:
            record.counter = entry.counter
            if isinstance(entry, m.ThingSave):
                self._things.store(record, entry)
                continue
            record.data = bytes(entry.data)
            cache.touch(record)
            if isinstance(entry, m.PlayerSave):
                record.loc = entry.loc
            elif isinstance(entry, m.WorldSave) and entry.populates:
                self._things.populated(shard)
        for record in removed:
            mail.returnAll(record, worldKey(shard))
        if extras.posts:
            mail.post(extras.posts, worldKey(shard))
        if save.serial and len(fresh) == len(parts):
            self._things.serialUsed(shard, save.serial)
        for record, entry in fresh:
            if isinstance(entry, m.PlayerSave) and entry.release:
                self._ownership.release(record)
            elif isinstance(entry, SharedSave):
                self._services.shared.release(record)
        cache.whenDurable(link.send, m.PlayerDataSaved(id))

    def _removed(self, save: m.SavePlayerData) -> list[StoredRecord]:
        return [*filter(None, (self._cache.things.get(each.thing) for each in save.things if each.isRemoval))]

    def _isFirstTime(self, shard: str, save: m.SavePlayerData, fresh: int, parts: int) -> bool:
        """Safety: a repeat must not post its mail again. One with no record is known by its serial number."""
        return fresh == parts if parts else self._things.isUnused(shard, save.serial)

    def _refusal(self, record: StoredRecord, shard: str, entry: Entry) -> Reason | None:
        if not _holdsEpoch(record, shard, entry):
            return Reason.NOT_OWNER
        if not _isNext(record, entry):
            return Reason.OUT_OF_ORDER
        if isinstance(entry, m.WorldSave) and entry.populates and self._things.isPopulated(shard):
            return Reason.NOT_OWNER
        transfer = self._transfers.byPlayer.get(record.key)
        if transfer and transfer.source is not None and isinstance(entry, m.PlayerSave) and not entry.release:
            return Reason.TRANSFER_IN_PROGRESS
        return None

    def _withRecords(self, link: PeerLink, keys: list[str], then: Callable[[], None]) -> None:
        """Call `then` with these records in memory, and before the link's next message."""
        if all(map(self._cache.records.__contains__, keys)):
            then()
            return
        resume = link.hold()

        def fetched() -> None:
            resume()
            # A newer link of this name may have sent the same again, and more.
            if link.isOpen:
                then()

        self._cache.fetch(keys, fetched)


def _isRepeat(record: StoredRecord, shard: str, entry: Entry) -> bool:
    """Whether this entry is stored already, and its acknowledgement was lost."""
    isStored = entry.epoch == record.epoch and 0 < entry.counter <= record.counter
    return isStored and record.owner in (shard, None)


def _holdsEpoch(record: StoredRecord, shard: str, entry: Entry) -> bool:
    """Safety: only the owner writes, and only in the epoch that the last commit began."""
    # A world's key names its shard, so it needs no owner.
    return record.epoch == entry.epoch > 0 and (record.owner == shard or isinstance(entry, m.WorldSave))


def _isNext(record: StoredRecord, entry: Entry) -> bool:
    """Safety: a save that follows a refused one may hold half of that one's trade."""
    return entry.counter == record.counter + 1
