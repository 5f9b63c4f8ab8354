"""One attempt to play on a server, from dialling until the connection ends."""

from collections.abc import Callable, Coroutine
from typing import NamedTuple

from twisted.internet.defer import Deferred, ensureDeferred

from netgame.client.clocksync import ClockSync
from netgame.client.connection import OutgoingConnection
from netgame.client.context import ClientContext, ClientHooks
from netgame.client.handshake import ClientHandshake
from netgame.client.localplayer import LocalPlayer
from netgame.client.replica import Replica
from netgame.client.state import ENDED, ClientState, Trigger
from netgame.client.timeouts import Timeouts
from netgame.game import events
from netgame.game.player import Player
from netgame.game.records import Thing
from netgame.game.world import World
from netgame.protocol import v1
from netgame.util.hooks import callHook
from netgame.wire.record import Record

STALLED_SECONDS = 1.0


class ClientVersion(NamedTuple):
    """A version of the protocol, as the parts of a session that differ from one to another."""

    handshake: type[ClientHandshake]
    timeouts: type[Timeouts]
    localPlayer: type[LocalPlayer]
    replica: type[Replica]


class ClientSession:
    """Makes the parts of one connection, and starts and stops them. Its GameClientProtocol owns it."""

    def __init__(self, context: ClientContext, version: ClientVersion, hooks: ClientHooks) -> None:
        self._context = context
        self._hooks = hooks
        self.world: World = World(context.schema.game, "world", None)
        self.me: Player = Player(self.world, 0, context.name)
        self.connection = connection = OutgoingConnection(self, context.crashed)
        self.clock = ClockSync(context.reactor, connection, self.me)
        self.localPlayer = version.localPlayer(context, connection, self.clock, self.me)
        self._handshake = version.handshake(context, connection, self.me)
        self._timeouts = version.timeouts(context, connection)
        self._replica = version.replica(context, connection, self.clock, self.localPlayer, hooks, self._emit)
        self._histories = self._replica.histories
        self._enteredAt = 0.0

    def isStalled(self) -> bool:
        if not self.connection.state.inGame:
            return False
        quiet = self._context.reactor.seconds() - max(self._enteredAt, self._replica.updatedAt)
        return quiet > STALLED_SECONDS + 1 / self.world.tickRate

    def shownPlayers(self) -> dict[Player, Record | None]:
        return self._replica.shownPlayers() if self.connection.state.inGame else {}

    def shownThings(self) -> list[Thing]:
        return self._replica.shownThings() if self.connection.state.inGame else []

    def stateAt(self, player: Player, time: float) -> Record | None:
        history = self._histories.get(player.id)
        return history.at(time * self.world.tickRate) if history else None

    def joinTeam(self, team: int | None) -> None:
        if team is not None:
            self.send(v1.JoinTeamRequest(team).pack())
        # A spectator's number depends on the version, which may change until the client is in the game.
        elif self.connection.state.inGame:
            self.send(v1.JoinTeamRequest(self._replica.SPECTATOR).pack())

    def send(self, packet: bytes, reliable: bool = True) -> None:
        """A reliable packet waits until the client is in the game, on this connection or a later one."""
        if self.connection.state.inGame:
            self.connection.sendPacked(packet, reliable)
        elif reliable:
            self._context.hold(packet)

    def stateChanged(self, trigger: Trigger) -> None:
        if trigger is Trigger.OPENED:
            self._timeouts.start()
            self._replica.start()
            self._handshake.start()
            self._hooks.connectionMade()
        elif trigger is Trigger.UDP_ESTABLISHED:
            self.clock.start()
        elif trigger is Trigger.CLOCK_SYNCED:
            self._enter()
        elif self.connection.state is ClientState.SYNCING:
            self.clock.reportIfSynced()

    def messageReceived(self, packet: bytes, reliable: bool) -> None:
        self._emit(self._context.schema.readMessage(packet, reliable))

    def ended(self, reason: str, wasOpen: bool) -> None:
        for part in (self._handshake, self._timeouts, self.clock, self.localPlayer):
            part.stop()
        gaveUp = self.connection.state is ClientState.GAVE_UP
        try:
            if event := self._context.ended(reason, self._handshake.refusal, gaveUp):
                self._deliver(event)
            if wasOpen:
                self._hooks.connectionLost(reason)
        finally:
            # Both refer back to this session, which could then not be freed by reference counting.
            del self._hooks, self._replica

    def _enter(self) -> None:
        self._enteredAt = self._context.reactor.seconds()
        self.connection.send(v1.EnteredGameNotification())
        self.localPlayer.start(self._hooks)
        for packet in self._context.entered():
            self.send(packet)
        self._emit(events.Entered())

    def _emit(self, event: object) -> None:
        # A handler may end the connection halfway through a packet, and Disconnected must be the last event.
        if self.connection.state not in ENDED:
            self._deliver(event)

    def _deliver(self, event: object) -> None:
        handler = self._hooks.eventReceived
        for listener in self._context.listeners:
            listener(event)
        callHook(self._handle, handler, event, report=self.connection.crashed)

    def _handle(self, handler: Callable[[object], object], event: object) -> object:
        result = handler(event)
        if result is not None and isinstance(result, Coroutine | Deferred):
            # callHook reports only an Exception, so an async handler's sys.exit would never reach `poll`.
            return ensureDeferred(result).addErrback(self.connection.crashed)
        return result
