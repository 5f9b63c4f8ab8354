"""A packet is its type, in one byte, and then a record."""

import struct
from typing import Annotated, ClassVar, Self, TypeAlias

from netgame.wire.codec import Audience, codecFor
from netgame.wire.record import Mark, Record
from netgame.wire.values import Number

#: The longest whole frame or datagram that the original programs read.
MAX_PACKET_BYTES = 1448
#: Our own datagrams stay under the path MTU of tunnels and VPNs.
MAX_SAFE_DATAGRAM_BYTES = 1200
MAX_MESSAGE_BYTES = 256 * 1024
#: The longest reliable packet that a version-3 client takes.
MAX_SERVER_PACKET_BYTES = 1024 * 1024 + 1
#: The second is for a game with a `viewRadius`.
MAX_LEVEL_BYTES, MAX_LARGE_LEVEL_BYTES = 1024 * 1024, 16 * 1024 * 1024
LEVEL_PIECE_BYTES = 32 * 1024

#: Text to the end of the packet.
text: TypeAlias = Annotated[str, Mark.REST]


class Packet(Record):
    """Declare one as `class Name(Reliable, type=1)`, and both directions of its codec follow."""

    TYPE: ClassVar[int]
    RELIABLE: ClassVar[bool] = True

    def pack(self) -> bytes:
        return bytes([self.TYPE]) + codecFor(type(self)).encode(self)

    @classmethod
    def unpack(cls, packet: bytes) -> Self:
        return codecFor(cls, Audience.INPUT).decode(packet, 1)


class Reliable(Packet):
    """Arrives once and in order."""


class Lossy(Packet, reliable=False):
    """May be lost, repeated or late."""


def headOf(kind: type[Packet]) -> struct.Struct:
    """The layout of a packet's type and its numbers, for code that sends one on every tick."""
    fields = codecFor(kind).fields.values()
    return struct.Struct(">B" + "".join(value.code for value in fields if isinstance(value, Number)))


def piecesIn(levelBytes: int) -> int:
    """An empty level has one too, which tells its size."""
    return max(1, -(-levelBytes // LEVEL_PIECE_BYTES))


def unwrap(value: int, near: int, modulus: int) -> int:
    """The number closest to `near` that equals `value` modulo `modulus`."""
    half = modulus // 2
    return near + (value - near + half) % modulus - half
