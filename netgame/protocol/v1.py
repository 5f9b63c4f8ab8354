"""The packets of the original eX0 protocol, version 1. Version 3 keeps most of them."""

import struct
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import Annotated, NamedTuple, Self, TypeAlias

from netgame.protocol.packet import Lossy, Reliable, text
from netgame.wire.record import Format, Malformed, f64, rest, u8, u16, u32

PASSPHRASE = b"somerandompass01"
SPECTATOR = 2
MAX_NAME_BYTES = 32
MAX_CHAT_BYTES = 256

signature: TypeAlias = Annotated[bytes, Format("8s")]


class Status(IntEnum):
    """How far a connection has come. Both ends take the same steps."""

    DISCONNECTED = 0
    TCP_CONNECTED = 1
    ACCEPTED = 2
    UDP_CONNECTED = 3
    PUBLIC_CLIENT = 4
    IN_GAME = 5


class Refusal(IntEnum):
    """Why a server says no. The first two are the original's."""

    VERSION = 0
    FULL = 1
    UPDATE = 3
    PASSWORD = 4
    UNAVAILABLE = 5
    DISMISSED = 6
    ENCRYPT = 7


class JoinServerRequest(Reliable, type=1):
    version: u16
    passphrase: Annotated[bytes, Format("16s")]
    signature: signature


class JoinServerAccept(Reliable, type=2):
    playerId: u8
    lastSlot: u8


class JoinServerRefuse(Reliable, type=3):
    """Version 3 adds the text, and sends this before closing at any time."""

    reason: u8
    detail: text = ""


class UdpConnectionEstablished(Reliable, type=5):
    pass


class EnterGamePermission(Reliable, type=6):
    pass


class EnteredGameNotification(Reliable, type=7):
    pass


class SendTextMessage(Reliable, type=10):
    text: text


class BroadcastTextMessage(Reliable, type=11):
    playerId: u8
    text: text


class LoadLevel(Reliable, type=20):
    name: text


class RosterEntry(NamedTuple):
    """One slot of CurrentPlayersInfo."""

    name: str
    team: int
    state: bytes

    def pack(self) -> bytes:
        name = self.name.encode()
        return bytes([len(name)]) + name + bytes([self.team]) + self.state


class CurrentPlayersInfo(Reliable, type=21):
    slots: rest

    @classmethod
    def of(cls, entries: Sequence[RosterEntry | None]) -> Self:
        return cls(b"".join(entry.pack() if entry else b"\0" for entry in entries))

    def entries(self, stateBytes: int) -> Iterator[RosterEntry | None]:
        """`stateBytes` is the size of a state with its number."""
        data, offset = self.slots, 0
        while offset < len(data):
            if not data[offset]:
                offset += 1
                yield None
                continue
            teamAt = offset + 1 + data[offset]
            if teamAt >= len(data):
                raise Malformed("the roster is cut short")
            name = data[offset + 1 : teamAt].decode(errors="replace")
            offset = teamAt + 1 + (0 if data[teamAt] == SPECTATOR else stateBytes)
            yield RosterEntry(name, data[teamAt], data[teamAt + 1 : offset])


class PlayerJoinedServer(Reliable, type=25):
    playerId: u8
    name: str


class PlayerLeftServer(Reliable, type=26):
    playerId: u8


class JoinTeamRequest(Reliable, type=27):
    team: u8


class PlayerJoinedTeam(Reliable, type=28):
    playerId: u8
    team: u8
    state: rest = b""


class LocalPlayerInfo(Reliable, type=30):
    name: str
    commandRate: u8
    updateRate: u8

    @classmethod
    def unpack(cls, packet: bytes) -> Self:
        # The original takes any length byte, and clamps it to what the packet holds.
        if len(packet) < 4:
            raise Malformed("LocalPlayerInfo is cut short")
        return cls(packet[2:-2][: packet[1]].decode(errors="replace"), packet[-2], packet[-1])


class ClientCommand(Lossy, type=1):
    newest: u8
    series: u8
    countLessOne: u8
    moves: rest


class ServerUpdate(Lossy, type=2):
    number: u8
    slots: rest

    def states(self, stateBytes: int) -> Iterator[bytes | None]:
        data, offset = self.slots, 0
        while offset < len(data):
            size = stateBytes if data[offset] else 0
            yield data[offset + 1 : offset + 1 + size] if size else None
            offset += 1 + size


class Ping(Lossy, type=10):
    token: u32
    latencies: rest

    @staticmethod
    def table(seconds: Sequence[float]) -> bytes:
        return struct.pack(f">{len(seconds)}H", *[min(65535, round(each * 10_000)) for each in seconds])

    def seconds(self) -> list[float]:
        tenths = struct.unpack_from(f">{len(self.latencies) // 2}H", self.latencies)
        return [each / 10_000 for each in tenths]


class Pong(Lossy, type=11):
    token: u32


class Pung(Lossy, type=12):
    token: u32
    time: f64


class Handshake(Lossy, type=100):
    signature: signature


class TimeRequest(Lossy, type=105):
    number: u8


class TimeResponse(Lossy, type=106):
    number: u8
    time: f64
