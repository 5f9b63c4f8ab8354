"""What shards, proxies and operators share: a link to Zeus that reconnects by itself."""

from __future__ import annotations

from collections.abc import Callable
from random import Random
from typing import Generic, TypeVar

from twisted.application.internet import backoffPolicy
from twisted.internet.defer import Deferred, succeed
from twisted.internet.endpoints import wrapClientTLS
from twisted.internet.interfaces import IProtocol, IStreamClientEndpoint
from twisted.internet.protocol import Factory
from twisted.logger import Logger

from netgame.cluster import messages as m
from netgame.cluster.config import Config, ServerConfig
from netgame.cluster.link.connection import REFUSED, LinkConnection, LinkEvents
from netgame.cluster.secrets import readSecret
from netgame.cluster.stream import MessageStream
from netgame.cluster.tls import clientOptions
from netgame.util.clock import ClockTuning, SyncedClock
from netgame.util.errors import SetupError
from netgame.util.hooks import callHook
from netgame.util.reactor import Reactor
from netgame.util.timer import Timer

DIAL_SECONDS = 3
CLOCK_TUNING = ClockTuning(window=8, slew=0.02, stepSeconds=1.0, maxRoundTripSeconds=1.0, isServer=True)
# The policy's own jitter is added after the cap, and would dwarf the first delays. Ours is a share of each.
_longestDelay = backoffPolicy(initialDelay=0.05, maxDelay=1.0, factor=2, jitter=lambda: 0)

log = Logger()


class LinkRole:
    """What one kind of peer says to Zeus, and does with the answers. A LinkProtocol owns it."""

    #: None while there is no link. The factory sets it.
    stream: MessageStream | None = None

    def send(self, message: m.ZeusMessage) -> None:
        if self.stream is not None:
            self.stream.send(message)

    def problem(self) -> str | None:
        """What an operator should know, in one line."""
        return None

    def start(self) -> None:
        """Start the role's timers."""

    def attached(self, stream: MessageStream) -> None:
        """Send what must come first on a new connection."""

    def detached(self) -> None:
        """Give up what ended with the connection."""

    async def finish(self) -> None:
        """Send the last messages, and stop the role's timers."""

    def messageReceived(self, message: m.ZeusMessage) -> None:
        if isinstance(message, m.Error):
            log.error("Zeus could not use message {id}: {problem}", id=message.id, problem=message.message)


class LinkProtocol:
    """One server's side of its link. Its factory owns it, and it outlives every connection.

    `factory`, `reactor`, `config`, `name` and `clock` are set after `__init__`, which takes what you like.
    """

    _role: LinkRole

    @property
    def factory(self) -> LinkFactory[LinkProtocol]:
        return self._factory

    @factory.setter
    def factory(self, factory: LinkFactory[LinkProtocol]) -> None:
        self._factory = factory
        self.reactor, self.config, self.name = factory.reactor, factory.config, factory.name
        self.clock = SyncedClock(CLOCK_TUNING, self.reactor.seconds)
        self._setUp()
        factory.role = self._role

    @property
    def online(self) -> bool:
        return self._role.stream is not None

    def linkMade(self) -> None:
        """Called each time Zeus has welcomed this server. `clock` is set from the first time on."""

    def linkLost(self) -> None:
        """Called each time the link is lost. The factory is already dialling again."""

    def load(self) -> float | None:
        """Called for each of Zeus's pings: the share of its time that this server is busy, from 0 to 1."""
        return None

    def _setUp(self) -> None:
        """Make `_role` and any other state, so that a subclass need not call `__init__`."""
        raise NotImplementedError


P = TypeVar("P", bound=LinkProtocol, covariant=True)


