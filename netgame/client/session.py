"""One connection of a client: it joins the parts, and hands each packet to the one that knows it."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred, ensureDeferred
from twisted.python.failure import Failure

from netgame.client.handshake import Joining
from netgame.client.localplayer import LocalPlayer
from netgame.client.v1 import V1Replica
from netgame.client.v2.replica import V2Replica
from netgame.game import events
from netgame.game.player import Player
from netgame.game.world import World
from netgame.protocol.packet import Packet
from netgame.protocol.v1 import Status
from netgame.transport.channel import PacketProtocol
from netgame.wire.codec import codecFor

if TYPE_CHECKING:
    from netgame.client.factory import GameClientFactory
    from netgame.client.protocol import GameClientProtocol


class ClientSession(PacketProtocol):
    def __init__(self, factory: GameClientFactory, protocol: GameClientProtocol) -> None:
        self.factory = factory
        self.protocol = protocol
        self.version = factory.version
        self.status = Status.DISCONNECTED
        self.world = World(factory.schema, "world", None)
        self.me = Player(self.world, 0, factory.name)
        self.joining = Joining(self)
        self.localPlayer = LocalPlayer(self)
        self.replica = (V1Replica if self.version == 1 else V2Replica)(self)
        self.loading = False
        self.updatedAt = 0.0
        #: Whether the client is not to try again.
        self.final = False
        self._handlers: dict[tuple[bool, int], tuple[type[Packet], Any, Callable[[Any, Any], None]]] = {
            (kind.RELIABLE, kind.TYPE): (kind, part, handler)
            for part in (self.joining, self.replica)
            for kind, handler in part.HANDLERS.items()
        }

    @property
    def time(self) -> float:
        return self.joining.clock.serverTime(self.factory.reactor.seconds())

    @property
    def shownTick(self) -> float:
        """The moment at which the others are drawn."""
        return (self.time - self.localPlayer.delay) * self.world.tickRate

    def connectionMade(self) -> None:
        self.joining.start()
        self.protocol.connectionMade()

    def connectionLost(self, reason: str) -> None:
        self.joining.stop()
        self.localPlayer.stop()
        self.factory.ended(self, reason, self.joining.refusal)
        self.protocol.connectionLost(reason)

    def reliableReceived(self, packet: bytes) -> None:
        self._dispatch(True, packet)

    def lossyReceived(self, packet: bytes) -> None:
        self._dispatch(False, packet)

    def crashed(self, failure: Failure | None = None) -> None:
        failure = failure or Failure()
        self.factory.crashed(failure)
        self.giveUp(f"error in the game: {failure.getErrorMessage()}")

    def giveUp(self, reason: str) -> None:
        self.final = True
        if self.status:
            self.channel.close(reason)

    def sendPacket(self, packet: Packet) -> None:
        (self.channel.sendReliable if packet.RELIABLE else self.channel.sendLossy)(packet.pack())

    def sendInGame(self, packet: bytes, reliable: bool = True) -> None:
        if self.status is Status.IN_GAME:
            (self.channel.sendReliable if reliable else self.channel.sendLossy)(packet)
        elif reliable:
            self.factory.hold(packet)

    def entered(self) -> None:
        self.updatedAt = self.factory.reactor.seconds()
        self.localPlayer.start()
        for packet in self.factory.entered():
            self.channel.sendReliable(packet)
        self.emit(events.Entered())

    def updated(self) -> None:
        self.updatedAt = self.factory.reactor.seconds()
        self.protocol.updated()

    def emit(self, event: object) -> None:
        for listener in self.factory.listeners:
            listener(event)
        result = self.protocol.eventReceived(event)
        if result is not None and isinstance(result, Coroutine | Deferred):
            ensureDeferred(result).addErrback(self.crashed)

    def _dispatch(self, reliable: bool, packet: bytes) -> None:
        self.joining.silence = 0.0
        if known := self._handlers.get((reliable, packet[0])):
            kind, part, handler = known
            handler(part, codecFor(kind).decode(packet, 1))
        else:
            self.emit(self.factory.schema.readMessage(packet, reliable))
