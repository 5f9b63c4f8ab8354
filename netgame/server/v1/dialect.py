"""A version-1 client's connection."""

from enum import IntEnum, auto
from uuid import uuid4

from netgame.frontend.authenticator import Refused
from netgame.frontend.connection import HOUSEKEEPING_SECONDS
from netgame.frontend.dialect import Dialect
from netgame.protocol import proxy, v1
from netgame.protocol.packet import Reliable
from netgame.protocol.v1 import SPECTATOR, Refusal, Status
from netgame.server.v1.slots import checksum, guardSeconds, ownTeam

#: The Go client counts up to the clock from zero. This is 256 cycles of the one-byte tick number.
CLOCK_PERIOD_SECONDS = 256 * 12.8
#: A shard's packets take time to get here, and its idea of the round trip may be a ping old.
ORDER_MARGIN_SECONDS = 0.1
# The C++ client ignores updates whose number is 128 or more ahead. So once pongs stop, the number all but
# stops too, and the first update that gets through again is accepted.
UNANSWERED_SECONDS, SLOW_STEP_SECONDS = 5.0, 4.0
STALL_SECONDS = 2.0

_UPDATE = v1.ServerUpdate.TYPE
_HEADS = [v1.ServerUpdate(number, b"").pack() for number in range(256)]


class Parking(IntEnum):
    """The steps, in order, that keep an original client alive while no shard acknowledges its moves.

    After 12 s of that its buffer overruns. So a proxy makes it a spectator, and the shard puts it back later.
    """

    PLAYING = 0  # In every other step the client gets no datagrams from the shard.
    MUTED = auto()  # Datagrams that show the player active must land before they become a spectator.
    PARKED = auto()  # The shard's datagrams are wrong until it knows.
    ACKNOWLEDGED = auto()  # Those it sent before it knew may still be on their way.
    DRAINED = auto()


class V1Dialect(Dialect):
    """The client is a guest, and its datagrams must not overtake its stream. Its connection owns this."""

    def challenge(self, now: float) -> None:
        if self._channel.tls:
            raise Refused(Refusal.VERSION, "version 1 is not spoken under TLS")
        self._resume.clockOffset = now // CLOCK_PERIOD_SECONDS * CLOCK_PERIOD_SECONDS
        self._number, self._slowStep = 0, 0.0
        self._mayCount = self._isAnswering = True
        self.upstreamOpened()

    async def identify(self, reply: Reliable | None) -> tuple[str, bool]:
        if self._authenticator.wantsPassword or not self._authenticator.schema.game.originalClients:
            raise Refused(Refusal.VERSION, "this server needs a version-3 client")
        return str(uuid4()), True

    def _keepOrder(self) -> None:
        self._channel.keepOrder(guardSeconds(self._resume) - ORDER_MARGIN_SECONDS)

    admitted = _keepOrder

    def housekeep(self, sincePong: float) -> None:
        step, self._isAnswering = sincePong // SLOW_STEP_SECONDS, sincePong < UNANSWERED_SECONDS
        self._mayCount, self._slowStep = self._mayCount or self._isAnswering or step != self._slowStep, step
        self._keepOrder()

    def refusal(self, reason: Refusal, text: str, status: Status) -> Reliable:
        if status is Status.IN_GAME:
            return v1.BroadcastTextMessage(self._resume.playerId, text)
        return v1.JoinServerRefuse(Refusal.VERSION if reason is Refusal.VERSION else Refusal.FULL)

    def sendUpdate(self, packet: bytes) -> None:
        """Updates are numbered here, so that the numbers run on from shard to shard."""
        self._hasUpdated = True
        if self._parking:
            return
        if packet[0] == _UPDATE:
            if self._channel.inFlight:
                self._keepOrder()
            if self._mayCount:
                self._number, self._mayCount = (self._number + 1) % 256, self._isAnswering
            packet = _HEADS[self._number] + packet[2:]
        self._channel.sendLossy(packet)

    def pingTable(self, latencies: bytes) -> bytes:
        return latencies.ljust(2 * self._resume.slots, b"\0")

    def upstreamOpened(self) -> None:
        self._parking, self._stall, self._hasUpdated = Parking.PLAYING, 0.0, False

    def watchUpstream(self, isServing: bool) -> Reliable | None:
        self._stall = 0.0 if isServing and self._hasUpdated else self._stall + HOUSEKEEPING_SECONDS
        self._hasUpdated = False
        isDue = self._stall >= STALL_SECONDS and ownTeam(self._resume) != SPECTATOR
        if self._parking is Parking.MUTED and isDue:
            self._parking = Parking.PARKED
            self.relay(v1.PlayerJoinedTeam(self._resume.playerId, SPECTATOR).pack())
            return proxy.Parked()
        if self._parking is Parking.ACKNOWLEDGED:
            self._parking = Parking.DRAINED
        elif self._parking is not Parking.PARKED:
            self._parking = Parking.MUTED if isDue and self._parking is Parking.PLAYING else Parking.PLAYING
        return None

    def relay(self, packet: bytes) -> None:
        resume, kind = self._resume, packet[0]
        if kind == proxy.Parked.TYPE:
            if self._parking is Parking.PARKED:
                self._parking = Parking.ACKNOWLEDGED
            return
        if kind == v1.LoadLevel.TYPE:
            resume.level = v1.LoadLevel.unpack(packet).name
        elif kind == v1.CurrentPlayersInfo.TYPE:
            stateBytes = self._authenticator.schema.originalStateBytes
            entries = v1.CurrentPlayersInfo.unpack(packet).entries(stateBytes)
            resume.known = [
                proxy.KnownPlayer(at, entry.team, checksum(entry.name))
                for at, entry in enumerate(entries)
                if entry
            ]
        elif kind == v1.PlayerJoinedServer.TYPE:
            new = v1.PlayerJoinedServer.unpack(packet)
            resume.known.append(proxy.KnownPlayer(new.playerId, SPECTATOR, checksum(new.name)))
        elif kind == v1.PlayerLeftServer.TYPE:
            left = v1.PlayerLeftServer.unpack(packet).playerId
            resume.known = [each for each in resume.known if each.playerId != left]
        elif kind == v1.PlayerJoinedTeam.TYPE:
            joined = v1.PlayerJoinedTeam.unpack(packet)
            for each in resume.known:
                if each.playerId == joined.playerId:
                    each.team = joined.team
            if joined.playerId == resume.playerId and joined.team != SPECTATOR:
                resume.series = (resume.series + 1) % 256
        super().relay(packet)
