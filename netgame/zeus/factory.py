"""Zeus as a whole: it opens the store, admits links, and starts over from the store when that fails."""

from collections import Counter, deque
from collections.abc import Callable, Mapping
from heapq import nsmallest
from hmac import compare_digest
from typing import cast

from twisted.internet.defer import Deferred, succeed
from twisted.internet.error import CannotListenError
from twisted.internet.interfaces import IAddress, IListeningPort
from twisted.internet.protocol import Factory
from twisted.internet.task import deferLater
from twisted.logger import Logger
from twisted.protocols.tls import TLSMemoryBIOFactory

from netgame.cluster import messages as m
from netgame.cluster.config import OPERATOR, Config, ServerConfig
from netgame.cluster.reasons import Reason
from netgame.cluster.reports import (
    COMMITTED,
    Durations,
    FoundPlayer,
    ServerReport,
    StatusReport,
    TransferReport,
)
from netgame.cluster.secrets import keysFor
from netgame.cluster.tls import serverOptions
from netgame.lobby.lobby import Lobby
from netgame.lobby.queue import MatchmakerFor, defaultMatchmaker
from netgame.util.errors import SetupError
from netgame.util.reactor import Reactor
from netgame.util.text import printable
from netgame.util.timer import Timer
from netgame.zeus.diagnosis import diagnose, explain
from netgame.zeus.history import TransferHistory
from netgame.zeus.leader import Leader
from netgame.zeus.protocol import ZeusProtocol
from netgame.zeus.recordcache import RecordCache
from netgame.zeus.stores.base import Contents, Store
from netgame.zeus.transfer import Transfer
from netgame.zeus.worlds import planMoves, regionsOf

REOPEN_SECONDS = 1.0
#: After finding a world with no shard, Zeus leaves the store this long to `netgame store` or a standby.
ORPHAN_SECONDS = 5.0
LINGER_SECONDS, LINGER_STEP_SECONDS = 2.0, 0.05
MAX_AWAITING_HELLO = 256
RECENT_TRANSFERS = 100
MAX_FOUND_PLAYERS = 50
#: Fewer are as likely to be the start of a name.
MIN_UUID_LETTERS = 4
STOPPED = "stopped"

log = Logger()


def _logStandby(problem: str | None) -> None:
    if problem is not None:
        log.warn("This Zeus is standing by: {problem}", problem=problem)


