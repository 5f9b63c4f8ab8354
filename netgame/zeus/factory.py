"""Zeus as a whole: it takes the store, serves links, and starts over from the store when that fails."""

from collections import Counter, deque
from collections.abc import Mapping
from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.error import CannotListenError
from twisted.internet.interfaces import IAddress, IListeningPort
from twisted.internet.protocol import Factory
from twisted.internet.task import deferLater
from twisted.logger import Logger
from twisted.protocols.tls import TLSMemoryBIOFactory

from netgame.cluster import messages as m
from netgame.cluster.config import OPERATOR, Config, ServerConfig
from netgame.cluster.reasons import Reason
from netgame.cluster.reports import COMMITTED, Durations, ServerReport, StatusReport, TransferReport
from netgame.cluster.tls import serverOptions
from netgame.util.errors import SetupError
from netgame.util.reactor import Reactor
from netgame.util.timer import Timer
from netgame.zeus.leader import Leader
from netgame.zeus.protocol import ZeusProtocol
from netgame.zeus.stores.base import Store, StoreError
from netgame.zeus.transfer import Transfer
from netgame.zeus.worlds import planMoves, regionsOf

REOPEN_SECONDS = 1.0
#: After finding a world with no shard, Zeus leaves the store this long to `netgame store` or a standby.
ORPHAN_SECONDS = 5.0
LINGER_SECONDS, LINGER_STEP_SECONDS = 2.0, 0.05
WATCH_SECONDS = 5.0
MAX_STRANGERS = 256
MAX_OPERATORS = 16
RECENT_TRANSFERS = 100
STOPPED = "stopped"

log = Logger()


