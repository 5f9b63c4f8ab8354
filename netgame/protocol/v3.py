"""The packets that version 3 adds. An original client is never sent one."""

import struct

from netgame.protocol.packet import Lossy, Reliable, headOf, text
from netgame.wire.record import rest, u8, u16, u32

NO_TEAM = 255
VIEW_LAG_UNIT_SECONDS = 0.004


class EnterWorld(Reliable, type=52):
    """Starts a visit to one server, in place of Load Level. Player and thing ids hold for that visit."""

    playerId: u8
    visit: u8
    world: str
    level: str
    digest: bytes


class Spawn(Reliable, type=53):
    series: u8
    tick: u16
    state: rest


class ThingsChanged(Reliable, type=54):
    tick: u16
    visit: u8
    entries: rest


class Envelope(Reliable, type=55):
    """One of a game's own messages."""

    id: u32
    message: rest


class LevelRequest(Reliable, type=56):
    digest: bytes


class LevelData(Reliable, type=57):
    data: rest


class WorldChange(Reliable, type=58):
    world: text


class TransferRefused(Reliable, type=59):
    reason: text


class Notice(Reliable, type=60):
    text: text


class Bundle(Reliable, type=61):
    """Roster packets, to be read in order."""

    packets: list[bytes]


class Snapshot(Lossy, type=20):
    """The players with ids from `firstId` to `lastId` whom this client may see.

    With OWN, `body` starts with OWN_HEAD and the client's exact state. Each other player is ENTRY_HEAD and
    a state: rounded, unless EXACT.
    """

    tick: u16
    visit: u8
    flags: u8
    firstId: u8
    lastId: u8
    body: rest


OWN, MOBILE, EXACT = 1, 2, 4
SNAPSHOT_HEAD = headOf(Snapshot)
OWN_HEAD = struct.Struct(">BH")  # series, tick
ENTRY_HEAD = struct.Struct(">BB")  # id; two bits that count spawns, and six for the state's age in ticks
MAX_AGE = 63


class Moves(Lossy, type=21):
    """Every unacknowledged move. `viewLag` is how far behind its own player the client draws the others."""

    firstTick: u16
    series: u8
    viewLag: u8
    moves: rest


MOVES_HEAD = headOf(Moves)


class ThingsMoved(Lossy, type=22):
    tick: u16
    visit: u8
    entries: rest


THINGS_HEAD = headOf(ThingsMoved)
THING_HEAD = struct.Struct(">IB")  # id; the index of its class, plus OWNED, or REMOVED
OWNED, REMOVED = 128, 127
#: A thing is in every ThingsMoved until it has been still this long, and then in one ThingsChanged.
REST_TICKS = 4


class LossyEnvelope(Lossy, type=23):
    id: u32
    message: rest
