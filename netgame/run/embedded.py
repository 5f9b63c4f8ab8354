"""What gives a lone server its store: a Zeus, a shard and a proxy in one process."""

import sys
from typing import cast

from msgspec import json
from twisted.internet.defer import Deferred
from twisted.logger import FilteringLogObserver, Logger, LogLevel, LogLevelFilterPredicate, globalLogPublisher

from netgame.cluster.link.base import LinkFactory
from netgame.game.level import LevelFile
from netgame.game.rules import Game, SaveError
from netgame.game.schema import schemaOf
from netgame.proxy.factory import Ex0ProxyFactory, Ex0ProxyProtocol
from netgame.run.lonestore import PROXY, SECRET, SHARD, ZeusEndpoint, loneConfig
from netgame.services.records import StoredRecord
from netgame.shard.factory import ShardServerFactory
from netgame.shard.link import GameShardProtocol
from netgame.simulation.saves import checkVersion, readWorld
from netgame.transport.dial import Dialer
from netgame.util.address import Address
from netgame.util.errors import SetupError
from netgame.util.gamejson import JsonObject
from netgame.util.reactor import Reactor
from netgame.util.text import printable
from netgame.util.throttledlog import ThrottledLog
from netgame.zeus.factory import ZeusFactory
from netgame.zeus.stores import openStore
from netgame.zeus.worlds import holdsData, worldsIn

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
        maxPlayers: int | None,
        password: str | None,
        world: str,
        maxRooms: int,
        store: str,
        failed: Deferred[SetupError],
    ) -> None:
        rooms = maxRooms if game.rooms else 0
        config = loneConfig(store, world, rooms, max_players=maxPlayers, password=password)
        #: While the parts are starting, a fault ends the server.
        self.isStarting = True
        self._store, self._failed = store, failed
        opened, secrets = openStore(reactor, config.zeus.store), dict.fromkeys((SHARD, PROXY), SECRET)
        self.zeus = ZeusFactory(reactor, config, opened, secrets, self._storeChanged)
        self.zeus.matchmakerFor = schemaOf(game).rooms.matchmakerFor
        endpoint = ZeusEndpoint(reactor, self.zeus)
        self.shard = ShardServerFactory(
            reactor, game, config, SHARD, SECRET, level=level, endpoint=endpoint, linkProtocol=_ShardLink
        )
        # The game places new players, as it does without a store.
        self.shard.placesNewPlayers = False
        self.shard.world.region = None
        self.proxy = _Proxy(reactor, game, config, PROXY, SECRET, endpoint=endpoint)
        self.proxy.cluster = cast(_ShardLink, self.shard.link).cluster = self
        # Now, because a daemon reports success before it has started.
        if stored := opened.preview(config.shards):
            for record in filter(holdsData, worldsIn(stored.records).values()):
                self._checkWorld(record)

    def fail(self, error: SetupError) -> None:
        self.isStarting = False
        if not self._failed.called:
            self._failed.callback(error)

    def cannotLoad(self, problem: object) -> SetupError:
        text = printable(str(problem), 512)
        return SetupError(f"{self._store}: cannot load the world, whose save is kept: {text}")

    def _storeChanged(self, problem: str | None) -> None:
        if not self.isStarting and problem is None:
            log.info("The store works again")
        elif not self.isStarting:
            log.error("Nothing can be saved, and nobody can join: {problem}", problem=problem)
        elif problem is not None:
            self.fail(SetupError(problem))

    def _checkWorld(self, record: StoredRecord) -> None:
        if record.dataKeys() is None:
            raise self.cannotLoad("it is damaged; restore a backup")
        try:
            checkVersion(self.shard.world.game, readWorld(json.decode(record.data)))
        except SaveError as error:
            raise self.cannotLoad(error) from None


def hideClusterLog() -> None:
    """For a process that is ours alone: leave out what the parts say of each other, unless it is a fault."""
    levels = LogLevelFilterPredicate(LogLevel.warn)
    levels.setLogLevelForNamespace(LinkFactory.__module__, LogLevel.error)
    # Each logger gets the filter, since twistd gives a plugin no way to filter the log's observer.
    for name, module in list(sys.modules.items()):
        isPart = name.startswith(("netgame.cluster.", "netgame.zeus."))
        if isPart and isinstance(getattr(module, "log", None), Logger):
            module.log.observer = FilteringLogObserver(globalLogPublisher, [levels])


class _ShardLink(GameShardProtocol):
    """The EmbeddedCluster's shard's link, which ends the startup by loading the world or by failing to."""

    cluster: EmbeddedCluster

    def loadWorld(self, data: JsonObject) -> None:
        try:
            super().loadWorld(data)
        except Exception as error:
            problem = self.cluster.cannotLoad(f"{type(error).__name__}: {error}")
            # Later, so that it follows the traceback in the log.
            self.reactor.callLater(0, self.cluster.fail, problem)
            raise
        self.cluster.isStarting = False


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

    cluster: EmbeddedCluster

    def buildProtocol(self) -> Ex0ProxyProtocol:
        return _LoggingProtocol(self.connections.log)

    def dialer(self, address: Address) -> Dialer:
        return Dialer.to(self.reactor, self.cluster.shard)

    def isStarting(self) -> bool:
        return self.cluster.isStarting
