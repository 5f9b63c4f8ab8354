"""TCP for reliable packets and UDP for lossy ones, on one port number.

Version 3 adds two packets of its own here. CARRIED wraps a lossy packet in a reliable one. PROBE is echoed,
and its second byte says whether the client hears those echoes.
"""

import sys
from collections import deque
from collections.abc import Callable

from netgame.protocol.v1 import Handshake, TimeResponse
from netgame.transport.channel import Channel, PacketProtocol, frame
from netgame.transport.udp import UdpSocket
from netgame.util.ratelimit import TokenBucket
from netgame.util.reactor import Reactor, SocketAddress, Timer
from netgame.util.traffic import Traffic

CARRIED = PROBE = 255
PROBE_SECONDS = 1.25
RETRY_SECONDS = 0.25
FIRST_PROBE_SECONDS = 0.05
#: After this many probes in a row without an echo, lossy packets go over TCP.
MAX_MISSED_PROBES = 6
MAX_MARKS, MARK_SECONDS = 64, 0.02

_PROBES = _HEARD, _UNHEARD = bytes([PROBE, 1]), bytes([PROBE, 0])
_TIME_RESPONSE = bytes([TimeResponse.TYPE])


class UnacknowledgedWrites:
    """When the bytes that the peer has yet to acknowledge were written. A TcpUdpChannel owns it."""

    def __init__(self, transport: object, seconds: Callable[[], float]) -> None:
        self._transport = transport
        self._seconds = seconds
        self._written = 0
        #: When some writes began, and how much had been written by the last of them.
        self.marks: deque[tuple[float, int]] = deque()

    def wrote(self, size: int) -> None:
        self._written += size
        at = self._seconds()
        if self.marks and (at - self.marks[-1][0] < MARK_SECONDS or len(self.marks) == MAX_MARKS):
            at = self.marks.pop()[0]
        self.marks.append((at, self._written))

    def isOlderThan(self, seconds: float) -> bool:
        if not self.marks or self.marks[0][0] > (due := self._seconds() - seconds):
            return False
        arrived = self._written - self._unacknowledgedBytes()
        # Twisted hands a write to the kernel on its next turn, so the newest may not be counted yet.
        while self.marks and self.marks[0][1] <= arrived and self.marks[0][0] < due + seconds / 2:
            self.marks.popleft()
        return bool(self.marks) and self.marks[0][0] <= due

    def _unacknowledgedBytes(self) -> int:
        """A simulated transport knows, and so does Linux. Elsewhere the answer is always 0."""
        if hasattr(self._transport, "unacknowledgedBytes"):
            return int(self._transport.unacknowledgedBytes())
        if sys.platform != "linux" or not hasattr(self._transport, "fileno"):
            return 0
        import fcntl
        import termios

        count = fcntl.ioctl(self._transport.fileno(), termios.TIOCOUTQ, bytes(4))
        return int.from_bytes(count, sys.byteorder)


class TcpUdpChannel(Channel):
    """What both ends share: lossy packets go by UDP where it works, and are otherwise carried by TCP."""

    socket: UdpSocket
    #: Where lossy packets go; with None they are carried.
    route: SocketAddress | None = None
    _writes: UnacknowledgedWrites | None = None
    _holding = False

    def keepOrder(self, seconds: float) -> None:
        self._writes = self._writes or UnacknowledgedWrites(self.transport, self.reactor.seconds)
        self._holding = self._writes.isOlderThan(seconds)
        self.inFlight = bool(self._writes.marks)

    def write(self, data: bytes) -> None:
        super().write(data)
        if self._writes is not None:
            self._writes.wrote(len(data))
            self.inFlight = True

    def sendLossy(self, packet: bytes) -> None:
        if self.route is None:
            self.writeLossy(frame(bytes([CARRIED]) + packet))
        elif self._holding:
            self.traffic.dropped["backlog"] += 1
        else:
            self.traffic.bytesOut += len(packet)
            try:
                self.socket.sendto(packet, self.route)
            except OSError:
                self.traffic.dropped["send failed"] += 1

    def sendDatagram(self, packet: bytes, address: SocketAddress | None) -> None:
        route, self.route = self.route, address
        self.sendLossy(packet)
        self.route = route

    def deliverFrame(self, packet: bytes) -> None:
        if packet[0] == CARRIED:
            self.deliverLossy(packet[1:])
        else:
            self.receiver.reliableReceived(packet)


