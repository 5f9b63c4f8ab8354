"""The links between the shards that have a region. Zeus says who they are, and carries none of it."""

import hmac
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Protocol

import msgspec
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from netgame.cluster.link.base import DIAL_SECONDS
from netgame.cluster.messages import Peer
from netgame.protocol import proxy
from netgame.shard.neighbours.courier import Courier
from netgame.shard.neighbours.frames import Frame, decodeFrame, encodeFrame
from netgame.transport.channel import Channel, PacketProtocol
from netgame.transport.dial import Dialer
from netgame.transport.serverkey import keyOfSeed
from netgame.transport.tls import TlsStream
from netgame.util.address import Address
from netgame.util.reactor import Reactor
from netgame.util.throttledlog import ThrottledLog
from netgame.util.traffic import Traffic
from netgame.wire.record import Malformed

#: Silence is counted in rounds, so that a stall of this process closes no link.
ROUND_SECONDS, SILENT_ROUNDS, GREETING_ROUNDS, REDIAL_ROUNDS = 0.25, 4, 20, 2
#: Shards start and stop one after another, so a link that is missing for less than this is no news.
QUIET_ROUNDS = 12
MAX_FRAME_BYTES = 64 * 1024 * 1024
_FRAME = bytes([proxy.SHARD_FRAME])


class Neighbour:
    """Another shard, near or far, whether or not there is a link to it. The Mesh owns it."""

    def __init__(self, peer: Peer) -> None:
        self.peer, self.name = peer, peer.name
        self.courier = Courier()
        #: The link that is being made or is in use; and whether the other end has greeted this one on it.
        self.link: ShardLink | None = None
        self.isUp = False
        self.silentRounds, self.hasSent = REDIAL_ROUNDS, False
        #: How long there has been no link, why the last one ended, and what has been logged of that.
        self.downRounds, self.problem, self.logged = 0, "", ""
        #: The frames of ticks that this shard has yet to simulate.
        self.early: deque[Frame] = deque()
        #: The tick of its newest frame, whether another is to follow, and whether that came in good time.
        self.tick, self.isSteady, self.isPrompt = 0, False, True
        #: The ids that it reports; and whether it has been told to expect the next frame.
        self.listed: set[int] = set()
        self.expectsFrame = False

    @property
    def isOverdue(self) -> bool:
        return not self.isUp and self.downRounds > QUIET_ROUNDS

    def send(self, frame: Frame) -> None:
        assert self.link
        self.hasSent = True
        self.link.channel.sendReliable(_FRAME + encodeFrame(frame))


class MeshListener(Protocol):
    """Whoever uses the links."""

    def linkMade(self, neighbour: Neighbour) -> None: ...
    def linkLost(self, neighbour: Neighbour) -> None: ...
    def frameReceived(self, neighbour: Neighbour, frame: Frame) -> None: ...


class ShardLink(PacketProtocol):
    """One connection to another shard. Its Neighbour owns it."""

    def __init__(self, mesh: "Mesh", neighbour: Neighbour) -> None:
        self._mesh, self._neighbour = mesh, neighbour
        self.dialling: Deferred[None] | None = None

    def connectionMade(self) -> None:
        self.channel.maxPacketBytes, self.channel.frameLimit = MAX_FRAME_BYTES, None
        if self.channel.binding:
            self.greet()

    def greet(self) -> None:
        self.channel.sendReliable(self._mesh.greeting(self._neighbour, self.channel).pack())

    def reliableReceived(self, packet: bytes) -> None:
        neighbour = self._neighbour
        neighbour.silentRounds = 0
        if packet[0] == proxy.ShardGreeting.TYPE and not neighbour.isUp:
            self._mesh.greeted(neighbour, proxy.ShardGreeting.unpack(packet))
        elif packet[0] == proxy.SHARD_FRAME and neighbour.isUp:
            try:
                frame = decodeFrame(packet[1:])
            except msgspec.DecodeError as error:
                raise Malformed(str(error)) from None
            self._mesh.listener.frameReceived(neighbour, frame)
        else:
            self.close("it does not know this shard yet, or has not loaded its world")

    def connectionLost(self, reason: str) -> None:
        if self._neighbour.link is self:
            self._mesh.lost(self._neighbour, reason)

    def dialFailed(self, failure: Failure) -> None:
        self.connectionLost(failure.getErrorMessage())

    def close(self, reason: str) -> None:
        self.connectionLost(reason)
        if hasattr(self, "channel"):
            self.channel.close(reason)
        elif self.dialling:
            self.dialling.cancel()


