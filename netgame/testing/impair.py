"""A bad line for real sockets, made inside the process that dials."""

import random
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from twisted.internet.interfaces import IDelayedCall
from twisted.internet.protocol import connectionDone
from twisted.protocols.policies import ProtocolWrapper, WrappingFactory
from twisted.python.failure import Failure

from netgame.testing.network import Conditions
from netgame.transport.udp import UdpSocket
from netgame.util.reactor import Reactor

#: On the way, for one socket. More datagrams are lost; more of a stream breaks it.
MAX_DATAGRAMS, MAX_STREAM_BYTES = 4096, 16 * 1024 * 1024


class ImpairedReactor:
    """`reactor`, but its outgoing TCP is late and in order, and its UDP is late, reordered and lost."""

    def __init__(self, reactor: Reactor, conditions: Conditions, seed: int | None = None) -> None:
        self.real = reactor
        self.seconds, self.callLater = reactor.seconds, reactor.callLater
        self._conditions = conditions
        self._random = random.Random(seed)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def connectTCP(self, host: str, port: int, factory: Any, *args: Any, **options: Any) -> Any:
        wrapping: Any = WrappingFactory(factory)
        wrapping.noisy, wrapping.protocol, wrapping.line = False, _LateStream, self
        return self.real.connectTCP(host, port, wrapping, *args, **options)

    def listenUDP(self, port: int, protocol: Any, interface: str, maxPacketSize: int) -> "_LossyPort":
        return _LossyPort(self, port, interface, protocol.datagramReceived)

    def delay(self) -> float:
        return max(0.0, self._conditions.latency + self._conditions.jitter * self._random.uniform(-1, 1))

    def loses(self) -> bool:
        return not self._conditions.udp or self._random.random() < self._conditions.loss


class _Lane:
    """One direction of a stream. Only the first in line has a timer, so nothing overtakes."""

    def __init__(self, line: ImpairedReactor) -> None:
        self._line = line
        self._waiting: deque[tuple[float, int, Callable[[], object]]] = deque()
        self._timer: IDelayedCall | None = None
        self.bytes = 0

    def add(self, deliver: Callable[[], object], size: int = 0) -> None:
        self._waiting.append((self._line.seconds() + self._line.delay(), size, deliver))
        self.bytes += size
        self._schedule()

    def clear(self) -> None:
        self._waiting.clear()
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _schedule(self) -> None:
        if self._waiting and self._timer is None:
            self._timer = self._line.callLater(max(0, self._waiting[0][0] - self._line.seconds()), self._run)

    def _run(self) -> None:
        self._timer, now = None, max(self._waiting[0][0], self._line.seconds())
        while self._waiting and self._waiting[0][0] <= now:
            _, size, deliver = self._waiting.popleft()
            self.bytes -= size
            deliver()
        self._schedule()


class _LateStream(ProtocolWrapper):
    transport: Any
    wrappedProtocol: Any

    def __init__(self, factory: Any, protocol: Any) -> None:
        super().__init__(factory, protocol)
        self._in, self._out = _Lane(factory.line), _Lane(factory.line)

    def write(self, data: bytes) -> None:
        self._carry(self._out, self.transport.write, data)

    def writeSequence(self, data: Any) -> None:
        self.write(b"".join(data))

    def loseConnection(self) -> None:
        self.disconnecting = True
        self._out.add(self.transport.loseConnection)

    def dataReceived(self, data: bytes) -> None:
        self._carry(self._in, self.wrappedProtocol.dataReceived, data)

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        def end() -> None:
            ProtocolWrapper.connectionLost(self, reason)
            self._out.clear()

        self._in.add(end)

    def _carry(self, lane: _Lane, deliver: Callable[[bytes], object], data: bytes) -> None:
        if lane.bytes > MAX_STREAM_BYTES:
            self.transport.abortConnection()
        else:
            lane.add(lambda: deliver(data), len(data))


class _LossyPort:
    """What a UdpSocket needs of a port and of its socket."""

    def __init__(
        self, line: ImpairedReactor, port: int, interface: str, receive: Callable[[bytes, Any], None]
    ) -> None:
        self._line = line
        self._flying: set[IDelayedCall] = set()
        self._socket = UdpSocket(line.real, port, interface, lambda *got: self._carry(receive, *got))

    def getHandle(self) -> "_LossyPort":
        return self

    def sendto(self, data: bytes, address: Any) -> None:
        self._carry(self._socket.sendto, data, address)

    def stopListening(self) -> Any:
        while self._flying:
            self._flying.pop().cancel()
        return self._socket.port.stopListening()

    def _carry(self, deliver: Callable[[bytes, Any], object], data: bytes, address: Any) -> None:
        def arrive() -> None:
            self._flying.remove(timer)
            with suppress(OSError):
                deliver(data, address)

        if len(self._flying) < MAX_DATAGRAMS and not self._line.loses():
            timer = self._line.callLater(self._line.delay(), arrive)
            self._flying.add(timer)
