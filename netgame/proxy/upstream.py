"""A proxy's connection to a shard, for one player."""

from collections import deque
from typing import TYPE_CHECKING

from netgame.frontend.clientconnection import ClientConnection
from netgame.frontend.connection import HOUSEKEEPING_SECONDS
from netgame.protocol import proxy, v1
from netgame.protocol.packet import MAX_SERVER_PACKET_BYTES, Reliable
from netgame.protocol.v1 import Refusal
from netgame.transport.channel import PacketProtocol
from netgame.transport.dial import Dialer
from netgame.transport.stream import MAX_UNREAD_BYTES

if TYPE_CHECKING:
    from netgame.proxy.session import ProxySession

#: A reliable packet sent this long before a freeze was announced has surely been acted on.
RECALL_SECONDS = 5.0


class Upstream(PacketProtocol):
    """Shows the ticket, and passes packets between the shard and `client`. A ProxySession owns it."""

    def __init__(self, session: "ProxySession", client: ClientConnection, attach: proxy.Attach) -> None:
        self._session, self._client, self._dialect, self._attach = session, client, client.dialect, attach
        self.lossyReceived = client.sendUpdate  # type: ignore[assignment,method-assign]
        self.open = self._isAbandoned = False
        #: While the player is frozen: how many of their reliable packets the shard has acted on.
        self.taken: int | None = None
        self._silence = 0.0
        self._sent: deque[tuple[float, bytes]] = deque()
        self._sentCount = self._sentBytes = 0

    def dial(self, dialer: Dialer, fingerprint: str | None) -> None:
        self._seconds = dialer.reactor.seconds
        self._dialling = dialer.connect(self, fingerprint=fingerprint or "unknown")
        self._dialling.addErrback(lambda failure: self.connectionLost(failure.getErrorMessage()))

    def connectionMade(self) -> None:
        self.open, self.channel.maxPacketBytes = True, MAX_SERVER_PACKET_BYTES
        self.send(self._attach)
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

    @property
    def mayOwePackets(self) -> bool:
        """Whether the shard may have yet to act on one of the client's."""
        return bool(self._sent) if self.taken is None else self._sentCount > self.taken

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
        self.send(proxy.RoundTrip(self._client.resume.roundTrip, self._client.isQuiet))

    def reliableReceived(self, packet: bytes) -> None:
        kind, self._silence = packet[0], 0.0
        if kind == v1.JoinServerRefuse.TYPE:
            refusal = v1.JoinServerRefuse.unpack(packet)
            if refusal.reason != Refusal.UNAVAILABLE:
                reason = next((each for each in Refusal if each == refusal.reason), Refusal.DISMISSED)
                self._client.refuse(reason, refusal.detail)
                self._session.end()
        elif kind == proxy.Latencies.TYPE:
            self._session.latencyTable = packet[1:]
        elif kind == proxy.Frozen.TYPE:
            self.taken = proxy.Frozen.unpack(packet).taken
            self._session.switchIfDue()
        elif kind == proxy.Drain.TYPE:
            self._session.end()
        elif kind == proxy.Thawed.TYPE:
            self.taken = None
        else:
            self._dialect.relay(packet)

    def connectionLost(self, reason: str) -> None:
        if self.open and self.channel.isUntrusted:
            self._client.table.log.warn("The shard at {host} has not proved itself", host=self.channel.host)
        self.open = False
        if not self._isAbandoned:
            self._session.upstreamLost()

    def _forgetOldest(self) -> None:
        self._sentBytes -= len(self._sent.popleft()[1])
