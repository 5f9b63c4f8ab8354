"""Running ahead of the server, and running again from what it says."""

from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

from msgspec.structs import replace

from netgame.netcode.blend import difference
from netgame.wire.codec import R, unsentFields

#: A frame: all that is predicted, at one tick. It is never changed.
F = TypeVar("F")


class Prediction(Generic[F]):
    """The last frame that the server confirmed, and those predicted since. A LocalPlayer owns it.

    `step` gives the next frame, and is told the tick that it leads to.
    """

    def __init__(self, step: Callable[[F, int], F], tick: int, frame: F) -> None:
        self._step, self._frames = step, deque([frame])
        self.baseTick = self.tick = tick

    @property
    def newest(self) -> F:
        return self._frames[-1]

    def at(self, tick: int) -> F:
        """For a tick that is yet to be predicted, the newest."""
        return self._frames[min(tick, self.tick) - self.baseTick]

    def advance(self) -> None:
        self._frames.append(self._step(self._frames[-1], self.tick + 1))
        self.tick += 1

    def runTo(self, tick: int) -> None:
        while self.tick < tick:
            self.advance()

    def rewrite(self, change: Callable[[F], F]) -> None:
        self._frames = deque(map(change, self._frames))

    def confirm(self, tick: int, frame: F) -> None:
        """Take the server's frame. If that is not the predicted one, roll back to it. `runTo` replays."""
        if frame == self.at(tick):
            for _ in range(min(tick, self.tick) - self.baseTick):
                self._frames.popleft()
            self.baseTick, self.tick = tick, max(tick, self.tick)
        else:
            self._frames, self.baseTick, self.tick = deque([frame]), tick, tick


def withUnsent(confirmed: R, predicted: R) -> R:
    """The server does not send these fields, so the client goes on with its own."""
    names = unsentFields(type(confirmed))
    return replace(confirmed, **{name: getattr(predicted, name) for name in names}) if names else confirmed


def isMiss(confirmed: R, predicted: R, tolerance: float) -> bool:
    if confirmed == predicted:
        return False
    misses = difference(confirmed, predicted)
    return not any(misses) or any(abs(miss) > tolerance for miss in misses)
