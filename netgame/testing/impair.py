"""Latency and loss for real sockets, added inside the process that dials."""

import random
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Self, cast

from twisted.internet.interfaces import IDelayedCall, IProtocol, IReactorFDSet, ITCPTransport
from twisted.internet.protocol import ClientFactory, DatagramProtocol, connectionDone
from twisted.protocols.policies import ProtocolWrapper, WrappingFactory
from twisted.python.failure import Failure
from zope.interface import directlyProvides, providedBy

from netgame.testing.network import Conditions
from netgame.transport.udp import Receiver, UdpSocket
from netgame.util.reactor import Function, Reactor, SocketAddress
from netgame.util.timer import Timer

#: On the way, for one socket. More datagrams are lost; more of a stream breaks it.
MAX_DATAGRAMS, MAX_STREAM_BYTES = 4096, 16 * 1024 * 1024


class ImpairedReactor:
    """`reactor`, but its outgoing TCP is late and in order, and its UDP is late, reordered and lost."""

    def __init__(self, reactor: Reactor, conditions: Conditions, seed: int | None = None) -> None:
        self.real = reactor
        self.seconds, self.callLater = reactor.seconds, reactor.callLater
        self.getDelayedCalls, self.callFromThread = reactor.getDelayedCalls, reactor.callFromThread
        self.getThreadPool, self.listenTCP = reactor.getThreadPool, reactor.listenTCP
        self._conditions = conditions
        self._random = random.Random(seed)
        # A UdpSocket goes past `listenUDP` on a reactor that takes descriptors.
        directlyProvides(self, providedBy(reactor) - IReactorFDSet)

    def __getattr__(self, name: str) -> object:
        return getattr(self.real, name)

    def connectTCP(
        self, host: str, port: int, factory: ClientFactory, timeout: float = 30, bindAddress: None = None
    ) -> object:
        wrapping = WrappingFactory[_LateStream](factory)
        vars(wrapping).update(noisy=False, protocol=partial(_LateStream, self))
        return self.real.connectTCP(host, port, cast(ClientFactory, wrapping), timeout, bindAddress)

    def listenUDP(self, port: int, protocol: DatagramProtocol, interface: str, size: int) -> "_LossyPort":
        return _LossyPort(self, port, interface, cast(Receiver, protocol.datagramReceived))

    def delay(self) -> float:
        return max(0.0, self._conditions.latency + self._conditions.jitter * self._random.uniform(-1, 1))

    def loses(self) -> bool:
        return not self._conditions.udp or self._random.random() < self._conditions.loss


class _DelayQueue:
    """One direction of a _LateStream. Only its oldest item has a timer, so nothing overtakes."""

    def __init__(self, reactor: ImpairedReactor) -> None:
        self._reactor = reactor
        self._waiting: deque[tuple[float, int, Callable[[], object]]] = deque()
        self._timer = Timer(reactor)
        self.bytes = 0

    def add(self, deliver: Callable[[], object], size: int = 0) -> None:
        self._waiting.append((self._reactor.seconds() + self._reactor.delay(), size, deliver))
        self.bytes += size
        if len(self._waiting) == 1:
            self._schedule()

    def clear(self) -> None:
        self._waiting.clear()
        self._timer.cancel()

    def _schedule(self) -> None:
        if self._waiting:
            self._timer.start(max(0, self._waiting[0][0] - self._reactor.seconds()), self._run)

    def _run(self) -> None:
        now = max(self._waiting[0][0], self._reactor.seconds())
        while self._waiting and self._waiting[0][0] <= now:
            _, size, deliver = self._waiting.popleft()
            self.bytes -= size
            deliver()
        self._schedule()


class _LateStream(ProtocolWrapper):
    """Delays a TCP connection both ways. The real transport owns it."""

    transport: ITCPTransport
    wrappedProtocol: IProtocol

    def __init__(self, reactor: ImpairedReactor, factory: "WrappingFactory[Self]", inner: IProtocol) -> None:
        super().__init__(factory, inner)
        self._in, self._out = _DelayQueue(reactor), _DelayQueue(reactor)

    def write(self, data: bytes) -> None:
        self._carry(self._out, self.transport.write, data)

    def writeSequence(self, data: Iterable[bytes]) -> None:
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

    def _carry(self, queue: _DelayQueue, deliver: Callable[[bytes], object], data: bytes) -> None:
        if queue.bytes > MAX_STREAM_BYTES:
            self.transport.abortConnection()
        else:
            queue.add(lambda: deliver(data), len(data))


class _LossyPort:
    """The port of a UdpSocket, and its handle too: it delays and loses datagrams both ways."""

    def __init__(self, reactor: ImpairedReactor, port: int, interface: str, receive: Receiver) -> None:
        self._reactor = reactor
        self._flying: dict[object, IDelayedCall] = {}
        self._socket = UdpSocket(reactor.real, port, interface, partial(self._carry, receive))

    def getHandle(self) -> "_LossyPort":
        return self

    def sendto(self, data: bytes, address: SocketAddress) -> None:
        self._carry(self._socket.sendto, data, address)

    def stopListening(self) -> object:
        while self._flying:
            self._flying.popitem()[1].cancel()
        return self._socket.stopListening()

    def _carry(self, deliver: Function, data: bytes, address: SocketAddress) -> None:
        def arrive() -> None:
            del self._flying[key]
            with suppress(OSError):
                deliver(data, address)

        if len(self._flying) < MAX_DATAGRAMS and not self._reactor.loses():
            key = object()  # Not the timer, which would then be in a cycle with `arrive`.
            self._flying[key] = self._reactor.callLater(self._reactor.delay(), arrive)
