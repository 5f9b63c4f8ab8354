"""The proxy's connection to one shard, for one player."""

from __future__ import annotations

import os
from collections import deque
from typing import TYPE_CHECKING

from twisted.python.failure import Failure

from netgame.frontend.table import HOUSEKEEPING_SECONDS
from netgame.protocol import proxy, v1
from netgame.protocol.packet import MAX_LEVEL_BYTES
from netgame.protocol.v1 import Refusal
from netgame.transport.channel import MAX_UNREAD_BYTES, PacketProtocol
from netgame.transport.dial import Dialer

if TYPE_CHECKING:
    from netgame.proxy.session import ProxySession

#: A reliable packet sent this long before a freeze was announced has surely been acted on.
RECALL_SECONDS = 5.0


class Upstream(PacketProtocol):
    def __init__(self, client: ProxySession, dialer: Dialer, ticket: str) -> None:
        self._client = client
        self._ticket = ticket
        self._seconds = dialer.reactor.seconds
        self._isOriginal = client.door.ledger.version == 1
        self.open = False
        self.current = True
        #: While the player is frozen: how many of their reliable packets the shard has acted on.
        self.taken: int | None = None
        self.hasUpdated = False
        self._silence = 0.0
        self._sent: deque[tuple[float, bytes]] = deque()
        self._sentCount = self._sentBytes = 0
        self._dialer = dialer

    def dial(self) -> None:
        self._dialling = self._dialer.connect(self)
        self._dialling.addErrback(self._failed)

    def connectionMade(self) -> None:
        client, signature = self._client, os.urandom(8)
        self.open, self.channel.maxPacketBytes = True, MAX_LEVEL_BYTES + 1
        attach = proxy.Attach(self._ticket, client.factory.schema.fingerprint, signature, client.door.ledger)
        self.channel.sendReliable(attach.pack())
        self.channel.watchPath(signature, working=False)
        client.legOpened()

    def forward(self, packet: bytes) -> None:
        self.channel.sendReliable(packet)
        self._sent.append((self._seconds(), packet))
        self._sentCount += 1
        self._sentBytes += len(packet)
        while self._sentBytes > MAX_UNREAD_BYTES:
            self._forgetOldest()

    def abandon(self) -> list[bytes]:
        """Close. Returns the client's packets that the shard is known not to have acted on."""
        self.current = False
        if self.open:
            self.channel.close("switched")
        else:
            self._dialling.cancel()
        untaken = 0 if self.taken is None else self._sentCount - self.taken
        return [packet for _, packet in self._sent][-untaken:] if untaken > 0 else []

    def housekeep(self, age: float) -> None:
        self._silence += HOUSEKEEPING_SECONDS
        while self.taken is None and self._sent and self._sent[0][0] < self._seconds() - RECALL_SECONDS:
            self._forgetOldest()
        if self._silence > proxy.SILENCE_SECONDS:
            self._client.legLost()
        elif self.open and age % proxy.HEARTBEAT_SECONDS == 0:
            self.reportRoundTrip()

    def reportRoundTrip(self) -> None:
        self.channel.sendReliable(proxy.RoundTrip(self._client.door.ledger.roundTrip).pack())

    def reliableReceived(self, packet: bytes) -> None:
        client, kind, self._silence = self._client, packet[0], 0.0
        if kind == v1.JoinServerRefuse.TYPE:
            refusal = v1.JoinServerRefuse.unpack(packet)
            if refusal.reason != Refusal.UNAVAILABLE:
                client.door.refuse(Refusal(refusal.reason), refusal.detail)
        elif kind not in proxy.TYPES:
            client.tell(packet)
        elif kind == proxy.Latencies.TYPE:
            client.latencyTable = packet[1:]
        elif kind == proxy.Frozen.TYPE:
            self.taken = proxy.Frozen.unpack(packet).taken
            client.switchIfDue()
        elif kind == proxy.Thawed.TYPE:
            self.taken = None
        elif kind == proxy.Parked.TYPE:
            client.parking.acknowledged()

    def lossyReceived(self, packet: bytes) -> None:
        client = self._client
        if not self._isOriginal:
            client.door.channel.sendLossy(packet)
            return
        self.hasUpdated = True
        if client.parking.muted:
            return
        if packet[0] == v1.ServerUpdate.TYPE:
            client.door.sendUpdate(packet[2:])
        else:
            client.door.channel.sendLossy(packet)

    def connectionLost(self, reason: str) -> None:
        self.open = False
        if self.current:
            self._client.legLost()

    def _failed(self, failure: Failure) -> None:
        self.connectionLost(failure.getErrorMessage())

    def _forgetOldest(self) -> None:
        self._sentBytes -= len(self._sent.popleft()[1])
