"""Messages on a TCP connection, with every buffer bounded. Both ends of a link are built on this."""

from collections import deque
from collections.abc import Callable

from twisted.internet.address import UNIXAddress
from twisted.internet.interfaces import IPushProducer
from twisted.internet.protocol import Protocol, connectionDone
from twisted.internet.tcp import Connection
from twisted.python.failure import Failure
from zope.interface import implementer

from netgame.cluster import codec, messages
from netgame.util.reactor import Reactor
from netgame.util.timer import Timer

MAX_LINE_BYTES = 4 * 1024 * 1024
MAX_GREETING_BYTES = 4 * 1024
#: A shard's lines: one save of 255 players and a world, each at its limit. All of them may be loaded at once.
MAX_SAVE_BYTES = 288 * 1024 * 1024
#: Of unacknowledged saves. Only a shard with more players than a Game's nears it: its saves cannot all merge.
MAX_BACKLOG_BYTES = 2 * MAX_SAVE_BYTES
MAX_UNSENT_BYTES = 32 * 1024 * 1024
PING_SECONDS = 2.0
SILENCE_SECONDS = 12.0
CLOSE_SECONDS = 1.0


@implementer(IPushProducer)
class MessageStream(Protocol):
    """Frames lines, and closes a link whose peer is silent, does not read, or sends too long a line.

    The factory that dialled or accepted the connection owns it.
    """

    transport: Connection
    #: Set before the connection is made, so that a subclass need not call `__init__`.
    reactor: Reactor
    greetingSeconds: float
    maxUnsentBytes = MAX_UNSENT_BYTES
    isOpen = False
    #: When anything last came from the peer.
    heardAt = 0.0

    def messageReceived(self, message: messages.ZeusMessage) -> None:
        """Called with each message, in order, except during a `hold`."""

    def malformedReceived(self, error: codec.MalformedLine) -> None:
        """Called in its place for a line that is no message."""

    def streamClosed(self, why: str) -> None:
        """Called once, as soon as either end has closed. Nothing is sent or received after it."""

    def connectionMade(self) -> None:
        self.isOpen = True
        self._maxLineBytes = MAX_GREETING_BYTES
        self._lines: deque[bytes] = deque()
        self._partial = bytearray()
        self._holds = 0
        self._isChoked = False
        #: Written since the transport's own buffer filled; None while it has room.
        self._unsentBytes: int | None = None
        self._deadline = Timer(self.reactor)
        self.transport.registerProducer(self, True)
        if hasattr(self.transport, "setTcpNoDelay"):
            self.transport.setTcpNoDelay(True)
        seconds = self.greetingSeconds
        self._deadline.start(seconds, self.abort, f"no greeting within {seconds:g} s")

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        self._deadline.cancel()
        self._closed(reason.getErrorMessage())

    def greeted(self, carriesSaves: bool) -> None:
        """Lift the limits that hold until the peer has proved its name."""
        self._maxLineBytes = MAX_SAVE_BYTES if carriesSaves else MAX_LINE_BYTES
        self.maxUnsentBytes += MAX_SAVE_BYTES if carriesSaves else 0
        self.heardAt = self.reactor.seconds()
        # Within one process a silence is only a stall, as when its window is dragged.
        if isinstance(self.transport.getPeer(), UNIXAddress):
            self._deadline.cancel()
        else:
            self._checkSilence()

    def send(self, message: messages.ZeusMessage) -> None:
        self.sendLine(codec.encode(message))

    def sendLine(self, line: bytes) -> None:
        if not self.isOpen or self._isChoked:
            return
        self.transport.write(line)
        if self._unsentBytes is not None:
            self._unsentBytes += len(line)
            if self._unsentBytes > self.maxUnsentBytes:
                # The caller may be halfway through a change, so it hears of the loss on a later turn.
                self._isChoked = True
                self._deadline.start(0, self.abort, "the peer does not read what it is sent")

    def close(self, why: str) -> None:
        """Close, giving what has been sent a moment to leave."""
        if self.isOpen:
            self._deadline.start(CLOSE_SECONDS, self.transport.abortConnection)
            self.transport.unregisterProducer()
            self.transport.loseConnection()
            self._closed(why)

    def abort(self, why: str) -> None:
        if self.isOpen:
            self._deadline.cancel()
            self.transport.abortConnection()
            self._closed(why)

    def hold(self) -> Callable[[], object]:
        """Deliver no further message until the result has been called, and let TCP push back on the peer."""
        self._holds += 1
        if hasattr(self.transport, "pauseProducing"):
            self.transport.pauseProducing()
        # On a turn of its own, since the call may come while a message is still being handled.
        return lambda: self.reactor.callLater(0, self._release)

    def dataReceived(self, data: bytes) -> None:
        if self.isOpen:
            self.heardAt = self.reactor.seconds()
            *lines, rest = data.split(b"\n")
            if lines and self._partial:
                lines[0], self._partial = bytes(self._partial) + lines[0], bytearray()
            self._lines += lines
            self._partial += rest
            self._deliver()

    def pauseProducing(self) -> None:
        self._unsentBytes = self._unsentBytes or 0

    def resumeProducing(self) -> None:
        self._unsentBytes = None

    def stopProducing(self) -> None:
        """The transport is going, and connectionLost follows."""

    def _release(self) -> None:
        self._holds -= 1
        if self.isOpen and not self._holds:
            if hasattr(self.transport, "resumeProducing"):
                self.transport.resumeProducing()
            self._deliver()

    def _deliver(self) -> None:
        lines = self._lines
        while lines and not self._holds and len(lines[0]) < self._maxLineBytes:
            try:
                message = codec.decode(lines.popleft())
            except codec.MalformedLine as error:
                self.malformedReceived(error)
            else:
                self.messageReceived(message)
        if not self._holds and len(lines[0] if lines else self._partial) >= self._maxLineBytes:
            problem = f"a line is longer than {self._maxLineBytes} bytes"
            self.send(messages.Error(problem))
            self.close(problem)

    def _checkSilence(self) -> None:
        remaining = self.heardAt + SILENCE_SECONDS - self.reactor.seconds()
        if remaining > 0.001:
            self._deadline.start(remaining, self._checkSilence)
        else:
            self.abort(f"silent for {SILENCE_SECONDS:g} s")

    def _closed(self, why: str) -> None:
        if self.isOpen:
            self.isOpen = False
            self._lines.clear()
            self._partial.clear()
            self.streamClosed(why)
