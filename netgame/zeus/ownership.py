"""Which shard owns each player: giving a player to one, and releasing them from it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from twisted.logger import Logger

from netgame.cluster import messages as m
from netgame.cluster.config import Config
from netgame.cluster.reasons import Reason
from netgame.services.records import StoredRecord
from netgame.util.payload import EMPTY
from netgame.zeus.links import LinkTable, PeerLink
from netgame.zeus.recordcache import RecordCache
from netgame.zeus.transfer import Phase, Transfer, Transfers

log = Logger()


@dataclass
class Ownership:
    """Makes every change of a player's owner. The Leader owns it."""

    _cache: RecordCache
    _links: LinkTable
    _transfers: Transfers
    _config: Callable[[], Config]

    def commit(self, transfer: Transfer) -> None:
        record = self._cache.records[transfer.player]
        record.beginEpoch()
        record.owner, record.loc = transfer.target, transfer.destination
        record.transfer, record.source, record.ticket = transfer.id, transfer.source, transfer.ticket
        self._cache.touch(record)
        self._links.announce(record)

    def arrived(self, link: PeerLink, message: m.PlayerArrived) -> None:
        record = self._cache.records.get(message.player)
        if record and (record.owner, record.transfer) == (link.name, message.id) and record.ticket:
            # Not worth a write: a commit that is announced again is ignored.
            record.ticket = None
            if record.proxy and record.login and record.continues != record.login:
                self._links.send(record.proxy, m.PlayerArrived(record.login, record.key))

    def abandon(self, link: PeerLink, message: m.AbandonPlayer) -> None:
        record = self._cache.records.get(message.player)
        if record and (record.owner, record.epoch) == (link.name, message.epoch):
            self.release(record)

    def release(self, record: StoredRecord) -> None:
        """Leave a player with no owner. That ends their transfer, or lets their waiting login go on."""
        record.owner = record.ticket = None
        self._cache.touch(record)
        transfer = self._transfers.byPlayer.get(record.key)
        if transfer and transfer.source is not None:
            self._transfers.abort(transfer, Reason.PLAYER_LOGOFF)
        elif transfer and transfer.phase is Phase.RELEASING:
            self.routeLogin(transfer, record)

    def routeLogin(self, login: Transfer, record: StoredRecord) -> None:
        """The player has no owner. Look for one once that is durable."""
        if login.guest and login.continues is None:
            record.loc, record.data = None, EMPTY
        if record.loc and (self._config().shardsAt(record.loc) or not self._config().worlds):
            login.destination = record.loc
        login.deadline = float("inf")
        self._cache.touch(record)
        self._cache.whenDurable(self._transfers.route, login)

    def askForRelease(self, record: StoredRecord, login: Transfer | None) -> None:
        rejoin = m.Rejoin(login.id, login.ticket, login.client) if login else None
        self._links.sendWhenDurable(
            record.owner, m.ReleasePlayer(record.key, mayHold=not login, rejoin=rejoin)
        )

    def rejoined(self, link: PeerLink, message: m.PlayerRejoined) -> None:
        """The owner keeps a player whose seat it has held. Safety: so no epoch begins, and none is needed."""
        login = self._transfers.byId.get(message.id)
        if (
            login
            and login.phase is Phase.RELEASING
            and (record := self._cache.records[login.player]).owner == link.name
        ):
            self._transfers.dismiss(login)
            where = link.name, login.ticket, str(self._config().shards[link.name].address), record.epoch
            self._links.sendWhenDurable(
                login.requester, m.TransferPlayerBungee(login.id, record.key, login.id, *where, True)
            )

    def takeAway(self, login: Transfer) -> None:
        """Release a login's player without waiting any longer for their last save."""
        record = self._cache.records[login.player]
        log.warn("Taking {name} from {shard} without a last save", name=record.name, shard=record.owner)
        self._cache.touch(record)
        self._links.sendWhenDurable(record.owner, m.EvictPlayer(record.key, record.epoch))
        self.release(record)

    def serverLost(self, name: str) -> None:
        for login in [each for each in self._transfers.byId.values() if each.phase is Phase.RELEASING]:
            if self._cache.records[login.player].owner == name:
                self.takeAway(login)

    def resend(self, link: PeerLink) -> None:
        """Tell a server that has just linked of the commits and releases that it may have missed."""
        for record in self._cache.records.values():
            if record.ticket is not None:
                self._links.announce(record, only=link)
            login = self._transfers.byPlayer.get(record.key)
            if record.owner == link.name and (record.login is None or login):
                self.askForRelease(record, login)

    def sync(self, link: PeerLink, sync: m.SyncShard) -> None:
        """Correct a shard that has reconnected. Commits that it may have missed are on their way already."""
        records = self._cache.records
        held = {(holding.player, holding.epoch) for holding in sync.held}
        owned = [record for record in records.values() if record.owner == link.name]
        arriving, committed = dict.fromkeys(sync.arriving), {record.transfer for record in owned}
        for record in owned:
            if record.transfer not in arriving and (record.key, record.epoch) not in held:
                self.release(record)
        send = partial(self._cache.whenDurable, link.send)
        for id in [each for each in arriving if each not in committed]:
            send(m.AbortTransfer(id))
        for holding in sync.held:
            record = records.get(holding.player) or StoredRecord(holding.player)
            if (record.owner, record.epoch) == (link.name, holding.epoch):
                if holding.transfer is not None and holding.transfer not in self._transfers.byId:
                    send(m.RejectTransfer(holding.transfer, Reason.TARGET_DOWN))
            elif holding.transfer is not None and holding.transfer == record.transfer:
                send(m.CommitTransfer(holding.transfer, record.key, record.epoch))
            else:
                send(m.EvictPlayer(holding.player, holding.epoch))
