"""Which login holds each player: the newest wins, and an older one can never come back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from netgame.cluster import messages as m
from netgame.cluster.config import Config
from netgame.cluster.reasons import Reason
from netgame.lobby.codes import MENU
from netgame.services.records import StoredRecord
from netgame.util.text import printable
from netgame.zeus.links import LinkTable, PeerLink
from netgame.zeus.ownership import Ownership
from netgame.zeus.recordcache import RecordCache
from netgame.zeus.transfer import Phase, Transfer, Transfers

MAX_OPEN_TRANSFERS = 10_000
#: A proxy gives up on a player 60 s after losing their shard, which may take it 12 s to notice.
ORPHAN_SECONDS = 75.0
GUEST_CLASH = "That identity belongs to another player."
DAMAGED = "Your saved data cannot be read. Please tell the operator."


@dataclass
class Logins:
    """Begins and ends the logins that proxies ask for. The Leader owns it."""

    _cache: RecordCache
    _links: LinkTable
    _transfers: Transfers
    _ownership: Ownership
    _config: Callable[[], Config]
    _seconds: Callable[[], float]
    _ended: Callable[[str], None]
    _orphanedAt: dict[str, float] = field(default_factory=dict)
    #: Logins that have not passed vetting, by player, oldest first.
    _vetting: dict[str, list[Transfer]] = field(default_factory=dict)

    def login(self, link: PeerLink, request: m.PlayerLogin) -> None:
        if request.id in self._transfers.byId:
            return
        if len(self._transfers.byId) >= MAX_OPEN_TRANSFERS:
            link.send(m.RejectLogin(request.id, Reason.TARGET_REJECT))
            return
        who = request.player, printable(request.name, m.MAX_NAME_BYTES), request.guest
        spawn, now = self._config().spawn, self._seconds()
        login = Transfer(request.id, *who, None, link.name, spawn, now, request.continues, request.client)
        login.room = MENU if request.menu else None
        self._transfers.open(login)
        self._vetting.setdefault(login.player, []).append(login)
        fetch = partial(self._cache.fetch, [login.player], lambda: self._vetted(login, request.epoch))
        if login.continues is None:
            self._transfers.vet(login, link.vetoLogin, fetch)
        else:
            fetch()

    def logout(self, link: PeerLink, message: m.PlayerLogout) -> None:
        login = self._transfers.byId.get(message.login)
        if login and login.source is None and login.requester == link.name:
            self._transfers.abort(login, Reason.PLAYER_LOGOFF)
        record = self._cache.records.get(message.player)
        if record and record.proxy == link.name and _isCurrent(record, message.login, message.continues):
            self.end(record)

    def end(self, record: StoredRecord, reason: Reason = Reason.RELEASED, text: str | None = None) -> None:
        """End the current login, and have the owner make its last save."""
        proxy, first = record.proxy, record.continues
        record.login = record.continues = record.proxy = None
        self._cache.touch(record)
        isQuiet = reason is Reason.RELEASED
        if first is not None and not isQuiet:
            self._links.sendWhenDurable(proxy, m.RejectLogin(first, reason, text))
        mayHold = reason in (Reason.RELEASED, Reason.REPLACED)
        self._links.sendWhenDurable(record.owner, m.ReleasePlayer(record.key, reason, text, mayHold))
        self._ended(record.key)
        if transfer := self._transfers.byPlayer.get(record.key):
            if transfer.source is None and not isQuiet:
                self._transfers.abort(transfer, reason, text)
            else:
                self._transfers.abort(transfer, Reason.PLAYER_LOGOFF)

    def sync(self, link: PeerLink, sync: m.SyncProxy) -> None:
        """Correct a proxy that has reconnected, and end the logins that it no longer has."""
        kept = set()
        for each in sync.sessions:
            record = self._cache.records.get(each.player)
            if record and record.proxy == link.name and _isCurrent(record, each.login, each.continues):
                kept.add(record.key)
            else:
                self._links.sendWhenDurable(link.name, m.RejectLogin(each.continues, Reason.REPLACED))
        for record in list(self._cache.records.values()):
            if record.proxy == link.name and record.key not in kept:
                self.end(record)

    def aborted(self, login: Transfer) -> None:
        self._leaveVetting(login)
        record = self._cache.records.get(login.player)
        if record and record.login == login.id and login.continues is None:
            self.end(record)

    def expireOrphans(self) -> None:
        """End the logins of players who have had neither a shard nor a reachable proxy for too long."""
        now = self._seconds()
        self._orphanedAt = {
            key: self._orphanedAt.get(key, now)
            for key, record in self._cache.records.items()
            if record.login is not None and record.owner is None and record.proxy not in self._links.servers
        }
        for key, since in self._orphanedAt.items():
            if now - since >= ORPHAN_SECONDS:
                self.end(self._cache.records[key])

    def _vetted(self, login: Transfer, epoch: int | None) -> None:
        if login.phase is not Phase.VETTING:
            return
        record = self._cache.records[login.player]
        if record.banned is not None:
            self._transfers.abort(login, Reason.BANNED, record.banned or None)
        elif self._cache.isDamaged(record):
            self._transfers.abort(login, Reason.VETOED, DAMAGED)
        elif login.continues is not None and not _isCurrent(record, login.continues, login.continues):
            self._transfers.abort(login, Reason.REPLACED)
        elif record.guest != login.guest and not record.isBlank:
            self._transfers.abort(login, Reason.VETOED, GUEST_CLASH)
        else:
            self._makeCurrent(login, record, epoch)

    def _makeCurrent(self, login: Transfer, record: StoredRecord, epoch: int | None) -> None:
        links, transfers = self._links, self._transfers
        rivals = self._vetting[login.player]
        older = rivals[: rivals.index(login)]
        self._leaveVetting(login)
        if login.continues is None:
            for rival in older:
                transfers.abort(rival, Reason.REPLACED)
            if record.login is not None:
                self.end(record, Reason.REPLACED)
        if other := transfers.byPlayer.get(login.player):
            transfers.abort(other, Reason.PLAYER_LOGOFF)
        record.name, record.guest, record.proxy = login.name, login.guest, login.requester
        record.login, record.continues = login.id, login.continues or login.id
        self._cache.touch(record)
        if epoch is not None and epoch < record.epoch and record.ticket and record.owner in links.servers:
            # The proxy saw the source close before it saw the switch. The ticket is still good.
            transfers.dismiss(login)
            links.announce(record)
            return
        transfers.awaitRelease(login)
        if record.owner is None:
            self._ownership.routeLogin(login, record)
        elif links.mayAnswer(record.owner):
            self._ownership.askForRelease(record, login)
        else:
            self._ownership.takeAway(login)

    def _leaveVetting(self, login: Transfer) -> None:
        if others := [each for each in self._vetting.pop(login.player, []) if each is not login]:
            self._vetting[login.player] = others


def _isCurrent(record: StoredRecord, login: str, continues: str | None) -> bool:
    return record.login is not None and (login == record.login or continues == record.continues)
