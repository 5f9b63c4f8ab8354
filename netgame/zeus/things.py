"""Which shard owns each saved thing.

A thing has no client to wait for, so its transfer is one write: the source's last save, and a new epoch with
the target. A shard knows of an epoch only from its grant, which carries the data as it was stored.
"""

from collections import defaultdict
from collections.abc import Callable

import msgspec
from msgspec import Raw

from netgame.cluster import messages as m
from netgame.cluster.config import Config
from netgame.services.records import StoredRecord, thingKey
from netgame.zeus.links import LinkTable, PeerLink
from netgame.zeus.recordcache import RecordCache
from netgame.zeus.worlds import isLoose


class ThingSettings(msgspec.Struct):
    """What must outlast the things themselves. ThingOwnership owns it; it is stored among the settings."""

    #: By shard: the last save in which it made things.
    serials: dict[str, m.Serial] = {}
    #: The names of the worlds that have had their first things.
    populated: list[str] = []


class ThingOwnership:
    """Makes every change of a saved thing's record. The Leader owns it."""

    def __init__(
        self,
        settings: ThingSettings,
        cache: RecordCache,
        links: LinkTable,
        config: Callable[[], Config],
        storeSettings: Callable[[], None],
    ) -> None:
        self._settings, self._cache, self._links = settings, cache, links
        self._config, self._storeSettings = config, storeSettings
        #: Its owner sets it.
        self.granted: Callable[[StoredRecord], None] = lambda record: None
        #: By owner, and then by id. None has those that `netgame store drop` has left to their place.
        self.byOwner: defaultdict[str | None, dict[int, StoredRecord]] = defaultdict(dict)
        for id in sorted(cache.things):
            self.byOwner[cache.things[id].owner][id] = cache.things[id]

    # Saves

    def partsOf(self, shard: str, save: m.SavePlayerData) -> list[tuple[StoredRecord, m.ThingSave]]:
        """Each of a save's things, with the record to judge it by. A blank one accepts nothing."""
        isFirstTime = self.isUnused(shard, save.serial)

        def recordFor(entry: m.ThingSave) -> StoredRecord:
            key, record = thingKey(entry.thing), self._cache.things.get(entry.thing)
            if entry.isNew and isFirstTime:
                return StoredRecord(key) if record else StoredRecord(key, owner=shard, epoch=1)
            return record or StoredRecord(key)

        return [(recordFor(entry), entry) for entry in save.things]

    def store(self, record: StoredRecord, entry: m.ThingSave) -> None:
        id, record.loc = entry.thing, entry.loc
        self._cache.things[id] = self.byOwner[record.owner][id] = record
        self._cache.setThingData(record, bytes(entry.data))
        if entry.isRemoval:
            del self._cache.things[id], self.byOwner[record.owner][id]
        elif entry.release:
            self._pass(id, entry.to)

    def abandon(self, link: PeerLink, message: m.AbandonThing) -> None:
        record = self._cache.things.get(message.thing)
        if record and (record.owner, record.epoch) == (link.name, message.epoch):
            self._pass(message.thing, None)

    # Serial numbers

    def isCurrent(self, shard: str, serial: m.Serial | None) -> bool:
        """Whether it is of the shard's latest process, so that `isUnused` can tell a repeat."""
        return bool(serial and (last := self._settings.serials.get(shard)) and serial.epoch == last.epoch)

    def isUnused(self, shard: str, serial: m.Serial | None) -> bool:
        """Safety: a removed thing leaves no record, so repeating the save that made it would revive it."""
        if serial is None or not self.isCurrent(shard, serial):
            return False
        return serial.counter > self._settings.serials[shard].counter

    def serialUsed(self, shard: str, serial: m.Serial) -> None:
        if self.isUnused(shard, serial):
            self._settings.serials[shard] = serial
            self._storeSettings()

    def serialEpoch(self, shard: str, claimed: int) -> int:
        """The epoch for a shard's serial numbers: a new one, unless it has the latest."""
        epoch = self._settings.serials.get(shard, m.Serial()).epoch
        if not 0 < claimed == epoch:
            self._settings.serials[shard] = m.Serial(epoch + 1)
            self._storeSettings()
        return self._settings.serials[shard].epoch

    # Owners

    def grant(self, id: int, shard: str, source: str | None = None) -> m.ThingGrant:
        """Begin a thing's next epoch. Send the result only when that is durable."""
        record = self._cache.things[id]
        self._setOwner(id, shard)
        self.granted(record)
        return m.ThingGrant(id, record.epoch, Raw(record.data), record.loc, source)

    def applyConfig(self, worldMoves: dict[str, str]) -> None:
        config, populated = self._config(), self._settings.populated
        for old, new in worldMoves.items():
            for id in [id for id, record in self.byOwner[old].items() if isLoose(record, config)]:
                self._setOwner(id, new)
        # A world that has been renamed is known by its things, and is not populated again.
        if gone := set(populated) - config.worlds.keys():
            for name in config.shards:
                if any(each.loc and each.loc.world in gone for each in self.byOwner[name].values()):
                    self.populated(name)

    def _pass(self, id: int, to: str | None) -> None:
        source = str(self._cache.things[id].owner)
        target = to if to and self._holdsThings(to) else source
        # A shard that has yet to ask for its things gets this one among them.
        if self._holdsThings(target):
            self._links.sendWhenDurable(
                target, m.GrantThings([self.grant(id, target, source if to else None)])
            )

    def _holdsThings(self, shard: str) -> bool:
        return shard in self._links.servers and self._links.servers[shard].holdsThings

    def _setOwner(self, id: int, shard: str) -> None:
        record = self._cache.things[id]
        del self.byOwner[record.owner][id]
        record.owner, self.byOwner[shard][id] = shard, record
        record.beginEpoch()
        self._cache.touch(record)

    # The first things of a world

    def isPopulated(self, shard: str) -> bool:
        return self._worldOf(shard) in self._settings.populated

    def mayPopulate(self, shard: str) -> bool:
        world = self._worldOf(shard)
        first = next(name for name in self._config().shards if self._worldOf(name) == world)
        return bool(world) and shard == first and not self.isPopulated(shard)

    def populated(self, shard: str) -> None:
        if not self.isPopulated(shard):
            self._settings.populated.append(self._worldOf(shard))
            self._storeSettings()

    def _worldOf(self, shard: str) -> str:
        return self._config().shards[shard].region.world
