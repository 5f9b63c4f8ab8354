"""Pacing work that peers cause, so that no amount of it holds up a tick."""

from collections.abc import Callable

from netgame.util.ratelimit import TokenBucket
from netgame.util.reactor import Reactor
from netgame.util.timer import Timer

WAIT_SECONDS = 0.01

Step = Callable[[], None]


class TurnQueue:
    """Hosts take turns, so one that floods delays mostly itself. A server's table of connections owns it."""

    def __init__(self, reactor: Reactor, perSecond: float, burst: float) -> None:
        self._seconds = reactor.seconds
        self._budget = TokenBucket(perSecond, burst)
        self._waiting: dict[str, dict[Step, None]] = {}
        self._timer = Timer(reactor)

    def cost(self) -> float:
        """How much of the budget a step takes."""
        return 1

    def add(self, host: str, step: Step) -> None:
        """Call `step`, at once if there is time for it. A step that is waiting is not added again."""
        wasIdle = not self._waiting
        self._waiting.setdefault(host, {})[step] = None
        if wasIdle:
            self._run()

    def discard(self, host: str, step: Step) -> None:
        steps = self._waiting.get(host, {})
        steps.pop(step, None)
        if not steps:
            self._waiting.pop(host, None)
        if not self._waiting:
            self._timer.cancel()

    def _run(self) -> None:
        now, cost = self._seconds(), self.cost()
        try:
            while self._waiting and self._budget.take(now):
                self._budget.left -= cost - 1
                host = next(iter(self._waiting))
                steps = self._waiting[host] = self._waiting.pop(host)
                step = next(iter(steps))
                self.discard(host, step)
                step()
        finally:
            if self._waiting:
                self._timer.start(WAIT_SECONDS, self._run)
