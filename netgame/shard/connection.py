"""The connection that a proxy makes to a shard, for one player."""

from netgame.frontend.connection import REQUEST_SECONDS, Connection
from netgame.protocol import proxy, v1, v3
from netgame.protocol.packet import MAX_MESSAGE_BYTES
from netgame.protocol.v1 import Refusal, Status
from netgame.server.versions import REPLICATORS
from netgame.transport.stream import MAX_UNREAD_BYTES
from netgame.wire.record import Malformed

#: Longer than the proxy's own patience, so that a proxy which was only paused finds its players.
SILENCE_SECONDS = 30.0
MAX_ATTACH_BYTES = 8192


class ProxiedConnection(Connection):
    """It must start with a ticket, which goes to its handler. The shard's ConnectionTable owns it."""

    def connectionMade(self) -> None:
        #: The client's reliable packets wait here until the player is admitted, and while they are frozen.
        self._held: list[bytes] | None = []
        self._heldBytes = self._taken = 0
        self._earlyMoves = b""
        self._heardAtAge = self._closeAtAge = 0.0
        self._hasTicket = self.endsByPlayer = False
        self.sendUpdate, self.channel.maxPacketBytes = self.channel.sendLossy, MAX_ATTACH_BYTES
        super().connectionMade()

    def reliableReceived(self, packet: bytes) -> None:
        self._heardAtAge, kind = self.age, packet[0]
        if not self._hasTicket:
            self._firstReceived(packet)
        elif kind == proxy.RoundTrip.TYPE:
            report = proxy.RoundTrip.unpack(packet)
            self.resume.roundTrip, self.isQuiet = report.seconds, report.isQuiet
            self.handler.roundTripMeasured(self.resume.roundTrip)
        elif self._held is not None:
            self._held.append(packet)
            self._heldBytes += len(packet) + 64
            if self._heldBytes > MAX_UNREAD_BYTES:
                self.refuse(Refusal.DISMISSED, "too many messages")
        elif kind == proxy.Drain.TYPE:
            self._taken += 1
            self.endsByPlayer = True
            self.channel.sendReliable(packet)
        else:
            self._taken += kind not in proxy.TYPES
            self.isQuiet &= kind in proxy.TYPES
            try:
                self.handler.reliableReceived(packet)
            except Malformed as error:
                # Merely closing would have the proxy bring the sender back.
                self.refuse(Refusal.DISMISSED, f"bad packet: {error}")

    def lossyReceived(self, packet: bytes) -> None:
        self.datagramAtAge = self.age
        if packet[0] == self._movesType:
            self._movesReceived(packet)
        elif self._held is not None and packet[0] == v3.Moves.TYPE:
            self._earlyMoves = packet
        else:
            self.handler.lossyReceived(packet)

    def refuse(self, reason: Refusal, text: str) -> None:
        self.endsByPlayer |= reason is Refusal.DISMISSED
        self.handler.closing()
        self.channel.sendReliable(v1.JoinServerRefuse(reason, text).pack())
        self.channel.close(text)

    def housekeep(self) -> None:
        super().housekeep()
        if self.age - self._heardAtAge > (SILENCE_SECONDS if self._hasTicket else REQUEST_SECONDS):
            self.channel.close("the proxy has gone silent")
        elif 0 < self._closeAtAge < self.age:
            self.channel.close("the player has moved on")
        elif self.age % proxy.HEARTBEAT_SECONDS == 0 and (latencies := self.handler.latencies()):
            self.channel.sendReliable(proxy.Latencies(latencies).pack())

    def admitted(self) -> None:
        self._setStatus(Status.PUBLIC_CLIENT)
        self._setHost(self.resume.host)
        self.table.joining.pop(self, None)

    def closeIn(self, seconds: float) -> None:
        self._closeAtAge = self.age + seconds

    def freeze(self) -> None:
        self._held = self._held or []
        self.channel.sendReliable(proxy.Frozen(self._taken).pack())

    def thaw(self) -> None:
        self.channel.sendReliable(proxy.Thawed().pack())
        self.releaseHeld()

    def releaseHeld(self) -> None:
        held, self._held, self._heldBytes = self._held or [], None, 0
        for packet in held:
            if self.status:
                self.reliableReceived(packet)
        moves, self._earlyMoves = self._earlyMoves, b""
        if moves and self.status:
            self.channel.deliverLossy(moves)

    def _firstReceived(self, packet: bytes) -> None:
        if packet[0] == proxy.ShardGreeting.TYPE and self.channel.binding:
            if self.handler.greetShard(proxy.ShardGreeting.unpack(packet)):
                self.connectionLost("it is a link from another shard")
            else:
                self.refuse(Refusal.UNAVAILABLE, "no such shard is known here")
            return
        if packet[0] != proxy.Attach.TYPE or not self.channel.binding:
            self.handshakeRefused("a shard takes players only from a proxy")
            self.refuse(Refusal.DISMISSED, "connect to a proxy")
            return
        attach = proxy.Attach.unpack(packet)
        slots = [attach.resume.playerId, *(each.playerId for each in attach.resume.known)]
        if attach.resume.version not in REPLICATORS or max(slots) >= attach.resume.slots:
            raise Malformed("the resume state is of no client")
        self.resume, self._hasTicket = attach.resume, True
        # The client's waiting messages follow at once, and may be here before Zeus's commit.
        self.channel.maxPacketBytes, self.channel.frameLimit = MAX_MESSAGE_BYTES, None
        self.handler.showTicket(attach)
