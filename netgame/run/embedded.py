"""What gives a lone server its store: a Zeus, a shard and a proxy in one process."""

import sys
from functools import partial
from typing import cast

from msgspec import json
from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IProtocol, IProtocolFactory
from twisted.internet.task import deferLater
from twisted.logger import FilteringLogObserver, Logger, LogLevel, LogLevelFilterPredicate, globalLogPublisher

from netgame.cluster.config import Config, buildConfig
from netgame.cluster.link.base import LinkFactory
from netgame.game.level import LevelFile
from netgame.game.rules import Game
from netgame.game.saved import SaveError
from netgame.proxy.factory import Ex0ProxyFactory
from netgame.proxy.protocol import Ex0ProxyProtocol
from netgame.shard.factory import ShardServerFactory
from netgame.shard.link import GameShardProtocol
from netgame.simulation.saves import checkVersion, readWorld
from netgame.transport.dial import Dialer
from netgame.transport.local import LocalEndpoint
from netgame.util.address import Address
from netgame.util.errors import SetupError
from netgame.util.gamejson import JsonObject
from netgame.util.log import ThrottledLog
from netgame.util.reactor import Reactor
from netgame.util.text import printable
from netgame.zeus.factory import ZeusFactory
from netgame.zeus.stores import openStore
from netgame.zeus.stores.base import StoredRecord
from netgame.zeus.worlds import holdsData, worldsIn

#: Both names are in the store: the world's key, and the proxy of each login.
SHARD = "server"
PROXY = "door"
SECRET = "in this process"

log = Logger("netgame")


class EmbeddedCluster:
    """A LoneServer's parts. They are joined by local connections, so no address is bound or dialled.

    Raises SetupError; or fires `failed` with one, for what shows only once the parts have started.
    """

    def __init__(
        self,
        reactor: Reactor,
        game: type[Game],
        level: LevelFile,
        maxPlayers: int,
        password: str | None,
        world: str,
        store: str,
        failed: Deferred[SetupError],
    ) -> None:
        document: dict[str, object] = {
            "max_players": maxPlayers,
            "password": password,
            "zeus": {"address": "127.0.0.1:1", "store": store},
            "worlds": {world: {}},
            "spawn": {"world": world},
            "shards": {SHARD: {"address": "127.0.0.1:2", "region": {"world": world}}},
            "proxies": {PROXY: {"address": "127.0.0.1:3"}},
        }
        config = buildConfig(document, source="--store")
        startup, secrets = _Startup(store, failed), dict.fromkeys((SHARD, PROXY), SECRET)
        opened = openStore(reactor, config.zeus.store)
        self.zeus = ZeusFactory(reactor, config, opened, secrets, startup.storeChanged)
        endpoint = _ZeusEndpoint(reactor, self.zeus)
        shardLink = cast(type[GameShardProtocol], partial(_ShardLink, startup))
        self.shard = _Shard(
            reactor, game, config, SHARD, SECRET, level=level, endpoint=endpoint, linkProtocol=shardLink
        )
        self.proxy = _Proxy(reactor, game, config, endpoint, self.shard, startup)
        # Now, because a daemon reports success before it has started.
        if stored := opened.preview():
            startup.checkWorlds(self.shard.world.game, stored.records)


def hideClusterLog() -> None:
    """For a process that is ours alone: leave out what the parts say of each other, unless it is a fault."""
    levels = LogLevelFilterPredicate(LogLevel.warn)
    levels.setLogLevelForNamespace(LinkFactory.__module__, LogLevel.error)
    # Each logger gets the filter, since twistd gives a plugin no way to filter the log's observer.
    for name, module in list(sys.modules.items()):
        isPart = name.startswith(("netgame.cluster.", "netgame.zeus."))
        if isPart and isinstance(getattr(module, "log", None), Logger):
            module.log.observer = FilteringLogObserver(globalLogPublisher, [levels])


class _Startup:
    """Whether the parts that share it are still starting, which is when a fault ends the server."""

    def __init__(self, store: str, failed: Deferred[SetupError]) -> None:
        self.isOver = False
        self._store = store
        self._failed = failed

    def fail(self, error: SetupError) -> None:
        self.isOver = True
        if not self._failed.called:
            self._failed.callback(error)

    def storeChanged(self, problem: str | None) -> None:
        if self.isOver and problem is None:
            log.info("The store works again")
        elif self.isOver:
            log.error("Nothing can be saved, and nobody can join: {problem}", problem=problem)
        elif problem is not None:
            self.fail(SetupError(problem))

    def cannotLoad(self, problem: object) -> SetupError:
        text = printable(str(problem), 512)
        return SetupError(f"{self._store}: cannot load the world, whose save is kept: {text}")

    def checkWorlds(self, game: Game, records: list[StoredRecord]) -> None:
        for world in filter(holdsData, worldsIn(records).values()):
            if world.dataKeys() is None:
                raise self.cannotLoad("it is damaged; restore a backup")
            try:
                checkVersion(game, readWorld(json.decode(world.data)))
            except SaveError as error:
                raise self.cannotLoad(error) from None


class _ZeusEndpoint(LocalEndpoint):
    """Waits while Zeus opens its store, where dialling would be refused with a warning. Its links own it."""

    def __init__(self, reactor: Reactor, zeus: ZeusFactory) -> None:
        super().__init__(reactor, zeus)
        self._zeus = zeus

    def connect(self, protocolFactory: IProtocolFactory) -> Deferred[IProtocol]:
        if self._zeus.active:
            return super().connect(protocolFactory)
        return deferLater(self._reactor, 0.01).addCallback(lambda _: self.connect(protocolFactory))


class _Shard(ShardServerFactory):
    """The EmbeddedCluster's shard, where the game places new players, as it does without a store."""

    placesNewPlayers = False


class _ShardLink(GameShardProtocol):
    """That shard's link, which ends the startup by loading the world or by failing to."""

    def __init__(self, startup: _Startup) -> None:
        self._startup = startup

    def loadWorld(self, data: JsonObject) -> None:
        startup = self._startup
        try:
            super().loadWorld(data)
        except Exception as error:
            # Later, so that it follows the traceback in the log.
            self.reactor.callLater(0, startup.fail, startup.cannotLoad(f"{type(error).__name__}: {error}"))
            raise
        startup.isOver = True


class _LoggingProtocol(Ex0ProxyProtocol):
    """Logs what a server without a store does. The player's connection owns it."""

    def __init__(self, log: ThrottledLog) -> None:
        self._log = log
        self._hasJoined = False

    def switched(self, shardName: str) -> None:
        if not self._hasJoined:
            self._hasJoined = True
            self._log.info("{name!r} joined from {host}", name=self.identity.name, host=self.host)

    def connectionLost(self, reason: str) -> None:
        if hasattr(self, "identity"):
            self._log.info("{name!r} left: {reason}", name=self.identity.name, reason=reason)


class _Proxy(Ex0ProxyFactory):
    """The EmbeddedCluster's proxy, which dials its one shard within the process."""

    def __init__(
        self,
        reactor: Reactor,
        game: type[Game],
        config: Config,
        zeus: _ZeusEndpoint,
        shard: _Shard,
        startup: _Startup,
    ) -> None:
        self._shard, self._startup = shard, startup
        super().__init__(reactor, game, config, PROXY, SECRET, endpoint=zeus)

    def buildProtocol(self) -> Ex0ProxyProtocol:
        return _LoggingProtocol(self.connections.log)

    def dialer(self, address: Address) -> Dialer:
        return Dialer.to(self.reactor, self._shard)

    def isStarting(self) -> bool:
        return not self._startup.isOver
