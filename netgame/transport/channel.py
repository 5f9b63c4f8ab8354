"""A connection with a reliable and a lossy channel: frames on a stream, and the tunnel."""

import struct

from twisted.logger import Logger

from netgame.protocol.packet import MAX_PACKET_BYTES
from netgame.transport.stream import SecureStream
from netgame.util.ratelimit import TokenBucket
from netgame.util.reactor import Reactor
from netgame.util.traffic import Traffic
from netgame.util.trust import LOCAL, NO_TRUST, plainHost
from netgame.wire.record import Malformed

log = Logger()

_LENGTH = struct.Struct(">H")
_LONG_LENGTH = struct.Struct(">HI")
_LONG = 0xFFFF
_PREFIX = struct.Struct("<H")


class PacketProtocol:
    """What a Channel delivers to, and keeps until it closes. A packet's first byte is its type."""

    channel: "Channel"

    def makeConnection(self, channel: "Channel") -> None:
        self.channel = channel
        self.connectionMade()

    def connectionMade(self) -> None:
        """Called once the channel is open."""

    def hostKnown(self) -> None:
        """Called next, before any packet, once `channel.host` is final: a reverse proxy may have to tell."""

    def handshakeRefused(self, reason: str) -> None:
        """Called when the channel turns a peer away for a reason that an operator may want to cure."""

    def reliableReceived(self, packet: bytes) -> None:
        """Raising Malformed closes the connection."""

    def lossyReceived(self, packet: bytes) -> None:
        """Raising Malformed only drops the packet."""

    def connectionLost(self, reason: str) -> None:
        """Called once, as soon as either end closes."""

    def crashed(self) -> None:
        """Called while any other exception from this protocol is being handled."""
        log.failure("Error on the connection with {host}", host=self.channel.host)
        self.channel.close("internal error")


class Channel(SecureStream):
    """One connection, which its transport owns. Subclasses say how lossy packets travel."""

    #: Whether `keepOrder` has anything to watch.
    inFlight = False
    #: A server's limit on the frames that the peer sends, however empty.
    frameLimit: TokenBucket | None = None
    #: A server sets it before the connection is made.
    trust = NO_TRUST
    #: On a server: the `wss://` hosts and ports that a client may sign, with no TLS of ours.
    publicNames: tuple[str, ...] = ()

    def __init__(self, reactor: Reactor, receiver: PacketProtocol, traffic: Traffic) -> None:
        super().__init__(reactor, traffic)
        self.receiver = receiver
        #: The longest reliable packet accepted. Version 3 raises it.
        self.maxPacketBytes = MAX_PACKET_BYTES - _LENGTH.size
        self._awaitsHost = False
        self._buffer = bytearray()

    @property
    def peerHost(self) -> str:
        return str(getattr(self.transport.getPeer(), "host", LOCAL))

    def sendReliable(self, packet: bytes) -> None:
        self.write(frame(packet))

    def sendLossy(self, packet: bytes) -> None:
        raise NotImplementedError

    def expectHandshake(self, signature: bytes) -> None:
        """On a server: let a peer in clear text bind its datagram address with `signature`."""

    def keepOrder(self, seconds: float) -> None:
        """On a server: until the next call, drop lossy packets if a reliable one this old has not arrived."""

    def connectionMade(self) -> None:
        self.host = plainHost(self.peerHost)
        self._awaitsHost = self.trust.isProxy(self.host)
        super().connectionMade()
        self.begin()

    def begin(self) -> None:
        self.receiver.makeConnection(self)
        if self.open and not self._awaitsHost:
            self.receiver.hostKnown()

    def proxiedHost(self) -> str:
        """Once data has come, a `haproxy:` endpoint gives as the peer whatever the PROXY header claims."""
        return self.trust.client(self.host, [self.peerHost])

    def confirmHost(self, host: str) -> None:
        if self._awaitsHost:
            self._awaitsHost, self.host = False, host
            self.receiver.hostKnown()

    def dataReceived(self, data: bytes) -> None:
        if self.open and self._awaitsHost:
            self.confirmHost(self.proxiedHost())
        super().dataReceived(data)

    def plainReceived(self, data: bytes) -> None:
        if not self.open:
            return
        self._buffer += data
        offset, receiver = 0, self.receiver  # It is told of its error even if it has closed the channel.
        try:
            while self.open and (end := self.readRecord(self._buffer, offset)):
                offset = end
                self.spendRecord()
        except Malformed as error:
            self.closeFor("malformed", f"bad packet: {error}")
        except Exception:
            receiver.crashed()
        except BaseException:
            self.close("the program was interrupted")  # Or the records so far would be delivered again.
            raise
        del self._buffer[:offset]

    def spendRecord(self) -> None:
        if self.frameLimit and self.open and not self.frameLimit.take(self.reactor.seconds()):
            self.closeFor("flood", "too many packets")

    def readRecord(self, data: bytearray, offset: int) -> int:
        """Deliver the record at `offset` and return its end, or 0 if it is not whole yet."""
        if len(data) < (start := offset + _LENGTH.size):
            return 0
        length: int = _LENGTH.unpack_from(data, offset)[0]
        if length == _LONG:
            if len(data) < (start := offset + _LONG_LENGTH.size):
                return 0
            length = _LONG_LENGTH.unpack_from(data, offset)[1]
        if length >= self.maxPacketBytes:
            raise Malformed(f"{length + 1} bytes, where the limit is {self.maxPacketBytes}")
        if len(data) < (end := start + 1 + length):
            return 0
        self.deliverFrame(bytes(data[start:end]))
        return end

    def deliverFrame(self, packet: bytes) -> None:
        self.receiver.reliableReceived(packet)

    def deliverLossy(self, packet: bytes) -> None:
        receiver = self.receiver
        try:
            if not 0 < len(packet) <= MAX_PACKET_BYTES:
                raise Malformed("a datagram is empty or too long")
            receiver.lossyReceived(packet)
        except Malformed:
            self.traffic.dropped["malformed"] += 1
        except Exception:
            receiver.crashed()

    def released(self) -> None:
        """Free what a subclass holds."""

    def ended(self, reason: str) -> None:
        """Let go of all that refers back to the channel, so reference counting frees it and its receiver."""
        receiver, self.receiver = self.receiver, PacketProtocol()
        self.released()
        try:
            receiver.connectionLost(reason)
        except Exception:
            log.failure("Error while closing a connection")


def frame(packet: bytes) -> bytes:
    """The length counts the payload alone. One that needs more than two bytes follows 0xFFFF in four."""
    length = len(packet) - 1
    return (_LENGTH.pack(length) if length < _LONG else _LONG_LENGTH.pack(_LONG, length)) + packet


class TunnelChannel(Channel):
    """The original Go programs' one stream. A record starts with its datagram's size, or 0 for a frame."""

    def sendReliable(self, packet: bytes) -> None:
        self.write(b"\0\0" + frame(packet))

    def sendLossy(self, packet: bytes) -> None:
        self.writeLossy(_PREFIX.pack(len(packet)) + packet)

    def readRecord(self, data: bytearray, offset: int) -> int:
        if len(data) < (start := offset + _PREFIX.size):
            return 0
        size: int = _PREFIX.unpack_from(data, offset)[0]
        if not size:
            return super().readRecord(data, start)
        if len(data) < start + size:
            return 0
        self.deliverLossy(bytes(data[start : start + size]))
        return start + size
