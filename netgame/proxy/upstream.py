"""The proxy's connection to one shard, for one player."""

from __future__ import annotations

import os
from collections import deque
from typing import TYPE_CHECKING

from twisted.python.failure import Failure

from netgame.frontend.clientconnection import ClientConnection
from netgame.frontend.table import HOUSEKEEPING_SECONDS
from netgame.protocol import proxy, v1
from netgame.protocol.packet import MAX_LEVEL_BYTES, Reliable
from netgame.protocol.v1 import Refusal
from netgame.transport.channel import MAX_UNREAD_BYTES, PacketProtocol
from netgame.transport.dial import Dialer

if TYPE_CHECKING:
    from netgame.proxy.session import ProxySession

#: A reliable packet sent this long before a freeze was announced has surely been acted on.
RECALL_SECONDS = 5.0


class Upstream(PacketProtocol):
    """Shows the ticket, and passes packets between the shard and `client`. A ProxySession owns it."""

    def __init__(
        self, session: ProxySession, client: ClientConnection, ticket: str, fingerprint: bytes
    ) -> None:
        self._session, self._client, self._dialect = session, client, client.dialect
        self._ticket, self._fingerprint = ticket, fingerprint
        self.lossyReceived = client.sendUpdate  # type: ignore[assignment,method-assign]
        self.open = self._isAbandoned = False
        #: While the player is frozen: how many of their reliable packets the shard has acted on.
        self.taken: int | None = None
        self._silence = 0.0
        self._sent: deque[tuple[float, bytes]] = deque()
        self._sentCount = self._sentBytes = 0

    def dial(self, dialer: Dialer) -> None:
        self._seconds = dialer.reactor.seconds
        self._dialling = dialer.connect(self)
        self._dialling.addErrback(self._failed)

    def connectionMade(self) -> None:
        self.open, self.channel.maxPacketBytes, signature = True, MAX_LEVEL_BYTES + 1, os.urandom(8)
        self.send(proxy.Attach(self._ticket, self._fingerprint, signature, self._client.resume))
        self.channel.watchPath(signature, working=False)
        self._dialect.upstreamOpened()
        self._session.upstreamOpened()

    def send(self, packet: Reliable) -> None:
        """One of the proxy's own."""
        if self.open:
            self.channel.sendReliable(packet.pack())

    def forward(self, packet: bytes) -> None:
        """One of the client's."""
        self.channel.sendReliable(packet)
        self._sent.append((self._seconds(), packet))
        self._sentCount += 1
        self._sentBytes += len(packet)
        while self._sentBytes > MAX_UNREAD_BYTES:
            self._forgetOldest()

    def abandon(self) -> list[bytes]:
        """Close. Returns the client's packets that the shard is known not to have acted on."""
        self._isAbandoned = True
        if self.open:
            self.channel.close("switched")
        else:
            self._dialling.cancel()
        untaken = 0 if self.taken is None else self._sentCount - self.taken
        return [packet for _, packet in self._sent][-untaken:] if untaken > 0 else []

    def housekeep(self) -> None:
        self._silence += HOUSEKEEPING_SECONDS
        while self.taken is None and self._sent and self._sent[0][0] < self._seconds() - RECALL_SECONDS:
            self._forgetOldest()
        if self._silence > proxy.SILENCE_SECONDS:
            self._session.upstreamLost()
        elif self._client.age % proxy.HEARTBEAT_SECONDS == 0:
            self.reportRoundTrip()

    def reportRoundTrip(self) -> None:
        self.send(proxy.RoundTrip(self._client.resume.roundTrip))

    def reliableReceived(self, packet: bytes) -> None:
        kind, self._silence = packet[0], 0.0
        if kind == v1.JoinServerRefuse.TYPE:
            refusal = v1.JoinServerRefuse.unpack(packet)
            if refusal.reason != Refusal.UNAVAILABLE:
                self._client.refuse(Refusal(refusal.reason), refusal.detail)
        elif kind == proxy.Latencies.TYPE:
            self._session.latencyTable = packet[1:]
        elif kind == proxy.Frozen.TYPE:
            self.taken = proxy.Frozen.unpack(packet).taken
            self._session.switchIfDue()
        elif kind == proxy.Thawed.TYPE:
            self.taken = None
        else:
            self._dialect.relay(packet)

    def connectionLost(self, reason: str) -> None:
        self.open = False
        if not self._isAbandoned:
            self._session.upstreamLost()

    def _failed(self, failure: Failure) -> None:
        self.connectionLost(failure.getErrorMessage())

    def _forgetOldest(self) -> None:
        self._sentBytes -= len(self._sent.popleft()[1])
