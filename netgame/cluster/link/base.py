"""What shards, proxies and operators share: a link to Zeus that reconnects by itself."""

from __future__ import annotations

from collections.abc import Callable
from itertools import cycle
from random import Random
from typing import Generic, TypeVar

from twisted.application.internet import backoffPolicy
from twisted.internet.defer import Deferred, succeed
from twisted.internet.endpoints import wrapClientTLS
from twisted.internet.interfaces import IProtocol, IStreamClientEndpoint
from twisted.internet.protocol import Factory, connectionDone
from twisted.logger import Logger
from twisted.python.failure import Failure

from netgame.cluster import messages as m
from netgame.cluster.codec import MalformedLine
from netgame.cluster.config import Config
from netgame.cluster.secrets import readSecret
from netgame.cluster.stream import MAX_BACKLOG_BYTES, PING_SECONDS, MessageStream
from netgame.cluster.tls import clientOptions
from netgame.util.clock import ClockTuning, SyncedClock
from netgame.util.errors import SetupError
from netgame.util.hooks import callHook
from netgame.util.reactor import Reactor
from netgame.util.timer import Timer

DIAL_SECONDS = 3
REFUSED = "refused: "
CLOCK_TUNING = ClockTuning(window=8, slew=0.02, stepSeconds=1.0, maxRoundTripSeconds=1.0, isServer=True)
# The policy's own jitter is added after the cap, and would dwarf the first delays. Ours is a share of each.
_longestDelay = backoffPolicy(initialDelay=0.05, maxDelay=1.0, factor=2, jitter=lambda: 0)

log = Logger()


class LinkRole:
    """What one kind of peer says to Zeus, and does with the answers. A LinkProtocol owns it."""

    #: None while there is no link. The LinkConnection sets it.
    stream: MessageStream | None = None

    def send(self, message: m.ZeusMessage) -> None:
        if self.stream is not None:
            self.stream.send(message)

    def problem(self) -> str | None:
        """What an operator should know, in one line."""
        return None

    def pong(self, id: str, load: float | None) -> m.Pong:
        return m.Pong(id, load=load, problem=self.problem())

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


class LinkConnection(MessageStream):
    """Says hello, keeps the clock in step, and attaches the role while it lasts. A LinkFactory owns it."""

    greetingSeconds = 3.0
    # A shard sends its whole backlog of saves at once when it reconnects.
    maxUnsentBytes = MAX_BACKLOG_BYTES
    #: The owner's, set before the connection is made. Each is called before the role hears of it.
    welcomed: Callable[[MessageStream, m.Welcome], None]
    closed: Callable[[str], None]

    def __init__(self, link: LinkProtocol, role: LinkRole, hello: m.Hello) -> None:
        self.reactor = link.reactor
        self.lost: Deferred[None] = Deferred()
        self._link, self._role, self._clock, self._hello = link, role, link.clock, hello
        self._pings, self._pingCount = Timer(self.reactor), 0
        self._askedAt = self.reactor.seconds()

    def connectionMade(self) -> None:
        super().connectionMade()
        self.send(self._hello)

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        super().connectionLost(reason)
        self.lost.callback(None)

    def messageReceived(self, message: m.ZeusMessage) -> None:
        if self._role.stream is not self:
            if isinstance(message, m.Welcome):
                self._attach(message)
            elif isinstance(message, m.Error):
                self.close(REFUSED + message.message)
        elif isinstance(message, m.Ping):
            load = callHook(lambda: None if (share := self._link.load()) is None else float(share))
            self.send(self._role.pong(message.id, load))
        elif not isinstance(message, m.Pong):
            self._role.messageReceived(message)
        elif message.id == str(self._pingCount) and message.time is not None:
            self._sample(message.time)

    def malformedReceived(self, error: MalformedLine) -> None:
        log.warn("Ignored a line from Zeus: {problem!r}", problem=str(error))

    def streamClosed(self, why: str) -> None:
        self._pings.cancel()
        self.closed(why)
        if self._role.stream is self:
            self._role.stream = None
            self._role.detached()
            callHook(self._link.linkLost)

    def _attach(self, welcome: m.Welcome) -> None:
        self._clock.forgetSamples()  # They may be of another Zeus.
        self._sample(welcome.time)
        self._ping()
        self._pings.repeat(PING_SECONDS, self._ping)
        self.welcomed(self, welcome)
        self._role.stream = self
        self._role.attached(self)
        callHook(self._link.linkMade)

    def _sample(self, time: float) -> None:
        self._clock.sample(self._askedAt, self.reactor.seconds(), time, atOnce=not self._clock.isSet)

    def _ping(self) -> None:
        self._pingCount += 1
        self._askedAt = self.reactor.seconds()
        self.send(m.Ping(str(self._pingCount)))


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
        self.reactor, self.config, self.name = reactor, config, name
        self.running = False
        #: The last, whose keys hold while there is no link too.
        self.welcome = m.Welcome(0.0)
        #: Why each address last failed, while there is no link.
        self.problems: dict[str, str] = {}
        self._secret, self._endpoint, self._instance = secret, endpoint, m.newId()
        self._servers = cycle(config.zeus.servers)
        self._server, self._failures = next(self._servers), 0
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

    def _dial(self) -> None:
        address = self._server.address
        try:
            secret = self._secret or readSecret(self.config, self.name)
            endpoint = self._endpoint or address.endpoint(self.reactor, DIAL_SECONDS)
            if not self._endpoint and self.config.zeus.usesTls(self._server):
                endpoint = wrapClientTLS(clientOptions(self.config, address.host), endpoint, self.reactor)
        except SetupError as error:
            self._failed(str(error))
            return
        factory = Factory.forProtocol(lambda: self._buildConnection(secret))
        factory.noisy = False
        self._dialling = endpoint.connect(factory)
        self._dialling.addErrback(lambda failure: self._failed(failure.getErrorMessage()))

    def _buildConnection(self, secret: str) -> LinkConnection:
        clock = self.link.clock
        hello = m.Hello(self.name, secret, clock.now() if clock.isSet else None, self._instance)
        connection = self._connection = LinkConnection(self.link, self.role, hello)
        connection.welcomed, connection.closed = self._welcomed, self._failed
        return connection

    def _welcomed(self, stream: MessageStream, welcome: m.Welcome) -> None:
        self.welcome = welcome
        log.info("{name} is linked to Zeus at {address}", name=self.name, address=self._server.address)
        self.problems.clear()
        self._failures = 0
        stream.greeted(carriesSaves=self.name not in self.config.proxies)

    def _failed(self, why: str) -> None:
        self._connection, address = None, str(self._server.address)
        if not self.running:
            return
        if self.problems.get(address) != why:
            self.problems[address] = why
            log.warn("{name} has no link to Zeus at {zeus}: {why}", name=self.name, zeus=address, why=why)
        self._retry.start(_longestDelay(self._failures) * self._jitter.uniform(0.5, 1), self._dial)
        self._server = next(self._servers)
        self._failures += 1
