"""A client's connection: the join, the clock, the ping, and the limits on what it sends."""

from collections import deque
from collections.abc import Mapping

from twisted.internet.defer import Deferred
from twisted.internet.task import deferLater

from netgame.frontend.authenticator import Authenticator, Refused
from netgame.frontend.connection import HOUSEKEEPING_SECONDS, QUIET_SECONDS, REQUEST_SECONDS, Connection
from netgame.frontend.dialect import Dialect
from netgame.frontend.table import ConnectionTable
from netgame.game.protocol import ConnectionProtocol
from netgame.protocol import proxy, v1, v3
from netgame.protocol.identity import Identity
from netgame.protocol.packet import MAX_LARGE_LEVEL_BYTES, Reliable, piecesIn
from netgame.protocol.v1 import Refusal, Status
from netgame.transport.tcpudp import CARRIED
from netgame.util.ratelimit import TokenBucket
from netgame.util.text import printable
from netgame.wire.record import Malformed

#: It starts again whenever the client has got further with its level.
JOIN_SECONDS = 30.0
SILENCE_SECONDS = 90.0
START_POLL_SECONDS = 0.01
PING_SECONDS = 2.5
#: Lossy packets a second, beyond one for each tick. Two seconds' worth may come at once.
EXTRA_DATAGRAMS = 150
#: Reliable packets: each counts 1, and 1 more for every KiB.
RELIABLE_PER_SECOND, RELIABLE_BURST = 200, 1000
#: Frames of any kind on the stream: the two limits above together, with each in a WebSocket message.
FRAMES_PER_SECOND, FRAMES_BURST = 1000, 4000

_NOT_FOR_CLIENTS = {*proxy.TYPES, CARRIED}
_OWN_DATAGRAMS = {v1.Handshake.TYPE, v1.TimeRequest.TYPE, v1.Pong.TYPE}


