"""The TCP and UDP of simulated processes."""

from __future__ import annotations

import errno
from collections import deque
from typing import TYPE_CHECKING, Any

from twisted.internet import error
from twisted.internet.address import IPv4Address
from twisted.logger import Logger
from twisted.python.failure import Failure

if TYPE_CHECKING:
    from netgame.testing.network import Process

log = Logger()

RETRANSMIT_SECONDS = 0.2
BUFFER_BYTES = 64 * 1024


class _Port:
    def __init__(self, process: Process, kind: str, port: int) -> None:
        self.process = process
        self.network = process.network
        self.key = (kind, process.ip, port or next(self.network.portNumbers))
        if self.key in self.network.ports:
            raise error.CannotListenError(
                process.ip, port, OSError(errno.EADDRINUSE, "Address already in use")
            )
        self.network.ports[self.key] = self

    def getHost(self) -> IPv4Address:
        return IPv4Address("TCP" if self.key[0] == "tcp" else "UDP", *self.key[1:])

    def _close(self) -> bool:
        return self.network.ports.get(self.key) is self and bool(self.network.ports.pop(self.key))


class DatagramPort(_Port):
    def __init__(self, process: Process, port: int, protocol: Any, maxPacketSize: int) -> None:
        super().__init__(process, "udp", port)
        self.protocol = protocol
        self.maxPacketSize = maxPacketSize
        protocol.makeConnection(self)

    def write(self, data: bytes, address: tuple[str, int]) -> None:
        network, sender = self.network, self.process
        target = network.ports.get(("udp", *address))
        if target is None or not sender.alive:
            return
        receiver = target.process
        blocked = not (sender.conditions.udp and receiver.conditions.udp) or network.isCut(sender, receiver)
        if not blocked and not network.loses(sender, receiver):
            due = network.now + network.delay(sender, receiver)
            network.schedule(due, receiver, lambda: target._receive(data, self))

    def getHandle(self) -> DatagramPort:
        return self

    sendto = write

    def setsockopt(self, level: int, option: int, value: int) -> None:
        """Simulated sockets have no kernel buffers to size."""

    def stopListening(self) -> None:
        if self._close():
            self.protocol.doStop()

    def _receive(self, data: bytes, source: DatagramPort) -> None:
        if self.network.ports.get(self.key) is self:
            for tap in self.network.taps:
                tap(source.process, self.process, "udp", data)
            if self.process.alive:
                self.protocol.datagramReceived(data[: self.maxPacketSize], source.key[1:])


class StreamPort(_Port):
    def __init__(self, process: Process, port: int, factory: Any) -> None:
        super().__init__(process, "tcp", port)
        self.factory = factory
        factory.doStart()

    def stopListening(self) -> None:
        if self._close():
            self.factory.doStop()


class Connector:
    """A TCP connection attempt. As with a real kernel, a paused process still accepts."""

    def __init__(self, process: Process, host: str, port: int, factory: Any, timeout: float) -> None:
        self.process = process
        self.factory = factory
        self.destination = IPv4Address("TCP", host, port)
        self._deadline = process.seconds() + timeout
        factory.doStart()
        factory.startedConnecting(self)
        self._call = process.callLater(0, self._dial)

    def getDestination(self) -> IPv4Address:
        return self.destination

    def stopConnecting(self) -> None:
        if self._call.active():
            self._call.cancel()
            self._fail(error.UserError())

    def _dial(self, roundTripDone: bool = False) -> None:
        process, network = self.process, self.process.network
        port = network.ports.get(("tcp", self.destination.host, self.destination.port))
        if port is None:
            self._fail(error.ConnectionRefusedError())
        elif process.seconds() >= self._deadline:
            self._fail(error.TimeoutError())
        elif network.isCut(process, port.process):
            self._call = process.callLater(1, self._dial)
        elif not roundTripDone:
            self._call = process.callLater(2 * network.delay(process, port.process), self._dial, True)
        else:
            near = StreamEnd(process, IPv4Address("TCP", process.ip, next(network.portNumbers)))
            far = StreamEnd(port.process, self.destination)
            near.peer, far.peer = far, near
            network.schedule(network.now, port.process, lambda: far.start(port.factory))
            near.connector = self
            near.start(self.factory)

    def _fail(self, reason: Exception) -> None:
        self.factory.clientConnectionFailed(self, Failure(reason))
        self.factory.doStop()