class _DialledChannel(Channel):
    """The end that has dialled, which needs no datagrams."""

    def __init__(self, link: ShardLink, reactor: Reactor, receiver: PacketProtocol, traffic: Traffic) -> None:
        super().__init__(reactor, receiver, traffic)
        self._link = link

    def secured(self, tls: TlsStream) -> None:
        self._link.greet()


class Mesh:
    """Of each pair, the shard whose name sorts first dials. The NeighbourExchange owns it.

    Each end proves that it has the shards' key, whose `seed` Zeus gives to shards alone.
    """

    def __init__(
        self,
        reactor: Reactor,
        name: str,
        seed: Callable[[], str | None],
        digest: bytes,
        listener: MeshListener,
        traffic: Traffic,
        log: ThrottledLog,
    ) -> None:
        self._reactor, self._name, self._seed, self._digest = reactor, name, seed, digest
        self.listener, self._traffic, self._log = listener, traffic, log
        #: In the order of the configuration.
        self.neighbours: dict[str, Neighbour] = {}

    def configure(self, peers: tuple[Peer, ...]) -> None:
        old, others = self.neighbours, [peer for peer in peers if peer.name != self._name]
        self.neighbours = {peer.name: old.pop(peer.name, Neighbour(peer)) for peer in others}
        for peer in others:
            self.neighbours[peer.name].peer = peer
        for neighbour in old.values():
            if neighbour.link:
                neighbour.link.close("it has left the configuration")

    def housekeep(self) -> None:
        """Call it every ROUND_SECONDS."""
        for neighbour in list(self.neighbours.values()):
            neighbour.silentRounds += 1
            neighbour.downRounds += not neighbour.isUp
            if neighbour.isOverdue and neighbour.problem != neighbour.logged:
                neighbour.logged = neighbour.problem
                text = "{name} has no link to {peer.name} at {peer.address}: {why}"
                self._log.warn(text, name=self._name, peer=neighbour.peer, why=neighbour.problem)
            if neighbour.link:
                if neighbour.silentRounds > (SILENT_ROUNDS if neighbour.isUp else GREETING_ROUNDS):
                    neighbour.link.close("it has gone silent")
            elif self._name < neighbour.name and neighbour.silentRounds >= REDIAL_ROUNDS:
                self._dial(neighbour)

    def accept(self, channel: Channel, greeting: proxy.ShardGreeting) -> bool:
        """Take over a connection to the shard's port, if it is from another shard."""
        neighbour = self.neighbours.get(greeting.name)
        if neighbour is None or not hmac.compare_digest(greeting.proof, self._proof(channel, greeting.name)):
            return False
        if neighbour.link:
            neighbour.link.close("a newer link has replaced it")
        channel.receiver = neighbour.link = ShardLink(self, neighbour)
        neighbour.silentRounds = 0
        neighbour.link.makeConnection(channel)
        self.greeted(neighbour, greeting)
        return True

    def greeting(self, neighbour: Neighbour, channel: Channel) -> proxy.ShardGreeting:
        proof = self._proof(channel, self._name)
        return proxy.ShardGreeting(self._name, proof, neighbour.courier.instance, self._digest)

    def greeted(self, neighbour: Neighbour, greeting: proxy.ShardGreeting) -> None:
        assert neighbour.link
        if greeting.name != neighbour.name:
            neighbour.link.close("another shard answers at its address")
        elif greeting.digest != self._digest:
            neighbour.link.close("its release of the game has other records, messages or mail")
        else:
            self._log.info("{name} is linked to {other}", name=self._name, other=neighbour.name)
            neighbour.isUp, neighbour.downRounds, neighbour.problem, neighbour.logged = True, 0, "", ""
            neighbour.courier.linked(greeting.instance)
            self.listener.linkMade(neighbour)

    def lost(self, neighbour: Neighbour, reason: str) -> None:
        wasUp, neighbour.isUp, neighbour.link, neighbour.silentRounds = neighbour.isUp, False, None, 0
        neighbour.problem = reason
        if wasUp:
            self.listener.linkLost(neighbour)

    def _dial(self, neighbour: Neighbour) -> None:
        link, endpoint = ShardLink(self, neighbour), Address.parse(neighbour.peer.address).endpoint
        neighbour.link, neighbour.silentRounds = link, 0
        dialer = Dialer(self._reactor, endpoint(self._reactor, DIAL_SECONDS), partial(_DialledChannel, link))
        link.dialling = dialer.connect(link, self._traffic, fingerprint=keyOfSeed(self._seed()).fingerprint)
        link.dialling.addErrback(link.dialFailed)

    def _proof(self, channel: Channel, name: str) -> bytes:
        seed = self._seed()
        assert seed and channel.binding
        return hmac.digest(bytes.fromhex(seed), b"shard link" + channel.binding + name.encode(), "sha256")
