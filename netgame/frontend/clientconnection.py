"""The door that a client comes through: the join, the clock, the ping, and the limits on what it sends."""

from collections.abc import Callable
from typing import Any, ClassVar

from twisted.internet.defer import Deferred
from twisted.internet.task import deferLater

from netgame.frontend.authenticator import Authenticator, Refused
from netgame.frontend.connection import Connection, SessionHandler
from netgame.frontend.pinger import Pinger
from netgame.frontend.table import HOUSEKEEPING_SECONDS, ConnectionTable
from netgame.protocol import proxy, v1, v2
from netgame.protocol.identity import Challenger, Identity
from netgame.protocol.packet import MAX_MESSAGE_BYTES, Reliable
from netgame.protocol.v1 import Refusal, Status
from netgame.transport.tcpudp import CARRIED
from netgame.util.text import printable
from netgame.util.tokenbucket import TokenBucket
from netgame.wire.record import Malformed

REQUEST_SECONDS = 5.0
JOIN_SECONDS = 30.0
SILENCE_SECONDS = 90.0
START_POLL_SECONDS = 0.01
#: Lossy packets a second, beyond one for each tick. Two seconds' worth may come at once.
EXTRA_DATAGRAMS = 150
#: Reliable packets: each counts 1, and 1 more for every KiB.
RELIABLE_PER_SECOND, RELIABLE_BURST = 200, 1000
#: Frames of any kind on the stream: the two limits above together, with each in a WebSocket message.
RECORDS_PER_SWEEP, RECORDS_BURST = 500, 4000
#: The Go client counts up to the clock from zero. This is 256 cycles of the one-byte tick number.
CLOCK_PERIOD_SECONDS = 256 * 12.8
#: A shard's packets take time to get here, and its idea of the round trip may be a ping old.
ORDER_MARGIN_SECONDS = 0.1

_NOT_FOR_CLIENTS = {*proxy.TYPES, CARRIED}
_OWN_DATAGRAMS = {v1.Handshake.TYPE, v1.TimeRequest.TYPE, v1.Pong.TYPE}


