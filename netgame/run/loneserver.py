"""A game server in one process, with or without twistd."""

import gc
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Self, TypedDict, Unpack

from twisted.internet.defer import Deferred
from twisted.logger import globalLogBeginner, textFileLogObserver

from netgame.game.level import LevelFile
from netgame.game.protocol import GameServerProtocol
from netgame.game.rules import Game
from netgame.run.embedded import EmbeddedCluster, hideClusterLog
from netgame.run.polledreactor import privateReactor, turn
from netgame.run.process import globalReactor, oneLineErrors
from netgame.run.service import ListeningService, statusAddress
from netgame.server.factory import GameServerFactory
from netgame.shard.factory import ShardServerFactory
from netgame.status.server import ServerStatus
from netgame.transport.dial import DEFAULT_PORT
from netgame.util.address import Address
from netgame.util.errors import SetupError
from netgame.util.interrupts import holdingInterrupts
from netgame.util.reactor import Reactor
from netgame.util.sockets import allowManySockets
from netgame.util.trust import Trust, parseEach, parseOrigin, parseProxy
from netgame.util.user import User, actingAs


class ServerOptions(TypedDict, total=False):
    """The keywords of LoneServer other than `port`, for whatever passes them on."""

    interface: str
    level: str | Path | None
    world: str
    maxPlayers: int
    store: str | Path | None
    password: str | None
    tunnel: str | None
    websocket: str | None
    protocol: type[GameServerProtocol] | None
    trustedProxies: str | Iterable[str]
    allowedOrigins: str | Iterable[str]
    status: str | None
    user: User | None


class LoneServer(ListeningService):
    """A game server with no cluster. Its maker starts and stops it. Raises SetupError.

    With `port` None it takes only clients in this process. `user` owns the files that it makes, in a process
    that is about to drop root.
    """

    def __init__(
        self,
        reactor: Reactor,
        game: type[Game],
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
        trustedProxies: str | Iterable[str] = (),
        allowedOrigins: str | Iterable[str] = (),
        status: str | None = None,
        user: User | None = None,
    ) -> None:
        allowManySockets()
        trust = Trust(
            parseEach(parseProxy, trustedProxies, "--trusted-proxies"),
            parseEach(parseOrigin, allowedOrigins, "--allowed-origins"),
        )
        #: Fires with a SetupError if, once started, it cannot open its store or load its world. Stop it then.
        self.failed: Deferred[SetupError] = Deferred()
        levelFile, link = LevelFile.load(game, level), None
        self.server: GameServerFactory | ShardServerFactory
        if store is None:
            self.server = GameServerFactory(reactor, game, levelFile, maxPlayers, password, world)
            super().__init__(game.__name__, self.server, [self.server])
        else:
            with actingAs(user):
                cluster = EmbeddedCluster(
                    reactor, game, levelFile, maxPlayers, password, world, str(store), self.failed
                )
            self.server, link = cluster.shard, cluster.shard.link
            super().__init__(game.__name__, cluster.proxy, [cluster.zeus, cluster.proxy, cluster.shard])
        self.server.protocol = protocol
        self.world = self.server.world
        address, place = statusAddress(status, None, "")
        if port is not None:
            self.listen(Address(interface, port), "--port", tunnel, websocket, trust)
        pages = ServerStatus(
            "server", game.__name__, self.server.connections, self.front.traffic, self.server.simulation, link
        )
        self.serveStatus(pages, address, place, Path.cwd(), user)


def serve(game: type[Game], *, port: int | None = DEFAULT_PORT, **options: Unpack[ServerOptions]) -> None:
    """Run a server until Ctrl-C. `options` are LoneServer's."""
    reactor = globalReactor()
    with oneLineErrors():
        server = LoneServer(reactor, game, port=port, **options)
    globalLogBeginner.beginLoggingTo([textFileLogObserver(sys.stdout)], redirectStandardIO=False)
    hideClusterLog()
    errors: list[SetupError] = []
    server.failed.addCallback(errors.append).addCallback(lambda _: reactor.stop())
    server.startService()
    gc.freeze()  # The collector's pauses are shorter without all that was imported.
    reactor.addSystemEventTrigger("before", "shutdown", server.stopService)
    reactor.run()
    if errors:
        raise SystemExit(str(errors[0]))


class Host:
    """A server inside the user's own main loop, which any `Client.poll` in this thread also runs.

    Connect to it with `Client(game, host.server)`. `options` are LoneServer's; by default it opens no port.
    """

    def __init__(self, game: type[Game], port: int | None = None, **options: Unpack[ServerOptions]) -> None:
        self._service = LoneServer(privateReactor(), game, port=port, **options)
        self._errors: list[SetupError] = []
        self._service.failed.addCallback(self._errors.append)
        self._service.startService()
        self.server = self._service.front
        self.world = self._service.world
        self.address = self._service.address

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def poll(self) -> None:
        """Raises SetupError if the store cannot be opened, or the world cannot be loaded from it."""
        turn(privateReactor())
        if self._errors:
            raise self._errors[0].with_traceback(None)

    def close(self) -> None:
        """Blocks until everyone is saved, for a few seconds at most."""
        done: list[object] = []
        holdingInterrupts(lambda: self._service.stopService().addBoth(done.append))
        while not done:
            privateReactor().iterate(0.005)
        turn(privateReactor())
