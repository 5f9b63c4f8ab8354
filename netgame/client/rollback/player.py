"""The client's own moves in a predicted world, and when that is rolled back."""

from collections.abc import Callable
from typing import NamedTuple

from netgame.client.clocksync import ClockSync
from netgame.client.connection import OutgoingConnection
from netgame.client.localplayer import MARGIN_SECONDS, LocalPlayer
from netgame.client.rollback.confirmed import ServerFrames
from netgame.client.rollback.frame import WorldFrame
from netgame.client.rollback.identities import Identities
from netgame.client.rollback.picture import PredictedPicture
from netgame.client.rollback.runner import WorldRunner
from netgame.client.v3.players import PlayerStates
from netgame.client.v3.things import ThingCopies
from netgame.game import events
from netgame.game.records import Thing, keyOf
from netgame.netcode.horizon import Horizon
from netgame.netcode.latch import InputLatch
from netgame.netcode.leadmargin import LeadMargin
from netgame.netcode.prediction import Prediction, isMiss
from netgame.wire.record import Record


class _Shown(NamedTuple):
    """A frame for the game to see, and by id the objects of its things."""

    frame: WorldFrame
    objects: dict[int, Thing]


class RollbackPlayer(LocalPlayer):
    """Its moves follow the clock. It takes in the server's updates once a tick, and before any message."""

    def __init__(self, connection: OutgoingConnection, clock: ClockSync, input: InputLatch[Record]) -> None:
        super().__init__(connection, clock, input)
        self._world, self._identities = self._me.world, Identities(self._rate)
        self._horizon, self._leadMargin = Horizon(self._rate), LeadMargin()
        parts = self._moves, self.border, self._identities, self._horizon
        self._runner = WorldRunner(self._me, connection.schema, *parts, self._seconds)
        self._prediction: Prediction[WorldFrame] | None = None
        #: Set when anything has come from the server.
        self.hasNews = False
        self._pictureTick = 0
        #: False from a spawn or a change of world until its first update, whose replay is never split.
        self._maySplit = False
        #: Between the halves of a replay: the ids of the things that were provisional before it.
        self._halfReplayed: set[int] | None = None
        #: By key, the predicted things of which the game has been told.
        self._announced: dict[int, Thing] = {}

    def follow(self, others: PlayerStates, copies: ThingCopies) -> None:
        """Call it before anything else, with where the replica files the server's updates."""
        self._others, self._copies = others, copies
        self._server = ServerFrames(self._me, others, copies, self._identities, self._runner.repeater)
        self.picture = PredictedPicture(self._me, self._identities, others.histories, copies)

    def spawn(self, series: int, tick: int, state: Record) -> None:
        self.series, self._me.state = series, state
        self._server.spawned, self._server.own = state, (tick, state)
        self.picture.place(self._me.id, state, series)
        self._maySplit = False
        self._leadMargin.ignoreUntil(self._seconds() + 1 + self._me.latency)

    def spectate(self) -> None:
        self._me.state = self._server.own = self._server.spawned = None
        self._prediction = self._halfReplayed = None
        self.picture.drawn.clear()
        self.hasNews, self._maySplit = True, False
        self._setInputDelay(0, self._connection.emit)

    def confirm(self, tick: int, state: Record) -> None:
        if self._server.own and tick >= self._server.own[0]:
            self._server.own = tick, state

    def clear(self) -> list[object]:
        """The replica has emptied the world. The own life may go on in the next. Returns events to emit."""
        me, self._announced = self._me.id, {}
        self._halfReplayed, self._maySplit = None, False
        if self._prediction:
            self._prediction.rewrite(
                lambda it: WorldFrame({me: it.players[me]} if me in it.players else {}, {})
            )
        self._identities.forget(lambda id: True)
        self.picture.drawn = {id: each for id, each in self.picture.drawn.items() if id == self._me.id}
        due: list[object] = []
        self._setInputDelay(0, due.append)
        return due

    def shown(self) -> Record | None:
        own = self.picture.drawn.get(self._me.id)
        return own.smoothed.shown(self.ticksAgo()) if own else self._me.state

    def reconcile(self) -> None:
        try:
            if self.hasNews or self._halfReplayed is not None:
                self._predict(None)
        except Exception:
            self._connection.crashed()

    def _advance(self, last: int, now: int, mayMove: bool) -> None:
        made = next(reversed(self._moves), self._server.own[0] - 1 if self._server.own else 0)
        first = max(last + 1, made + 1, now + 1 - self._window)
        if not (mayMove and first - 1 in self._moves):
            self._moves.clear()
        if mayMove:
            for number in range(first, now + 1):
                self._makeMove(number, isCatchingUp=number < now)
        self._acknowledge(now + 1 - self._window)
        self._sendMoves()
        self._leadMargin.advance(max(0, now - last) / self._rate)
        self._margin = MARGIN_SECONDS + self._leadMargin.seconds
        self._predict(now + 1)

    def _predict(self, due: int | None) -> None:
        """Roll back if need be, and then run on toward the tick that is due, if one is."""
        if not (self._connection.hasLevel and self._others.newestTick):
            return
        maySplit, depth = due is not None and self._maySplit, self._pictureTick - self._others.newestTick
        if maySplit and self._halfReplayed is not None:
            self._finishReplay(due)  # The updates that have come since wait for the next tick.
            self._show(self._current())
        elif maySplit and self.hasNews and self._horizon.splits(depth):
            self._runOn(due, set(self._identities.provisional), isRolledBack=False)
            uncorrected = self._current()
            self._startReplay()
            self._show(uncorrected)
        else:
            self._finishReplay(None)
            expected = set(self._identities.provisional)
            self._runOn(due, expected, isRolledBack=self.hasNews and self._takeUpdates())
            self._show(self._current())

    def _startReplay(self) -> None:
        expected = set(self._identities.provisional)
        if self._takeUpdates() and self._prediction:
            self._halfReplayed = expected
            self._replay(self._prediction, share=0.5)

    def _finishReplay(self, due: int | None) -> None:
        expected, self._halfReplayed = self._halfReplayed, None
        if expected is not None:
            self._runOn(due, expected, isRolledBack=True)

    def _runOn(self, due: int | None, expected: set[int], isRolledBack: bool) -> None:
        """Replay all that is left, predict toward `due`, and move the picture along.

        `expected` has the ids of the things that were provisional before the rollback, if there was one.
        """
        if (prediction := self._prediction) is None:
            return
        self._replay(prediction)
        isCorrected = isRolledBack and prediction.tick == self._pictureTick
        corrected, frames = prediction.newest if isCorrected else None, []
        if due and self._server.own:
            target = self._reach(prediction, due, ownTick=self._server.own[0])
            while prediction.tick < target:
                prediction.advance()
                frames.append(prediction.newest)
        # Only now, since the correction may have put a thing off until the new tick.
        self._identify(prediction, expected, isRolledBack)
        if self._server.own and self._server.spawned is None:  # Or the picture has left this life already.
            self._draw(corrected, frames or [prediction.newest] if due else [])
        if due:
            self._pictureTick = prediction.tick

    def _replay(self, prediction: Prediction[WorldFrame], share: float = 1.0) -> None:
        """Run that share of the way back to the picture's tick."""
        if self._server.own:
            end = min(self._pictureTick, prediction.baseTick + self._horizon.maxTicks)
            prediction.runTo(prediction.tick + int((end - prediction.tick) * share))

    def _reach(self, prediction: Prediction[WorldFrame], due: int, ownTick: int) -> int:
        """The tick to predict to. `ownTick` is that of the newest own state from the server."""
        horizon, now = self._horizon, self._seconds()
        # The next replay starts there, even if a split one has kept that update waiting.
        base = min(max(prediction.baseTick, ownTick), prediction.baseTick + horizon.maxTicks)
        # The first is high for a while after a slow join, and the second in an outage.
        ahead = min(round((self.lead() + self.delay()) * self._rate), due - base)
        most = horizon.update(ahead, now)
        self._setInputDelay(horizon.shortfall, self._connection.emit)
        tick = min(due - horizon.shortfall, base + most)
        return max(tick, prediction.baseTick + 1) if horizon.wantsSample(now) else tick

    def _setInputDelay(self, ticks: int, emit: Callable[[object], None]) -> None:
        wasLimited, self.inputDelay = bool(self.inputDelay), ticks / self._rate
        if wasLimited != bool(ticks):
            emit(events.PredictionLimited(self._horizon.reason) if ticks else events.PredictionRestored())

    def _takeUpdates(self) -> bool:
        """Returns whether it has rolled back."""
        prediction, isUnforeseen = self._prediction, self._server.spawned is not None or not self._server.own
        if (confirmed := self._server.newest(prediction, self.series)) is None:
            return False
        (tick, frame, nextMove, wantedMove), self.hasNews = confirmed, False
        if wantedMove < nextMove and nextMove - 1 in self._moves:
            self._leadMargin.moveWasLate(self._seconds(), self._me.latency)
        self._acknowledge(wantedMove)
        self._maySplit = self._server.own is not None
        self._runner.startFrom(frame, nextMove)
        if prediction is None or tick < prediction.baseTick:
            self._prediction = Prediction(self._runner.step, tick, frame)
            return True
        mine = prediction.at(tick)
        isCounted = tick <= prediction.tick and self._me.mobile and not isUnforeseen
        prediction.confirm(tick, frame)
        if frame == mine:
            return False
        self.corrections += isCounted and self._isCorrection(frame, mine)
        return True

    def _isCorrection(self, frame: WorldFrame, mine: WorldFrame) -> bool:
        ids = [id for id, each in frame.things.items() if id in mine.things and not each.isRemote]
        pairs: list[tuple[Record, Record]] = [(frame.things[id].value, mine.things[id].value) for id in ids]
        if (me := self._me.id) in frame.players and me in mine.players:
            pairs.append((frame.players[me].value, mine.players[me].value))
        return any(isMiss(*pair, self.TOLERANCE) for pair in pairs)

    def _identify(self, prediction: Prediction[WorldFrame], expected: set[int], isRolledBack: bool) -> None:
        """A replay makes new objects for the things that it adds again."""
        identities, base = self._identities, prediction.at(prediction.baseTick).things
        made = {id: each for id, each in identities.provisional.items() if id not in expected}
        dropped = {
            id: origin
            for id, origin in identities.provisional.items()
            if id in expected and id not in base and (isRolledBack or origin.tick <= prediction.baseTick)
        }
        for id in identities.match(dropped, made):
            self._runner.unload(id)
        if isRolledBack or dropped:
            known = {*base, *self._copies.predicted, *(identities.provisional.keys() - dropped.keys())}
            identities.forget(lambda id: id not in known)

    def _draw(self, corrected: WorldFrame | None, following: list[WorldFrame]) -> None:
        historiesTick = self._world.tick + 1 - (self.lead() + self.delay()) * self._rate
        if corrected and following:  # The picture has reached the end of its tick, and is about to go on.
            self.picture.follow(corrected, historiesTick - 1, 0.0)
        elif corrected:
            self.picture.follow(corrected, historiesTick, self.ticksAgo())
        for frame in following:
            self.picture.follow(frame, historiesTick, None)

    def _current(self) -> _Shown | None:
        """It outlasts an update, which gives the objects other ids."""
        return _Shown(self._prediction.newest, dict(self._identities.objects)) if self._prediction else None

    def _show(self, shown: _Shown | None) -> None:
        """Leave the world at the client's own tick, but for the other players, and tell what has changed."""
        if shown is None:
            return
        frame, objects = shown
        self._runner.loadThings(frame, objects)
        self._others.restoreStates()
        own = frame.players.get(self._me.id)
        state = own.value if own else self._server.own and self._server.own[1]
        self._me.state = state if self._server.spawned is None else self._server.spawned
        before = self._announced
        self._announced = present = {keyOf(objects[id]): objects[id] for id in frame.things}
        for key in sorted(before.keys() - present.keys()):
            self._connection.emit(events.ThingRemoved(before[key]))
        for key in sorted(present.keys() - before.keys()):
            self._connection.emit(events.ThingAdded(present[key]))
