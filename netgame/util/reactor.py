"""What the project asks of a reactor, and a steady clock for it."""

import time
from collections.abc import Callable, Sequence
from typing import Protocol

from twisted.internet.address import IPv4Address, IPv6Address
from twisted.internet.interfaces import IDelayedCall, IReactorFromThreads, IReactorTime
from twisted.internet.protocol import ClientFactory, DatagramProtocol, Factory
from twisted.python.threadpool import ThreadPool
from zope.interface import implementer

Function = Callable[..., object]
#: A datagram's source or destination, as the socket module has it for IPv4 and for IPv6.
SocketAddress = tuple[str, int] | tuple[str, int, int, int]


class Port(Protocol):
    """A listening TCP socket. Whoever opened it stops it."""

    def getHost(self) -> IPv4Address | IPv6Address: ...
    def stopListening(self) -> object: ...


class UdpHandle(Protocol):
    """The socket inside a UdpPort."""

    def sendto(self, data: bytes, address: SocketAddress, /) -> object: ...


class UdpPort(Protocol):
    """A bound UDP socket. Whoever opened it stops it."""

    def getHandle(self) -> UdpHandle: ...
    def stopListening(self) -> object: ...


@implementer(IReactorTime, IReactorFromThreads)
class Reactor(Protocol):
    """Twisted's reactor, or a simulated process. No one interface of Twisted's covers time, TCP and UDP."""

    def seconds(self) -> float: ...
    def callLater(self, delay: float, callable: Function, *args: object, **kw: object) -> IDelayedCall: ...
    def getDelayedCalls(self) -> Sequence[IDelayedCall]: ...
    def callFromThread(self, callable: Function, *args: object, **kwargs: object) -> None: ...
    def getThreadPool(self) -> ThreadPool: ...
    def listenTCP(self, port: int, factory: Factory, backlog: int, interface: str) -> Port: ...
    def connectTCP(
        self, host: str, port: int, factory: ClientFactory, timeout: float = 30, bindAddress: None = None
    ) -> object: ...
    def listenUDP(self, port: int, protocol: DatagramProtocol, host: str, size: int, /) -> UdpPort: ...


class MainReactor(Reactor, Protocol):
    """The reactor that a process runs until it ends."""

    def run(self) -> None: ...
    def stop(self) -> None: ...
    def callWhenRunning(self, callable: Function, *args: object) -> object: ...
    def addSystemEventTrigger(self, phase: str, event: str, callable: Function, *args: object) -> object: ...


def useSteadyClock(reactor: Reactor) -> None:
    """Make a real reactor count time monotonically, starting from the time it shows now."""
    # Twisted schedules by `time.time`, so a clock set back an hour would stop every timer for an hour.
    if reactor.seconds is time.time:
        # On Windows before Python 3.13, `time.monotonic` moves in steps of 15.6 ms; `perf_counter` does not.
        offset = time.time() - time.perf_counter()
        reactor.seconds = lambda: time.perf_counter() + offset  # type: ignore[method-assign]