class LinkFactory(Generic[P]):
    """Keeps one protocol attached to whichever Zeus is active. Whoever starts it stops it.

    With no `secret`, its file is read at each attempt, so a server may start before Zeus has written it.
    An `endpoint` replaces the configured addresses. `protocol` is a class, or anything that makes one.
    """

    protocol: Callable[[], P]
    #: The protocol hands it over on being given this factory.
    role: LinkRole

    def __init__(
        self,
        reactor: Reactor,
        config: Config,
        name: str,
        secret: str | None = None,
        *,
        endpoint: IStreamClientEndpoint | None = None,
        protocol: Callable[[], P] | None = None,
    ) -> None:
        self.reactor: Reactor = reactor
        self.config: Config = config
        self.name: str = name
        self.running = False
        #: Why each address last failed, while there is no link.
        self.problems: dict[str, str] = {}
        self._secret = secret
        self._endpoint = endpoint
        self._instance = m.newId()
        self._attempt = self._failures = 0
        # Seeded by name, so that no two servers retry in step, and a simulation can be repeated.
        self._jitter = Random(name)
        self._retry = Timer(reactor)
        self._dialling: Deferred[IProtocol] | None = None
        self._connection: LinkConnection | None = None
        #: The one protocol instance.
        self.link = (protocol or self.protocol)()
        self.link.factory = self

    @property
    def problem(self) -> str | None:
        """What is wrong with this server, for an operator."""
        if self.link.online:
            return self.role.problem()
        refusals = [why for why in self.problems.values() if why.startswith(REFUSED)]
        return ": ".join(["no link to Zeus", *refusals[:1]])

    def start(self) -> None:
        if not self.running:
            self.running = True
            self.role.start()
            self._dial()

    def stop(self) -> Deferred[None]:
        """Send Zeus the last messages, within a few seconds, and close the link for good."""
        return Deferred.fromCoroutine(self._stop()) if self.running else succeed(None)

    async def _stop(self) -> None:
        await self.role.finish()
        self.running = False
        self._retry.cancel()
        if self._dialling is not None:
            self._dialling.cancel()
        if (connection := self._connection) is not None:
            connection.close("stopping")
            await connection.lost

    @property
    def _server(self) -> ServerConfig:
        servers = self.config.zeus.servers
        return servers[self._attempt % len(servers)]

    def _dial(self) -> None:
        try:
            secret = self._secret or readSecret(self.config, self.name)
            endpoint = self._endpoint or self._configuredEndpoint()
        except SetupError as error:
            self._failed(str(error))
            return
        factory = Factory.forProtocol(lambda: self._buildConnection(secret))
        factory.noisy = False
        self._dialling = endpoint.connect(factory)
        self._dialling.addErrback(lambda failure: self._failed(failure.getErrorMessage()))

    def _configuredEndpoint(self) -> IStreamClientEndpoint:
        address = self._server.address
        endpoint = address.endpoint(self.reactor, DIAL_SECONDS)
        if self.config.zeus.usesTls(self._server):
            return wrapClientTLS(clientOptions(self.config, address.host), endpoint, self.reactor)
        return endpoint

    def _buildConnection(self, secret: str) -> LinkConnection:
        clock = self.link.clock
        hello = m.Hello(self.name, secret, clock.now() if clock.isSet else None, self._instance)
        events = LinkEvents(self._welcomed, self._received, self._failed)
        self._connection = LinkConnection(self.reactor, clock, hello, events)
        return self._connection

    def _welcomed(self, stream: MessageStream) -> None:
        log.info("{name} is linked to Zeus at {address}", name=self.name, address=self._server.address)
        self.problems.clear()
        self._failures = 0
        stream.greeted(carriesSaves=self.name in self.config.shards)
        self.role.stream = stream
        self.role.attached(stream)
        callHook(self.link.linkMade)

    def _received(self, message: m.ZeusMessage) -> None:
        if isinstance(message, m.Ping):
            problem = self.role.problem()
            load = callHook(lambda: None if (share := self.link.load()) is None else float(share))
            self.role.send(m.Pong(message.id, load=load, problem=problem))
        else:
            self.role.messageReceived(message)

    def _failed(self, why: str) -> None:
        self._connection = None
        if self.running:
            self._dialLater(why)
        if self.link.online:
            self.role.stream = None
            self.role.detached()
            callHook(self.link.linkLost)

    def _dialLater(self, why: str) -> None:
        address = str(self._server.address)
        if self.problems.get(address) != why:
            self.problems[address] = why
            log.warn(
                "{name} has no link to Zeus at {address}: {why}", name=self.name, address=address, why=why
            )
        self._retry.start(_longestDelay(self._failures) * self._jitter.uniform(0.5, 1), self._dial)
        self._attempt += 1
        self._failures += 1
