"""Running a game's blocking calls in threads."""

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


class ThreadCalls:
    """A server's own Simulation owns it. The rooms and menus use the same, since all share one pool."""

    def __init__(self, reactor: Reactor) -> None:
        self._reactor, self._threads = reactor, DeferredSemaphore(MAX_THREADS)

    def call(self, function: Callable[[], T]) -> Deferred[T]:
        """It starts once the running hook has returned."""
        if (count := len(self._threads.waiting)) >= MAX_WAITING_CALLS:
            raise RuntimeError(f"{count} calls of inThread are waiting already; give each a timeout")
        result: Deferred[T] = Deferred()
        onCommit(self._start, function, result)
        return result

    def _start(self, function: Callable[[], T], result: Deferred[T]) -> None:
        pool = self._reactor.getThreadPool()
        self._threads.run(deferToThreadPool, self._reactor, pool, function).chainDeferred(result)
