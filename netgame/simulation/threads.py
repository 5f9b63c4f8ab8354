"""A game's blocking calls, made off the reactor's thread."""

from collections.abc import Callable
from typing import TypeVar

from twisted.internet.defer import Deferred, DeferredSemaphore
from twisted.internet.threads import deferToThreadPool

from netgame.undo.transaction import onCommit
from netgame.util.reactor import Reactor

T = TypeVar("T")

#: Fewer than a reactor's pool has, which also looks up Zeus's name.
MAX_THREADS = 8
MAX_WAITING_CALLS = 4096


class Threads:
    """Runs the calls of one world, whose Simulation owns it."""

    def __init__(self, reactor: Reactor) -> None:
        self._reactor = reactor
        self._free = DeferredSemaphore(MAX_THREADS)

    def call(self, function: Callable[[], T]) -> Deferred[T]:
        if len(self._free.waiting) >= MAX_WAITING_CALLS:
            raise RuntimeError(
                f"{MAX_WAITING_CALLS} calls of inThread are waiting already; give each a timeout"
            )
        result: Deferred[T] = Deferred()
        onCommit(self._start, function, result)
        return result

    def _start(self, function: Callable[[], T], result: Deferred[T]) -> None:
        pool = self._reactor.getThreadPool()
        self._free.run(deferToThreadPool, self._reactor, pool, function).chainDeferred(result)
