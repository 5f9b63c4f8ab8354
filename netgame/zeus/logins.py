"""Which login holds each player: the newest wins, and an older one can never come back."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netgame.cluster import messages as m
from netgame.cluster.reasons import Reason
from netgame.util.payload import EMPTY
from netgame.util.text import printable
from netgame.zeus.stores.base import StoredRecord
from netgame.zeus.transfer import Transfer, TransferStep

if TYPE_CHECKING:
    from netgame.zeus.leader import Leader
    from netgame.zeus.protocol import ZeusProtocol

MAX_OPEN_TRANSFERS = 10_000
#: A proxy gives up on a player 60 s after losing their shard, which may take it 12 s to notice.
ORPHAN_SECONDS = 75.0
GUEST_CLASH = "That identity belongs to another player."
DAMAGED = "Your saved data cannot be read. Please tell the operator."


class Logins:
    def __init__(self, leader: Leader) -> None:
        self._leader = leader
        self._cache = leader.cache
        self._transfers = leader.transfers
        self._orphanedAt: dict[str, float] = {}
        #: Logins that have not passed vetting, by player, oldest first.
        self._vetting: dict[str, list[Transfer]] = {}

    def login(self, link: ZeusProtocol, request: m.PlayerLogin) -> None:
        leader = self._leader
        if request.id in self._transfers.byId:
            return
        if len(self._transfers.byId) >= MAX_OPEN_TRANSFERS:
            link.send(m.RejectLogin(request.id, Reason.TARGET_REJECT))
            return
        name, spawn = printable(request.name, m.MAX_NAME_BYTES), leader.factory.config.spawn
        now = leader.reactor.seconds()
        login = Transfer(
            request.id, request.player, name, request.guest, None, link.name, spawn, now, request.continues
        )
        self._transfers.open(login)
        self._vetting.setdefault(login.player, []).append(login)

        def fetch() -> None:
            self._cache.fetch([login.player], lambda: self._vetted(login, request.epoch))

        if login.continues is None:
            leader.vet(login, link.vetoLogin, fetch)
        else:
            fetch()

    def logout(self, link: ZeusProtocol, message: m.PlayerLogout) -> None:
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
            self._leader.tell(proxy, m.RejectLogin(first, reason, text))
        self._leader.tell(record.owner, m.ReleasePlayer(record.key, reason, text))
        if transfer := self._transfers.byPlayer.get(record.key):
            if transfer.source is None and not isQuiet:
                self._transfers.abort(transfer, reason, text)
            else:
                self._transfers.abort(transfer, Reason.PLAYER_LOGOFF)

    def sync(self, link: ZeusProtocol, sync: m.SyncProxy) -> None:
        """Correct a proxy that has reconnected, and end the logins that it no longer has."""
        kept = set()
        for session in sync.sessions:
            record = self._cache.records.get(session.player)
            if record and record.proxy == link.name and _isCurrent(record, session.login, session.continues):
                kept.add(record.key)
            else:
                self._leader.tell(link.name, m.RejectLogin(session.continues, Reason.REPLACED))
        for record in list(self._cache.records.values()):
            if record.proxy == link.name and record.key not in kept:
                self.end(record)

    def released(self, login: Transfer, record: StoredRecord) -> None:
        """The player has no owner. Look for one once that is durable."""
        if login.guest and login.continues is None:
            record.loc, record.data = None, EMPTY
        if record.loc and self._leader.factory.config.shardsAt(record.loc):
            login.destination = record.loc
        login.deadline = float("inf")
        self._cache.touch(record)
        self._cache.whenDurable(self._transfers.route, login)

    def aborted(self, login: Transfer) -> None:
        self._leaveVetting(login)
        record = self._cache.records.get(login.player)
        if record and record.login == login.id and login.continues is None:
            self.end(record)

    def serverLost(self, name: str) -> None:
        for login in [each for each in self._transfers.byId.values() if each.step is TransferStep.RELEASING]:
            record = self._cache.records[login.player]
            if record.owner == name:
                self._leader.ownership.takeAway(record)

    def expireOrphans(self) -> None:
        """End the logins of players who have had neither a shard nor a reachable proxy for too long."""
        now = self._leader.reactor.seconds()
        self._orphanedAt = {
            key: self._orphanedAt.get(key, now)
            for key, record in self._cache.records.items()
            if record.login is not None and record.owner is None and record.proxy not in self._leader.links
        }
        for key, since in self._orphanedAt.items():
            if now - since >= ORPHAN_SECONDS:
                self.end(self._cache.records[key])

    def _vetted(self, login: Transfer, epoch: int | None) -> None:
        if login.step is not TransferStep.VETTING:
            return
        record = self._cache.records[login.player]
        if record.banned is not None:
            self._transfers.abort(login, Reason.BANNED, record.banned or None)
        elif self._cache.isDamaged(record):
            self._transfers.abort(login, Reason.VETOED, DAMAGED)
        elif login.continues is not None and not _isCurrent(record, login.continues, login.continues):
            self._transfers.abort(login, Reason.REPLACED)
        elif record.guest != login.guest and (record.name or record.isActive or record.loc):
            self._transfers.abort(login, Reason.VETOED, GUEST_CLASH)
        else:
            self._takeOver(login, record, epoch)

    def _takeOver(self, login: Transfer, record: StoredRecord, epoch: int | None) -> None:
        leader, transfers = self._leader, self._transfers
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
        if epoch is not None and epoch < record.epoch and record.ticket and record.owner in leader.links:
            # The proxy saw the source close before it saw the switch. The ticket is still good.
            transfers.dismiss(login)
            leader.announce(record)
            return
        transfers.awaitRelease(login)
        if record.owner is None:
            self.released(login, record)
        elif leader.mayAnswer(record.owner):
            leader.tell(record.owner, m.ReleasePlayer(record.key))
        else:
            leader.ownership.takeAway(record)

    def _leaveVetting(self, login: Transfer) -> None:
        if others := [each for each in self._vetting.pop(login.player, []) if each is not login]:
            self._vetting[login.player] = others


def _isCurrent(record: StoredRecord, login: str, continues: str | None) -> bool:
    return record.login is not None and (login == record.login or continues == record.continues)
