"""Both channels on one stream, framed as the original Go programs do."""

import struct

from netgame.transport.channel import Channel, frame

_PREFIX = struct.Struct("<H")


class TunnelChannel(Channel):
    """A Channel on one stream. A record starts with its datagram's size, or with 0 for a reliable frame."""

    def sendReliable(self, packet: bytes) -> None:
        self.write(b"\0\0" + frame(packet))

    def sendLossy(self, packet: bytes) -> None:
        self.writeLossy(_PREFIX.pack(len(packet)) + packet)

    def readRecord(self, data: bytearray, offset: int) -> int:
        start = offset + _PREFIX.size
        if len(data) < start:
            return 0
        size: int = _PREFIX.unpack_from(data, offset)[0]
        if not size:
            return super().readRecord(data, start)
        if len(data) < start + size:
            return 0
        self.deliverLossy(bytes(data[start : start + size]))
        return start + size
