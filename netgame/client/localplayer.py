"""Making the client's own moves on time, and sending them until they are acknowledged."""

from functools import partial
from typing import cast

from netgame.client.clocksync import ClockSync
from netgame.client.connection import OutgoingConnection
from netgame.client.state import ClientState
from netgame.game.bounds import Bounds
from netgame.game.player import Player
from netgame.game.world import indexOf
from netgame.netcode.latch import InputLatch
from netgame.netcode.moves import MAX_FREEZE_SECONDS, MAX_LEAD_SECONDS
from netgame.netcode.prediction import Prediction
from netgame.protocol import v3
from netgame.protocol.packet import MAX_SAFE_DATAGRAM_BYTES
from netgame.wire.codec import codecFor
from netgame.wire.record import Record

MARGIN_SECONDS = 0.01


class ClosedBorders:
    """What the server keeps the player within, if anything. A LocalPlayer owns it; its `step` reads it."""

    bounds: Bounds | None = None


class LocalPlayer:
    """Predicts the client's own player, timed by the network's delay. The protocol owns it."""

    #: A smaller miss than this is not counted as a correction.
    TOLERANCE = 1e-4
    SENDS_HEARTBEATS = True

    def __init__(self, connection: OutgoingConnection, clock: ClockSync, input: InputLatch[Record]) -> None:
        self.series = self.corrections = 0
        self._connection = connection
        self._clock = clock
        self._hooks = connection.hooks
        self._me = connection.me
        self._rate = self._me.world.tickRate
        self._seconds = connection.reactor.seconds
        self._input = input
        self._codec = connection.schema.command
        fits = (MAX_SAFE_DATAGRAM_BYTES - v3.MOVES_HEAD.size) // (self._codec.size or 1)
        self._window = min(fits, int(MAX_FREEZE_SECONDS * self._rate) + 10)
        self._timer, self._heartbeats = connection.newTimer(), connection.newTimer()
        self._movedAt = 0.0
        self.border = ClosedBorders()
        self._prediction: Prediction[Record, Record] | None = None
        connection.when(ClientState.PLAYING, self._start)

    def lead(self) -> float:
        """How far ahead of the server's clock moves are made, so that they arrive just before their tick."""
        return min(max(0.0, self._clock.oneWay + MARGIN_SECONDS - 0.5 / self._rate), MAX_LEAD_SECONDS / 2)

    def delay(self) -> float:
        """How far behind the server's clock the others are drawn, so that a newer state is at hand."""
        return self._clock.oneWay + 2 / self._rate

    def spawn(self, series: int, tick: int, state: Record) -> None:
        self.series = series
        self._prediction = Prediction(partial(_step, self._me, self.border), tick, state, self.TOLERANCE)
        self._me.state = state

    def spectate(self) -> None:
        self._prediction = self._me.state = None

    def confirm(self, tick: int, state: Record) -> None:
        if self._prediction is not None:
            corrected = self._prediction.confirm(tick, state, self._seconds())
            # Moves made before the client heard that it may not move are no failure of the prediction.
            self.corrections += corrected and self._me.mobile
            self._me.state = self._prediction.state

    def shown(self) -> Record | None:
        tick = (self._clock.time + self.lead()) * self._rate
        return self._prediction.shown(tick, self._seconds()) if self._prediction else None

    def _start(self) -> None:
        self._timer.start(0, self._tick)
        if self.SENDS_HEARTBEATS:
            self._heartbeats.repeat(v3.HEARTBEAT_SECONDS, self._beat)

    def _beat(self) -> None:
        """So that the server can tell a player who does not move from a line that is down."""
        isQuiet = self._seconds() - self._movedAt >= v3.HEARTBEAT_SECONDS
        if isQuiet and self._connection.state.inGame and not self._me.world.isMenu:
            self._connection.send(v3.Heartbeat())

    def _tick(self) -> None:
        ticks = (self._clock.time + self.lead()) * self._rate
        self._me.world.tick = int(ticks)
        self._timer.start((1 - ticks % 1) / self._rate + 1e-4, self._tick)
        try:
            self._hooks.tick()
            if self._prediction and self._me.mobile and self._connection.state is ClientState.PLAYING:
                self._move(self._prediction, int(ticks))
            else:
                self._input.sample()  # A tap that can have no effect now must not have one later.
        except Exception:
            self._connection.crashed()

    def _move(self, prediction: Prediction[Record, Record], now: int) -> None:
        for left in reversed(range(min(now + 1 - prediction.tick, self._window - len(prediction.moves)))):
            self._input.isCatchingUp = left > 0
            encoded = self._codec.encode(self._hooks.command())
            prediction.advance(self._codec.decode(encoded), encoded)
        self._me.state = prediction.state
        if moves := [move.encoded for move in prediction.moves]:
            self._movedAt = self._seconds()
            self._connection.sendInGame(self._packMoves(prediction.baseTick, moves), reliable=False)

    def _packMoves(self, firstTick: int, moves: list[bytes]) -> bytes:
        viewLag = min(255, round((self.lead() + self.delay()) / v3.VIEW_LAG_UNIT_SECONDS))
        return v3.MOVES_HEAD.pack(v3.Moves.TYPE, firstTick % 65536, self.series, viewLag) + b"".join(moves)


def _step(me: Player, border: ClosedBorders, state: Record, command: Record, tick: int) -> Record:
    world = me.world
    index = indexOf(world)
    world.mover, world.tick, index.stepping, now = me, tick, me, world.tick
    try:
        before = border.bounds and codecFor(type(state)).clone(state)
        after = cast(Record, world.game.step(state, command, world))
        return border.bounds.confine(world.game, before, after) if border.bounds and before else after
    finally:
        world.tick, index.stepping = now, None
