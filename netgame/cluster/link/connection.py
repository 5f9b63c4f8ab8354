"""One TCP connection to Zeus, from the dialling end."""

from collections.abc import Callable
from typing import NamedTuple

from twisted.internet.defer import Deferred
from twisted.internet.protocol import connectionDone
from twisted.logger import Logger
from twisted.python.failure import Failure

from netgame.cluster import messages as m
from netgame.cluster.stream import MAX_BACKLOG_BYTES, PING_SECONDS, MessageStream
from netgame.util.clock import SyncedClock
from netgame.util.reactor import Reactor
from netgame.util.timer import Timer

REFUSED = "refused: "

log = Logger()


class LinkEvents(NamedTuple):
    """What a connection calls in its owner."""

    welcomed: Callable[[MessageStream], None]
    received: Callable[[m.ZeusMessage], None]
    closed: Callable[[str], None]


class LinkConnection(MessageStream):
    """Says hello, keeps the clock in step, and passes on the other messages. A LinkFactory owns it."""

    greetingSeconds = 3.0
    # A shard sends its whole backlog of saves at once when it reconnects.
    maxUnsentBytes = MAX_BACKLOG_BYTES

    def __init__(self, reactor: Reactor, clock: SyncedClock, hello: m.Hello, events: LinkEvents) -> None:
        self.reactor = reactor
        self.lost: Deferred[None] = Deferred()
        self._clock, self._hello, self._events = clock, hello, events
        self._pings = Timer(reactor)
        #: 0 until the welcome.
        self._pingCount = 0
        self._askedAt = reactor.seconds()

    def connectionMade(self) -> None:
        super().connectionMade()
        self.send(self._hello)

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        super().connectionLost(reason)
        self.lost.callback(None)

    def messageReceived(self, message: m.ZeusMessage) -> None:
        if not self._pingCount:
            if isinstance(message, m.Welcome):
                self._clock.forgetSamples()  # They may be of another Zeus.
                self._sample(message.time)
                self._ping()
                self._pings.repeat(PING_SECONDS, self._ping)
                self._events.welcomed(self)
            elif isinstance(message, m.Error):
                self.close(REFUSED + message.message)
        elif not isinstance(message, m.Pong):
            self._events.received(message)
        elif message.id == str(self._pingCount) and message.time is not None:
            self._sample(message.time)

    def malformedReceived(self, error: m.MalformedLine) -> None:
        log.warn("Ignored a line from Zeus: {problem!r}", problem=str(error))

    def streamClosed(self, why: str) -> None:
        self._pings.cancel()
        self._events.closed(why)

    def _sample(self, time: float) -> None:
        self._clock.sample(self._askedAt, self.reactor.seconds(), time, atOnce=not self._clock.isSet)

    def _ping(self) -> None:
        self._pingCount += 1
        self._askedAt = self.reactor.seconds()
        self.send(m.Ping(str(self._pingCount)))
