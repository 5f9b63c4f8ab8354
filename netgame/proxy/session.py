"""One client on a proxy, its connection to a shard, and switching that from shard to shard."""

import os
from collections import deque
from typing import TYPE_CHECKING

from netgame.cluster.link.proxy import Login
from netgame.cluster.reasons import Reason, Why
from netgame.frontend.clientconnection import ClientConnection
from netgame.frontend.connection import HOUSEKEEPING_SECONDS, SessionHandler
from netgame.protocol import proxy, v1
from netgame.protocol.identity import Identity
from netgame.protocol.packet import MAX_LEVEL_BYTES, Reliable
from netgame.protocol.v1 import Refusal, Status
from netgame.transport.channel import MAX_UNREAD_BYTES, PacketProtocol
from netgame.transport.dial import Dialer
from netgame.transport.tcpudp import PROBE
from netgame.util.address import Address

if TYPE_CHECKING:
    from netgame.proxy.factory import Ex0ProxyProtocol

#: How long a switch waits for the old shard's last reliable packets.
FLUSH_SECONDS = 1.0
MAX_LOGIN_ATTEMPTS = 4

_REFUSALS = {Reason.TARGET_REJECT: Refusal.FULL} | dict.fromkeys(
    (Reason.REPLACED, Reason.KICKED, Reason.BANNED, Reason.VETOED), Refusal.DISMISSED
)

#: A reliable packet sent this long before a freeze was announced has surely been acted on.
RECALL_SECONDS = 5.0


class ProxySession(SessionHandler):
    """Its connection owns it, and does the join, the clock and the ping. The rest goes to a shard."""

    def __init__(self, connection: ClientConnection, protocol: "Ex0ProxyProtocol") -> None:
        self.latencyTable = b""
        self._connection, self._protocol, factory = connection, protocol, protocol.factory
        self._link, self._dialer = factory.link, factory.dialer
        self._login: Login | None = None
        self._upstream: Upstream | None = None
        self._next: tuple[Address, str] | None = None
        self._waited = 0.0
        self._backlog: list[bytes] = []
        self._backlogBytes = self._attempts = 0

    def admit(self, identity: Identity) -> None:
        if self._connection.status:
            self._protocol.identity = identity
            self._attempts += 1
            self._login = self._link.login(identity.uuid, identity.name, identity.isGuest)
            self._login.avatar = self

    def loginFailed(self, reason: Why) -> None:
        connection, table = self._connection, self._connection.table
        isFull = reason.code is Reason.TARGET_REJECT and not connection.resume.introduced
        if isFull and self._attempts < MAX_LOGIN_ATTEMPTS and table.makeRoom(connection):
            table.reactor.callLater(0.1, self.admit, self._protocol.identity)
        else:
            connection.refuse(_REFUSALS.get(reason.code, Refusal.UNAVAILABLE), reason.text)

    def switch(self, shardName: str, address: Address, ticket: str) -> None:
        self._next, self._waited = (address, ticket), 0.0
        self.switchIfDue()
        self._protocol.switched(shardName)

    def switchIfDue(self) -> None:
        """The resume state must be final, so wait until the old shard has said that the player is frozen."""
        old = self._upstream
        if self._next is None or (old and old.taken is None and self._waited < FLUSH_SECONDS):
            return
        (address, ticket), self._next = self._next, None
        self._dropUpstream()
        attach = proxy.Attach(ticket, os.urandom(8), self._connection.resume)
        self._upstream = Upstream(self, self._connection, attach)
        self._upstream.dial(self._dialer(address))

    def upstreamOpened(self) -> None:
        backlog, self._backlog, self._backlogBytes = self._backlog, [], 0
        for packet in backlog:
            self.reliableReceived(packet)

    def upstreamLost(self) -> None:
        self._dropUpstream()
        if self._next is not None:
            self.switchIfDue()
        elif self._login is not None:
            self._link.shardLost(self._login)

    def reliableReceived(self, packet: bytes) -> None:
        if self._upstream is not None and self._upstream.open:
            self._upstream.forward(packet)
            return
        self._backlog.append(packet)
        self._backlogBytes += len(packet) + 64
        if self._backlogBytes > MAX_UNREAD_BYTES // 2:
            self._connection.refuse(Refusal.UNAVAILABLE, "too many messages are waiting for a server")

    def lossyReceived(self, packet: bytes) -> None:
        # A client must not speak for the proxy in its probe of the path.
        if self._upstream is not None and self._upstream.open and packet[0] != PROBE:
            self._upstream.channel.sendLossy(packet)

    def latencies(self) -> bytes:
        return self.latencyTable

    def roundTripMeasured(self, seconds: float) -> None:
        if self._upstream is not None:
            self._upstream.reportRoundTrip()

    def housekeep(self) -> None:
        self._waited += HOUSEKEEPING_SECONDS
        self.switchIfDue()
        if self._upstream is not None:
            self._upstream.housekeep()
        connection, upstream = self._connection, self._upstream
        if connection.status is Status.IN_GAME:
            isServing = upstream is not None and upstream.open and upstream.taken is None
            if (packet := connection.dialect.watchUpstream(isServing)) and upstream:
                upstream.send(packet)

    def closed(self, reason: str) -> None:
        login, self._login, self._next = self._login, None, None
        self._dropUpstream()
        if login is not None:
            self._link.logout(login)

    def _dropUpstream(self) -> None:
        upstream, self._upstream = self._upstream, None
        if upstream is not None:
            self._backlog[:0] = upstream.abandon()


class Upstream(PacketProtocol):
    """Shows the ticket, and passes packets between the shard and `client`. A ProxySession owns it."""

    def __init__(self, session: ProxySession, client: ClientConnection, attach: proxy.Attach) -> None:
        self._session, self._client, self._dialect, self._attach = session, client, client.dialect, attach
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
        self._dialling.addErrback(lambda failure: self.connectionLost(failure.getErrorMessage()))

    def connectionMade(self) -> None:
        self.open, self.channel.maxPacketBytes = True, MAX_LEVEL_BYTES + 1
        self.send(self._attach)
        self.channel.watchPath(self._attach.signature, working=False)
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

    def _forgetOldest(self) -> None:
        self._sentBytes -= len(self._sent.popleft()[1])
