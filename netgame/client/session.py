"""One attempt to play on a server: making its parts, and the handshake that leads into the game."""

import os
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from netgame.client.clocksync import ClockSync
from netgame.client.connection import OutgoingConnection
from netgame.client.knownservers import KnownServers
from netgame.client.levels import LevelCache
from netgame.client.lobby import LobbyView
from netgame.client.localplayer import LocalPlayer
from netgame.client.replica import Replica
from netgame.client.state import ClientState
from netgame.client.timeouts import Timeouts
from netgame.game.schema import Schema
from netgame.netcode.latch import InputLatch
from netgame.protocol import v1
from netgame.protocol.identity import Secrets
from netgame.transport.dial import Dialer
from netgame.util.text import printable
from netgame.wire.record import Record

_REFUSALS: dict[int, str] = {
    v1.Refusal.VERSION: "the server wants another protocol version",
    v1.Refusal.FULL: "the server is full",
}


class ClientContext(NamedTuple):
    """What lasts from one connection to the next. The factory lends it to each session."""

    key: Ed25519PrivateKey
    secrets: Secrets
    dialer: Dialer
    knownServers: KnownServers
    levels: LevelCache
    input: InputLatch[Record]
    lobby: LobbyView


class ClientSession:
    """Joins a server. Each version of the protocol is a subclass. Its connection owns it."""

    VERSION: int
    SILENCE_SECONDS: float
    #: Whether a silent server is probed, to see if it is only frozen.
    PROBES: bool
    #: Whether the server must prove itself before the game hears anything from it.
    NEEDS_PROOF = False

    def __init__(self, context: ClientContext, connection: OutgoingConnection) -> None:
        self.connection = connection
        self.clock = ClockSync(connection)
        localPlayer, replica = self._kindsFor(connection.schema)
        self.localPlayer = localPlayer(connection, self.clock, context.input)
        self.replica = replica(connection, self.clock, self.localPlayer, context.levels, context.lobby)
        self._timeouts = Timeouts(connection, self.SILENCE_SECONDS, context.dialer if self.PROBES else None)
        self._context = context
        self._me = connection.me
        self._signature = os.urandom(8)
        connection.when(ClientState.REQUESTING, self._request)
        connection.when(ClientState.ACCEPTED, self._openLossyChannel)

    def _kindsFor(self, schema: Schema) -> tuple[type[LocalPlayer], type[Replica]]:
        raise NotImplementedError

    def _openLossyChannel(self) -> None:
        """Called once accepted. It leads to `_introduce`."""
        raise NotImplementedError

    def _request(self) -> None:
        if not self.NEEDS_PROOF:
            self._listen()
        self.connection.handle(v1.JoinServerAccept, self._accepted)
        self.connection.handle(v1.JoinServerRefuse, self._refused)
        self.connection.send(v1.JoinServerRequest(self.VERSION, v1.PASSPHRASE, self._signature))

    def _listen(self) -> None:
        self.replica.start()
        self.connection.handle(v1.EnterGamePermission, self._permitted)

    def _accepted(self, accept: v1.JoinServerAccept) -> None:
        if self.connection.advance(ClientState.ACCEPTED):
            self._me.id = accept.playerId

    def _refused(self, refuse: v1.JoinServerRefuse) -> None:
        self.connection.refusal = refuse.reason
        fallback = _REFUSALS.get(refuse.reason, f"the server refused, with reason {refuse.reason}")
        self.connection.close(printable(refuse.detail, 512) or fallback)

    def _introduce(self) -> None:
        if self.connection.advance(ClientState.JOINING):
            rate = self._me.world.tickRate
            self.connection.send(v1.LocalPlayerInfo(self._me.name, rate, rate))

    def _permitted(self, packet: v1.EnterGamePermission) -> None:
        self.connection.advance(ClientState.SYNCING)
        self.connection.enterIfReady()
