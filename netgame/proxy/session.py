"""One client on a proxy, its connection to a shard, and switching that from shard to shard."""

from typing import TYPE_CHECKING

from netgame.cluster.link.proxy import Login
from netgame.cluster.reasons import Reason, Why
from netgame.frontend.clientconnection import ClientConnection
from netgame.frontend.connection import HOUSEKEEPING_SECONDS, SessionHandler
from netgame.game.rules import Game
from netgame.protocol import proxy, v3
from netgame.protocol.identity import Identity
from netgame.protocol.v1 import Refusal, Status
from netgame.proxy.upstream import Upstream
from netgame.transport.stream import MAX_UNREAD_BYTES
from netgame.transport.tcpudp import PROBE
from netgame.util.address import Address
from netgame.util.timer import Timer

if TYPE_CHECKING:
    from netgame.proxy.factory import Ex0ProxyProtocol

#: How long a switch waits for the old shard's last reliable packets.
FLUSH_SECONDS = 1.0
MAX_LOGIN_ATTEMPTS, LOGIN_RETRY_SECONDS = 4, 0.1
#: How long a login is kept after its client has left, for a shard to act on the last packets.
DRAIN_SECONDS = 10.0

_REFUSALS = {
    Reason.TARGET_REJECT: Refusal.FULL,
    Reason.OUTDATED: Refusal.UPDATE,
    **dict.fromkeys((Reason.REPLACED, Reason.KICKED, Reason.BANNED, Reason.VETOED), Refusal.DISMISSED),
}
#: Zeus cannot ask a shard that is down whether it would take the client, so this proxy's release decides.
_MAY_HIDE_OUTDATED = (Reason.OUTDATED, Reason.TARGET_DOWN)


class ProxySession(SessionHandler):
    """Its connection owns it, and does the join, the clock and the ping. The rest goes to a shard."""

    def __init__(self, connection: ClientConnection, protocol: "Ex0ProxyProtocol") -> None:
        self.latencyTable = b""
        self._connection, self._protocol, factory = connection, protocol, protocol.factory
        self._link, self._dialer, self._draining = factory.link, factory.dialer, factory.draining
        self._login: Login | None = None
        self._upstream: Upstream | None = None
        self._next: tuple[Address, str] | None = None
        self._waited = 0.0
        self._backlog: list[bytes] = []
        self._backlogBytes = self._attempts = 0
        self._moves = b""
        self._build, self._timer = factory.schema.build, Timer(factory.reactor)
        self._mayDrain, self._hasMenu = True, factory.schema.game.menu
        self._hearsQuitters = factory.schema.game.quitting is not Game.quitting

    @property
    def playerId(self) -> int:
        return self._connection.resume.id

    def admit(self, identity: Identity) -> None:
        if self._draining.get(identity.uuid) in self._link.logins:
            # A new login would end the old one, and lose its last packets.
            self._timer.start(LOGIN_RETRY_SECONDS, self.admit, identity)
        elif self._connection.status:
            self._protocol.identity = identity
            self._attempts += 1
            resume = self._connection.resume
            resume.id = resume.id or self._link.ids.take()
            client = resume.build.toText() if resume.build else ""
            self._login = self._link.login(
                identity.uuid, identity.name, identity.isGuest, client, self._hasMenu and bool(client)
            )
            self._login.avatar = self

    def loginFailed(self, reason: Why) -> None:
        connection, table = self._connection, self._connection.table
        isFull = reason.code is Reason.TARGET_REJECT and not connection.resume.introduced
        build = connection.resume.build
        if not connection.status:
            self.end()
        elif reason.code in _MAY_HIDE_OUTDATED and (objection := build and self._build.objectionTo(build)):
            connection.refuse(Refusal.UPDATE, objection)
        elif isFull and self._attempts < MAX_LOGIN_ATTEMPTS and table.makeRoom(connection):
            self._timer.start(LOGIN_RETRY_SECONDS, self.admit, self._protocol.identity)
        else:
            connection.refuse(_REFUSALS.get(reason.code, Refusal.UNAVAILABLE), reason.text)

    def switch(self, shardName: str, address: Address, ticket: str) -> None:
        self._next, self._waited = (address, ticket), 0.0
        self.switchIfDue()
        if self._connection.status:
            self._protocol.switched(shardName)

    def switchIfDue(self) -> None:
        """The resume state must be final, so wait until the old shard has said that the player is frozen."""
        old = self._upstream
        if self._next is None or (old and old.taken is None and self._waited < FLUSH_SECONDS):
            return
        (address, ticket), self._next = self._next, None
        self._dropUpstream()
        attach = proxy.Attach(ticket, self._connection.resume)
        self._upstream = Upstream(self, self._connection, attach)
        self._upstream.dial(self._dialer(address), self._link.factory.welcome.shardFingerprint)

    def upstreamOpened(self) -> None:
        backlog, self._backlog, self._backlogBytes = self._backlog, [], 0
        for packet in backlog:
            self.reliableReceived(packet)
        if self._moves:  # Or the new shard would be a tick behind, until the client repeats them.
            self.lossyReceived(self._moves)

    def upstreamLost(self) -> None:
        self._dropUpstream()
        self._moves = b""
        if self._next is not None:
            self.switchIfDue()
        elif not self._connection.status:
            self.end()
        elif self._login is not None:
            if (resume := self._connection.resume).introduced:
                self._login.menu = bool(resume.flags & v3.FROM_MENU)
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
        if packet[0] == v3.Moves.TYPE:
            self._moves = packet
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

    def closing(self) -> None:
        self._mayDrain = False

    def closed(self, reason: str) -> None:
        upstream = self._upstream
        mayOwe = self._mayDrain and (self._backlog or (upstream and upstream.mayOwePackets))
        # Only by the Drain can a shard tell a player who has quit from one whose proxy has gone.
        hasQuit = self._hearsQuitters and upstream and not self._protocol.factory.isStopping
        if self._login and (mayOwe or hasQuit):
            if self._login in self._link.logins:
                self._draining[self._login.player] = self._login
            self.reliableReceived(proxy.Drain().pack())
            self._drainFor(DRAIN_SECONDS)
        else:
            self.end()

    def end(self) -> None:
        self._timer.cancel()
        login, self._login, self._next = self._login, None, None
        self._dropUpstream()
        if login is not None:
            if self._draining.get(login.player) is login:
                del self._draining[login.player]
            self._link.logout(login)

    def _drainFor(self, seconds: float) -> None:
        if seconds <= 0:
            self.end()
        else:
            self._timer.start(HOUSEKEEPING_SECONDS, self._drainFor, seconds - HOUSEKEEPING_SECONDS)
            if seconds < DRAIN_SECONDS:  # No time has passed at the first call.
                self._waited += HOUSEKEEPING_SECONDS
            self.switchIfDue()

    def _dropUpstream(self) -> None:
        upstream, self._upstream = self._upstream, None
        if upstream is not None:
            self._backlog[:0] = upstream.abandon()
