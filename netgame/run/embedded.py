"""What gives a lone server its store: a Zeus, a shard and a proxy in one process."""

from functools import partial
from typing import Any

from msgspec import json
from twisted.internet.defer import Deferred
from twisted.internet.task import deferLater
from twisted.logger import FilteringLogObserver, Logger, LogLevel, LogLevelFilterPredicate, globalLogPublisher

from netgame.cluster.config import buildConfig
from netgame.cluster.link import base as link
from netgame.cluster.link import proxy
from netgame.cluster.link.shard import arrivals, departures
from netgame.cluster.link.shard import table as shard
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
from netgame.util.reactor import Reactor
from netgame.util.text import printable
from netgame.zeus import factory
from netgame.zeus import protocol as server
from netgame.zeus.factory import ZeusFactory
from netgame.zeus.stores import openStore
from netgame.zeus.worlds import holdsData, worldsIn

#: The store keeps the world under this name.
SHARD = "server"
PROXY = "door"

log = Logger("netgame")


class EmbeddedCluster:
    """Its parts are joined by local connections, so its addresses are never bound or dialled.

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
        document: dict[str, Any] = {
            "max_players": maxPlayers,
            "password": password,
            "zeus": {"address": "127.0.0.1:1", "store": store},
            "worlds": {world: {}},
            "spawn": {"world": world},
            "shards": {SHARD: {"address": "127.0.0.1:2", "region": {"world": world}}},
            "proxies": {PROXY: {"address": "127.0.0.1:3"}},
        }
        config, secret = buildConfig(document, source="--store"), "in this process"
        self._store, self._failed = store, failed
        self.isStarting = True
        secrets = dict.fromkeys((SHARD, PROXY), secret)
        self.zeus = _Zeus(reactor, config, openStore(reactor, config.zeus.store), secrets)
        endpoint = _ZeusEndpoint(reactor, self.zeus)
        shardLink: Any = partial(_ShardLink, self)
        self.shard = ShardServerFactory(
            reactor, game, config, SHARD, secret, level=level, endpoint=endpoint, linkProtocol=shardLink
        )
        self.shard.placesNewPlayers = False
        self.proxy = _Proxy(reactor, game, config, PROXY, secret, endpoint=endpoint)
        self.zeus.cluster = self.proxy.cluster = self
        self._checkWorld()

    def fail(self, error: SetupError) -> None:
        self.isStarting = False
        if not self._failed.called:
            self._failed.callback(error)

    def cannotLoad(self, problem: object) -> SetupError:
        text = printable(str(problem), 512)
        return SetupError(f"{self._store}: cannot load the world, whose save is kept: {text}")

    def _checkWorld(self) -> None:
        """Now, because a daemon reports success before it has started."""
        stored = self.zeus.store.preview()
        for world in filter(holdsData, worldsIn(stored.records if stored else ()).values()):
            if world.dataKeys() is None:
                raise self.cannotLoad("it is damaged; restore a backup")
            try:
                checkVersion(self.shard.simulation.game, readWorld(json.decode(world.data)))
            except SaveError as error:
                raise self.cannotLoad(error) from None


def hideClusterLog() -> None:
    """For a process that is ours alone: leave out what the parts say of each other, unless it is a fault."""
    levels = LogLevelFilterPredicate(LogLevel.warn)
    levels.setLogLevelForNamespace(link.log.namespace, LogLevel.error)
    for module in (arrivals, departures, factory, link, proxy, server, shard):
        module.log.observer = FilteringLogObserver(globalLogPublisher, [levels])


class _Zeus(ZeusFactory):
    cluster: EmbeddedCluster

    async def _takeOver(self) -> None:
        await super()._takeOver()
        if self.active and not self.cluster.isStarting:
            log.info("The store works again")

    def _reportStandby(self, problem: str) -> None:
        if self.cluster.isStarting:
            self.cluster.fail(SetupError(problem))
        else:
            log.error("Nothing can be saved, and nobody can join: {problem}", problem=problem)


class _ZeusEndpoint(LocalEndpoint):
    """Waits while Zeus opens its store, where dialling would be refused with a warning."""

    def connect(self, protocolFactory: Any) -> Deferred[Any]:
        if self._serverFactory.active:
            return super().connect(protocolFactory)
        return deferLater(self._reactor, 0.01, self.connect, protocolFactory)


class _ShardLink(GameShardProtocol):
    def __init__(self, cluster: EmbeddedCluster) -> None:
        self._cluster = cluster

    def loadWorld(self, data: dict[str, Any]) -> None:
        cluster = self._cluster
        try:
            super().loadWorld(data)
        except Exception as error:
            # Later, so that it follows the traceback in the log.
            self.reactor.callLater(0, cluster.fail, cluster.cannotLoad(f"{type(error).__name__}: {error}"))
            raise
        cluster.isStarting = False


class _Visit(Ex0ProxyProtocol):
    """Logs what a server without a store does."""

    _hasJoined = False

    def switched(self, shardName: str) -> None:
        if not self._hasJoined:
            self._hasJoined = True
            self.factory.connections.log.info(
                "{name!r} joined from {host}", name=self.identity.name, host=self.host
            )

    def connectionLost(self, reason: str) -> None:
        if hasattr(self, "identity"):
            self.factory.connections.log.info(
                "{name!r} left: {reason}", name=self.identity.name, reason=reason
            )


class _Proxy(Ex0ProxyFactory):
    protocol = _Visit
    cluster: EmbeddedCluster

    def dialer(self, address: Address) -> Dialer:
        return Dialer.to(self.reactor, self.cluster.shard)

    def isStarting(self) -> bool:
        return self.cluster.isStarting
