"""The active Zeus, from opening the store until that fails or Zeus stops."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import get_args

import msgspec

from netgame.cluster import messages as m
from netgame.cluster.config import OPERATOR, Config
from netgame.cluster.reasons import Reason
from netgame.cluster.region import portalExit
from netgame.cluster.reports import FoundPlayer, StatusReport
from netgame.lobby.queue import MatchmakerFor
from netgame.services.messages import ServiceBody
from netgame.services.numbers import RisingNumbers
from netgame.services.records import StoredRecord, worldKey
from netgame.services.services import Services
from netgame.util.gamejson import JsonObject
from netgame.util.hooks import callHook
from netgame.util.payload import checkLocation
from netgame.util.reactor import Reactor
from netgame.util.timer import Timer
from netgame.zeus.broadcasts import Broadcasts
from netgame.zeus.edits import RecordEdits
from netgame.zeus.ids import IdLender, LendingState
from netgame.zeus.links import LinkTable, PeerLink
from netgame.zeus.logins import Logins
from netgame.zeus.ownership import Ownership
from netgame.zeus.recordcache import RecordCache
from netgame.zeus.requests import OperatorRequests, PlayerRequest
from netgame.zeus.rooms import ClusterRooms
from netgame.zeus.saves import SaveHandler
from netgame.zeus.thingfeeds import ThingFeeds
from netgame.zeus.things import ThingOwnership, ThingSettings
from netgame.zeus.transfer import Transfer, Transfers
from netgame.zeus.worlds import regionsOf

#: Each heartbeat stores the clock, which also renews a lease.
HEARTBEAT_SECONDS = 2.0
#: For this long after taking over, Zeus moves its clock up to any server's that is clearly ahead.
CATCH_UP_SECONDS = 30.0
AHEAD_SECONDS = 0.25

#: Handlers by the type of message. Each takes the link and the message.
_Table = dict[type, Callable[..., object]]


class Leader:
    """Passes each message to its handler, and hosts the transfer machine. The ZeusFactory owns it."""

    def __init__(
        self,
        reactor: Reactor,
        cache: RecordCache,
        settings: JsonObject,
        config: Callable[[], Config],
        status: Callable[[], StatusReport],
        finished: Callable[[Transfer, Reason | None], None],
        matchmakerFor: MatchmakerFor,
    ) -> None:
        self._seconds, self._cache = reactor.seconds, cache
        self._config, self._finished = config, finished
        self._links = links = LinkTable(reactor, cache, config, settings)
        self._transfers = transfers = Transfers(self, reactor.seconds)
        self._ownership = ownership = Ownership(cache, links, transfers, config)
        self._rooms = ClusterRooms(reactor, self.time, cache, links, config, matchmakerFor)
        self.lobby = self._rooms.lobby
        self._logins = Logins(
            cache, links, transfers, ownership, config, reactor.seconds, self.lobby.playerLeft
        )
        self._startedAt = now = reactor.seconds()
        time, storedAt = settings.get("clock", (0.0, now))
        self._clockOffset: float = time + max(0.0, now - storedAt) - now
        self._numbers = RisingNumbers(settings.get("broadcasts", 0))
        self._broadcasts = Broadcasts(cache, links, self._numbers)
        self._services = Services(reactor, self.time, cache, cache.store, self._numbers, self._sendService)
        self._lending = msgspec.convert(settings.get("ids", {}), LendingState)
        self._ids = IdLender(self._lending, cache, links, config, self.time, self._storeSettings)
        self._thingSettings = msgspec.convert(settings.get("things", {}), ThingSettings)
        self._things = ThingOwnership(self._thingSettings, cache, links, config, self._storeSettings)
        self._services.mail.hasShard = lambda name: name in config().shards
        self._things.granted = self._services.mail.announce
        self._feeds = ThingFeeds(self._things, cache, links, config, reactor.seconds)
        self._edits = RecordEdits(cache, links, transfers, ownership, self._services, config)
        self._handlers = self._handlersByRole(status)
        # What the factory and the transfer machine ask of the parts.
        self.links, self.rivalOf, self.watch = links.all, links.rivalOf, links.watch
        self.send, self.isOpenToPlayers, self.takeAway = links.send, links.isOpenToPlayers, ownership.takeAway
        self.isDraining = self._rooms.isDraining
        self._heartbeats, self._deadlines = Timer(reactor), Timer(reactor)
        self._heartbeats.repeat(HEARTBEAT_SECONDS, self._heartbeat)
        self._expire()

    def close(self, why: str) -> None:
        links = self.links()
        self._cache.close()
        self._heartbeats.cancel()
        self._deadlines.cancel()
        self._links.close()
        self.lobby.close()
        self._services.close()
        for transfer in list(self._transfers.byId.values()):
            self._transfers.abort(transfer, Reason.TARGET_DOWN)
        for link in links:
            link.abort(why)

    def time(self) -> float:
        return self._seconds() + self._clockOffset

    def worldsAndThings(self) -> list[StoredRecord]:
        return [*self._cache.worlds.values(), *self._cache.things.values()]

    def fillIn(self, status: StatusReport) -> None:
        self._rooms.fillIn(status)
        records = self._cache.records.values()
        playing = (each for each in records if each.owner and self._links.isOnline(each))
        players = Counter(name for each in playing for name in (each.owner, each.proxy))
        for server in status.servers:
            server.players = players[server.name]
            server.things = len(self._things.byOwner.get(server.name, ()))
            self._links.fillIn(server)

    def onlinePlayers(self) -> dict[str, str]:
        """Their names, by UUID."""
        return {key: each.name for key, each in self._cache.records.items() if self._links.isOnline(each)}

    def locate(self, found: FoundPlayer) -> None:
        if (record := self._cache.records.get(found.player)) and self._links.isOnline(record):
            found.online, found.shard, found.proxy = True, record.owner, record.proxy
            self._rooms.locate(found)

    def applyConfig(self, worldMoves: dict[str, str]) -> None:
        self._cache.moveWorlds(worldMoves)
        self._edits.returnStrandedMail()
        self._things.applyConfig(worldMoves)
        self._storeSettings()
        self._links.sendSettings()
        self._feeds.lookAgain()

    def linkMade(self, link: PeerLink, hello: m.Hello, keys: tuple[str | None, str | None]) -> None:
        if older := self._links.servers.get(link.name):
            older.abort("a newer link has replaced this one")
        # The time since the last Zeus was measured across two wall clocks, and may have come out short.
        isNew = self._seconds() < self._startedAt + CATCH_UP_SECONDS
        if isNew and hello.time is not None and hello.time > self.time() + AHEAD_SECONDS:
            self._clockOffset += hello.time - self.time()
        link.send(m.Welcome(self.time(), *keys))
        self._links.add(link, hello.instance)
        if link.role == OPERATOR:
            return
        self._feeds.linkMade(link)
        # What follows waits for this write, so a Zeus that has lost its lease unawares sends no stale news.
        self._storeSettings()
        self._ownership.resend(link)
        self._ids.linkMade(link)
        if link.role == "shard":
            self._broadcasts.awaitStore()
            self._links.sendSettings(link)
            self._announceMail(link.name)

    def linkLost(self, link: PeerLink) -> None:
        self._links.remove(link)
        if link.role != OPERATOR:
            self._transfers.serverLost(link.name)
            self._ownership.serverLost(link.name)
            self._feeds.linkLost(link)
            self.lobby.serverLost(link.name)
            self._services.serverLost(link.name)

    def handle(self, link: PeerLink, message: m.ZeusMessage) -> bool:
        """Returns whether the link's role may send this message."""
        handler = self._handlers[link.role].get(type(message))
        if handler:
            handler(link, message)
            if self._cache.isBehind:
                self._cache.whenDurable(link.hold())
        return handler is not None

    # TransferHost

    def route(self, transfer: Transfer) -> None:
        routed = partial(self._transfers.routed, transfer)

        def check(candidates: Iterable[str]) -> list[str]:
            transfer.destination = checkLocation(transfer.destination)
            names = [self._config().shard(name).name for name in candidates]
            if not transfer.homeward:
                return names
            # Only if the route and the file agree, so that nobody is passed from spare to spare.
            home = firstOpen(self._config().shardsAt(transfer.destination))
            return home if home == firstOpen(names) else []

        def firstOpen(names: list[str]) -> list[str]:
            return [name for name in names if self.isOpenToPlayers(name)][:1]

        def answered(candidates: Iterable[str]) -> None:
            callHook(check, candidates, then=routed, failed=routed)

        if transfer.room:
            routed(self._rooms.shardsFor(transfer.room))
        else:
            callHook(self._links.servers[transfer.requester].route, transfer, then=answered, failed=routed)

    def commit(self, transfer: Transfer) -> None:
        self._feeds.playerPlaced(transfer)
        self._ownership.commit(transfer)
        self._cache.whenDurable(self._finished, transfer, None)

    def aborted(self, transfer: Transfer, reason: Reason) -> None:
        if transfer.source is None:
            self._logins.aborted(transfer)
        self._finished(transfer, reason)

    # Messages and timers

    def _handlersByRole(self, status: Callable[[], StatusReport]) -> dict[str, _Table]:
        """All that each role may send."""
        links, transfers, ownership, logins = self._links, self._transfers, self._ownership, self._logins
        saves = SaveHandler(self._cache, transfers, ownership, self._things, self._services, self._seconds)
        requests = OperatorRequests(
            self._cache, links, logins, ownership, self._config, self._storeSettings, self._feeds.lookAgain
        )
        edits = self._edits
        anyone: _Table = {
            m.Ping: lambda link, ping: link.send(m.Pong(ping.id, self.time())),
            m.Pong: links.pongReceived,
            # From any role but a shard, it is answered with INVALID_SOURCE.
            m.InitTransfer: self._startTransfer,
        }
        server: _Table = anyone | {
            m.BorrowIds: self._ids.borrow,
            m.HeldIds: self._ids.answered,
            m.ReleaseIds: lambda link, _: self._ids.release(link.name),
        }
        shard: _Table = {
            m.SavePlayerData: saves.save,
            m.LoadPlayerData: saves.loadPlayer,
            m.LoadWorldData: saves.loadWorld,
            m.AbandonPlayer: ownership.abandon,
            m.SyncShard: ownership.sync,
            m.SyncThings: self._feeds.sync,
            m.MoreThings: self._feeds.more,
            m.AbandonThing: self._things.abandon,
            m.PlayerArrived: self._playerArrived,
            m.PlayerRejoined: ownership.rejoined,
            m.LobbyLine: lambda link, line: self.lobby.received(link.name, line.body),
            m.ServiceLine: lambda link, line: self._services.received(link.name, line.body),
            m.ReplyReceivePlayerRequest: lambda link, reply: transfers.replied(link.name, reply),
            m.TransferPlayerData: lambda link, state: transfers.stateReceived(link.name, state),
            m.ReadyPlayerTransfer: lambda link, ready: transfers.ready(link.name, ready),
            m.Positions: lambda link, positions: setattr(link, "positions", positions.players),
            m.Broadcast: lambda _, broadcast: self._broadcasts.relay(broadcast),
            m.Reply: lambda _, reply: links.relay(OPERATOR, reply),
        }
        proxy: _Table = {m.PlayerLogin: logins.login, m.PlayerLogout: logins.logout, m.SyncProxy: logins.sync}
        operator: _Table = {
            m.GetStatus: lambda link, request: link.send(m.Reply(request.id, status())),
            m.DrainShard: requests.drain,
            m.ShowRecord: edits.show,
            m.EditRecord: edits.edit,
            m.DeletePlayer: edits.delete,
            m.ListFailedMail: edits.listMail,
            m.SettleMail: edits.settleMail,
            **dict.fromkeys(get_args(PlayerRequest), requests.aboutPlayer),
        }
        return {"shard": server | shard, "proxy": server | proxy, OPERATOR: anyone | operator}

    def _startTransfer(self, link: PeerLink, request: m.InitTransfer) -> None:
        if request.id in self._transfers.byId:
            return
        record = self._cache.records.get(request.player) or StoredRecord(request.player)
        portals = () if request.room else self._config().portals
        to = request.to or portalExit(portals, request.loc) or request.loc
        source, now = link.name, self._seconds()
        transfer = Transfer(request.id, record.key, record.name, record.guest, source, source, to, now)
        transfer.client, transfer.room, transfer.homeward = request.client, request.room, request.homeward
        if link.role != "shard":
            reason = Reason.INVALID_SOURCE
        elif record.owner != source:
            reason = Reason.NOT_OWNER
        elif record.key in self._transfers.byPlayer:
            reason = Reason.TRANSFER_IN_PROGRESS
        elif record.login is None:
            reason = Reason.PLAYER_LOGOFF
        else:
            self._transfers.open(transfer)
            self._transfers.vet(transfer, link.vetoTransfer, lambda: self._transfers.route(transfer))
            return
        self._links.sendWhenDurable(source, m.RejectTransfer(request.id, reason))
        self._finished(transfer, reason)

    def _playerArrived(self, link: PeerLink, message: m.PlayerArrived) -> None:
        self._ownership.arrived(link, message)
        if record := self._cache.records.get(message.player):
            self._services.mail.announce(record)

    def _announceMail(self, shard: str) -> None:
        players = [each for each in self._cache.records.values() if each.owner == shard]
        world = self._cache.worlds.get(worldKey(shard))
        for record in filter(None, (world, *players, *self._things.byOwner[shard].values())):
            self._services.mail.announce(record)

    def _sendService(self, server: str, body: ServiceBody) -> None:
        self._links.send(server, m.ServiceLine(body))

    def _storeSettings(self) -> None:
        settings = {
            "clock": [self.time(), self._seconds()],
            "draining": [*self._links.draining],
            "away": sorted(self._links.away & self._config().shards.keys()),
            "regions": regionsOf(self._config()),
            "broadcasts": self._numbers.ceiling,
            "ids": msgspec.to_builtins(self._lending),
            "things": msgspec.to_builtins(self._thingSettings),
        }
        self._cache.setSettings(settings)

    def _heartbeat(self) -> None:
        self._logins.expireOrphans()
        self._ids.heartbeat()
        self._feeds.heartbeat()
        self._cache.forgetIdle()
        self._storeSettings()
        for link in self._links.all():
            link.send(m.Ping(m.newId()))

    def _expire(self) -> None:
        # No phase is shorter than a heartbeat, so a deadline that starts meanwhile is seen in time.
        self._deadlines.start(HEARTBEAT_SECONDS, self._expire)
        remaining = self._transfers.expire() - self._seconds()
        if remaining < HEARTBEAT_SECONDS:
            self._deadlines.start(max(remaining, 0.001), self._expire)
