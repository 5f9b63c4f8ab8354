"""The door that a proxy brings a player through."""

from __future__ import annotations

from typing import TYPE_CHECKING

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from netgame.cluster.link.shard.arrivals import TicketRefused
from netgame.cluster.link.shard.resident import Resident
from netgame.frontend.clientconnection import REQUEST_SECONDS
from netgame.frontend.connection import Connection
from netgame.protocol import proxy, v1
from netgame.protocol.packet import MAX_MESSAGE_BYTES
from netgame.protocol.v1 import Refusal, Status
from netgame.server.v1.replicator import V1Replicator
from netgame.simulation.playerhooks import GAME_ERROR
from netgame.transport.channel import MAX_UNREAD_BYTES
from netgame.wire.record import Malformed

if TYPE_CHECKING:
    from netgame.shard.factory import ShardServerFactory
    from netgame.shard.session import ShardSession

#: Longer than the proxy's own patience, so that a proxy which was only paused finds its players.
SILENCE_SECONDS = 30.0


class ProxiedConnection(Connection):
    """Admits only a connection that starts with a ticket from Zeus."""

    guest: ShardSession

    def __init__(self, factory: ShardServerFactory, seat: ShardSession) -> None:
        super().__init__(factory.connections, seat)
        self._factory = factory
        self._admission: Deferred[None] | None = None
        #: The client's reliable packets wait here until the player is admitted, and while they are frozen.
        self._held: list[bytes] | None = []
        self._heldBytes = self._taken = 0
        self._heardAtAge = self._closeAtAge = 0.0

    def reliableReceived(self, packet: bytes) -> None:
        self._heardAtAge, kind = self.age, packet[0]
        if self._admission is None:
            if kind != proxy.Attach.TYPE:
                self.connections.log.info(
                    "Refused {host}: a shard takes players only from a proxy", host=self.host
                )
                self.channel.sendReliable(v1.JoinServerRefuse(Refusal.DISMISSED, "connect to a proxy").pack())
                self.channel.close("no ticket")
            else:
                self._attach(proxy.Attach.unpack(packet))
        elif kind == proxy.RoundTrip.TYPE:
            self.ledger.roundTrip = proxy.RoundTrip.unpack(packet).seconds
            if self.guest.seated:
                self.guest.roundTripMeasured(self.ledger.roundTrip)
        elif self._held is not None:
            self._held.append(packet)
            self._heldBytes += len(packet) + 64
            if self._heldBytes > MAX_UNREAD_BYTES:
                self.refuse(Refusal.DISMISSED, "too many messages")
        elif kind == proxy.Parked.TYPE:
            self._unpark()
        else:
            self._taken += 1
            try:
                self.guest.reliableReceived(packet)
            except Malformed as error:
                # Merely closing would have the proxy bring the sender back.
                self.refuse(Refusal.DISMISSED, f"bad packet: {error}")

    def lossyReceived(self, packet: bytes) -> None:
        if packet[0] == self.movesType:
            self.movesReceived(packet)
        elif packet[0] != v1.Handshake.TYPE:
            self.guest.lossyReceived(packet)

    def sendUpdate(self, slots: bytes) -> None:
        self.channel.sendLossy(b"\2\0" + slots)  # The proxy numbers it.

    def refuse(self, reason: Refusal, text: str) -> None:
        self.channel.sendReliable(v1.JoinServerRefuse(reason, text).pack())
        self.channel.close(text)

    def housekeep(self) -> None:
        super().housekeep()
        if self.age - self._heardAtAge > (SILENCE_SECONDS if self._admission else REQUEST_SECONDS):
            self.channel.close("the proxy has gone silent")
        elif 0 < self._closeAtAge < self.age:
            self.channel.close("the player has moved on")
        elif self.guest.seated and self.age % proxy.HEARTBEAT_SECONDS == 0:
            self.channel.sendReliable(proxy.Latencies(self.guest.latencies()).pack())

    def connectionLost(self, reason: str) -> None:
        super().connectionLost(reason)
        if self._admission is not None:
            self._admission.cancel()

    def closeIn(self, seconds: float) -> None:
        self._closeAtAge = self.age + seconds

    def freeze(self) -> None:
        self._held = self._held or []
        self.channel.sendReliable(proxy.Frozen(self._taken).pack())

    def thaw(self) -> None:
        self.channel.sendReliable(proxy.Thawed().pack())
        self._release()

    def _release(self) -> None:
        held, self._held, self._heldBytes = self._held or [], None, 0
        for packet in held:
            if self.status:
                self.reliableReceived(packet)

    def _unpark(self) -> None:
        assert isinstance(self.guest.view, V1Replicator)
        self.guest.view.parked()
        self.channel.sendReliable(proxy.Parked().pack())
        self.guest.hooks.guard(self.guest.body.restart)

    def _attach(self, attach: proxy.Attach) -> None:
        self.ledger = attach.ledger
        # The client's waiting messages follow at once, and may be here before Zeus's commit.
        self.channel.maxPacketBytes, self.channel.frameLimit = MAX_MESSAGE_BYTES, None
        self.channel.expectHandshake(attach.signature)
        self._admission = self._factory.link.admit(attach.ticket).addCallback(self._admitted, attach)
        self._admission.addErrback(self._notAdmitted)

    def _admitted(self, resident: Resident, attach: proxy.Attach) -> None:
        self.guest.resident, resident.avatar = resident, self.guest
        self.status, self.host = Status.PUBLIC_CLIENT, attach.ledger.host
        self.connections.joining.pop(self, None)
        if attach.schema != self._factory.schema.fingerprint:
            self.connections.log.info(
                "The proxy at {host} runs another version of the game", host=self.channel.peerHost
            )
            self.refuse(Refusal.UPDATE, "the servers run different versions of the game")
        else:
            self.guest.arrive()
            self._release()

    def _notAdmitted(self, failure: Failure) -> None:
        if failure.check(TicketRefused):
            self.channel.close("the ticket was refused")
        else:
            self.connections.log.failure("Error while admitting a player", failure)
            self.refuse(Refusal.DISMISSED, GAME_ERROR)
