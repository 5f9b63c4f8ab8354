"""The TCP and UDP of simulated processes."""

from __future__ import annotations

import errno
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, cast

from twisted.internet import error
from twisted.internet.address import IPv4Address
from twisted.internet.interfaces import IConnector, IProtocol, IPushProducer, ITransport, IUDPTransport
from twisted.internet.protocol import ClientFactory, DatagramProtocol, Factory
from twisted.logger import Logger
from twisted.python.failure import Failure
from zope.interface import implementer

from netgame.transport.channel import Channel, PacketProtocol
from netgame.util.reactor import Function, SocketAddress

if TYPE_CHECKING:
    from netgame.testing.network import Process

log = Logger()

RETRANSMIT_SECONDS = 0.2
BUFFER_BYTES = 64 * 1024


class _TappedReceiver(PacketProtocol):
    """Shows a channel's packets to the Network's `packetTaps`, and passes all on. The channel owns it."""

    def __init__(self, inner: PacketProtocol, sender: Process, receiver: Process) -> None:
        self._inner, self._ends, self._taps = inner, (sender, receiver), receiver.network.packetTaps
        for name in ("hostKnown", "handshakeRefused", "connectionLost", "crashed"):
            setattr(self, name, getattr(inner, name))

    def reliableReceived(self, packet: bytes) -> None:
        for tap in self._taps:
            tap(*self._ends, "reliable", packet)
        self._inner.reliableReceived(packet)

    def lossyReceived(self, packet: bytes) -> None:
        for tap in self._taps:
            tap(*self._ends, "lossy", packet)
        self._inner.lossyReceived(packet)


class SimulatedPort:
    """A bound port number. The Network holds it until it stops or its process dies."""

    def __init__(self, process: Process, kind: str, port: int, stopped: Callable[[], object]) -> None:
        self._stopped = stopped
        self.process = process
        self.network = process.network
        self.key = (kind, process.ip, port or next(self.network.portNumbers))
        if self.key in self.network.ports:
            cause = OSError(errno.EADDRINUSE, "Address already in use")
            raise error.CannotListenError(process.ip, port, cause)
        self.network.ports[self.key] = self

    def getHost(self) -> IPv4Address:
        return IPv4Address("TCP" if self.key[0] == "tcp" else "UDP", *self.key[1:])

    def stopListening(self) -> None:
        if self.network.ports.get(self.key) is self:
            del self.network.ports[self.key]
            self._stopped()


class DatagramPort(SimulatedPort):
    """A UDP socket, which is its own handle."""

    def __init__(self, process: Process, port: int, protocol: DatagramProtocol, maxPacketSize: int) -> None:
        super().__init__(process, "udp", port, protocol.doStop)
        self.protocol = protocol
        self.maxPacketSize = maxPacketSize
        protocol.makeConnection(cast(IUDPTransport, self))

    def write(self, data: bytes, address: SocketAddress) -> None:
        network, sender = self.network, self.process
        target = network.ports.get(("udp", *address[:2]))
        if not isinstance(target, DatagramPort) or not sender.alive:
            return
        receiver = target.process
        blocked = not (sender.conditions.udp and receiver.conditions.udp) or network.isCut(sender, receiver)
        if not blocked and not network.loses(sender, receiver):
            due = network.now + network.delay(sender, receiver)
            network.schedule(due, receiver, lambda: target.receive(data, self))

    def getHandle(self) -> DatagramPort:
        return self

    sendto = write

    def receive(self, data: bytes, source: DatagramPort) -> None:
        if self.network.ports.get(self.key) is self:
            for tap in self.network.taps:
                tap(source.process, self.process, "udp", data)
            if self.process.alive:
                self.protocol.datagramReceived(data[: self.maxPacketSize], source.key[1:])


class StreamPort(SimulatedPort):
    """A listening TCP socket."""

    def __init__(self, process: Process, port: int, factory: Factory) -> None:
        super().__init__(process, "tcp", port, factory.doStop)
        self.factory = factory
        factory.doStart()


class Connector:
    """A TCP connection attempt, held by its timer. As with a real kernel, a paused process still accepts."""

    def __init__(self, process: Process, to: IPv4Address, factory: ClientFactory, timeout: float) -> None:
        self.process = process
        self.factory = factory
        self.destination = to
        self._deadline = process.seconds() + timeout
        factory.doStart()
        factory.startedConnecting(cast(IConnector, self))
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
        if not isinstance(port, StreamPort):
            self._fail(error.ConnectionRefusedError())
        elif process.seconds() >= self._deadline:
            self._fail(error.TimeoutError())
        elif network.isCut(process, port.process):
            self._call = process.callLater(1, self._dial)
        elif not roundTripDone:
            self._call = process.callLater(2 * network.delay(process, port.process), self._dial, True)
        else:
            source = IPv4Address("TCP", process.ip, next(network.portNumbers))
            near, far = StreamEnd(process, source, self._lost), StreamEnd(port.process, self.destination)
            near.peer, far.peer = far, near
            network.schedule(network.now, port.process, lambda: far.start(port.factory))
            near.start(self.factory)

    def _fail(self, reason: Exception) -> None:
        self.factory.clientConnectionFailed(cast(IConnector, self), Failure(reason))
        self.factory.doStop()

    def _lost(self, reason: Failure) -> None:
        self.factory.clientConnectionLost(cast(IConnector, self), reason)
        self.factory.doStop()


