"""A client's end of TCP and UDP, which probes to learn whether UDP works."""

from netgame.transport.cipher import DatagramCipher
from netgame.transport.tcpudp import CARRIED, HEARD, PROBE, RETRY_SECONDS, TOKEN_BYTES, UNHEARD, TcpUdpChannel
from netgame.transport.tls import TlsStream
from netgame.transport.udp import UdpSocket
from netgame.util.reactor import SocketAddress
from netgame.util.timer import Timer

PROBE_SECONDS = 1.25
#: After this many probes in a row without an echo, lossy packets go over TCP.
MAX_MISSED_PROBES = 6


class ClientChannel(TcpUdpChannel):
    """A client's end, with a UDP socket of its own. Under TLS it carries lossy packets until UDP works."""

    _token: bytes | None = None
    _hears = False

    def begin(self) -> None:
        self._probe, self._missed = Timer(self.reactor), 0
        peer = self.transport.getPeer()
        self._server = (peer.host, peer.port)
        self.route = None if self.tls else self._server
        self.socket = UdpSocket(self.reactor, 0, self.transport.getHost().host, self._receive)
        super().begin()

    def secured(self, tls: TlsStream) -> None:
        self.cipher = DatagramCipher(tls, isServer=False)

    def plainReceived(self, data: bytes) -> None:
        super().plainReceived(data)
        if self._token is None and self.cipher and self.open:  # The server has the keys too, since it speaks.
            self._token = bytes(TOKEN_BYTES)
            self._sendProbe()

    def released(self) -> None:
        self.route = None
        if hasattr(self, "socket"):
            self.socket.stopListening()
            self._probe.cancel()

    def _sendProbe(self) -> None:
        assert self._token is not None
        if self._missed >= MAX_MISSED_PROBES and self._hears:
            self.route, self._hears = None, False
            self.sendReliable(bytes([CARRIED]) + UNHEARD)
        self.sendDatagram((HEARD if self._hears else UNHEARD) + self._token, self._server)
        self._missed += 1
        wait = RETRY_SECONDS if self._missed <= MAX_MISSED_PROBES else PROBE_SECONDS
        self._probe.start(wait, self._sendProbe)

    def _receive(self, datagram: bytes, address: SocketAddress) -> None:
        if not self.open or (address != self._server and address[:2] != self._server):
            return
        self.traffic.bytesIn += len(datagram)
        if self.tls is None:
            self.deliverLossy(datagram)
        elif not (packet := self.cipher and self.cipher.open(datagram)):
            self.traffic.dropped["forged or repeated"] += 1
        elif packet[0] != PROBE:
            self.deliverLossy(packet)
        else:
            self._echoed(packet[2:][:TOKEN_BYTES], isConfirmed=packet[1:2] == b"\1")

    def _echoed(self, token: bytes, isConfirmed: bool) -> None:
        isSettled = isConfirmed and self._hears
        self._token, self._missed, self._hears = token, 0, True
        if isConfirmed:
            self.route = self._server
        if isSettled:
            self._probe.start(PROBE_SECONDS, self._sendProbe)
        else:
            self._sendProbe()
