"""The packets between a proxy and a shard, or two shards. A client neither gets nor may send one."""

from typing import Annotated, TypeAlias

import msgspec

from netgame.protocol import v3
from netgame.protocol.build import GameBuild
from netgame.protocol.packet import Reliable
from netgame.wire.record import Between, Record, f32, f64, rest, u8, u32

TYPES = range(70, 79)
#: The most players that a version-1 client can know of.
MAX_SLOTS = 255
HEARTBEAT_SECONDS = 2.5
SILENCE_SECONDS = 12.0
MAX_ROUND_TRIP_SECONDS = 5.0

RoundTripSeconds: TypeAlias = Annotated[f32, Between(0, MAX_ROUND_TRIP_SECONDS)]


class KnownPlayer(Record):
    """A player whom a version-1 client knows, by its own number for them."""

    playerId: u8
    team: u8
    #: A checksum, since 255 names would not fit an Attach.
    name: u32 = 0


class ResumeState(Record):
    """What one client has been told, which each of its servers starts from. Its connection owns it."""

    version: u8
    #: For version 1: the client's own slot, and how many it has.
    playerId: u8
    slots: u8
    host: str
    #: Taken off every time that the client is shown.
    clockOffset: f64 = 0.0
    #: The player's id on every server, and what a version-3 client has told of its game.
    id: u32 = 0
    build: GameBuild | None = None
    roundTrip: RoundTripSeconds = 0.0
    introduced: bool = False
    entered: bool = False
    series: u8 = 0
    visit: u8 = 0
    #: Those of the last EnterWorld.
    flags: u8 = 0
    #: Version 1 only: the level, and the players that the client knows, itself included.
    level: str = ""
    known: list[KnownPlayer] = msgspec.field(default_factory=list)

    def follow(self, packet: bytes) -> None:
        """On a proxy: keep in step with a reliable packet for a version-3 client."""
        match tuple(packet[:3]):
            case v3.EnterWorld.TYPE, visit, flags:
                self.visit, self.flags = visit, flags
            case v3.News.TYPE, series, _:
                self.series = series


class Attach(Reliable, type=70):
    """The proxy's first packet."""

    ticket: str
    resume: ResumeState


class Frozen(Reliable, type=71):
    """A transfer has begun. The shard has acted on just the first `taken` of the client's packets."""

    taken: u32


class Thawed(Reliable, type=72):
    """The transfer is off."""


class Parked(Reliable, type=73):
    """The proxy has told an original client that it is a spectator. The shard's echo says that it knows."""


class Latencies(Reliable, type=74):
    """The table for the client's next Ping, and the shard's sign of life."""

    table: rest


class RoundTrip(Reliable, type=75):
    """The client's round trip and whether it has gone quiet, and the proxy's sign of life."""

    seconds: RoundTripSeconds
    isQuiet: bool = False


class Drain(Reliable, type=76):
    """Follows the last packet of a client that has left. The shard's echo says that it has acted on them."""


class ShardGreeting(Reliable, type=77):
    """The first packet each way between two shards. `digest` is of all that their games must agree on."""

    name: str
    proof: bytes
    #: Names the sender's numbering of parcels for this peer.
    instance: str
    digest: bytes


#: The type of every later one.
SHARD_FRAME = 78
