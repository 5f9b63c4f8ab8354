"""The door that a proxy brings a player through."""

from __future__ import annotations

from math import inf
from typing import TYPE_CHECKING

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from netgame.cluster.link.shard.arrivals import TicketRefused
from netgame.cluster.link.shard.resident import Resident
from netgame.frontend.clientconnection import REQUEST_SECONDS
from netgame.frontend.connection import Door
from netgame.protocol import proxy as backstage
from netgame.protocol import v1 as original
from netgame.protocol.packet import MAX_MESSAGE_BYTES
from netgame.protocol.v1 import Refusal, Status
from netgame.server.v1.replicator import OriginalView
from netgame.simulation.playerhooks import GAME_ERROR
from netgame.transport.channel import MAX_UNREAD_BYTES
from netgame.wire.record import Malformed

if TYPE_CHECKING:
    from netgame.shard.factory import ShardServerFactory
    from netgame.shard.session import ShardSeat

#: Longer than the proxy's own patience, so that a proxy which was only paused finds its players.
SILENCE_SECONDS = 30.0


class TicketDoor(Door):
    """Admits only a connection that starts with a ticket from Zeus."""

    guest: ShardSeat

    def __init__(self, factory: ShardServerFactory, seat: ShardSeat) -> None:
        super().__init__(factory.lobby, seat)
        self._factory = factory
        self._admission: Deferred[None] | None = None
        #: The client's reliable packets wait here until the player is admitted, and while they are frozen.
        self._held: list[bytes] | None = []
        self._heldBytes = self._taken = 0
        self._heardAtAge = self._closeAtAge = 0.0

    def reliableReceived(self, packet: bytes) -> None:
        self._heardAtAge, kind = self.age, packet[0]
        if self._admission is None:
            if kind != backstage.Attach.TYPE:
                self.lobby.log.info("Refused {host}: a shard takes players only from a proxy", host=self.host)
                self.channel.sendReliable(
                    original.JoinServerRefuse(Refusal.DISMISSED, "connect to a proxy").pack()
                )
                self.channel.close("no ticket")
            else:
                self._attach(backstage.Attach.unpack(packet))
        elif kind == backstage.RoundTrip.TYPE:
            self.ledger.roundTrip = backstage.RoundTrip.unpack(packet).seconds
            if self.guest.seated:
                self.guest.roundTripMeasured(self.ledger.roundTrip)
        elif self._held is not None:
            self._held.append(packet)
            self._heldBytes += len(packet) + 64
            if self._heldBytes > MAX_UNREAD_BYTES:
                self.refuse(Refusal.DISMISSED, "too many messages")
        elif kind == backstage.Parked.TYPE:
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
        elif packet[0] != original.Handshake.TYPE:
            self.guest.lossyReceived(packet)

    def sendUpdate(self, slots: bytes) -> None:
        self.channel.sendLossy(b"\2\0" + slots)  # The proxy numbers it.

    def refuse(self, reason: Refusal, text: str) -> None:
        self.channel.sendReliable(original.JoinServerRefuse(reason, text).pack())
        self.channel.close(text)

    def sweep(self) -> None:
        super().sweep()
        if self.age - self._heardAtAge > (SILENCE_SECONDS if self._admission else REQUEST_SECONDS):
            self.channel.close("the proxy has gone silent")
        elif 0 < self._closeAtAge < self.age:
            self.channel.close("the player has moved on")
        elif self.guest.seated and self.age % backstage.HEARTBEAT_SECONDS == 0:
            self.channel.sendReliable(backstage.Latencies(self.guest.latencies()).pack())

    def connectionLost(self, reason: str) -> None:
        super().connectionLost(reason)
        if self._admission is not None:
            self._admission.cancel()

    def closeIn(self, seconds: float) -> None:
        self._closeAtAge = self.age + seconds

    def freeze(self) -> None:
        self._held = self._held or []
        self.channel.sendReliable(backstage.Frozen(self._taken).pack())

    def thaw(self) -> None:
        self.channel.sendReliable(backstage.Thawed().pack())
        self._release()

    def _release(self) -> None:
        held, self._held, self._heldBytes = self._held or [], None, 0
        for packet in held:
            if self.status:
                self.reliableReceived(packet)

    def _unpark(self) -> None:
        assert isinstance(self.guest.view, OriginalView)
        self.guest.view.parked()
        self.channel.sendReliable(backstage.Parked().pack())
        self.guest.hooks.guard(self.guest.body.restart)

    def _attach(self, attach: backstage.Attach) -> None:
        self.ledger = attach.ledger
        # The client's waiting messages follow at once, and may be here before Zeus's commit.
        self.channel.maxPacketBytes, self.channel.recordsLeft = MAX_MESSAGE_BYTES, inf
        self.channel.expectHandshake(attach.signature)
        self._admission = self._factory.link.admit(attach.ticket).addCallback(self._admitted, attach)
        self._admission.addErrback(self._notAdmitted)

    def _admitted(self, resident: Resident, attach: backstage.Attach) -> None:
        self.guest.resident, resident.avatar = resident, self.guest
        self.status, self.host = Status.PUBLIC_CLIENT, attach.ledger.host
        self.lobby.joining.pop(self, None)
        if attach.schema != self._factory.schema.fingerprint:
            self.lobby.log.info(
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
            self.lobby.log.failure("Error while admitting a player", failure)
            self.refuse(Refusal.DISMISSED, GAME_ERROR)
