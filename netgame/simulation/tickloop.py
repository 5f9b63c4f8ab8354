"""When a world ticks."""

import time
from collections.abc import Callable

from netgame.game.world import World
from netgame.util.reactor import Reactor
from netgame.util.timer import Timer

#: After a stall, the game's ticks catch up on this much, and skip the rest.
MAX_CATCH_UP_SECONDS = 0.25


class TickLoop:
    """Sets `world.tick` and calls `simulate` for each tick, and then `publish`. A Simulation owns it.

    A LoopingCall would follow the reactor's clock, and not the game clock `now`, which a cluster shares.
    """

    def __init__(
        self,
        reactor: Reactor,
        now: Callable[[], float],
        world: World,
        simulate: Callable[[], None],
        publish: Callable[[], None],
    ) -> None:
        self._now, self._world, self._simulate, self._publish = now, world, simulate, publish
        self.ticks, self.busySeconds = 0, 0.0
        #: The share of each tick's time that the tick takes, smoothed.
        self.load = 0.0
        #: What a tick took on the last two wakings.
        self._costs = (0.0, 0.0)
        self._timer = Timer(reactor)
        self.stop = self._timer.cancel

    @property
    def cost(self) -> float:
        """How many ticks' time a tick takes. One slow one is only a stall."""
        return min(self._costs)

    def start(self) -> None:
        self._wakeAfter(self._world.tick)

    def charge(self, work: Callable[[], None]) -> None:
        """Do a part of a tick that has had to wait, and count its time."""
        started, now = time.perf_counter(), self._now()
        work()
        self.busySeconds += time.perf_counter() - started
        self.load += self._now() - now

    def _wakeAfter(self, tick: int) -> None:
        self._timer.start(max(0.0, (tick + 1) / self._world.tickRate - self._now()) + 1e-6, self._wake)

    def _wake(self) -> None:
        world, rate, started, now = self._world, self._world.tickRate, time.perf_counter(), self._now()
        due, cost = int(now * rate), self.cost
        # Catching up may take one tick's time, or a slow server would spend all of its own on that.
        missed = min(int(MAX_CATCH_UP_SECONDS * rate), int(1 / max(cost, 1e-3)) - 1)
        first = max(world.tick + 1, due - max(0, missed))
        self._wakeAfter(max(due, world.tick))  # First, so that a hook can stop the loop, and an error cannot.
        if first > due:
            return
        for world.tick in range(first, due + 1):
            self._simulate()
        self._publish()
        seconds = time.perf_counter() - started
        self._costs = self._costs[1], (self._now() - now) * rate / (due + 1 - first)
        self.ticks += 1
        self.busySeconds += seconds
        self.load += ((self._now() - now) * rate - self.load) / rate
