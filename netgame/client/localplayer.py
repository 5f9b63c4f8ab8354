"""Making the client's own moves on time, sending them until they are acknowledged, and predicting them."""

from functools import partial
from typing import NamedTuple

from netgame.client.clocksync import ClockSync
from netgame.client.connection import OutgoingConnection
from netgame.client.state import ClientState
from netgame.game.bounds import Bounds
from netgame.game.player import Player
from netgame.game.world import indexOf
from netgame.netcode.latch import InputLatch
from netgame.netcode.moves import MAX_FREEZE_SECONDS, MAX_LEAD_SECONDS
from netgame.netcode.prediction import Prediction, isMiss, withUnsent
from netgame.netcode.smoothing import Smoothed
from netgame.protocol import v3
from netgame.protocol.packet import MAX_SAFE_DATAGRAM_BYTES
from netgame.wire.codec import Codec, codecFor
from netgame.wire.record import Record

MARGIN_SECONDS = 0.01
#: A tick comes no sooner than this after the end of the last, so that one `poll` does not run both.
GAP_SECONDS = 0.0005


class ClosedBorders:
    """What the server keeps the player within, if anything. A LocalPlayer owns it; its `step` reads it."""

    bounds: Bounds | None = None


class OwnMove(NamedTuple):
    """A command as the server will read it, and as it is sent."""

    command: Record
    encoded: bytes


class LocalPlayer:
    """Predicts the client's own player, timed by the network's delay. The protocol owns it."""

    #: A smaller miss than this is not counted as a correction.
    TOLERANCE = 1e-4
    SENDS_HEARTBEATS = True

    def __init__(self, connection: OutgoingConnection, clock: ClockSync, input: InputLatch[Record]) -> None:
        self.series = self.corrections = 0
        #: How much later than it should a key shows, in seconds.
        self.inputDelay = 0.0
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
        self._movedAt, self._margin = 0.0, MARGIN_SECONDS
        self.border = ClosedBorders()
        #: By number, with no gap: those that the server has not acknowledged.
        self._moves: dict[int, OwnMove] = {}
        self._own: tuple[Prediction[Record], Smoothed[Record]] | None = None
        connection.when(ClientState.PLAYING, self._start)

    def lead(self) -> float:
        """How far ahead of the server's clock moves are made, so that they arrive just before their tick."""
        return min(max(0.0, self._clock.oneWay + self._margin - 0.5 / self._rate), MAX_LEAD_SECONDS / 2)

    def delay(self) -> float:
        """How far behind the server's clock the others are drawn, so that a newer state is at hand."""
        return self._clock.oneWay + 2 / self._rate

    def spawn(self, series: int, tick: int, state: Record) -> None:
        self.series, self._me.state = series, state
        self._moves.clear()
        step = partial(_stepOwn, self._me, codecFor(type(state)), self._moves, self.border)
        self._own = Prediction(step, tick, state), Smoothed(state, self._rate)

    def spectate(self) -> None:
        self._own = self._me.state = None

    def confirm(self, tick: int, state: Record) -> None:
        if self._own is None or tick < self._own[0].baseTick:
            return
        prediction, picture = self._own
        state = withUnsent(state, prediction.at(tick))
        # Moves made before the client heard that it may not move are no failure of the prediction.
        self.corrections += self._me.mobile and isMiss(state, prediction.at(tick), self.TOLERANCE)
        self._acknowledge(tick)
        self._me.world.isReplay, end = True, prediction.tick
        try:
            prediction.confirm(tick, state)
            prediction.runTo(end)
        finally:
            self._me.world.isReplay = False
        picture.correct(prediction.newest, self.ticksAgo())
        self._me.state = prediction.newest

    def reconcile(self) -> None:
        """Have `world` show all that has been confirmed. Here it does already."""

    def shown(self) -> Record | None:
        return self._own[1].shown(self.ticksAgo()) if self._own else None

    def ticksAgo(self) -> float:
        """How far the picture is short of the tick that the newest move leads to."""
        return self._me.world.tick + 1 - (self._clock.time + self.lead()) * self._rate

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
        world, ticks = self._me.world, (self._clock.time + self.lead()) * self._rate
        last, world.tick = world.tick, int(ticks)
        wait = (1 - ticks % 1) / self._rate + 1e-4
        self._timer.start(wait, self._tick)
        if last == world.tick:  # The clock has slowed since the timer was set.
            return
        nextTickAt = self._seconds() + wait
        try:
            self._hooks.tick()
            me, isPlaying = self._me, self._connection.state is ClientState.PLAYING
            if not (mayMove := isPlaying and me.mobile and me.state is not None):
                self._input.sample()  # A tap that can have no effect now must not have one later.
            self._advance(last, world.tick, mayMove)
        except Exception:
            self._connection.crashed()
        if self._seconds() > nextTickAt - GAP_SECONDS and self._connection.state is not ClientState.CLOSED:
            self._timer.start(GAP_SECONDS, self._tick)

    def _advance(self, last: int, now: int, mayMove: bool) -> None:
        if self._own is None:
            return
        prediction, picture = self._own
        count = min(now + 1 - prediction.tick, self._window - len(self._moves)) if mayMove else 0
        for left in reversed(range(count)):
            self._makeMove(prediction.tick, isCatchingUp=left > 0)
            prediction.advance()
            picture.advance(prediction.newest)
        if count <= 0:
            for _ in range(min(now - last, self._rate)):
                picture.advance(prediction.newest)
        self._me.state = prediction.newest
        if mayMove:
            self._sendMoves()

    def _makeMove(self, number: int, isCatchingUp: bool) -> None:
        self._input.isCatchingUp = isCatchingUp
        encoded = self._codec.encode(self._hooks.command())
        self._moves[number] = OwnMove(self._codec.decode(encoded), encoded)

    def _acknowledge(self, wanted: int) -> None:
        for number in [number for number in self._moves if number < wanted]:
            del self._moves[number]

    def _sendMoves(self) -> None:
        if moves := [move.encoded for move in self._moves.values()]:
            self._movedAt = self._seconds()
            self._connection.sendInGame(self._packMoves(next(iter(self._moves)), moves), reliable=False)

    def _packMoves(self, firstTick: int, moves: list[bytes]) -> bytes:
        viewLag = min(255, round((self.lead() + self.delay()) / v3.VIEW_LAG_UNIT_SECONDS))
        return v3.MOVES_HEAD.pack(v3.Moves.TYPE, firstTick % 65536, self.series, viewLag) + b"".join(moves)


def stepPlayer(player: Player, state: Record, command: Record, bounds: Bounds | None) -> Record:
    """Run the game's `step` as the server does."""
    world = player.world
    index, before = indexOf(world), codecFor(type(state)).clone(state) if bounds else state
    world.mover, index.mover, index.touched.isStepping = player, player, True
    try:
        after: Record = world.game.step(state, command, world)
    finally:
        index.mover, index.touched.isStepping = None, False
    return bounds.confine(world.game, before, after) if bounds else after


def _stepOwn(
    me: Player,
    codec: Codec[Record],
    moves: dict[int, OwnMove],
    border: ClosedBorders,
    state: Record,
    tick: int,
) -> Record:
    world = me.world
    now, world.tick = world.tick, tick
    try:
        return codec.quantize(stepPlayer(me, codec.clone(state), moves[tick - 1].command, border.bounds))
    finally:
        world.tick = now
