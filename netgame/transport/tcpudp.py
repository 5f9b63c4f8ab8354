"""TCP for reliable packets and UDP for lossy ones, on one port number.

Under TLS the datagrams are sealed, and there are two more packets. CARRIED wraps a lossy packet in a reliable
one. A client's PROBE says whether it hears the server's datagrams, and repeats the token of the last echo.
An echo's token depends on where it is sent, so the server learns that the client is really there. The echo
says whether it has.
"""

from netgame.transport.channel import Channel, PacketProtocol, frame
from netgame.transport.cipher import DatagramCipher
from netgame.transport.udp import UdpSocket
from netgame.transport.unacknowledged import UnacknowledgedWrites
from netgame.util.reactor import Reactor, SocketAddress
from netgame.util.traffic import Traffic

CARRIED = PROBE = 255
RETRY_SECONDS = 0.25
TOKEN_BYTES = 8

HEARD, UNHEARD = bytes([PROBE, 1]), bytes([PROBE, 0])


class TcpUdpChannel(Channel):
    """What both ends share: lossy packets go by UDP where it works, and are otherwise carried by TCP."""

    # What each packet reads. Past 30 other attributes, an object gets a slower dict of its own.
    __slots__ = (
        "_bareSocket", "_holding", "_writes", "address", "cipher", "open", "receiver", "route", "socket",
        "traffic",
    )  # fmt: skip

    socket: UdpSocket

    def __init__(self, reactor: Reactor, receiver: PacketProtocol, traffic: Traffic) -> None:
        super().__init__(reactor, receiver, traffic)
        #: Where lossy packets go; with None they are carried.
        self.route: SocketAddress | None = None
        self.cipher: DatagramCipher | None = None
        self._writes: UnacknowledgedWrites | None = None
        self._holding = False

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
            if self.cipher is not None:
                packet = self.cipher.seal(packet)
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
        if packet[0] != CARRIED or self.cipher is None:
            self.receiver.reliableReceived(packet)
        elif packet[1:3] == UNHEARD:
            self.route = None
        else:
            self.deliverLossy(packet[1:])
