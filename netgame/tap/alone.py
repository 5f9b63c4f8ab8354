"""A game server in one process, with or without twistd."""

import sys
from pathlib import Path
from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.task import deferLater
from twisted.logger import globalLogBeginner, textFileLogObserver

from netgame.address import Address, Reactor
from netgame.game.client.loop import privateReactor, turn
from netgame.game.level import LevelFile
from netgame.game.rules import Game
from netgame.game.server.factory import GameServerFactory
from netgame.game.server.protocol import GameServerProtocol
from netgame.proxy.factory import Ex0ProxyFactory
from netgame.shard.factory import ShardServerFactory
from netgame.tap.common import collectOften, globalReactor, oneLineErrors
from netgame.tap.service import ListeningService
from netgame.transport.dial import DEFAULT_PORT, Dialer
from netgame.transport.local import LocalEndpoint
from netgame.zeus import ZeusFactory, buildConfig, openStore


class _ZeusEndpoint(LocalEndpoint):
    """Waits while Zeus opens its store, where dialling would be refused with a warning."""

    def connect(self, protocolFactory: Any) -> Deferred[Any]:
        if self._serverFactory.active:
            return super().connect(protocolFactory)
        return deferLater(self._reactor, 0.01, self.connect, protocolFactory)


class LoneServer(ListeningService):
    """With `port` None it takes only clients in this process. Raises SetupError."""

    def __init__(
        self,
        reactor: Reactor,
        game: type[Game[Any, Any]],
        *,
        port: int | None = DEFAULT_PORT,
        interface: str = "127.0.0.1",
        level: str | Path | None = None,
        world: str = "world",
        maxPlayers: int = 16,
        store: str | Path | None = None,
        password: str | None = None,
        tunnel: str | None = None,
        websocket: str | None = None,
        protocol: type[GameServerProtocol] | None = None,
    ) -> None:
        levelFile = LevelFile.load(game, level)
        if store is None:
            self.server = GameServerFactory(reactor, game, levelFile, maxPlayers, password, world)
            super().__init__(game.__name__, self.server, [self.server])
        else:
            self._withStore(reactor, game, levelFile, maxPlayers, password, world, str(store))
        self.server.protocol = protocol
        self.world = self.server.world
        if port is not None:
            self.listen(Address(interface, port), "--port", tunnel, websocket)

    def _withStore(
        self,
        reactor: Reactor,
        game: Any,
        level: LevelFile,
        maxPlayers: int,
        password: str | None,
        world: str,
        store: str,
    ) -> None:
        """A whole cluster, joined by local connections. Its addresses are never bound or dialled."""
        document: dict[str, Any] = {
            "max_players": maxPlayers,
            "password": password,
            "zeus": {"address": "127.0.0.1:1", "store": store},
            "worlds": {world: {}},
            "spawn": {"world": world},
            "shards": {"server": {"address": "127.0.0.1:2", "region": {"world": world}}},
            "proxies": {"door": {"address": "127.0.0.1:3"}},
        }
        config, secret = buildConfig(document, source="--store"), "in this process"
        secrets = dict.fromkeys(("server", "door"), secret)
        zeus = ZeusFactory(reactor, config, openStore(reactor, config.zeus.store), secrets)
        link = _ZeusEndpoint(reactor, zeus)
        self.server = shard = ShardServerFactory(
            reactor, game, config, "server", secret, level=level, endpoint=link
        )
        shard.placesNewPlayers = False
        proxy = Ex0ProxyFactory(reactor, game, config, "door", secret, endpoint=link)
        proxy.dialer = lambda address: Dialer.to(reactor, shard)  # type: ignore[method-assign]
        super().__init__(game.__name__, proxy, [zeus, proxy, shard])


def serve(game: type[Game[Any, Any]], **options: Any) -> None:
    """Run a server until Ctrl-C. `options` are LoneServer's."""
    reactor = globalReactor()
    with oneLineErrors():
        server = LoneServer(reactor, game, **options)
    globalLogBeginner.beginLoggingTo([textFileLogObserver(sys.stdout)], redirectStandardIO=False)
    server.startService()
    collectOften(reactor)
    reactor.addSystemEventTrigger("before", "shutdown", server.stopService)
    reactor.run()


class Host:
    """A server inside the user's own main loop, which any `Client.poll` in this thread also runs.

    Connect to it with `Client(game, host.server)`. `options` are LoneServer's; by default it opens no port.
    """

    def __init__(self, game: type[Game[Any, Any]], port: int | None = None, **options: Any) -> None:
        self._service = LoneServer(privateReactor(), game, port=port, **options)
        self._service.startService()
        self.server, self.world, self.address = (
            self._service.front,
            self._service.world,
            self._service.address,
        )

    def __enter__(self) -> "Host":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def poll(self) -> None:
        turn(privateReactor())

    def close(self) -> None:
        """Blocks until everyone is saved, for a few seconds at most."""
        done: list[object] = []
        self._service.stopService().addBoth(done.append)
        while not done:
            privateReactor().iterate(0.005)
        self.poll()