class DatagramDemux:
    """A server's one UDP socket, and the channel of each source address. A Listener owns it."""

    def __init__(self, reactor: Reactor, port: int, interface: str, traffic: Traffic) -> None:
        self.traffic = traffic
        self._bound: dict[SocketAddress, ServerChannel] = {}
        #: The original clients' signatures are clock readings: they can collide, and can be guessed. So a
        #: handshake must come from the host of its TCP connection.
        self._expected: dict[tuple[str, bytes], list[ServerChannel]] = {}
        self.socket = UdpSocket(reactor, port, interface, self._receive)
        self.socket.widen()

    def expect(self, channel: "ServerChannel", handshake: tuple[str, bytes]) -> None:
        """Bind `channel` to the first unknown address that sends `handshake`: a host and a datagram."""
        self._expected.setdefault(handshake, []).append(channel)

    def forget(self, channel: "ServerChannel") -> None:
        if channel.address:
            self._bound.pop(channel.address, None)
        if channel.handshake:
            self._expected[channel.handshake].remove(channel)
            if not self._expected[channel.handshake]:
                del self._expected[channel.handshake]

    def _receive(self, packet: bytes, address: SocketAddress) -> None:
        self.traffic.bytesIn += len(packet)
        if (channel := self._bound.get(address)) is None:
            if not (waiting := self._expected.get((address[0], packet))):
                self.traffic.dropped["stranger"] += 1
                return
            channel = self._bound[address] = waiting[0]
            channel.bind(address)
        if len(packet) == 2 and packet in _PROBES:
            channel.probed(packet)
        else:
            channel.deliverLossy(packet)


class ServerChannel(TcpUdpChannel):
    """A server's end, which shares its UDP socket with the others."""

    def __init__(self, reactor: Reactor, receiver: PacketProtocol, demux: DatagramDemux) -> None:
        super().__init__(reactor, receiver, demux.traffic)
        self.socket = demux.socket
        self._demux = demux
        self.handshake: tuple[str, bytes] | None = None
        self.address: SocketAddress | None = None
        self._probes = TokenBucket(2 / RETRY_SECONDS, 10)

    def expectHandshake(self, signature: bytes) -> None:
        if self.open:
            self.handshake = (self.peerHost, Handshake(signature).pack())
            self._demux.expect(self, self.handshake)

    def bind(self, address: SocketAddress) -> None:
        self.released()
        self.route = self.address = address

    def probed(self, packet: bytes) -> None:
        if self._probes.take(self.reactor.seconds()):
            self.route = self.address if packet[1] else None
            self.sendDatagram(packet, self.address)

    def deliverFrame(self, packet: bytes) -> None:
        if packet[0] == CARRIED:
            self.route = None
        super().deliverFrame(packet)

    def released(self) -> None:
        self._demux.forget(self)
        self.route = self.handshake = None


class ClientChannel(TcpUdpChannel):
    """A client's end, with a UDP socket of its own."""

    _isProbing = False

    def begin(self) -> None:
        self._probe = Timer(self.reactor)
        peer = self.transport.getPeer()
        self.route = self._server = (peer.host, peer.port)
        self.socket = UdpSocket(self.reactor, 0, self.transport.getHost().host, self._receive)
        super().begin()

    def watchPath(self, signature: bytes, working: bool) -> None:
        if not self.open:
            return
        self._handshake: bytes | None = Handshake(signature).pack()
        self._missed, self._isProbing = 0, True
        self.route = self._server if working else None
        # With nothing known yet, the packet that tells the server of the signature has only just left.
        self._probe.start(0 if working else FIRST_PROBE_SECONDS, self._sendProbe)

    def released(self) -> None:
        self.route = None
        if hasattr(self, "socket"):
            self.socket.stopListening()
            self._probe.cancel()

    def _sendProbe(self) -> None:
        if self._missed >= MAX_MISSED_PROBES:
            self.route = None
        if self._handshake:
            self.sendDatagram(self._handshake, self._server)
        self.sendDatagram(_HEARD if self.route else _UNHEARD, self._server)
        self._missed += 1
        wait = RETRY_SECONDS if self._missed <= MAX_MISSED_PROBES else PROBE_SECONDS
        self._probe.start(wait, self._sendProbe)

    def _receive(self, packet: bytes, address: SocketAddress) -> None:
        if not self.open or (address != self._server and address[:2] != self._server):
            return
        self.traffic.bytesIn += len(packet)
        isEcho = packet in _PROBES
        # An answer to a time request shows as well as an echo that both directions work.
        if self._isProbing and (isEcho or (self.route and packet[:1] == _TIME_RESPONSE)):
            self._handshake, self._missed = None, 0
            self._probe.start(PROBE_SECONDS if self.route else 0, self._sendProbe)
            self.route = self._server
        if not isEcho:
            self.deliverLossy(packet)
