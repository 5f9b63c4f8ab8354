"""Making the client's own moves on time, and sending them until they are acknowledged."""

from abc import ABC, abstractmethod
from functools import partial

from netgame.client.clocksync import ClockSync
from netgame.client.connection import OutgoingConnection
from netgame.client.context import ClientContext, ClientHooks
from netgame.client.state import ClientState
from netgame.game.player import Player
from netgame.netcode.moves import MAX_FREEZE_SECONDS
from netgame.netcode.prediction import Prediction
from netgame.protocol import v2
from netgame.protocol.packet import MAX_SAFE_DATAGRAM_BYTES
from netgame.util.timer import Timer
from netgame.wire.record import Record


class LocalPlayer(ABC):
    """Predicts the client's own player. Each version has a subclass, and the session owns one."""

    #: A smaller miss than this is not counted as a correction.
    TOLERANCE: float

    def __init__(
        self, context: ClientContext, connection: OutgoingConnection, clock: ClockSync, me: Player
    ) -> None:
        self.me = me
        self.series = 0
        self.corrections = 0
        self._connection = connection
        self._clock = clock
        self._world = me.world
        self._rate = me.world.tickRate
        self._seconds = context.reactor.seconds
        self._skipInput = context.skipInput
        self._codec = context.schema.command
        fits = (MAX_SAFE_DATAGRAM_BYTES - v2.MOVES_HEAD.size) // (self._codec.size or 1)
        self._window = min(fits, int(MAX_FREEZE_SECONDS * self._rate) + 10)
        self._timer = Timer(context.reactor)
        self._prediction: Prediction[Record, Record] | None = None

    @abstractmethod
    def lead(self) -> float:
        """How far ahead of the server's clock moves are made, so that they arrive just before their tick."""

    @abstractmethod
    def delay(self) -> float:
        """How far behind the server's clock the others are drawn, so that a newer state is at hand."""

    @abstractmethod
    def _packMoves(self, firstTick: int, moves: list[bytes]) -> bytes: ...

    def start(self, hooks: ClientHooks) -> None:
        self._timer.start(0, self._tick, hooks)

    def stop(self) -> None:
        self._timer.cancel()

    def spawn(self, series: int, tick: int, state: Record) -> None:
        self.series = series
        self._prediction = Prediction(partial(_step, self.me), tick, state, self.TOLERANCE)
        self.me.state = state

    def spectate(self) -> None:
        self._prediction = self.me.state = None

    def confirm(self, tick: int, state: Record) -> None:
        if self._prediction is not None:
            corrected = self._prediction.confirm(tick, state, self._seconds())
            # Moves made before the client heard that it may not move are no failure of the prediction.
            self.corrections += corrected and self.me.mobile
            self.me.state = self._prediction.state

    def shown(self) -> Record | None:
        if self._prediction is None:
            return None
        return self._prediction.shown((self._clock.time + self.lead()) * self._rate, self._seconds())

    def _tick(self, hooks: ClientHooks) -> None:
        ticks = (self._clock.time + self.lead()) * self._rate
        self._world.tick = int(ticks)
        self._timer.start((1 - ticks % 1) / self._rate + 1e-4, self._tick, hooks)
        try:
            hooks.tick()
            if self._prediction and self.me.mobile and self._connection.state is ClientState.PLAYING:
                self._move(self._prediction, int(ticks), hooks)
            else:
                self._skipInput()  # A tap that can have no effect now must not have one later.
        except Exception:
            self._connection.crashed()

    def _move(self, prediction: Prediction[Record, Record], now: int, hooks: ClientHooks) -> None:
        while prediction.tick <= now and len(prediction.moves) < self._window:
            encoded = self._codec.encode(hooks.command())
            prediction.advance(self._codec.decode(encoded), encoded)
        self.me.state = prediction.state
        if moves := [move.encoded for move in prediction.moves]:
            self._connection.sendPacked(self._packMoves(prediction.baseTick, moves), reliable=False)


def _step(me: Player, state: Record, command: Record) -> Record:
    world = me.world
    world.mover = me
    stepped: Record = world.game.step(state, command, world)
    return stepped