class ZeusFactory(Factory[ZeusProtocol]):
    """The coordinator, owned by whoever starts it. Set `protocol` to a subclass of ZeusProtocol.

    `secrets` maps each server's name to its secret. `report` is told each new value of `problem` as it runs.
    Raises SetupError if the store is known to hold a world's data that no shard would get.
    """

    protocol: type[ZeusProtocol] = ZeusProtocol
    noisy = False

    def __init__(
        self,
        reactor: Reactor,
        config: Config,
        store: Store,
        secrets: Mapping[str, str],
        report: Callable[[str | None], object] = _logStandby,
    ) -> None:
        if stored := store.preview(config.shards):
            planMoves(config, stored.records, stored.settings.get("regions"))
        self.reactor = reactor
        self.config = config
        self.store = store
        self.secrets = secrets
        #: Whoever knows the game sets it before the start, to the game's own rules.
        self.matchmakerFor: MatchmakerFor = defaultMatchmaker
        #: The latest logins and transfers to finish, oldest first.
        self.recentTransfers: deque[TransferReport] = deque(maxlen=RECENT_TRANSFERS)
        self.history = TransferHistory(self._onlinePlayers)
        #: Counts by rejection reason, and under "COMMITTED".
        self.transferOutcomes: Counter[str] = Counter()
        self.loginOutcomes: Counter[str] = Counter()
        self.transferDurations = Durations()
        #: Of the store's writes, each of which holds every save and commit that was waiting.
        self.writeDurations = Durations()
        #: Why this Zeus is not the active one, or None if it is.
        self.problem: str | None = "not started"
        self._leader: Leader | None = None
        self._steppedDownAt = 0.0
        self._unlogged: list[TransferReport] = []
        self._report = report
        self._isRunning = False
        self._awaitingHello: list[ZeusProtocol] = []
        self._reopen = Timer(reactor)

    @property
    def active(self) -> bool:
        return self._leader is not None

    @property
    def lobby(self) -> Lobby | None:
        return self._leader.lobby if self._leader else None

    def start(self) -> None:
        """Become the active Zeus as soon as the store allows."""
        if not self._isRunning:
            self._isRunning = True
            self._open()

    def listen(self, server: ServerConfig | None = None) -> IListeningPort:
        """Bind one of `config.zeus.servers`, by default the first, with TLS if due. Raises SetupError."""
        server = server or self.config.zeus.servers[0]
        factory: ZeusFactory | TLSMemoryBIOFactory = self
        if self.config.zeus.usesTls(server):
            factory = TLSMemoryBIOFactory(serverOptions(self.config), False, self, self.reactor)
            factory.noisy = False
        try:
            return cast(IListeningPort, server.listen.listen(self.reactor, cast(Factory, factory)))
        except CannotListenError as error:
            raise SetupError(
                f"{self.config.source}: zeus.address: cannot listen on {server.listen}:"
                f" {error.socketError.strerror}; stop what uses it, or choose another"
            ) from None

    def stop(self) -> Deferred[None]:
        """Close every link, and the store. What was not acknowledged, the shards will send again."""
        if self.problem == STOPPED:
            return succeed(None)
        self._isRunning, self.problem = False, STOPPED
        self._reopen.cancel()
        self._stepDown("Zeus is stopping")
        return self._closeStore()

    def shutDown(self) -> Deferred[None]:
        """`stop`, after up to 2 s for the shards to go: if all stop at once, their last saves are coming."""
        return Deferred.fromCoroutine(self._shutDown())

    def reload(self, config: Config, secrets: Mapping[str, str] | None = None) -> None:
        """Take a changed configuration, closing only links that it no longer allows.

        Raises SetupError, and keeps the old, if it changes what running processes cannot follow, or
        leaves a world's data with no shard.
        """
        old = self.config
        changed = [key for key in ("zeus", "game", "password") if getattr(old, key) != getattr(config, key)]
        changed += [f"worlds.{key}" for key, was in old.worlds.items() if config.worlds.get(key, was) != was]
        if changed:
            place = f"{config.source}: {changed[0]}"
            raise SetupError(f"{place}: cannot change while running; undo that, or restart")
        leader, oldSecrets = self._leader, self.secrets
        moves = planMoves(config, leader.worldsAndThings(), regionsOf(old)) if leader else {}
        self.config, self.secrets = config, oldSecrets if secrets is None else secrets
        if leader:
            for link in leader.links():
                hasNewSecret = self.secrets.get(link.name) != oldSecrets[link.name]
                if hasNewSecret or self._roleOf(link.name) != link.role:
                    link.close("the configuration no longer allows it")
            leader.applyConfig(moves)

    def status(self) -> StatusReport:
        servers = [
            ServerReport(name, role, str(server.address), online=False, draining=False, players=0, load=None)
            for role, group in (("shard", self.config.shards), ("proxy", self.config.proxies))
            for name, server in group.items()
        ]
        outcomes = dict(self.transferOutcomes), dict(self.loginOutcomes)
        status = StatusReport(self.active, self._time(), servers, [*self.recentTransfers], *outcomes)
        if self._leader:
            self._leader.fillIn(status)
        status.refusals = self.history.refusals()
        diagnose(servers, self.config)
        return status

    def findPlayers(self, text: str) -> tuple[list[FoundPlayer], int]:
        """The first players whose name holds `text` or whose UUID starts with it, and how many there are.

        With no text, those who are online. An exact name comes first, and who has left comes last.
        """
        online, text = self._onlinePlayers(), text.strip().casefold()
        names = self.history.names() | online if text else online
        matches = [
            (name.casefold() != text, key not in online, name.casefold(), key)
            for key, name in names.items()
            if text in name.casefold() or (len(text) >= MIN_UUID_LETTERS and key.startswith(text))
        ]
        players = [FoundPlayer(key, names[key]) for *_, key in nsmallest(MAX_FOUND_PLAYERS, matches)]
        for each in players:
            if self._leader:
                self._leader.locate(each)
            if each.player == text:
                each.transfers = self.history.ofPlayer(text)
        return players, len(matches)

    def watch(self) -> dict[str, list[m.Position]]:
        """Where the players of each shard stand. Shards report that only for 5 s after each call."""
        return self._leader.watch() if self._leader else {}

    # For ZeusProtocol

    def buildProtocol(self, addr: IAddress | None) -> ZeusProtocol:
        link = self.protocol()
        link.factory, link.reactor = self, self.reactor
        return link

    def linkMade(self, link: ZeusProtocol) -> None:
        self._awaitingHello.append(link)
        if len(self._awaitingHello) > MAX_AWAITING_HELLO:
            # The oldest goes, so that idle connections cannot keep a real server out.
            self._awaitingHello[0].abort("too many connections have not said hello")

    def refusalOf(self, hello: m.Hello) -> str | None:
        name = printable(hello.name, m.MAX_NAME_BYTES)
        if self._roleOf(hello.name) is None or name not in self.secrets:
            return f'no server is named "{name}"; add it to the configuration of Zeus and reload that'
        if not compare_digest(hello.secret.encode(), self.secrets[name].encode()):
            return f'wrong secret for "{name}"; copy secrets/{name} from the host of Zeus'
        if self._leader is None:
            return "this Zeus is standing by"
        if rival := self._leader.rivalOf(hello):
            host = getattr(rival.transport.getPeer(), "host", "this host")
            return f'another process is running as "{name}", on {host}; stop it, or use another name'
        return None

    def admit(self, link: ZeusProtocol, hello: m.Hello) -> Leader:
        """Name a link whose hello was not refused. Returns what handles its further messages."""
        role = self._roleOf(hello.name)
        assert self._leader and role
        self._awaitingHello.remove(link)
        link.name, link.role = hello.name, role
        link.greeted(carriesSaves=role != "proxy")
        self._leader.linkMade(link, hello, keysFor(role, self.secrets))
        if role != OPERATOR:
            log.info("{name} is online", name=link.name)
        return self._leader

    def linkLost(self, link: ZeusProtocol) -> None:
        if not link.name:
            self._awaitingHello.remove(link)
        elif self._leader:
            self._leader.linkLost(link)

    def _roleOf(self, name: str) -> str | None:
        if name in self.config.shards:
            return "shard"
        return "proxy" if name in self.config.proxies else OPERATOR if name == OPERATOR else None

    # Leading and standing by

    def _open(self) -> None:
        self.store.open().addCallbacks(self._takeOver, lambda error: self._standBy(error.getErrorMessage()))

    def _takeOver(self, stored: Contents) -> None:
        if not self._isRunning:
            return
        records, settings = stored
        try:
            moves = planMoves(self.config, records, settings.get("regions"))
        except SetupError as error:
            self._standBy(str(error), ORPHAN_SECONDS)
            self._closeStore()
            return
        cache = RecordCache(self.reactor, self.store, records, self._storeFailed, self.writeDurations)
        hooks = self.status, self._finished, self.matchmakerFor
        self._leader = Leader(self.reactor, cache, settings, lambda: self.config, *hooks)
        self._leader.applyConfig(moves)
        self.problem = None
        online = sum(record.isActive for record in records)
        log.info("This Zeus is active, with {count} players online", count=online)
        self._report(None)

    def _standBy(self, problem: str, seconds: float = REOPEN_SECONDS) -> None:
        if not self._isRunning:
            return
        if problem != self.problem:
            self._report(problem)
        self.problem = problem
        self._reopen.start(seconds, self._open)

    def _storeFailed(self, why: str) -> None:
        # Memory may now be ahead of the store, or behind it. Only starting over from the store is safe.
        self._stepDown("the store failed")
        self._standBy(f"the store failed: {why}")

    def _stepDown(self, why: str) -> None:
        leader, self._leader = self._leader, None
        if leader:
            self._steppedDownAt = leader.time()
            leader.close(why)
        for link in list(self._awaitingHello):
            link.abort(why)

    async def _shutDown(self) -> None:
        for _ in range(round(LINGER_SECONDS / LINGER_STEP_SECONDS)):
            if not (self._leader and any(link.role == "shard" for link in self._leader.links())):
                break
            await deferLater(self.reactor, LINGER_STEP_SECONDS)
        await self.stop()

    def _closeStore(self) -> Deferred[None]:
        warning = "Could not close the store: {problem}"
        return self.store.close().addErrback(lambda error: log.warn(warning, problem=error.getErrorMessage()))

    # Statistics

    def _time(self) -> float:
        return self._leader.time() if self._leader else self._steppedDownAt

    def _onlinePlayers(self) -> dict[str, str]:
        return self._leader.onlinePlayers() if self._leader else {}

    def _finished(self, transfer: Transfer, reason: Reason | None) -> None:
        seconds = self.reactor.seconds() - transfer.startedAt
        what = transfer.id, transfer.player, transfer.name, transfer.source, transfer.target
        report = TransferReport(*what, self._time(), seconds, reason and reason.value)
        if reason is not None:
            isDraining = self._leader.isDraining if self._leader else lambda _: False
            report.why, report.wanted = explain(transfer, reason, self.config, isDraining)
        self.recentTransfers.append(report)
        self.history.add(report)
        (self.transferOutcomes if transfer.source else self.loginOutcomes)[report.reason or COMMITTED] += 1
        if transfer.source and reason is None:
            self.transferDurations.add(seconds)
        if not self._unlogged:
            self.reactor.callLater(0, self._logTransfers)
        self._unlogged.append(report)

    def _logTransfers(self) -> None:
        """A line each, in one event: an event costs a fifth of a whole transfer."""
        reports, self._unlogged = self._unlogged, []
        log.info("{transfers}", transfers="\n".join(map(str, reports)))
