"""The way from one client to whichever shard holds them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netgame.cluster.link.proxy import Login
from netgame.cluster.reasons import Reason, Why
from netgame.frontend.connection import SessionHandler
from netgame.frontend.table import HOUSEKEEPING_SECONDS
from netgame.protocol import proxy, v1
from netgame.protocol.identity import Identity
from netgame.protocol.v1 import SPECTATOR, Refusal, Status
from netgame.proxy.protocol import Ex0ProxyProtocol
from netgame.proxy.upstream import Upstream
from netgame.server.v1.parking import Parking
from netgame.transport.channel import MAX_UNREAD_BYTES
from netgame.transport.tcpudp import PROBE
from netgame.util.address import Address

if TYPE_CHECKING:
    from netgame.proxy.factory import Ex0ProxyFactory

#: How long a switch waits for the old shard's last reliable packets.
FLUSH_SECONDS = 1.0
MAX_LOGIN_ATTEMPTS = 4

_REFUSALS = {Reason.TARGET_REJECT: Refusal.FULL} | dict.fromkeys(
    (Reason.REPLACED, Reason.KICKED, Reason.BANNED, Reason.VETOED), Refusal.DISMISSED
)


class ProxySession(SessionHandler):
    """Its door does the join, the clock and the ping. The rest passes to and from the player's shard."""

    protocol: Ex0ProxyProtocol

    def __init__(self, factory: Ex0ProxyFactory, protocol: Ex0ProxyProtocol) -> None:
        self.factory = factory
        self.protocol = protocol
        self.login: Login | None = None
        self.parking = Parking()
        self.latencyTable = b""
        self._leg: Upstream | None = None
        self._next: tuple[Address, str] | None = None
        self._waited = 0.0
        self._backlog: list[bytes] = []
        self._backlogBytes = self._attempts = 0

    def admit(self, identity: Identity) -> None:
        if not self.door.status:
            return
        self.protocol.identity = identity
        self._attempts += 1
        self.login = self.factory.link.login(identity.uuid, identity.name, identity.isGuest)
        self.login.avatar = self

    def loginFailed(self, reason: Why) -> None:
        isFull = reason.code is Reason.TARGET_REJECT and not self.door.ledger.introduced
        if isFull and self._attempts < MAX_LOGIN_ATTEMPTS and self.door.connections.makeRoom(self.door):
            self.factory.reactor.callLater(0.1, self.admit, self.protocol.identity)
        else:
            self.door.refuse(_REFUSALS.get(reason.code, Refusal.UNAVAILABLE), reason.text)

    def switch(self, shardName: str, address: Address, ticket: str) -> None:
        self._next, self._waited = (address, ticket), 0.0
        self.switchIfDue()
        self.protocol.switched(shardName)

    def switchIfDue(self) -> None:
        """The ledger must be final first, so wait until the old shard has said that the player is frozen."""
        leg = self._leg
        if self._next is None or (leg and leg.taken is None and self._waited < FLUSH_SECONDS):
            return
        (address, ticket), self._next = self._next, None
        self._dropLeg()
        self._leg = Upstream(self, self.factory.dialer(address), ticket)
        self._leg.dial()

    def legOpened(self) -> None:
        self.parking.attached()
        backlog, self._backlog, self._backlogBytes = self._backlog, [], 0
        for packet in backlog:
            self.reliableReceived(packet)

    def legLost(self) -> None:
        self._dropLeg()
        if self._next is not None:
            self.switchIfDue()
        elif self.login is not None:
            self.factory.link.shardLost(self.login)

    def tell(self, packet: bytes) -> None:
        """Send the client a reliable packet."""
        self.door.ledger.note(packet, self.factory.schema.originalStateBytes)
        self.door.channel.sendReliable(packet)

    def reliableReceived(self, packet: bytes) -> None:
        self.door.ledger.entered = self.door.status is Status.IN_GAME
        if self._leg is not None and self._leg.open:
            self._leg.forward(packet)
            return
        self._backlog.append(packet)
        self._backlogBytes += len(packet) + 64
        if self._backlogBytes > MAX_UNREAD_BYTES // 2:
            self.door.refuse(Refusal.UNAVAILABLE, "too many messages are waiting for a server")

    def lossyReceived(self, packet: bytes) -> None:
        leg = self._leg
        # A client must not speak for the proxy in its probe of the path.
        if leg is not None and leg.open and packet[0] != PROBE:
            leg.channel.sendLossy(packet)

    def latencies(self) -> bytes:
        ledger = self.door.ledger
        return self.latencyTable.ljust(2 * ledger.slots, b"\0") if ledger.version == 1 else self.latencyTable

    def roundTripMeasured(self, seconds: float) -> None:
        if self._leg is not None and self._leg.open:
            self._leg.reportRoundTrip()

    def housekeep(self) -> None:
        self._waited += HOUSEKEEPING_SECONDS
        self.switchIfDue()
        if self._leg is not None:
            self._leg.housekeep(self.door.age)
        if self.door.ledger.version == 1 and self.door.status is Status.IN_GAME:
            self._parkIfStalled()

    def leave(self, reason: str) -> None:
        self._next = None
        self._dropLeg()
        if self.login is not None:
            self.factory.link.logout(self.login)

    def _parkIfStalled(self) -> None:
        leg, ledger = self._leg, self.door.ledger
        stalled = leg is None or leg.taken is not None or not leg.hasUpdated
        if leg is not None:
            leg.hasUpdated = False
        if self.parking.housekeep(stalled, playing=ledger.ownTeam != SPECTATOR):
            self.tell(v1.PlayerJoinedTeam(ledger.playerId, SPECTATOR).pack())
            if leg is not None and leg.open:
                leg.channel.sendReliable(proxy.Parked().pack())

    def _dropLeg(self) -> None:
        leg, self._leg = self._leg, None
        if leg is not None:
            self._backlog[:0] = leg.abandon()