@implementer(ITransport)
class StreamEnd:
    """One end of a TCP connection, with a buffer that fills. The Network holds it while it is connected."""

    peer: StreamEnd

    def __init__(self, process: Process, address: IPv4Address, lost: Function | None = None) -> None:
        self.process, self.network, self._address, self._reportLost = process, process.network, address, lost
        self.protocol: IProtocol | None = None
        self.producer: IPushProducer | None = None
        self.connected = self._reading = True
        self.disconnecting = self._producerPaused = False
        #: Each of the peer's writes, and lastly why it closed, with when that arrives.
        self._inbox: deque[tuple[float, bytes | Exception]] = deque()
        self._unacknowledged = 0
        self.network.streams[self] = None

    def start(self, factory: Factory) -> None:
        if self.connected:
            self.protocol = factory.buildProtocol(self.getPeer())
            if self.protocol is None:
                self.abortConnection()
            else:
                self.protocol.makeConnection(self)
                self._tapPackets()
            if self._inbox:
                self.pumpSoon()

    def _tapPackets(self) -> None:
        # A Channel registers itself, so this finds it also inside an endpoint's wrapper.
        if isinstance(channel := self.producer, Channel):
            channel.receiver = _TappedReceiver(channel.receiver, self.peer.process, self.process)

    def getHost(self) -> IPv4Address:
        return self._address

    def getPeer(self) -> IPv4Address:
        return self.peer.getHost()

    def setTcpNoDelay(self, enabled: bool) -> None:
        """Simulated writes are never held back."""

    def unacknowledgedBytes(self) -> int:
        return self._unacknowledged

    def write(self, data: bytes) -> None:
        if data and self.connected and not self.disconnecting:
            for tap in self.network.streamTaps:
                tap(self, True, data)
            self._unacknowledged += len(data)
            self.peer.receive(data)
            if self.producer and not self._producerPaused and self._unacknowledged > BUFFER_BYTES:
                self._producerPaused = True
                self.producer.pauseProducing()

    def writeSequence(self, data: Iterable[bytes]) -> None:
        self.write(b"".join(data))

    def registerProducer(self, producer: IPushProducer, streaming: bool) -> None:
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
        self._soon(partial(self._lost, error.ConnectionLost()))

    def vanish(self) -> None:
        """Close as the kernel does for a process that has died."""
        self.peer.receive(error.ConnectionLost())
        self._disconnect()

    def receive(self, item: bytes | Exception) -> None:
        """Take what the peer has sent. It arrives in order, and later for each time that it is lost."""
        delay = self.network.delay(self.peer.process, self.process)
        due = self.network.now + delay
        for _ in range(6):
            if not self.network.loses(self.peer.process, self.process):
                break
            due += RETRANSMIT_SECONDS + 2 * delay
        if self._inbox:
            due = max(due, self._inbox[-1][0])
        self._inbox.append((due, item))
        self.network.schedule(due, self.process, self._pump)

    def acknowledge(self, size: int) -> None:
        """The peer has read that many bytes."""
        self._unacknowledged -= size
        if self._producerPaused and not self._unacknowledged:
            self._producerPaused = False
            self._soon(lambda: self.producer.resumeProducing() if self.producer else None)

    def pumpSoon(self) -> None:
        self._soon(self._pump)

    def _soon(self, event: Callable[[], object]) -> None:
        self.network.schedule(self.network.now, self.process, event)

    def _close(self, here: Exception, there: Exception) -> None:
        if self.connected and not self.disconnecting:
            self.disconnecting = True
            self.peer.receive(there)
            self._soon(partial(self._lost, here))

    def _pump(self) -> None:
        network, process, inbox, protocol = self.network, self.process, self._inbox, self.protocol
        if not inbox or inbox[0][0] > network.now or network.isCut(process, self.peer.process):
            return
        if self.disconnecting or protocol is None or not self._reading:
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
            self.peer.acknowledge(len(item))
            for streamTap in network.streamTaps:
                streamTap(self, False, item)
            try:
                protocol.dataReceived(item)
            except Exception:
                log.failure("Unhandled error in {name}", name=process.name)
                self.abortConnection()
            if inbox and inbox[0][0] <= network.now:
                self.pumpSoon()

    def _lost(self, reason: Exception) -> None:
        if self.connected:
            protocol, reportLost = self.protocol, self._reportLost
            self._disconnect()
            if protocol is not None:
                protocol.connectionLost(Failure(reason))
            if reportLost is not None:
                reportLost(Failure(reason))

    def _disconnect(self) -> None:
        self.connected = False
        self.protocol = self.producer = self._reportLost = None
        del self.network.streams[self]
