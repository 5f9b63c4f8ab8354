"""One unbroken spell as the active Zeus: from opening the store until it fails or Zeus stops."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from netgame.cluster import messages as m
from netgame.cluster.reasons import Reason
from netgame.cluster.region import portalExit
from netgame.util.hooks import callHook
from netgame.util.payload import checkLocation
from netgame.util.text import printable
from netgame.util.timer import Timer
from netgame.zeus.logins import Logins
from netgame.zeus.ownership import Ownership
from netgame.zeus.recordcache import RecordCache
from netgame.zeus.stores.base import Contents, StoredRecord
from netgame.zeus.transfer import RELEASE_SECONDS, Transfer, Transfers, TransferStep
from netgame.zeus.worlds import regionsOf

if TYPE_CHECKING:
    from netgame.zeus.factory import ZeusFactory
    from netgame.zeus.protocol import ZeusProtocol

#: Each beat stores the clock, which also renews a lease.
BEAT_SECONDS = 2.0
#: For this long after taking over, Zeus moves its clock up to any server's that is clearly ahead.
CATCH_UP_SECONDS = 30.0
AHEAD_SECONDS = 0.25


class Leader:
    """Joins the transfer machine to the ledger and the links. All that it holds is lost with it."""

    def __init__(self, factory: ZeusFactory, contents: Contents) -> None:
        self.factory = factory
        self.reactor = reactor = factory.reactor
        #: The shards and proxies that are online, by name.
        self.links: dict[str, ZeusProtocol] = {}
        self.cache = RecordCache(
            reactor, factory.store, contents, factory._storeFailed, factory.writeDurations
        )
        self.transfers = Transfers(self, reactor.seconds)
        self.logins = Logins(self)
        self.ownership = Ownership(self)
        self.draining: list[str] = contents.settings.get("draining", [])
        self._seen: set[str] = set()
        self._startedAt = now = reactor.seconds()
        time, storedAt = contents.settings.get("clock", (0.0, now))
        self._clockOffset: float = time + max(0.0, now - storedAt) - now
        self._beats, self._deadlines = Timer(reactor), Timer(reactor)
        self._beats.repeat(BEAT_SECONDS, self._beat)
        self._expire()
        self.storeSettings()

    def close(self) -> None:
        self.cache.close()
        self._beats.cancel()
        self._deadlines.cancel()
        self.links.clear()
        for transfer in list(self.transfers.byId.values()):
            self.transfers.abort(transfer, Reason.TARGET_DOWN)

    def time(self) -> float:
        now: float = self.reactor.seconds()
        return now + self._clockOffset

    def catchUp(self, time: float) -> None:
        """The time since the last Zeus was measured across two wall clocks, and may have come out short."""
        if self.reactor.seconds() < self._startedAt + CATCH_UP_SECONDS and time > self.time() + AHEAD_SECONDS:
            self._clockOffset += time - self.time()

    def mayAnswer(self, shard: str) -> bool:
        """Whether a shard is online, or has not had time to find this Zeus yet."""
        isYoung = self.reactor.seconds() < self._startedAt + RELEASE_SECONDS
        return shard in self.links or (isYoung and shard not in self._seen)

    def storeSettings(self) -> None:
        self.cache.setSettings(
            {
                "clock": [self.time(), self.reactor.seconds()],
                "draining": [*self.draining],
                "regions": regionsOf(self.factory.config),
            }
        )

    def linkMade(self, link: ZeusProtocol) -> None:
        self.links[link.name] = link
        self._seen.add(link.name)
        # What follows waits for this write, so a Zeus that was deposed unawares tells nobody its old news.
        self.storeSettings()
        for record in self.cache.records.values():
            if record.ticket is not None:
                self.announce(record, only=link)
            isAwaited = record.key in self.transfers.byPlayer
            if record.owner == link.name and (record.login is None or isAwaited):
                self.cache.whenDurable(link.send, m.ReleasePlayer(record.key))

    def linkLost(self, link: ZeusProtocol) -> None:
        if self.links.get(link.name) is link:
            del self.links[link.name]
            self.transfers.serverLost(link.name)
            self.logins.serverLost(link.name)

    def tell(self, server: str | None, message: m.ZeusMessage) -> None:
        """Send news of a change, once that is durable."""
        if server in self.links:
            self.cache.whenDurable(self.links[server].send, message)

    def announce(self, record: StoredRecord, only: ZeusProtocol | None = None) -> None:
        """Tell the source, the target and the proxies of a player's last commit."""
        shard = self.factory.config.shards.get(record.owner or "")
        if shard is None or record.transfer is None or record.ticket is None:
            return
        links = [only] if only else self.links.values()
        commit = m.encode(m.CommitTransfer(record.transfer, record.key, record.epoch))
        lines = [(link, commit) for link in links if link.name in (record.source, record.owner)]
        if record.login is not None:
            switch = m.encode(
                m.TransferPlayerBungee(
                    record.transfer,
                    record.key,
                    record.login,
                    shard.name,
                    record.ticket,
                    str(shard.address),
                    record.epoch,
                )
            )
            lines += [(link, switch) for link in links if link.role == "proxy"]
        for link, line in lines:
            self.cache.whenDurable(link.sendLine, line)

    def startTransfer(self, link: ZeusProtocol, request: m.InitTransfer) -> None:
        if request.id in self.transfers.byId:
            return
        record = self.cache.records.get(request.player) or StoredRecord(request.player)
        destination = request.to or portalExit(self.factory.config.portals, request.loc) or request.loc
        transfer = Transfer(
            request.id,
            record.key,
            record.name,
            record.guest,
            link.name,
            link.name,
            destination,
            self.reactor.seconds(),
        )
        if link.role != "shard":
            reason = Reason.INVALID_SOURCE
        elif record.owner != link.name:
            reason = Reason.NOT_OWNER
        elif record.key in self.transfers.byPlayer:
            reason = Reason.TRANSFER_IN_PROGRESS
        elif record.login is None:
            reason = Reason.PLAYER_LOGOFF
        else:
            self.transfers.open(transfer)
            self.vet(transfer, link.vetoTransfer, lambda: self.transfers.route(transfer))
            return
        self.tell(link.name, m.RejectTransfer(request.id, reason))
        self.factory._finished(transfer, reason)

    def vet(
        self, transfer: Transfer, veto: Callable[[Transfer], object], proceed: Callable[[], object]
    ) -> None:
        def decided(text: object = "") -> None:
            if text is not None:
                self.transfers.abort(transfer, Reason.VETOED, printable(str(text), m.MAX_TEXT_BYTES) or None)
            elif transfer.step is TransferStep.VETTING:
                proceed()

        callHook(veto, transfer, then=decided, failed=decided)

    def joined(self, link: ZeusProtocol, message: m.PlayerArrived) -> None:
        record = self.cache.records.get(message.player)
        if record and (record.owner, record.transfer) == (link.name, message.id) and record.ticket:
            # Not worth a write: a commit that is announced again is ignored.
            record.ticket = None
            if record.proxy and record.login and record.continues != record.login:
                self.send(record.proxy, m.PlayerArrived(record.login, record.key))

    # What the transfer machine asks for

    def send(self, server: str, message: m.ZeusMessage) -> None:
        if link := self.links.get(server):
            link.send(message)

    def isOpenToPlayers(self, shard: str) -> bool:
        return shard in self.links and shard in self.factory.config.shards and shard not in self.draining

    def route(self, transfer: Transfer) -> None:
        def failed() -> None:
            self.transfers.routed(transfer, [])

        def check(candidates: Iterable[str]) -> list[str]:
            transfer.destination = checkLocation(transfer.destination)
            return [self.factory.config.shard(name).name for name in candidates]

        def routed(candidates: object) -> None:
            callHook(
                check, candidates, then=lambda names: self.transfers.routed(transfer, names), failed=failed
            )

        callHook(self.links[transfer.requester].route, transfer, then=routed, failed=failed)

    def releaseOverdue(self, transfer: Transfer) -> None:
        self.ownership.takeAway(self.cache.records[transfer.player])

    def commit(self, transfer: Transfer) -> None:
        record = self.cache.records[transfer.player]
        record.owner, record.epoch, record.counter = transfer.target, record.epoch + 1, 0
        record.transfer, record.source, record.ticket = transfer.id, transfer.source, transfer.ticket
        record.loc = transfer.destination
        self.cache.touch(record)
        self.announce(record)
        self.cache.whenDurable(self.factory._finished, transfer, None)

    def aborted(self, transfer: Transfer, reason: Reason) -> None:
        if transfer.source is None:
            self.logins.aborted(transfer)
        self.factory._finished(transfer, reason)

    def _beat(self) -> None:
        self.logins.expireOrphans()
        self.cache.forgetIdle()
        self.storeSettings()
        for link in self.factory._greeted():
            link.send(m.Ping(m.newId()))

    def _expire(self) -> None:
        # No step is shorter than a beat, so a deadline that starts meanwhile is seen in time.
        self._deadlines.start(BEAT_SECONDS, self._expire)
        remaining = self.transfers.expire() - self.reactor.seconds()
        if remaining < BEAT_SECONDS:
            self._deadlines.start(max(remaining, 0.001), self._expire)
