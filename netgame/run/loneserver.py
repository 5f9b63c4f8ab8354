"""A game server in one process, with or without twistd."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Self, TypedDict, Unpack

from twisted.internet.defer import Deferred
from twisted.logger import Logger, globalLogBeginner, textFileLogObserver
from twisted.python.failure import Failure

from netgame.client.profile import profilesFolder
from netgame.cluster.config import MAX_ROOMS, POSTGRES_SCHEMES
from netgame.game.level import LevelFile
from netgame.game.protocol import GameServerProtocol
from netgame.game.rules import Game
from netgame.lobby.directory import DEFAULT_MAX_ROOMS
from netgame.run.embedded import EmbeddedCluster, hideClusterLog
from netgame.run.polledreactor import privateReactor, turn
from netgame.run.process import globalReactor, oneLineErrors, runInterruptibly, tuneCollector
from netgame.run.service import ListeningService, statusAddress
from netgame.server.factory import GameServerFactory
from netgame.shard.factory import ShardServerFactory
from netgame.status.server import ServerStatus
from netgame.transport.dial import DEFAULT_PORT
from netgame.transport.serverkey import ServerKey, givenKey, keptKey
from netgame.util.address import Address
from netgame.util.errors import SetupError
from netgame.util.interrupts import holdingInterrupts
from netgame.util.reactor import Reactor
from netgame.util.sockets import allowManySockets
from netgame.util.trust import Trust, parseEach, parseOrigin, parseProxy, parsePublicName
from netgame.util.user import User, actingAs

log = Logger("netgame")


class ServerOptions(TypedDict, total=False):
    """The keywords of LoneServer, `serve` and Host, other than `port`."""

    interface: str
    level: str | Path | None
    world: str
    maxPlayers: int | None
    maxRooms: int
    store: str | Path | None
    password: str | None
    tunnel: str | None
    websocket: str | None
    protocol: type[GameServerProtocol] | None
    trustedProxies: str | Iterable[str]
    allowedOrigins: str | Iterable[str]
    publicNames: str | Iterable[str]
    certificate: str | Path | None
    key: str | Path | None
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
        **options: Unpack[ServerOptions],
    ) -> None:
        if unknown := options.keys() - ServerOptions.__optional_keys__:
            raise TypeError(f"LoneServer got an unexpected keyword argument {min(unknown)!r}")
        allowManySockets()
        trust = Trust(
            parseEach(parseProxy, options.get("trustedProxies", ()), "--trusted-proxies"),
            parseEach(parseOrigin, options.get("allowedOrigins", ()), "--allowed-origins"),
            publicNames=parseEach(parsePublicName, options.get("publicNames", ()), "--public-names"),
        )
        #: Fires with a SetupError if, once started, it cannot open its store or load its world. Stop it then.
        self.failed: Deferred[SetupError] = Deferred()
        level, link, user = LevelFile.load(game, options.get("level")), None, options.get("user")
        maxPlayers, maxRooms = options.get("maxPlayers"), options.get("maxRooms", DEFAULT_MAX_ROOMS)
        if not 1 <= maxRooms <= MAX_ROOMS:
            raise SetupError(f"a server holds 1 to {MAX_ROOMS} rooms, not {maxRooms}")
        settings = maxPlayers, options.get("password"), options.get("world", "world")
        self.server: GameServerFactory | ShardServerFactory
        if (store := options.get("store")) is None:
            self.server = GameServerFactory(reactor, game, level, *settings, maxRooms=maxRooms)
            super().__init__(game.__name__, self.server, [self.server])
            handshakes = self.server.connections.handshakes
        else:
            with actingAs(user):
                cluster = EmbeddedCluster(reactor, game, level, *settings, maxRooms, str(store), self.failed)
            self.server, link = cluster.shard, cluster.shard.link
            super().__init__(game.__name__, cluster.proxy, [cluster.zeus, cluster.proxy, cluster.shard])
            handshakes = cluster.proxy.connections.handshakes
        server, self.world = self.server, self.server.world
        server.protocol = options.get("protocol")
        status = statusAddress(options.get("status"), None, "")
        #: Of the server's key, if it listens. A client that dials `ADDRESS#FINGERPRINT` takes no other.
        self.fingerprint: str | None = None
        if port is not None:
            key = _keyOf(options, options.get("password") is not None or game.accounts is not None)
            handshakes.key, self.fingerprint = lambda: key, key.fingerprint
            address = Address(options.get("interface", "127.0.0.1"), port)
            self.listen(address, "--port", options.get("tunnel"), options.get("websocket"), trust)
        pages = ServerStatus(
            "server", game.__name__, server.connections, self.front.traffic, server.rooms, link
        )
        self.serveStatus(pages, *status, Path.cwd(), user)

    def startService(self) -> None:
        super().startService()
        if self.fingerprint:
            log.info("Its key's fingerprint is {fingerprint}", fingerprint=self.fingerprint)


def _keyOf(options: ServerOptions, takesPasswords: bool) -> ServerKey:
    certificate, key = (
        Path(each) if each else None for each in (options.get("certificate"), options.get("key"))
    )
    store = str(options.get("store") or "")
    isFile = store and not store.startswith(POSTGRES_SCHEMES)
    # A certificate's key is often root's alone, and so is root's folder. What lies elsewhere is the user's.
    with actingAs(options.get("user") if not certificate and (key or isFile) else None):
        kept = Path(f"{store}.key") if isFile else profilesFolder() / "server.pem"
        return givenKey(certificate, key) or keptKey(kept, takesPasswords)


def serve(game: type[Game], *, port: int | None = DEFAULT_PORT, **options: Unpack[ServerOptions]) -> None:
    """Run a server until Ctrl-C. `options` are LoneServer's."""
    reactor = globalReactor()
    with oneLineErrors():
        server = LoneServer(reactor, game, port=port, **options)
    globalLogBeginner.beginLoggingTo([textFileLogObserver(sys.stdout)], redirectStandardIO=False)
    hideClusterLog()
    server.startService()
    tuneCollector()
    reactor.addSystemEventTrigger("before", "shutdown", server.stopService)
    with oneLineErrors():
        runInterruptibly(reactor, server.failed.addCallback(Failure))


class Host:
    """A server inside the user's own main loop, which any `Client.poll` in this thread also runs.

    Connect to it with `Client(game, host.server)`. `options` are LoneServer's; by default it opens no port.
    """

    def __init__(self, game: type[Game], port: int | None = None, **options: Unpack[ServerOptions]) -> None:
        self._service = LoneServer(privateReactor(), game, port=port, **options)
        self._errors: list[SetupError] = []
        self._service.failed.addCallback(self._errors.append)
        try:
            self._service.startService()
        except Exception:
            self.close()  # Or its ports would stay open.
            raise
        self.server = self._service.front
        self.world = self._service.world
        self.address = self._service.address
        self.fingerprint = self._service.fingerprint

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