class StreamEnd:
    """One end of a TCP connection: ordered, delayed by loss, and with a buffer that fills."""

    peer: StreamEnd

    def __init__(self, process: Process, address: IPv4Address) -> None:
        self.process = process
        self.network = process.network
        self.address = address
        self.protocol: Any = None
        self.producer: Any = None
        self.connector: Connector | None = None
        self.connected = True
        self.disconnecting = False
        self._reading = True
        self._producerPaused = False
        self._unreadBytes = 0
        self._inbox: deque[tuple[float, bytes | Exception]] = deque()
        self.network.streams[self] = None

    def start(self, factory: Any) -> None:
        if self.connected:
            self.protocol = factory.buildProtocol(self.peer.address)
            if self.protocol is None:
                self.abortConnection()
            else:
                self.protocol.makeConnection(self)
            if self._inbox:
                self.pumpSoon()

    def getHost(self) -> IPv4Address:
        return self.address

    def getPeer(self) -> IPv4Address:
        return self.peer.address

    def setTcpNoDelay(self, enabled: bool) -> None:
        """Simulated writes are never held back."""

    def unacknowledgedBytes(self) -> int:
        return self.peer._unreadBytes

    def write(self, data: bytes) -> None:
        if data and self.connected and not self.disconnecting:
            self._send(data)
            if self.producer and not self._producerPaused and self.peer._unreadBytes > BUFFER_BYTES:
                self._producerPaused = True
                self.producer.pauseProducing()

    def writeSequence(self, pieces: list[bytes]) -> None:
        self.write(b"".join(pieces))

    def registerProducer(self, producer: Any, streaming: bool) -> None:
        self.producer = producer

    def unregisterProducer(self) -> None:
        self.producer = None

    def pauseProducing(self) -> None:
        self._reading = False

    def resumeProducing(self) -> None:
        self._reading = True
        self.pumpSoon()

    def loseConnection(self) -> None:
        self._close(error.ConnectionDone(), error.ConnectionDone())

    def abortConnection(self) -> None:
        self._close(error.ConnectionAborted(), error.ConnectionLost())

    def breakOff(self) -> None:
        """Lose the connection and whatever is on its way to this end."""
        self._inbox.clear()
        self._soon(lambda: self._lost(error.ConnectionLost()))

    def vanish(self) -> None:
        """Close as the kernel does for a process that has died."""
        self._send(error.ConnectionLost())
        self.connected = False
        del self.network.streams[self]

    def pumpSoon(self) -> None:
        self._soon(self._pump)

    def _soon(self, event: Any) -> None:
        self.network.schedule(self.network.now, self.process, event)

    def _close(self, here: Exception, there: Exception) -> None:
        if self.connected and not self.disconnecting:
            self.disconnecting = True
            self._send(there)
            self._soon(lambda: self._lost(here))

    def _send(self, item: bytes | Exception) -> None:
        network, peer = self.network, self.peer
        delay = network.delay(self.process, peer.process)
        due = network.now + delay
        for _ in range(6):
            if not network.loses(self.process, peer.process):
                break
            due += RETRANSMIT_SECONDS + 2 * delay
        if peer._inbox:
            due = max(due, peer._inbox[-1][0])
        peer._inbox.append((due, item))
        peer._unreadBytes += len(item) if isinstance(item, bytes) else 0
        network.schedule(due, peer.process, peer._pump)

    def _pump(self) -> None:
        network, process, inbox = self.network, self.process, self._inbox
        if not inbox or inbox[0][0] > network.now or network.isCut(process, self.peer.process):
            return
        if self.disconnecting or self.protocol is None or not (self._reading and self.connected):
            return
        item = inbox[0][1]
        if isinstance(item, Exception):
            self._lost(item)
            return
        for tap in network.taps:
            tap(self.peer.process, process, "tcp", item)
        if process.paused:
            self.pumpSoon()
        elif process.alive and inbox and not network.isCut(process, self.peer.process):
            inbox.popleft()
            self._deliver(item)
            if inbox and inbox[0][0] <= network.now:
                self.pumpSoon()

    def _deliver(self, data: bytes) -> None:
        self._unreadBytes -= len(data)
        if self.peer._producerPaused and not self._unreadBytes:
            self.peer._producerPaused = False
            self.peer._soon(lambda: self.peer.producer and self.peer.producer.resumeProducing())
        try:
            self.protocol.dataReceived(data)
        except Exception:
            log.failure("Unhandled error in {name}", name=self.process.name)
            self.abortConnection()

    def _lost(self, reason: Exception) -> None:
        if self.connected:
            self.connected = False
            del self.network.streams[self]
            if self.protocol is not None:
                self.protocol.connectionLost(Failure(reason))
            if self.connector is not None:
                self.connector.factory.clientConnectionLost(self.connector, Failure(reason))
                self.connector.factory.doStop()