class ZeusFactory(Factory[ZeusProtocol]):
    """`secrets` maps each server's name to its secret. Set `protocol` to a subclass of ZeusProtocol.

    Raises SetupError if the store is known to hold a world's data that no shard would get.
    """

    protocol: Any = ZeusProtocol
    noisy = False

    def __init__(self, reactor: Reactor, config: Config, store: Store, secrets: Mapping[str, str]) -> None:
        if stored := store.preview():
            planMoves(config, stored.records, stored.settings.get("regions"))
        self.reactor = reactor
        self.config = config
        self.store = store
        self.secrets = secrets
        #: The latest logins and transfers to finish, oldest first.
        self.recentTransfers: deque[TransferReport] = deque(maxlen=RECENT_TRANSFERS)
        #: Counts by rejection reason, and under "COMMITTED".
        self.transferOutcomes: Counter[str] = Counter()
        self.loginOutcomes: Counter[str] = Counter()
        self.transferDurations = Durations()
        #: Of the store's writes, each of which holds every save and commit that was waiting.
        self.writeDurations = Durations()
        #: Why this Zeus is not the active one, or None if it is.
        self.problem: str | None = "not started"
        self._leader: Leader | None = None
        self._unlogged: list[TransferReport] = []
        self._isRunning = self._isWatched = False
        self._strangers: dict[ZeusProtocol, None] = {}
        self._operators: dict[ZeusProtocol, None] = {}
        self._reopen, self._watch = Timer(reactor), Timer(reactor)

    @property
    def active(self) -> bool:
        return self._leader is not None

    def start(self) -> None:
        """Become the active Zeus as soon as the store allows."""
        if not self._isRunning:
            self._isRunning = True
            self._open()

    def listen(self, server: ServerConfig | None = None) -> IListeningPort:
        """Bind one of `config.zeus.servers`, by default the first, with TLS if due. Raises SetupError."""
        server = server or self.config.zeus.servers[0]
        factory: Any = self
        if self.config.zeus.usesTls(server):
            factory = TLSMemoryBIOFactory(serverOptions(self.config), False, self, self.reactor)
            factory.noisy = False
        try:
            port: IListeningPort = server.listen.listen(self.reactor, factory)
        except CannotListenError as error:
            raise SetupError(
                f"{self.config.source}: zeus.address: cannot listen on {server.listen}:"
                f" {error.socketError.strerror}; stop what uses it, or choose another"
            ) from None
        return port

    def stop(self) -> Deferred[None]:
        """Close every link, and the store. What was not acknowledged, the shards will send again."""
        return Deferred.fromCoroutine(self._stop())

    def shutDown(self) -> Deferred[None]:
        """`stop`, after up to 2 s for the shards to go: if all stop at once, their last saves are coming."""
        return Deferred.fromCoroutine(self._shutDown())

    def reload(self, config: Config, secrets: Mapping[str, str] | None = None) -> None:
        """Take a changed configuration, closing only links that it no longer allows.

        Raises SetupError, and keeps the old, if it changes what running processes cannot follow, or
        leaves a world's data with no shard.
        """
        old = self.config
        fixed = {key: getattr(old, key) == getattr(config, key) for key in ("zeus", "game", "password")}
        fixed |= {
            f"worlds.{name}": config.worlds.get(name, each) == each for name, each in old.worlds.items()
        }
        for place, isSame in fixed.items():
            if not isSame:
                raise SetupError(
                    f"{config.source}: {place}: cannot change while running; undo that, or restart"
                )
        leader, oldSecrets = self._leader, self.secrets
        moves = planMoves(config, leader.cache.worlds.values(), regionsOf(old)) if leader else {}
        self.config, self.secrets = config, oldSecrets if secrets is None else secrets
        for link in self._greeted():
            if self._roleOf(link.name) != link.role or self.secrets.get(link.name) != oldSecrets[link.name]:
                link.close("the configuration no longer allows it")
        if leader:
            leader.ownership.moveWorlds(moves)
            leader.storeSettings()
        self._sendSettings()

    def status(self) -> StatusReport:
        leader = self._leader
        links, draining = (leader.links, leader.draining) if leader else ({}, [])
        records = leader.cache.records.values() if leader else ()
        players = Counter(name for record in records if record.owner for name in (record.owner, record.proxy))
        servers = [
            ServerReport(
                name=name,
                role=role,
                address=str(server.address),
                online=name in links,
                draining=name in draining,
                players=players[name],
                load=links[name].load if name in links else None,
                problem=links[name].problem if name in links else None,
            )
            for role, group in (("shard", self.config.shards), ("proxy", self.config.proxies))
            for name, server in group.items()
        ]
        outcomes = dict(self.transferOutcomes), dict(self.loginOutcomes)
        return StatusReport(
            self.active, leader.time() if leader else 0.0, servers, [*self.recentTransfers], *outcomes
        )

    def watch(self) -> dict[str, list[m.Position]]:
        """Where the players of each shard stand. Shards report that only for 5 s after each call."""
        self._setWatched(True)
        self._watch.start(WATCH_SECONDS, self._setWatched, False)
        return {link.name: list(link.positions) for link in self._greeted() if link.role == "shard"}

    def buildProtocol(self, addr: IAddress | None) -> ZeusProtocol:
        link: ZeusProtocol = self.protocol()
        link.factory, link.reactor = self, self.reactor
        return link

    # Terms

    def _open(self) -> None:
        Deferred.fromCoroutine(self._takeOver())

    async def _takeOver(self) -> None:
        try:
            contents = await self.store.open()
        except StoreError as error:
            if self._isRunning:
                self._standBy(str(error))
            return
        if not self._isRunning:
            return
        try:
            moves = planMoves(self.config, contents.records, contents.settings.get("regions"))
        except SetupError as error:
            self._standBy(str(error), ORPHAN_SECONDS)
            await self._closeStore()
            return
        self._leader, self.problem = Leader(self, contents), None
        self._leader.ownership.moveWorlds(moves)
        online = sum(record.isActive for record in contents.records)
        log.info("This Zeus is active, with {count} players online", count=online)

    def _standBy(self, problem: str, seconds: float = REOPEN_SECONDS) -> None:
        if problem != self.problem:
            self._reportStandby(problem)
        self.problem = problem
        self._reopen.start(seconds, self._open)

    def _reportStandby(self, problem: str) -> None:
        log.warn("This Zeus is standing by: {problem}", problem=problem)

    def _storeFailed(self, why: str) -> None:
        # Memory may now be ahead of the store, or behind it. Only starting over from the store is safe.
        self._endTerm("the store failed")
        self._standBy(f"the store failed: {why}")

    def _endTerm(self, why: str) -> None:
        links = [*self._greeted(), *self._strangers]
        leader, self._leader = self._leader, None
        if leader is not None:
            leader.close()
        for link in links:
            link.abort(why)

    async def _shutDown(self) -> None:
        for _ in range(round(LINGER_SECONDS / LINGER_STEP_SECONDS)):
            if not any(link.role == "shard" for link in self._greeted()):
                break
            await deferLater(self.reactor, LINGER_STEP_SECONDS)
        await self.stop()

    async def _stop(self) -> None:
        if self.problem != STOPPED:
            self._isRunning, self.problem = False, STOPPED
            self._reopen.cancel()
            self._watch.cancel()
            self._endTerm("Zeus is stopping")
            await self._closeStore()

    async def _closeStore(self) -> None:
        try:
            await self.store.close()
        except StoreError as error:
            log.warn("Could not close the store: {problem}", problem=str(error))

    # Links

    def _roleOf(self, name: str) -> str | None:
        if name in self.config.shards:
            return "shard"
        return "proxy" if name in self.config.proxies else OPERATOR if name == OPERATOR else None

    def _greeted(self) -> list[ZeusProtocol]:
        return [*(self._leader.links.values() if self._leader else ()), *self._operators]

    def _connected(self, link: ZeusProtocol) -> None:
        self._strangers[link] = None
        if len(self._strangers) > MAX_STRANGERS:
            # The oldest goes, so that idle connections cannot keep a real server out.
            next(iter(self._strangers)).abort("too many connections have not said hello")

    def _welcomed(self, link: ZeusProtocol) -> None:
        assert self._leader is not None
        del self._strangers[link]
        if link.role == OPERATOR:
            self._operators[link] = None
            if len(self._operators) > MAX_OPERATORS:
                next(iter(self._operators)).abort("too many operators are connected")
        else:
            log.info("{name} is online", name=link.name)
            self._leader.linkMade(link)
            self._sendSettings(link)

    def _disconnected(self, link: ZeusProtocol) -> None:
        self._strangers.pop(link, None)
        self._operators.pop(link, None)

    def _sendSettings(self, only: ZeusProtocol | None = None) -> None:
        config = self.config
        levels = {name: world.level for name, world in config.worlds.items()}
        for link in [only] if only else self._greeted():
            if link.role == "shard" and self._leader:
                region, draining = config.shards[link.name].region, link.name in self._leader.draining
                link.send(
                    m.ShardSettings(
                        region, config.portals, levels, config.maxPlayers, draining, self._isWatched
                    )
                )

    def _setWatched(self, isWatched: bool) -> None:
        if isWatched != self._isWatched:
            self._isWatched = isWatched
            for link in self._greeted():
                link.positions = ()
            self._sendSettings()

    def _finished(self, transfer: Transfer, reason: Reason | None) -> None:
        seconds = self.reactor.seconds() - transfer.startedAt
        report = TransferReport(
            transfer.id,
            transfer.player,
            transfer.name,
            transfer.source,
            transfer.target,
            self._leader.time() if self._leader else 0.0,
            seconds,
            reason and reason.value,
        )
        self.recentTransfers.append(report)
        outcome = report.reason or COMMITTED
        (self.transferOutcomes if transfer.source else self.loginOutcomes)[outcome] += 1
        if transfer.source and reason is None:
            self.transferDurations.add(seconds)
        if not self._unlogged:
            self.reactor.callLater(0, self._logTransfers)
        self._unlogged.append(report)

    def _logTransfers(self) -> None:
        """A line each, in one event: an event costs a fifth of a whole transfer."""
        reports, self._unlogged = self._unlogged, []
        log.info("{transfers}", transfers="\n".join(map(str, reports)))
