"""A server's end of TCP and UDP: one socket for all, and a channel for each client."""

import os
from collections import deque
from hashlib import blake2s

from netgame.protocol.v1 import Handshake
from netgame.transport.channel import PacketProtocol
from netgame.transport.cipher import HEAD_BYTES, ID_BYTES, DatagramCipher
from netgame.transport.tcpudp import HEARD, PROBE, RETRY_SECONDS, TOKEN_BYTES, UNHEARD, TcpUdpChannel
from netgame.transport.tls import TlsStream
from netgame.transport.udp import UdpSocket
from netgame.util.ratelimit import TokenBucket
from netgame.util.reactor import Reactor, SocketAddress
from netgame.util.traffic import Traffic


class DatagramDemux:
    """A server's one UDP socket, and the channel of each datagram. A Listener owns it."""

    def __init__(self, reactor: Reactor, port: int, interface: str, traffic: Traffic) -> None:
        self.traffic = traffic
        #: By connection id. Channels in clear text are found by address.
        self.sealed: dict[bytes, ServerChannel] = {}
        self._bound: dict[SocketAddress, ServerChannel] = {}
        #: The original clients' signatures are clock readings: they can collide, and can be guessed. So a
        #: handshake must come from the host of its TCP connection.
        self._expected: dict[tuple[str, bytes], list[ServerChannel]] = {}
        self.socket = UdpSocket(
            reactor, port, interface, self._receive, lambda: len(self.sealed) + len(self._bound)
        )
        self.socket.widen()

    def expect(self, channel: "ServerChannel", handshake: tuple[str, bytes]) -> None:
        """Bind `channel` to the first unknown address that sends `handshake`: a host and a datagram."""
        self._expected.setdefault(handshake, []).append(channel)

    def forget(self, channel: "ServerChannel") -> None:
        if channel.cipher:
            if self.sealed.get(channel.cipher.id) is channel:
                del self.sealed[channel.cipher.id]
        elif channel.address:
            self._bound.pop(channel.address, None)
        if channel.handshake:
            self._expected[channel.handshake].remove(channel)
            if not self._expected[channel.handshake]:
                del self._expected[channel.handshake]

    def _receive(self, packet: bytes, address: SocketAddress) -> None:
        self.traffic.bytesIn += len(packet)
        if (channel := self.sealed.get(packet[:ID_BYTES])) is not None:
            channel.sealedReceived(packet, address)
            return
        if (channel := self._bound.get(address)) is None:
            if not (waiting := self._expected.get((address[0], packet))):
                self.traffic.dropped["stranger"] += 1
                return
            channel = self._bound[address] = waiting[0]
            channel.bind(address)
        channel.deliverLossy(packet)


class ServerChannel(TcpUdpChannel):
    """A server's end, which shares its UDP socket with the others."""

    def __init__(self, reactor: Reactor, receiver: PacketProtocol, demux: DatagramDemux) -> None:
        super().__init__(reactor, receiver, demux.traffic)
        self.socket = demux.socket
        self._demux = demux
        self.handshake: tuple[str, bytes] | None = None
        self.address: SocketAddress | None = None

    def expectHandshake(self, signature: bytes) -> None:
        if self.open and self.tls is None:
            self.handshake = (self.peerHost, Handshake(signature).pack())
            self._demux.expect(self, self.handshake)

    def bind(self, address: SocketAddress) -> None:
        self.released()
        self.route = self.address = address

    def secured(self, tls: TlsStream) -> None:
        self.cipher = DatagramCipher(tls, isServer=True)
        self._tokenKey, self._echoes = os.urandom(16), TokenBucket(2 / RETRY_SECONDS, 10)
        #: The same for other addresses, and which of them each recent datagram was echoed to.
        self._strangerEchoes = TokenBucket(2 / RETRY_SECONDS, 10)
        self._echoed: deque[tuple[bytes, SocketAddress]] = deque(maxlen=32)
        self._demux.sealed.setdefault(self.cipher.id, self)

    def sealedReceived(self, datagram: bytes, address: SocketAddress) -> None:
        assert self.cipher is not None
        # A copy that somebody sends from elsewhere must not use up the number of the true datagram.
        isKnown = address == self.address
        if not (packet := self.cipher.open(datagram, isKnown)):
            self.traffic.dropped["forged or repeated"] += 1
        elif isKnown and packet[0] != PROBE:
            self.deliverLossy(packet)
        else:
            token = blake2s(repr(address).encode(), digest_size=TOKEN_BYTES, key=self._tokenKey).digest()
            if packet in (HEARD + token, UNHEARD + token):
                self.cipher.open(datagram)
                self.address, self.route = address, address if packet[1] else None
            if self._mayEcho(datagram[:HEAD_BYTES], address):
                self.sendDatagram(bytes([PROBE, address == self.address]) + token, address)

    def _mayEcho(self, head: bytes, address: SocketAddress) -> bool:
        """Copies of a datagram must not use up the echoes that the client needs."""
        if address == self.address:
            return self._echoes.take(self.reactor.seconds())
        earlier = [to for each, to in self._echoed if each == head]
        if address in earlier or len(earlier) > 1 or not self._strangerEchoes.take(self.reactor.seconds()):
            return False
        self._echoed.append((head, address))
        return True

    def released(self) -> None:
        self._demux.forget(self)
        self.route = self.handshake = None