class ClientConnection(Connection):
    """The same on a lone server and on a proxy, whose ConnectionTable owns it. `dialects` are by version."""

    def __init__(
        self,
        table: ConnectionTable,
        protocol: ConnectionProtocol,
        authenticator: Authenticator,
        dialects: Mapping[int, type[Dialect]],
    ) -> None:
        super().__init__(table, protocol)
        self._authenticator, self._dialects = authenticator, dialects
        self._sincePong, self._hasPonged, self._token = PING_SECONDS, False, 0
        #: The tokens that await a pong, and when each was sent.
        self._pings: deque[tuple[int, float]] = deque(maxlen=8)
        self._reliable = TokenBucket(RELIABLE_PER_SECOND, RELIABLE_BURST)
        rate = authenticator.schema.game.tickRate + EXTRA_DATAGRAMS
        self._datagrams = TokenBucket(rate, 2 * rate)
        self._heardAtAge, self._signature = 0.0, b""
        self._progressAtAge, self._furthest = 0.0, v3.LevelRequest(0, 0, 0)
        #: The reliable packet that the join needs next.
        self._expected: type[Reliable] | None = v1.JoinServerRequest

    def connectionMade(self) -> None:
        self.resume = proxy.ResumeState(0, 0, self._authenticator.slots, self.channel.host)
        self._speak(Dialect)
        super().connectionMade()

    def hostKnown(self) -> None:
        self.resume.host = self.channel.host
        super().hostKnown()

    def reliableReceived(self, packet: bytes) -> None:
        self.heardAt, self._heardAtAge, self.isQuiet = self.table.reactor.seconds(), self.age, False
        if not self._reliable.take(self.heardAt, 1 + len(packet) // 1024):
            self.table.traffic.dropped["flood"] += 1
            self.refuse(Refusal.DISMISSED, "too many messages")
        elif self.status >= Status.PUBLIC_CLIENT and packet[0] not in _NOT_FOR_CLIENTS:
            if packet[0] == v1.EnteredGameNotification.TYPE and self.status is Status.PUBLIC_CLIENT:
                if not self.resume.introduced:
                    raise Malformed("entered the game without permission")
                self.enter()
                self._ping()
            elif packet[0] == v3.LevelRequest.TYPE and self.resume.version == 3:
                self._noteProgress(v3.LevelRequest.unpack(packet))
            self.handler.reliableReceived(packet)
        elif self._expected is not None and packet[0] == self._expected.TYPE:
            expected, self._expected = self._expected, None
            match expected.unpack(packet):
                case v1.JoinServerRequest() as request:
                    self._requested(request)
                case v1.LocalPlayerInfo() as info:
                    self._named(info)
                case reply:
                    Deferred.fromCoroutine(self._identify(reply))
        else:
            raise Malformed(f"packet type {packet[0]} at status {self.status.name}")

    def lossyReceived(self, packet: bytes) -> None:
        self._heardAtAge, kind, bucket = self.age, packet[0], self._datagrams
        bucket.left -= 1  # Housekeeping refills it.
        if bucket.left < 0:
            bucket.left = 0
            self.table.traffic.dropped["flood"] += 1
        elif kind == self._movesType:
            self.datagramAtAge = self.age
            self._movesReceived(packet)
        elif kind not in _OWN_DATAGRAMS:
            if self.status is Status.IN_GAME:
                self.datagramAtAge = self.age
                self.handler.lossyReceived(packet)
        elif kind == v1.Handshake.TYPE:
            if v1.Handshake.unpack(packet).signature == self._signature and self.status is Status.ACCEPTED:
                self._awaitName()
                self.channel.sendReliable(v1.UdpConnectionEstablished().pack())
        elif self.status < Status.UDP_CONNECTED:
            raise Malformed("a datagram before the handshake")
        elif kind == v1.TimeRequest.TYPE:
            self.heardAt = self.table.reactor.seconds()
            self.channel.sendLossy(v1.TimeResponse(v1.TimeRequest.unpack(packet).number, self._time()).pack())
        else:
            self._pong(v1.Pong.unpack(packet))

    def refuse(self, reason: Refusal, text: str) -> None:
        if self.status:
            self.handler.closing()
            text = printable(text, 512)
            self.channel.sendReliable(self.dialect.refusal(reason, text, self.status).pack())
            if self.status < Status.PUBLIC_CLIENT:
                self.table.log.info("Refused {host}: {text}", host=self.host, text=text)
            self.channel.close(text)

    def housekeep(self) -> None:
        super().housekeep()
        self._datagrams.take(self.age, 0)
        self.isQuiet = self.age - self._heardAtAge > QUIET_SECONDS
        if self.status is not Status.IN_GAME:
            if self.age - self._progressAtAge > (JOIN_SECONDS if self.resume.version else REQUEST_SECONDS):
                self.channel.close("the join took too long")
        elif self.age - self._heardAtAge > SILENCE_SECONDS:
            self.channel.close(f"silent for {SILENCE_SECONDS:.0f} s")
        else:
            self._ping()

    def _speak(self, dialect: type[Dialect]) -> None:
        self.dialect = dialect(self.channel, self.resume, self._authenticator)
        self.sendUpdate = self.dialect.sendUpdate

    def _requested(self, request: v1.JoinServerRequest) -> None:
        if request.passphrase != v1.PASSPHRASE:
            raise Malformed("wrong passphrase")
        if request.version == 2:
            self.refuse(Refusal.UPDATE, "the server runs a newer version of the game; update your client")
            return
        if request.version not in self._dialects:
            self.refuse(Refusal.VERSION, f"unknown protocol version {request.version}")
            return
        self.resume.version, self._signature = request.version, request.signature
        self._speak(self._dialects[request.version])
        try:
            self._expected = self.dialect.challenge(self.table.now())
        except Refused as refusal:
            self.refuse(refusal.reason, refusal.text)
            return
        if self._expected is None:
            Deferred.fromCoroutine(self._identify(None))

    async def _identify(self, reply: Reliable | None) -> None:
        try:
            self._uuid, self._isGuest = await self.dialect.identify(reply)
            while self.status and self._authenticator.isStarting():  # Until JOIN_SECONDS at most.
                await deferLater(self.table.reactor, START_POLL_SECONDS)
            if self.status:
                self.resume.playerId = playerId = self._authenticator.offerId(self._uuid)
                self._setStatus(Status.ACCEPTED)
                if self.dialect.AWAITS_DATAGRAM:
                    self.channel.expectHandshake(self._signature)
                else:
                    self._awaitName()
                self.channel.sendReliable(v1.JoinServerAccept(playerId, self.resume.slots - 1).pack())
        except Refused as refusal:
            self.refuse(refusal.reason, refusal.text)
        except Malformed as error:
            self.refuse(Refusal.DISMISSED, str(error))
        except Exception:
            self.table.log.failure("Error while checking an account")
            self.refuse(Refusal.UNAVAILABLE, "the account could not be checked")

    def _awaitName(self) -> None:
        self._setStatus(Status.UDP_CONNECTED)
        self._expected = v1.LocalPlayerInfo

    def _named(self, info: v1.LocalPlayerInfo) -> None:
        self._setStatus(Status.PUBLIC_CLIENT)
        self.channel.frameLimit = TokenBucket(FRAMES_PER_SECOND, FRAMES_BURST)
        self.dialect.admitted()
        name = printable(info.name, v1.MAX_NAME_BYTES).strip() or "Unnamed Player"
        self.handler.admit(Identity(self._uuid, name, self._isGuest))

    def _noteProgress(self, request: v3.LevelRequest) -> None:
        reached = self._furthest.end if self._furthest.visit == request.visit else 0
        if request.visit == self.resume.visit and reached < request.end <= piecesIn(MAX_LARGE_LEVEL_BYTES):
            self._progressAtAge, self._furthest = self.age, request

    def _ping(self) -> None:
        """If one is due. An unanswered one is repeated every time."""
        self._sincePong += HOUSEKEEPING_SECONDS
        self.dialect.housekeep(self._sincePong if self._hasPonged else 0.0)
        if self._sincePong >= PING_SECONDS:
            self._token += 1
            self._pings.append((self._token, self.table.reactor.seconds()))
            table = self.dialect.pingTable(self.handler.latencies())
            self.channel.sendLossy(v1.Ping(self._token, table).pack())

    def _pong(self, pong: v1.Pong) -> None:
        if (sentAt := dict(self._pings).get(pong.token)) is not None:
            self._pings.clear()
            self._sincePong, self._hasPonged = 0.0, True
            roundTrip = self.table.reactor.seconds() - sentAt
            self.resume.roundTrip = min(max(0.0, roundTrip), proxy.MAX_ROUND_TRIP_SECONDS)
            self.channel.sendLossy(v1.Pung(pong.token, self._time()).pack())
            self.dialect.housekeep(0.0)
            self.handler.roundTripMeasured(self.resume.roundTrip)

    def _time(self) -> float:
        return self.table.now() - self.resume.clockOffset
