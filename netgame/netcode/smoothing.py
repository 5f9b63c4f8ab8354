"""Drawing a predicted record between two ticks, and fading its corrections."""

from collections.abc import Callable
from math import dist, exp
from typing import Generic, TypeAlias

from netgame.netcode.blend import blend, difference, shift
from netgame.wire.codec import R

#: A correction fades with this time constant.
SMOOTHING_SECONDS = 0.08
#: One that is watched moves by no more than this share of its own speed, unless that takes longer than this.
CATCH_UP_SHARE, CATCH_UP_SECONDS = 0.85, 0.37
_INVISIBLE = 1e-4

Locate: TypeAlias = Callable[[R], tuple[float, ...] | None]


class Smoothed(Generic[R]):
    """The picture of one player or thing. Whoever predicts it owns it, and advances it once a tick.

    With `locate` its corrections are paced, as suits what is watched; the own player's should be felt.
    """

    __slots__ = (
        "_before",
        "_decay",
        "_error",
        "_left",
        "_leftAgo",
        "_locate",
        "_rate",
        "_ticksLeft",
        "value",
    )

    def __init__(self, value: R, tickRate: int, locate: Locate[R] | None = None) -> None:
        self.value = self._before = value
        self._rate, self._locate = tickRate, locate
        #: What the picture lacked at the last correction.
        self._error: list[float] = []
        #: The share of that which it lacked `_leftAgo` before this tick's end, and what a tick leaves of it.
        self._left = self._leftAgo = self._decay = self._ticksLeft = 0.0

    @property
    def isFading(self) -> bool:
        return self._left > 0

    def correct(self, value: R, ticksAgo: float) -> None:
        """This tick's value has turned out to be another. The picture's numbers stay as they are."""
        if value == self.value:
            return
        error, left = difference(value, self.value), self._leftAt(ticksAgo)
        if self._distance(value) > self._gap(left):  # Or a steady push would trail far.
            self._ticksLeft = CATCH_UP_SECONDS * self._rate
        if left:
            error = [new + old * left for new, old in zip(error, self._error, strict=True)]
        self.value, self._before = value, shift(value, difference(self.value, self._before), 1.0)
        self._error, self._left, self._leftAgo = error, 1.0, min(1.0, max(0.0, ticksAgo))
        self._decay = self._decayFor(self._before)

    def advance(self, value: R) -> None:
        if self._left:
            left, self._leftAgo = self._leftAt(0.0), 1.0
            self._left = left if left > _INVISIBLE else 0.0
            self._decay, self._ticksLeft = self._decayFor(value), self._ticksLeft - 1
        self.value, self._before = value, self.value

    def shown(self, ticksAgo: float) -> R:
        share = min(1.0, max(0.0, ticksAgo))
        drawn = blend(self.value, self._before, share)
        return shift(drawn, self._error, self._leftAt(share)) if self._left else drawn

    def _leftAt(self, ticksAgo: float) -> float:
        return float(self._left and self._left * self._decay ** max(0.0, self._leftAgo - max(0.0, ticksAgo)))

    def _decayFor(self, neighbour: R) -> float:
        """`neighbour` is the value a tick before or after this one."""
        decay = exp(-1 / (self._rate * SMOOTHING_SECONDS))
        if self._ticksLeft <= 1 or not (gap := self._gap(self._left)):
            return decay
        return max(decay, 1 - max(CATCH_UP_SHARE * self._distance(neighbour) / gap, 1 / self._ticksLeft))

    def _gap(self, left: float) -> float:
        return self._distance(shift(self.value, self._error, left)) if left else 0.0

    def _distance(self, other: R) -> float:
        return dist(self._locate(self.value) or (), self._locate(other) or ()) if self._locate else 0.0
