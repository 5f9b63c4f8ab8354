"""The packets between a proxy and a shard. A client neither gets nor may send one."""

import msgspec

from netgame.protocol import v1, v2
from netgame.protocol.packet import Reliable
from netgame.wire.fields import f32, f64, rest, u8, u32
from netgame.wire.record import Record

TYPES = range(70, 80)
HEARTBEAT_SECONDS = 2.5
SILENCE_SECONDS = 12.0


class Known(Record):
    playerId: u8
    team: u8


class ResumeState(Record):
    """What one client has been told, which each of its servers must carry on from."""

    version: u8
    playerId: u8
    slots: u8
    host: str
    #: Taken off every time that the client is shown.
    clockOffset: f64 = 0.0
    roundTrip: f32 = 0.0
    introduced: bool = False
    entered: bool = False
    series: u8 = 0
    visit: u8 = 0
    #: Version 1 only: the level, and the players that the client knows, itself included.
    level: str = ""
    known: list[Known] = msgspec.field(default_factory=list)

    @property
    def ownTeam(self) -> int:
        return next((each.team for each in self.known if each.playerId == self.playerId), v1.SPECTATOR)

    @property
    def settleSeconds(self) -> float:
        """How long datagrams keep clear of a reliable packet about the same player."""
        return 0.3 + 2 * self.roundTrip

    def note(self, packet: bytes, stateBytes: int) -> None:
        """Follow a reliable packet on its way to the client."""
        kind = packet[0]
        if kind == v1.EnterGamePermission.TYPE:
            self.introduced = True
        elif self.version == 1:
            self._noteOriginal(kind, packet, stateBytes)
        elif kind == v2.EnterWorld.TYPE:
            self.visit = v2.EnterWorld.unpack(packet).visit
        elif kind == v2.Spawn.TYPE:
            self.series = v2.Spawn.unpack(packet).series

    def _noteOriginal(self, kind: int, packet: bytes, stateBytes: int) -> None:
        if kind == v1.LoadLevel.TYPE:
            self.level = v1.LoadLevel.unpack(packet).name
        elif kind == v1.CurrentPlayersInfo.TYPE:
            entries = v1.CurrentPlayersInfo.unpack(packet).entries(stateBytes)
            self.known = [Known(index, entry.team) for index, entry in enumerate(entries) if entry]
        elif kind == v1.PlayerJoinedServer.TYPE:
            self.known.append(Known(v1.PlayerJoinedServer.unpack(packet).playerId, v1.SPECTATOR))
        elif kind == v1.PlayerLeftServer.TYPE:
            left = v1.PlayerLeftServer.unpack(packet).playerId
            self.known = [each for each in self.known if each.playerId != left]
        elif kind == v1.PlayerJoinedTeam.TYPE:
            joined = v1.PlayerJoinedTeam.unpack(packet)
            for each in self.known:
                if each.playerId == joined.playerId:
                    each.team = joined.team
            if joined.playerId == self.playerId and joined.team != v1.SPECTATOR:
                self.series = (self.series + 1) % 256


class Attach(Reliable, type=70):
    """The proxy's first packet."""

    ticket: str
    schema: v2.key
    signature: v1.signature
    ledger: ResumeState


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
    """The client's round trip, and the proxy's sign of life."""

    seconds: f32
