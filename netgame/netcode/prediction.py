"""A client's own state, run ahead of the server and corrected by it."""

import math
from collections import deque
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from msgspec.structs import replace

from netgame.netcode.blend import blend, difference, shift
from netgame.wire.codec import Audience, codecFor
from netgame.wire.record import Record

C = TypeVar("C", bound=Record)
S = TypeVar("S", bound=Record)

#: A correction fades from the screen with this time constant.
SMOOTHING_SECONDS = 0.08


class Predicted(NamedTuple, Generic[C, S]):
    """A move that the server has not confirmed, and the state that it led to."""

    command: C
    encoded: bytes
    state: S


class Prediction(Generic[C, S]):
    """The last state that the server confirmed, and the moves made since. A LocalPlayer owns it.

    `step` is also given the tick that its move leads to.
    """

    def __init__(self, step: Callable[[S, C, int], S], tick: int, state: S, tolerance: float) -> None:
        self._step = step
        self._codec = codecFor(type(state))
        self._unsent = self._codec.fields.keys() - codecFor(type(state), Audience.OWNER).sent.keys()
        self._tolerance = tolerance
        self.baseTick = tick
        self._base = self._before = state
        self.moves: deque[Predicted[C, S]] = deque()
        self._error = difference(state, state)
        self._errorAt = 0.0

    @property
    def tick(self) -> int:
        """The number of the next move to make."""
        return self.baseTick + len(self.moves)

    @property
    def state(self) -> S:
        return self.moves[-1].state if self.moves else self._base

    def advance(self, command: C, encoded: bytes) -> None:
        self._before = self.state
        state = self._codec.quantize(self._step(self._codec.clone(self._before), command, self.tick + 1))
        self.moves.append(Predicted(command, encoded, state))

    def confirm(self, tick: int, state: S, now: float) -> bool:
        """Take the server's state at `tick`. Returns whether it corrects the prediction."""
        if tick < self.baseTick:
            return False
        newest = self.state
        for _ in range(min(tick - self.baseTick, len(self.moves))):
            self._base = self.moves.popleft().state
        self.baseTick = tick
        if self._unsent:
            state = replace(state, **{name: getattr(self._base, name) for name in self._unsent})
        if state == self._base:
            return False
        misses = difference(state, self._base)
        corrected = not any(misses) or any(abs(miss) > self._tolerance for miss in misses)
        replay, self.moves = self.moves, deque()
        self._base = state
        self._before = shift(state, difference(newest, self._before), 1.0)
        for move in replay:
            self.advance(move.command, move.encoded)
        fade = self._fade(now)
        jumps = difference(self.state, newest)
        self._error = [error * fade + jump for error, jump in zip(self._error, jumps, strict=True)]
        self._errorAt = now
        return corrected

    def shown(self, tick: float, now: float) -> S:
        """The state to draw at the fractional `tick`."""
        share = min(1.0, max(0.0, self.tick - tick))
        return shift(blend(self.state, self._before, share), self._error, self._fade(now))

    def _fade(self, now: float) -> float:
        age = (now - self._errorAt) / SMOOTHING_SECONDS
        return math.exp(-age) if 0 <= age < 10 else 0.0
