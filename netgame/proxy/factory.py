"""A proxy, which is the players' one address, and the protocols that a user may subclass on it."""

from collections.abc import Iterable

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IStreamClientEndpoint

from netgame.cluster.config import Config
from netgame.cluster.link.proxy import Login, ProxyFactory, ProxyProtocol
from netgame.cluster.reasons import Reason, Why
from netgame.frontend.authenticator import Authenticator, Refused
from netgame.frontend.clientconnection import ClientConnection
from netgame.frontend.table import ConnectionTable
from netgame.game.protocol import ConnectionProtocol
from netgame.game.rules import Game
from netgame.game.schema import schemaOf
from netgame.protocol.identity import Identity
from netgame.protocol.proxy import MAX_SLOTS
from netgame.protocol.v1 import Refusal
from netgame.proxy.session import ProxySession
from netgame.server.versions import DIALECTS
from netgame.transport.dial import Dialer
from netgame.transport.serverkey import givenKey, keyOfSeed
from netgame.util.address import Address
from netgame.util.reactor import Reactor, useSteadyClock


class Ex0ProxyProtocol(ConnectionProtocol):
    """Subclass it to react to one player, whose connection owns it."""

    factory: "Ex0ProxyFactory"
    #: Its `uuid`, `name` and `isGuest`; set from PUBLIC_CLIENT on.
    identity: Identity

    def switched(self, shardName: str) -> None:
        """Called when Zeus has given the player a shard: at login, after a transfer and after a crash."""


class GameProxyProtocol(ProxyProtocol):
    """Passes Zeus's messages to the session that they are about. The proxy's factory owns it."""

    _usesIds = True

    def _idsInUse(self) -> Iterable[int]:
        return [login.avatar.playerId for login in self.logins]

    def switchPlayer(self, login: Login, shardName: str, address: Address, ticket: str) -> None:
        login.avatar.switch(shardName, address, ticket)

    def loginFailed(self, login: Login, reason: Why) -> None:
        login.avatar.loginFailed(reason)


class Ex0ProxyFactory:
    """A proxy for any game, owned by whoever runs it. `secret` and `endpoint` are as for ProxyFactory."""

    protocol: type[Ex0ProxyProtocol] = Ex0ProxyProtocol

    def __init__(
        self,
        reactor: Reactor,
        game: type[Game],
        config: Config,
        name: str,
        secret: str | None = None,
        *,
        endpoint: IStreamClientEndpoint | None = None,
        linkProtocol: type[GameProxyProtocol] = GameProxyProtocol,
    ) -> None:
        useSteadyClock(reactor)
        self.reactor, self.schema = reactor, schemaOf(game)
        links = ProxyFactory(reactor, config, name, secret, endpoint=endpoint, protocol=linkProtocol)
        self.linkFactory, self.link, self.isStopping = links, links.link, False
        #: By UUID, the logins that are kept for the last packets of a client that has left.
        self.draining: dict[str, Login] = {}
        self.connections = ConnectionTable(reactor, self.link.clock.now)
        self.traffic, own = self.connections.traffic, config.proxy(name)
        self._given = given = givenKey(own.certificate, own.key)
        self.connections.handshakes.key = lambda: given or keyOfSeed(links.welcome.keySeed)
        self._authenticator = Authenticator(
            self.schema,
            min(config.maxPlayers, MAX_SLOTS),
            config.password,
            reactor.seconds,
            self._offerId,
            self.isStarting,
        )

    def start(self) -> None:
        if self._given:
            self.connections.log.info("Its key's fingerprint is {text}", text=self._given.fingerprint)
        self.linkFactory.start()

    def stop(self) -> Deferred[None]:
        self.isStopping = True
        self.connections.closeAll(Reason.SHUTDOWN.text)
        return self.linkFactory.stop()

    def buildProtocol(self) -> Ex0ProxyProtocol:
        return self.protocol()

    def buildConnection(self) -> ClientConnection:
        protocol = self.buildProtocol()
        protocol.factory = self
        connection = ClientConnection(self.connections, protocol, self._authenticator, DIALECTS)
        connection.handler = ProxySession(connection, protocol)
        return connection

    def dialer(self, address: Address) -> Dialer:
        return Dialer.to(self.reactor, address)

    def isStarting(self) -> bool:
        """Whether a join should wait. Zeus may stay away for long, so with no link it is refused instead."""
        return self.link.online and not self.link.ids.isReady

    def _offerId(self, uuid: str) -> int:
        """Any slot will do for a version-1 client, since each shard's replicator translates."""
        if not (self.link.clock.isSet and self.link.ids.isReady):
            raise Refused(Refusal.UNAVAILABLE, Reason.ZEUS_DOWN.text)
        return 0