class ClientConnection(Connection):
    def __init__(self, connections: ConnectionTable, guest: SessionHandler, admission: Authenticator) -> None:
        super().__init__(connections, guest)
        self._admission = admission
        self._expected: type[Reliable] | None = v1.JoinServerRequest
        self._pulse = Pinger()
        self._reliable = TokenBucket(RELIABLE_PER_SECOND, RELIABLE_BURST)
        self._datagramsPerSweep = int(
            (admission.schema.game.tickRate + EXTRA_DATAGRAMS) * HOUSEKEEPING_SECONDS
        )
        self._datagramsLeft = self._leftAtSweep = 4 * self._datagramsPerSweep
        self._silence = 0.0

    def connectionMade(self) -> None:
        self.ledger = proxy.ResumeState(0, 0, self._admission.slots, self.channel.host)
        super().connectionMade()

    def hostKnown(self) -> None:
        self.ledger.host = self.channel.host
        super().hostKnown()

    def reliableReceived(self, packet: bytes) -> None:
        self.heardAt, self._silence = self.connections.reactor.seconds(), 0.0
        if not self._reliable.take(self.heardAt, 1 + len(packet) // 1024):
            self.channel.traffic.dropped["flood"] += 1
            self.refuse(Refusal.DISMISSED, "too many messages")
        elif self.status >= Status.PUBLIC_CLIENT and packet[0] not in _NOT_FOR_CLIENTS:
            entering = packet[0] == v1.EnteredGameNotification.TYPE and self.status is Status.PUBLIC_CLIENT
            if entering and not self.ledger.introduced:
                raise Malformed("entered the game without permission")
            if entering:
                self.enter()
                self._ping()
            self.guest.reliableReceived(packet)
        elif self._expected is not None and packet[0] == self._expected.TYPE:
            expected, self._expected = self._expected, None
            try:
                self._STEPS[expected](self, expected.unpack(packet))
            except Refused as refusal:
                self.refuse(refusal.reason, refusal.text)
        else:
            raise Malformed(f"packet type {packet[0]} at status {self.status.name}")

    def lossyReceived(self, packet: bytes) -> None:
        if not self._datagramsLeft:
            self.channel.traffic.dropped["flood"] += 1
            return
        self._datagramsLeft -= 1
        kind = packet[0]
        if kind == self.movesType:
            self.movesReceived(packet)
        elif kind not in _OWN_DATAGRAMS:
            if self.status is Status.IN_GAME:
                self.guest.lossyReceived(packet)
        elif kind == v1.Handshake.TYPE:
            self._handshake(v1.Handshake.unpack(packet))
        elif self.status < Status.UDP_CONNECTED:
            raise Malformed("a datagram before the handshake")
        elif kind == v1.TimeRequest.TYPE:
            self.heardAt = self.connections.reactor.seconds()
            self.channel.sendLossy(v1.TimeResponse(v1.TimeRequest.unpack(packet).number, self._time()).pack())
        else:
            self._pong(v1.Pong.unpack(packet))

    def sendUpdate(self, slots: bytes) -> None:
        if self.channel.inFlight:
            self._keepOrder()
        self.channel.sendLossy(self._pulse.nextUpdateHead() + slots)

    def refuse(self, reason: Refusal, text: str) -> None:
        if not self.status:
            return
        text = printable(text, 512)
        if self.ledger.version == 2:
            self.channel.sendReliable(v1.JoinServerRefuse(reason, text).pack())
        elif self.status is Status.IN_GAME:
            self.channel.sendReliable(v1.BroadcastTextMessage(self.ledger.playerId, text).pack())
        else:
            known = Refusal.VERSION if reason is Refusal.VERSION else Refusal.FULL
            self.channel.sendReliable(v1.JoinServerRefuse(known).pack())
        if self.status < Status.PUBLIC_CLIENT:
            self.connections.log.info("Refused {host}: {text}", host=self.host, text=text)
        self.channel.close(text)

    def housekeep(self) -> None:
        super().housekeep()
        self._silence = (
            self._silence + HOUSEKEEPING_SECONDS if self._datagramsLeft == self._leftAtSweep else 0.0
        )
        refilled = min(4 * self._datagramsPerSweep, self._datagramsLeft + self._datagramsPerSweep)
        self._datagramsLeft = self._leftAtSweep = refilled
        if self.status is not Status.IN_GAME:
            if self.age > (JOIN_SECONDS if self.ledger.version else REQUEST_SECONDS):
                self.channel.close("the join took too long")
        elif self._silence > SILENCE_SECONDS:
            self.channel.close(f"silent for {SILENCE_SECONDS:.0f} s")
        else:
            self._keepOrder()
            self._ping()

    def _ping(self) -> None:
        if token := self._pulse.housekeep(self.connections.reactor.seconds()):
            self.channel.sendLossy(v1.Ping(token, self.guest.latencies()).pack())

    def _requested(self, request: v1.JoinServerRequest) -> None:
        if request.passphrase != v1.PASSPHRASE:
            raise Malformed("wrong passphrase")
        self._signature = request.signature
        if request.version == 1:
            self.ledger.version = 1
            self.ledger.clockOffset = self.connections.now() // CLOCK_PERIOD_SECONDS * CLOCK_PERIOD_SECONDS
            Deferred.fromCoroutine(self._identify(None))
        elif request.version == 2:
            self.ledger.version = 2
            self._examiner = Challenger(self._admission.wantsPassword)
            self._expected = v2.Identify
            self.channel.sendReliable(self._examiner.challenge.pack())
        else:
            raise Refused(Refusal.VERSION, f"unknown protocol version {request.version}")

    def _identified(self, reply: v2.Identify) -> None:
        Deferred.fromCoroutine(self._identify(reply))

    async def _identify(self, reply: v2.Identify | None) -> None:
        """An original client sends no `reply`."""
        try:
            uuid = self._admission.guest() if reply is None else await self._member(reply)
            while self.status and self._admission.isStarting():  # Until JOIN_SECONDS at most.
                await deferLater(self.connections.reactor, START_POLL_SECONDS)
            if self.status:
                self._accept(uuid)
        except Refused as refusal:
            self.refuse(refusal.reason, refusal.text)
        except Malformed as error:
            self.refuse(Refusal.DISMISSED, str(error))
        except Exception:
            self.connections.log.failure("Error while checking an account")
            self.refuse(Refusal.UNAVAILABLE, "the account could not be checked")

    async def _member(self, reply: v2.Identify) -> str:
        guesses = self.connections.guesses(self.host)
        # Taken first and given back, so that guesses in parallel count while a slow checker works.
        if self._admission.wantsPassword and not guesses.take(self.connections.reactor.seconds()):
            raise Refused(Refusal.UNAVAILABLE, "too many wrong passwords; wait a little")
        uuid = await self._admission.member(self._examiner, reply)
        guesses.left += 1
        return uuid

    def _accept(self, uuid: str) -> None:
        self._uuid = uuid
        self.ledger.playerId = self._admission.offerId(uuid)
        self.status = Status.ACCEPTED
        self.channel.expectHandshake(self._signature)
        self.channel.sendReliable(v1.JoinServerAccept(self.ledger.playerId, self.ledger.slots - 1).pack())

    def _handshake(self, handshake: v1.Handshake) -> None:
        if self.status is Status.ACCEPTED and handshake.signature == self._signature:
            self.status = Status.UDP_CONNECTED
            self._expected = v1.LocalPlayerInfo
            self.channel.sendReliable(v1.UdpConnectionEstablished().pack())

    def _named(self, info: v1.LocalPlayerInfo) -> None:
        self.status, self.channel.frameLimit = Status.PUBLIC_CLIENT, TokenBucket(1000, 4000)
        if self.ledger.version == 2:
            self.channel.maxPacketBytes = MAX_MESSAGE_BYTES
        self._keepOrder()
        name = printable(info.name, v1.MAX_NAME_BYTES).strip() or "Unnamed Player"
        self.guest.admit(Identity(self._uuid, name, isGuest=self.ledger.version == 1))

    def _pong(self, pong: v1.Pong) -> None:
        roundTrip = self._pulse.pong(pong.token, self.connections.reactor.seconds())
        if roundTrip is not None:
            self.ledger.roundTrip = roundTrip
            self.channel.sendLossy(v1.Pung(pong.token, self._time()).pack())
            self.guest.roundTripMeasured(roundTrip)

    def _keepOrder(self) -> None:
        if self.ledger.version == 1:
            self.channel.keepOrder(self.ledger.settleSeconds - ORDER_MARGIN_SECONDS)

    def _time(self) -> float:
        return self.connections.now() - self.ledger.clockOffset

    _STEPS: ClassVar[dict[type[Reliable], Callable[[Any, Any], None]]] = {
        v1.JoinServerRequest: _requested,
        v2.Identify: _identified,
        v1.LocalPlayerInfo: _named,
    }
