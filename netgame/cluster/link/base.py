"""What shards, proxies and operators share: a link to Zeus that comes back by itself."""

from __future__ import annotations

from typing import Any, Generic, TypeVar

from twisted.internet.defer import Deferred, succeed
from twisted.internet.endpoints import wrapClientTLS
from twisted.internet.interfaces import IStreamClientEndpoint
from twisted.internet.protocol import Factory
from twisted.logger import Logger
from twisted.python.failure import Failure

from netgame.cluster import messages as m
from netgame.cluster.config import Config, ServerConfig
from netgame.cluster.link.clock import FollowedClock
from netgame.cluster.link.shard.outbox import MAX_BACKLOG_BYTES
from netgame.cluster.secrets import readSecret
from netgame.cluster.stream import PING_SECONDS, MessageStream
from netgame.cluster.tls import clientOptions
from netgame.util.errors import SetupError
from netgame.util.hooks import callHook
from netgame.util.reactor import Reactor
from netgame.util.timer import Timer

DIAL_SECONDS = 3
WELCOME_SECONDS = 3.0
FIRST_RETRY_SECONDS = 0.05
MAX_RETRY_SECONDS = 1.0
REFUSED = "refused: "

log = Logger()


class LinkProtocol:
    """One server's side of its link. It outlives every connection, and so does a subclass's state.

    `factory`, `reactor`, `config`, `name` and `clock` are set after `__init__`, which takes what you like.
    """

    factory: LinkFactory[Any]
    reactor: Reactor
    config: Config
    name: str
    clock: FollowedClock
    _stream: MessageStream | None = None

    @property
    def online(self) -> bool:
        return self._stream is not None

    def linkMade(self) -> None:
        """Called each time Zeus has welcomed this server. `clock` is set from the first time on."""

    def linkLost(self) -> None:
        """Called each time the link is lost. The factory is already dialling again."""

    def load(self) -> float | None:
        """Called for each of Zeus's pings: the share of its time that this server is busy, from 0 to 1."""
        return None

    def _setUp(self) -> None:
        """Make the role's own state, so that a subclass need not call `__init__`."""

    def _started(self) -> None:
        """Start the role's timers."""

    def _problem(self) -> str | None:
        """What an operator should know, in one line."""
        return None

    def _recover(self) -> None:
        """Send what must come first on a new connection."""

    def _detached(self) -> None:
        """Give up what ended with the connection."""

    async def _finish(self) -> None:
        """Take leave, and stop the role's timers."""

    def _send(self, message: m.ZeusMessage) -> None:
        if self._stream is not None:
            self._stream.send(message)

    def _onPing(self, ping: m.Ping) -> None:
        pong = m.Pong(ping.id, problem=self._problem())
        callHook(lambda: setattr(pong, "load", None if (load := self.load()) is None else float(load)))
        self._send(pong)

    def _onError(self, error: m.Error) -> None:
        log.error("Zeus could not use message {id}: {problem}", id=error.id, problem=error.message)


P = TypeVar("P", bound=LinkProtocol)


