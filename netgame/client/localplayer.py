"""Making the client's own moves on time, and sending them until they are acknowledged."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from netgame.netcode.moves import MAX_FREEZE_SECONDS, MAX_LEAD_SECONDS
from netgame.netcode.prediction import Prediction
from netgame.protocol import v1, v2
from netgame.protocol.packet import MAX_SAFE_DATAGRAM_BYTES
from netgame.util.timer import Timer

if TYPE_CHECKING:
    from netgame.client.session import ClientSession

#: The original servers compute in single precision; a smaller miss than this is not a correction.
TOLERANCE = {1: 0.03, 2: 1e-4}
MARGIN_SECONDS = 0.01


class LocalPlayer:
    def __init__(self, session: ClientSession) -> None:
        self._session = session
        self._reactor = session.factory.reactor
        self._codec = session.factory.schema.command
        self._rate = session.world.tickRate
        fits = (MAX_SAFE_DATAGRAM_BYTES - v2.MOVES_HEAD.size) // (self._codec.size or 1)
        self._window = min(fits, int(MAX_FREEZE_SECONDS * self._rate) + 10)
        self._timer = Timer(self._reactor)
        self.prediction: Prediction[Any, Any] | None = None
        self.series = 0
        self.corrections = 0

    @property
    def lead(self) -> float:
        """How far ahead of the server's clock moves are made, so that they arrive just before their tick."""
        if self._session.version == 1:
            return 0.0
        return min(max(0.0, self._oneWay() + MARGIN_SECONDS - 0.5 / self._rate), MAX_LEAD_SECONDS / 2)

    @property
    def delay(self) -> float:
        """How far behind the server's clock the others are drawn, so that a newer state is at hand."""
        return 0.1 if self._session.version == 1 else self._oneWay() + 2 / self._rate

    def start(self) -> None:
        self._timer.start(0, self._tick)

    def stop(self) -> None:
        self._timer.cancel()

    def spawn(self, series: int, tick: int, state: Any) -> None:
        self.series = series
        self.prediction = Prediction(self._step, tick, state, TOLERANCE[self._session.version])
        self._session.me.state = state

    def spectate(self) -> None:
        self.prediction = self._session.me.state = None

    def confirm(self, tick: int, state: Any) -> None:
        if self.prediction is not None:
            corrected = self.prediction.confirm(tick, state, self._reactor.seconds())
            # Moves made before the client heard that it may not move are no failure of the prediction.
            self.corrections += corrected and self._session.me.mobile
            self._session.me.state = self.prediction.state

    def shown(self) -> Any:
        if self.prediction is None:
            return None
        return self.prediction.shown((self._session.time + self.lead) * self._rate, self._reactor.seconds())

    def _oneWay(self) -> float:
        return self._session.joining.clock.slowOneWay(self._reactor.seconds())

    def _step(self, state: Any, command: Any) -> Any:
        session = self._session
        session.world.mover = session.me
        return session.world.game.step(state, command, session.world)

    def _tick(self) -> None:
        session = self._session
        ticks = (session.time + self.lead) * self._rate
        session.world.tick = int(ticks)
        self._timer.start((1 - ticks % 1) / self._rate + 1e-4, self._tick)
        try:
            session.replica.things.forgetBefore(session.shownTick)
            session.protocol.tick()
            if self.prediction is not None and session.me.mobile and not session.loading:
                self._move(self.prediction, int(ticks))
            else:
                session.factory.input.sample()  # A tap that can have no effect now must not have one later.
        except Exception:
            session.crashed()

    def _move(self, prediction: Prediction[Any, Any], now: int) -> None:
        session = self._session
        while prediction.tick <= now and len(prediction.moves) < self._window:
            encoded = self._codec.encode(session.protocol.command())
            prediction.advance(self._codec.decode(encoded), encoded)
        session.me.state = prediction.state
        if not prediction.moves:
            return
        moves = b"".join([move.encoded for move in prediction.moves])
        if session.version == 1:
            session.sendPacket(
                v1.ClientCommand((prediction.tick - 1) % 256, self.series, len(prediction.moves) - 1, moves)
            )
        else:
            viewLag = min(255, round((self.lead + self.delay) / v2.VIEW_LAG_UNIT_SECONDS))
            head = v2.MOVES_HEAD.pack(v2.Moves.TYPE, prediction.baseTick % 65536, self.series, viewLag)
            session.channel.sendLossy(head + moves)
