"""Asking to join a server, up to its permission to enter the game."""

import os

from netgame.client.connection import OutgoingConnection
from netgame.client.context import ClientContext
from netgame.client.state import Trigger
from netgame.game.player import Player
from netgame.protocol import v1
from netgame.protocol.v1 import Refusal
from netgame.util.text import printable
from netgame.util.timer import Timer

_REFUSALS: dict[int, str] = {
    Refusal.VERSION: "the server wants another protocol version",
    Refusal.FULL: "the server is full",
}


class ClientHandshake:
    """The client's side of joining. Each version has a subclass, and the session owns one."""

    VERSION: int
    #: How often the lossy Handshake packet is sent until the server answers it.
    REPEAT_SECONDS: float

    def __init__(self, context: ClientContext, connection: OutgoingConnection, me: Player) -> None:
        self.refusal: int | None = None
        self._context = context
        self._connection = connection
        self._me = me
        self._signature = os.urandom(8)
        self._timer = Timer(context.reactor)

    def start(self) -> None:
        self._connection.handle(v1.JoinServerAccept, self._acceptReceived)
        self._connection.handle(v1.JoinServerRefuse, self._refused)
        self._connection.handle(v1.UdpConnectionEstablished, self._established)
        self._connection.handle(v1.EnterGamePermission, self._permitted)
        self._connection.send(v1.JoinServerRequest(self.VERSION, v1.PASSPHRASE, self._signature))

    def stop(self) -> None:
        self._timer.cancel()

    def _acceptReceived(self, accept: v1.JoinServerAccept) -> None:
        if self._connection.advance(Trigger.ACCEPTED):
            self._me.id = accept.playerId
            self._accepted()

    def _accepted(self) -> None:
        handshake = v1.Handshake(self._signature)
        self._timer.repeat(self.REPEAT_SECONDS, lambda: self._connection.send(handshake), first=0)

    def _refused(self, refuse: v1.JoinServerRefuse) -> None:
        self.refusal = refuse.reason
        fallback = _REFUSALS.get(refuse.reason, f"the server refused, with reason {refuse.reason}")
        self._connection.close(printable(refuse.detail, 512) or fallback)

    def _established(self, packet: v1.UdpConnectionEstablished) -> None:
        if self._connection.advance(Trigger.UDP_ESTABLISHED):
            self._timer.cancel()
            rate = self._me.world.tickRate
            self._connection.send(v1.LocalPlayerInfo(self._context.name, rate, rate))

    def _permitted(self, packet: v1.EnterGamePermission) -> None:
        self._connection.advance(Trigger.PERMITTED)
