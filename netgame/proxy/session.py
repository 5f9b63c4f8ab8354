"""One client on a proxy, and switching it from shard to shard."""

from netgame.cluster.link.proxy import Login
from netgame.cluster.reasons import Reason, Why
from netgame.frontend.clientconnection import ClientConnection
from netgame.frontend.connection import SessionHandler
from netgame.frontend.table import HOUSEKEEPING_SECONDS
from netgame.protocol.identity import Identity
from netgame.protocol.v1 import Refusal, Status
from netgame.proxy.protocol import Ex0ProxyProtocol
from netgame.proxy.upstream import Upstream
from netgame.transport.channel import MAX_UNREAD_BYTES
from netgame.transport.tcpudp import PROBE
from netgame.util.address import Address

#: How long a switch waits for the old shard's last reliable packets.
FLUSH_SECONDS = 1.0
MAX_LOGIN_ATTEMPTS = 4

_REFUSALS = {Reason.TARGET_REJECT: Refusal.FULL} | dict.fromkeys(
    (Reason.REPLACED, Reason.KICKED, Reason.BANNED, Reason.VETOED), Refusal.DISMISSED
)


class ProxySession(SessionHandler):
    """Its connection owns it, and does the join, the clock and the ping. The rest goes to a shard."""

    def __init__(self, connection: ClientConnection, protocol: Ex0ProxyProtocol) -> None:
        self.latencyTable = b""
        self._connection, self._protocol, factory = connection, protocol, protocol.factory
        self._link, self._dialer, self._fingerprint = factory.link, factory.dialer, factory.schema.fingerprint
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
        self._upstream = Upstream(self, self._connection, ticket, self._fingerprint)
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
        upstream = self._upstream
        # A client must not speak for the proxy in its probe of the path.
        if upstream is not None and upstream.open and packet[0] != PROBE:
            upstream.channel.sendLossy(packet)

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
