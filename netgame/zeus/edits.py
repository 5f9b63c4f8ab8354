"""An operator's reading and repair of stored data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import msgspec
from twisted.logger import Logger

from netgame.cluster import messages as m
from netgame.cluster.config import Config
from netgame.cluster.reports import CHANGED, DAMAGED_DATA, NOT_NOW, RecordReport
from netgame.services.boards import problemWithScores
from netgame.services.mail import ReturnReason
from netgame.services.mailbox import lettersOf
from netgame.services.messages import Letter
from netgame.services.records import PLAYER, SHARED, THING, WORLD, StoredRecord, splitKey, worldKey
from netgame.services.services import Services
from netgame.services.shared import LeaseRequest
from netgame.util.payload import EMPTY
from netgame.util.text import printable
from netgame.zeus.links import LinkTable, PeerLink
from netgame.zeus.ownership import Ownership
from netgame.zeus.recordcache import RecordCache
from netgame.zeus.transfer import Phase, Transfers
from netgame.zeus.worlds import worldsIn

log = Logger()


@dataclass
class RecordEdits:
    """The Leader owns it. A record that a running shard has is edited there, and any other here."""

    _cache: RecordCache
    _links: LinkTable
    _transfers: Transfers
    _ownership: Ownership
    _services: Services
    _config: Callable[[], Config]

    def show(self, link: PeerLink, request: m.ShowRecord) -> None:
        def show(record: StoredRecord) -> None:
            data = msgspec.Raw(record.data)
            report = RecordReport(record.key, record.owner, data, lettersOf(record) or [])  # type: ignore[arg-type]
            self._cache.whenDurable(link.send, m.Reply(request.id, report))

        self._withRecord(link, request, show)

    def edit(self, link: PeerLink, request: m.EditRecord) -> None:
        def leased(records: list[StoredRecord]) -> None:
            self._cache.fetch([request.key], lambda: unlease(self._cache.records[request.key]))

        def unlease(record: StoredRecord) -> None:
            self._replace(link, request, record)
            self._services.shared.release(record)

        def refused(why: str) -> None:
            link.send(m.Error("a shard has held the record for too long; try again", request.id))

        def edit(record: StoredRecord) -> None:
            kind, name = splitKey(record.key)
            owner = name if kind == WORLD else record.owner
            if kind == PLAYER and (problem := problemWithScores(bytes(request.after))):
                link.send(m.Error(printable(problem, m.MAX_TEXT_BYTES), request.id))
            elif kind == SHARED:
                self._services.shared.acquire(LeaseRequest(link.name, [record.key], leased, refused))
            elif owner in self._links.servers:
                log.info("Asking {owner} to edit {key}", owner=owner, key=record.key)
                self._links.sendWhenDurable(owner, request)  # The shard replies, once it has saved.
            elif (login := self._transfers.byPlayer.get(record.key)) and login.phase is Phase.LOADING:
                # Safety: the target may have the old data, and would save that in the commit's new epoch.
                link.send(m.Error(NOT_NOW, request.id))
            elif self._replace(link, request, record):
                record.beginEpoch()  # Safety: a shard that is only cut off cannot save over it.
                if kind == PLAYER and record.owner is not None:
                    self._ownership.release(record)

        self._withRecord(link, request, edit)

    def delete(self, link: PeerLink, request: m.DeletePlayer) -> None:
        def delete(record: StoredRecord) -> None:
            if self._links.isOnline(record):
                link.send(m.Error(f"{record.name} is online; kick or ban them first", request.id))
                return
            log.info("Deleting the player {key}", key=record.key)
            record.beginEpoch()  # Safety: a shard that is only cut off cannot save them again.
            self._cache.deletePlayer(record)
            self._services.mail.returnAll(record, self._fallback)
            self._cache.whenDurable(link.send, m.Reply(request.id, None))

        self._withRecord(link, request, partial(self._withSenders, delete), mayBeDamaged=True)

    def settleMail(self, link: PeerLink, request: m.SettleMail) -> None:
        def settle(record: StoredRecord) -> None:
            kept, mail = _failedLetters(record), self._services.mail
            if request.action == "retry":
                mail.announce(record)
            else:
                line = "Kept mail of {key}: {action} {kept!r}"
                log.info(line, key=record.key, action=request.action, kept=msgspec.json.encode(kept))
                mail.take([(record.key, each.number) for each in kept])
                if request.action == "return":
                    mail.sendBack(kept, self._fallback, ReturnReason.REFUSED)
            self._cache.whenDurable(link.send, m.Reply(request.id, len(kept)))

        self._withRecord(link, request, partial(self._withSenders, settle))

    def listMail(self, link: PeerLink, request: m.ListFailedMail) -> None:
        def reply(records: list[StoredRecord]) -> None:
            kept = {each.key: letters for each in records if (letters := _failedLetters(each))}
            link.send(m.Reply(request.id, kept))

        found = self._cache.store.withFailedMail()
        found.addCallbacks(reply, lambda failure: link.send(m.Error(failure.getErrorMessage(), request.id)))

    def returnStrandedMail(self) -> None:
        """What waits for the world of a shard that is no longer configured goes to one that is."""

        def returnAll() -> None:
            for world in stranded():
                self._services.mail.returnAll(world, self._fallback)
                self._cache.touch(world)

        def stranded() -> list[StoredRecord]:
            worlds = worldsIn(self._cache.worlds.values())
            return [each for name, each in worlds.items() if each.mail and name not in self._config().shards]

        if worlds := stranded():
            self._cache.fetch(self._services.mail.keysFor((), worlds, self._fallback), returnAll)

    @property
    def _fallback(self) -> str:
        return worldKey(next(iter(self._config().shards)))

    def _withSenders(self, then: Callable[[StoredRecord], None], record: StoredRecord) -> None:
        """Call `then` once the record's letters could be returned."""
        keys = self._services.mail.keysFor((), [record], self._fallback)
        if record.kind != THING:  # Every thing is in memory, and is never fetched.
            keys.append(record.key)
        if all(map(self._cache.get, keys)):
            then(self._cache.get(record.key) or StoredRecord(record.key))
        else:
            self._cache.fetch(keys, lambda: self._withSenders(then, self._cache.get(record.key) or record))

    def _replace(self, link: PeerLink, request: m.EditRecord, record: StoredRecord) -> bool:
        if msgspec.json.decode(record.data) != msgspec.json.decode(request.before):
            link.send(m.Error(CHANGED, request.id))
            return False
        log.info("Editing {key}", key=record.key)
        if record.kind == THING:
            self._cache.setThingData(record, bytes(request.after))
        else:
            record.data = bytes(request.after)
            self._cache.touch(record)
        self._cache.whenDurable(link.send, m.Reply(request.id, None))
        return True

    def _withRecord(
        self,
        link: PeerLink,
        request: m.ShowRecord | m.EditRecord | m.DeletePlayer | m.SettleMail,
        then: Callable[[StoredRecord], None],
        mayBeDamaged: bool = False,
    ) -> None:
        def fetched() -> None:
            record = self._cache.get(request.key)
            isUnused = record and record.data == EMPTY and not record.epoch
            if record is None or (kind == PLAYER and record.isBlank) or (kind == WORLD and isUnused):
                link.send(m.Error(f"there is no record {request.key!r}", request.id))
            elif not mayBeDamaged and self._cache.isDamaged(record):
                link.send(m.Error(DAMAGED_DATA.format(key=record.key), request.id))
            else:
                then(record)

        kind = splitKey(request.key)[0]
        self._cache.fetch([] if kind == THING else [request.key], fetched)


def _failedLetters(record: StoredRecord) -> list[Letter]:
    return [each for each in lettersOf(record) or () if each.error is not None]