class LinkFactory(Generic[P]):
    """Keeps one protocol attached to whichever Zeus is active.

    With no `secret`, its file is read at each attempt, so a server may start before Zeus has written it.
    An `endpoint` replaces the configured addresses. `protocol` is a class, or anything that makes one.
    """

    protocol: Any

    def __init__(
        self,
        reactor: Reactor,
        config: Config,
        name: str,
        secret: str | None = None,
        *,
        endpoint: IStreamClientEndpoint | None = None,
        protocol: Any = None,
    ) -> None:
        self.reactor = reactor
        self.config = config
        self.name = name
        self.running = False
        #: Why each address last failed, while there is no link.
        self.problems: dict[str, str] = {}
        self._secret = secret
        self._endpoint = endpoint
        self._instance = m.newId()
        self._attempt = 0
        self._retrySeconds = FIRST_RETRY_SECONDS
        self._retry = Timer(reactor)
        self._dialling: Deferred[Any] | None = None
        self._connection: _Connection | None = None
        #: The one protocol instance.
        self.link: P = self.buildProtocol() if protocol is None else protocol()
        link = self.link
        link.factory, link.reactor, link.config, link.name = self, reactor, config, name
        link.clock = FollowedClock(reactor)
        link._setUp()

    @property
    def problem(self) -> str | None:
        """What is wrong with this server, for an operator."""
        if self.link.online:
            return self.link._problem()
        refusals = [why for why in self.problems.values() if why.startswith(REFUSED)]
        return ": ".join(["no link to Zeus", *refusals[:1]])

    def buildProtocol(self) -> P:
        """Called once, by `__init__`."""
        link: P = self.protocol()
        return link

    def start(self) -> None:
        if not self.running:
            self.running = True
            self.link._started()
            self._dial()

    def stop(self) -> Deferred[None]:
        """Take leave of Zeus, within a few seconds, and close the link for good."""
        return Deferred.fromCoroutine(self._stop()) if self.running else succeed(None)

    async def _stop(self) -> None:
        await self.link._finish()
        self.running = False
        self._retry.cancel()
        if self._dialling is not None:
            self._dialling.cancel()
        if (connection := self._connection) is not None:
            gone: Deferred[None] = Deferred()
            connection.waiters.append(gone)
            connection.close("stopping")
            await gone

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
        factory = Factory.forProtocol(lambda: _Connection(self, secret))
        factory.noisy = False
        self._dialling = endpoint.connect(factory)
        self._dialling.addErrback(lambda failure: self._failed(failure.getErrorMessage()))

    def _configuredEndpoint(self) -> IStreamClientEndpoint:
        server = self._server
        endpoint: IStreamClientEndpoint = server.address.endpoint(self.reactor, DIAL_SECONDS)
        if self.config.zeus.usesTls(server):
            return wrapClientTLS(clientOptions(self.config, server.address.host), endpoint, self.reactor)
        return endpoint

    def _welcomed(self) -> None:
        log.info("{name} is linked to Zeus at {address}", name=self.name, address=self._server.address)
        self.problems.clear()
        self._retrySeconds = FIRST_RETRY_SECONDS

    def _failed(self, why: str) -> None:
        self._connection = None
        if not self.running:
            return
        address = str(self._server.address)
        if self.problems.get(address) != why:
            self.problems[address] = why
            log.warn(
                "{name} has no link to Zeus at {address}: {why}", name=self.name, address=address, why=why
            )
        self._attempt += 1
        self._retry.start(self._retrySeconds, self._dial)
        self._retrySeconds = min(2 * self._retrySeconds, MAX_RETRY_SECONDS)


class _Connection(MessageStream):
    """One TCP connection: says hello, follows the clock, and hands the rest to the lasting protocol."""

    greetingSeconds = WELCOME_SECONDS
    # A shard sends its whole backlog of saves at once when it reconnects.
    maxUnsentBytes = MAX_BACKLOG_BYTES

    def __init__(self, owner: LinkFactory[Any], secret: str) -> None:
        self.reactor = owner.reactor
        self.waiters: list[Deferred[None]] = []
        self._owner = owner
        self._link: LinkProtocol = owner.link
        self._secret = secret
        self._pings = Timer(owner.reactor)
        self._pingCount = 0
        self._askedAt = 0.0

    def connectionMade(self) -> None:
        super().connectionMade()
        self._owner._connection = self
        self._askedAt = self.reactor.seconds()
        clock = self._link.clock
        time = clock.now() if clock.isSet else None
        self.send(m.Hello(self._link.name, self._secret, time, self._owner._instance))

    def connectionLost(self, reason: Failure) -> None:  # type: ignore[override]
        super().connectionLost(reason)
        for waiter in self.waiters:
            waiter.callback(None)

    def messageReceived(self, message: m.ZeusMessage) -> None:
        link = self._link
        if link._stream is not self:
            if isinstance(message, m.Welcome):
                self._attach(message)
            elif isinstance(message, m.Error):
                self.close(REFUSED + message.message)
        elif isinstance(message, m.Pong):
            if message.id == str(self._pingCount) and message.time is not None:
                link.clock.observe(message.time, self._askedAt)
        elif handler := getattr(link, "_on" + type(message).__name__, None):
            handler(message)

    def malformedReceived(self, error: m.MalformedLine) -> None:
        log.warn("Ignored a line from Zeus: {problem!r}", problem=str(error))

    def streamClosed(self, why: str) -> None:
        self._pings.cancel()
        self._owner._failed(why)
        if self._link._stream is self:
            self._link._stream = None
            self._link._detached()
            callHook(self._link.linkLost)

    def _attach(self, welcome: m.Welcome) -> None:
        link = self._link
        self.greeted(carriesSaves=link.name in link.config.shards)
        self._owner._welcomed()
        link.clock.forgetSamples()
        link.clock.observe(welcome.time, self._askedAt)
        self._ping()
        self._pings.repeat(PING_SECONDS, self._ping)
        link._stream = self
        link._recover()
        callHook(link.linkMade)

    def _ping(self) -> None:
        self._pingCount += 1
        self._askedAt = self.reactor.seconds()
        self.send(m.Ping(str(self._pingCount)))
