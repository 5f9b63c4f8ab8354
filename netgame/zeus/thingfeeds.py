"""Granting saved things in pages: to a shard that lacks its own, and to one that stands in for another."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from twisted.logger import Logger

from netgame.cluster import messages as m
from netgame.cluster.config import Config
from netgame.services.records import StoredRecord
from netgame.zeus.links import LinkTable, PeerLink
from netgame.zeus.recordcache import RecordCache
from netgame.zeus.things import ThingOwnership
from netgame.zeus.transfer import Transfer

#: A page ends when this many things have been looked at, or at this much data.
PAGE_THINGS, PAGE_BYTES = 1000, 1024 * 1024
#: An offline shard that has no players keeps its things for this long.
AWAY_SECONDS = 5.0

log = Logger()


@dataclass
class _Feed:
    """What one link of a shard may still be granted. ThingFeeds owns it."""

    link: PeerLink
    #: Sent once there is nothing more to grant, the first time.
    synced: m.ThingsSynced | None
    #: Its own things that it does not hold: each id, and the epoch that it had then.
    own: deque[tuple[int, int]]
    #: The ids of the things of absent shards, some of which may be for this one.
    strays: deque[int] = field(default_factory=deque)
    isAwaitingShard: bool = False
    #: How many strays it has been granted since that was last logged.
    adopted: int = 0


class ThingFeeds:
    """Keeps each shard's things in step with the store, and finds shards for strays. The Leader owns it."""

    def __init__(
        self,
        things: ThingOwnership,
        cache: RecordCache,
        links: LinkTable,
        config: Callable[[], Config],
        seconds: Callable[[], float],
    ) -> None:
        self._things, self._cache, self._links = things, cache, links
        self._config, self._seconds = config, seconds
        self._feeds: dict[str, _Feed] = {}
        self._offlineSince: dict[str, float] = {}
        self._away = links.away

    def sync(self, link: PeerLink, sync: m.SyncThings) -> None:
        name, held = link.name, sync.held
        if not sync.takesThings:
            self._links.sendWhenDurable(name, m.ThingsSynced(self._things.serialEpoch(name, sync.epoch)))
            return
        owned = {id: record.epoch for id, record in self._things.byOwner[name].items()}
        if lost := {id: epoch for id, epoch in held.items() if owned.get(id) != epoch}:
            self._links.sendWhenDurable(name, m.EvictThings(lost))
        lacking = deque(sorted((id, epoch) for id, epoch in owned.items() if held.get(id) != epoch))
        self._feeds[name] = _Feed(link, m.ThingsSynced(self._things.serialEpoch(name, sync.epoch)), lacking)
        link.holdsThings = True
        self._links.sendSettings()
        self._lookForStrays(self._feeds[name])

    def more(self, link: PeerLink, request: m.MoreThings) -> None:
        if feed := self._feeds.get(link.name):
            self._sendPage(feed)

    def linkMade(self, link: PeerLink) -> None:
        self._offlineSince.pop(link.name, None)
        if link.name in self._away:
            self._away.remove(link.name)
            self._links.sendSettings()

    def linkLost(self, link: PeerLink) -> None:
        if self._feeds.pop(link.name, None):
            self._offlineSince[link.name] = self._seconds()
            self._links.sendSettings()

    def lookAgain(self) -> None:
        """A stray may have a new home."""
        for feed in self._feeds.values():
            self._lookForStrays(feed)

    def playerPlaced(self, transfer: Transfer) -> None:
        """One who goes to a spare needs the things of the shards that it stands in for."""
        if not transfer.room:
            shards = self._config().shardsAt(transfer.destination)
            if transfer.target in shards:
                self._giveUpOn(shards[: shards.index(transfer.target)])

    def heartbeat(self) -> None:
        """A shard that still has players has probably only lost its link, and is trading its things."""
        now, since = self._seconds(), self._offlineSince
        offline = self._config().shards.keys() - self._links.servers.keys() - self._away
        if overdue := [name for name in offline if now >= since.setdefault(name, now) + AWAY_SECONDS]:
            busy = {record.owner for record in self._cache.records.values() if record.login is not None}
            self._giveUpOn([name for name in overdue if name not in busy])

    def _giveUpOn(self, shards: list[str]) -> None:
        if gone := {name for name in shards if not self._links.mayAnswer(name)} - self._away:
            self._away |= gone
            self._links.sendSettings()
            self.lookAgain()

    def _isAbsent(self, shard: str | None) -> bool:
        return shard in self._away or shard not in self._config().shards

    def _isDue(self, shard: str, thing: StoredRecord, epoch: int | None) -> bool:
        """`epoch` is None for a stray. Either kind may have been granted since it was listed."""
        if epoch is not None:
            return thing.epoch == epoch
        if thing.loc is None or not self._isAbsent(thing.owner):
            return False
        shards = (name for name in self._config().shardsAt(thing.loc) if name not in self._links.draining)
        return shard == next((name for name in shards if not self._isAbsent(name)), None)

    def _lookForStrays(self, feed: _Feed) -> None:
        feed.strays.clear()
        for owner, things in self._things.byOwner.items():
            if self._isAbsent(owner):
                feed.strays += things
        if not feed.isAwaitingShard:
            self._sendPage(feed)

    def _sendPage(self, feed: _Feed) -> None:
        name, stored = feed.link.name, self._cache.things
        grants: list[m.ThingGrant] = []
        size = 0
        for _ in range(min(PAGE_THINGS, len(feed.own) + len(feed.strays))):
            id, epoch = feed.own.popleft() if feed.own else (feed.strays.popleft(), None)
            if (
                (thing := stored.get(id))
                and self._isDue(name, thing, epoch)
                and not self._cache.isDamaged(thing)
            ):
                grants.append(self._things.grant(id, name))
                feed.adopted += epoch is None
                if (size := size + len(thing.data)) >= PAGE_BYTES:
                    break
        feed.isAwaitingShard = bool(feed.own or feed.strays)
        if grants or feed.isAwaitingShard:
            self._links.sendWhenDurable(name, m.GrantThings(grants, feed.isAwaitingShard))
        if feed.adopted and not feed.isAwaitingShard:
            log.info("{name} takes saved things from absent shards: {count}", name=name, count=feed.adopted)
            feed.adopted = 0
        if feed.synced and not feed.isAwaitingShard:
            self._links.sendWhenDurable(name, feed.synced)
            feed.synced = None
