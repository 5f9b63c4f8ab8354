"""When a world ticks."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from netgame.game.world import World
from netgame.util.reactor import Reactor, Timer

#: After a stall, the game's ticks catch up on this much, and skip the rest.
MAX_CATCH_UP_SECONDS = 0.25


@dataclass(eq=False)
class TickLoop:
    """Calls `simulate` for each tick that is due, and then `publish` once. A Simulation owns it.

    A LoopingCall would follow the reactor's clock, and not the game clock `now`, which a cluster shares.
    """

    reactor: Reactor
    now: Callable[[], float]
    world: World
    simulate: Callable[[], None]
    publish: Callable[[], None]
    ticks: int = 0
    busySeconds: float = 0.0
    #: The share of each tick's time that the tick takes, smoothed.
    load: float = 0.0

    def __post_init__(self) -> None:
        self._timer = Timer(self.reactor)
        self.stop = self._timer.cancel

    def start(self) -> None:
        self._wakeAfter(self.world.tick)

    def _wakeAfter(self, tick: int) -> None:
        self._timer.start(max(0.0, (tick + 1) / self.world.tickRate - self.now()) + 1e-6, self._wake)

    def _wake(self) -> None:
        world, started = self.world, time.perf_counter()
        due = int(self.now() * world.tickRate)
        first = max(world.tick + 1, due - int(MAX_CATCH_UP_SECONDS * world.tickRate))
        self._wakeAfter(max(due, world.tick))  # First, so that a hook can stop the loop, and an error cannot.
        for world.tick in range(first, due + 1):
            self.simulate()
        if first <= due:
            self.publish()
            seconds = time.perf_counter() - started
            self.ticks += 1
            self.busySeconds += seconds
            self.load += (seconds * world.tickRate - self.load) / world.tickRate
