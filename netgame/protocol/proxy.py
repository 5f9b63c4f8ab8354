"""The packets between a proxy and a shard. A client neither gets nor may send one."""

import msgspec

from netgame.protocol import v1 as original
from netgame.protocol import v2 as extended
from netgame.protocol.packet import Reliable
from netgame.wire.fields import f32, f64, rest, u8, u32
from netgame.wire.record import Record

TYPES = range(70, 80)
HEARTBEAT_SECONDS = 2.5
SILENCE_SECONDS = 12.0


class Known(Record):
    playerId: u8
    team: u8


class Ledger(Record):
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
        return next((each.team for each in self.known if each.playerId == self.playerId), original.SPECTATOR)

    @property
    def settleSeconds(self) -> float:
        """How long datagrams keep clear of a reliable packet about the same player."""
        return 0.3 + 2 * self.roundTrip

    def note(self, packet: bytes, stateBytes: int) -> None:
        """Follow a reliable packet on its way to the client."""
        kind = packet[0]
        if kind == original.EnterGamePermission.TYPE:
            self.introduced = True
        elif self.version == 1:
            self._noteOriginal(kind, packet, stateBytes)
        elif kind == extended.EnterWorld.TYPE:
            self.visit = extended.EnterWorld.unpack(packet).visit
        elif kind == extended.Spawn.TYPE:
            self.series = extended.Spawn.unpack(packet).series

    def _noteOriginal(self, kind: int, packet: bytes, stateBytes: int) -> None:
        if kind == original.LoadLevel.TYPE:
            self.level = original.LoadLevel.unpack(packet).name
        elif kind == original.CurrentPlayersInfo.TYPE:
            entries = original.CurrentPlayersInfo.unpack(packet).entries(stateBytes)
            self.known = [Known(index, entry.team) for index, entry in enumerate(entries) if entry]
        elif kind == original.PlayerJoinedServer.TYPE:
            self.known.append(Known(original.PlayerJoinedServer.unpack(packet).playerId, original.SPECTATOR))
        elif kind == original.PlayerLeftServer.TYPE:
            left = original.PlayerLeftServer.unpack(packet).playerId
            self.known = [each for each in self.known if each.playerId != left]
        elif kind == original.PlayerJoinedTeam.TYPE:
            joined = original.PlayerJoinedTeam.unpack(packet)
            for each in self.known:
                if each.playerId == joined.playerId:
                    each.team = joined.team
            if joined.playerId == self.playerId and joined.team != original.SPECTATOR:
                self.series = (self.series + 1) % 256


class Attach(Reliable, type=70):
    """The proxy's first packet."""

    ticket: str
    schema: extended.key
    signature: original.signature
    ledger: Ledger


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
