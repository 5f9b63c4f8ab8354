"""A reactor of our own, turned by the user's main loop. The global one is never installed."""

import threading
from functools import partial
from typing import Protocol, cast

from twisted.internet.selectreactor import SelectReactor
from twisted.python.failure import Failure
from twisted.python.threadpool import ThreadPool

from netgame.util.interrupts import holdingInterrupts, raiseHeldInterrupt
from netgame.util.reactor import Function, Reactor
from netgame.util.sockets import allowManySockets

_local = threading.local()


class PolledReactor(Reactor, Protocol):
    """A reactor that runs only when it is turned. Its thread owns it."""

    def iterate(self, delay: float = 0.0) -> None: ...
    def doIteration(self, delay: float, /) -> None: ...
    def runUntilCurrent(self) -> None: ...


class _Lookups:
    """The reactor's thread pool. Each name lookup gets a thread that never holds up the program's exit."""

    def callInThreadWithCallback(self, done: Function, lookUp: Function, *args: object, **kw: object) -> None:
        def run() -> None:
            try:
                done(True, lookUp(*args, **kw))
            except Exception:
                done(False, Failure())

        threading.Thread(target=run, daemon=True).start()


class _PolledSelectReactor(SelectReactor):
    """The PolledReactor of one thread."""

    def getThreadPool(self) -> ThreadPool:
        return cast(ThreadPool, _Lookups())

    def iterate(self, delay: float = 0.0) -> None:
        """An interrupt waits for the next `turn`."""
        holdingInterrupts(partial(super().iterate, delay))


def privateReactor() -> PolledReactor:
    """This thread's, shared by all its polled clients and servers."""
    if not hasattr(_local, "reactor"):
        allowManySockets()
        _local.reactor = _PolledSelectReactor()
    return cast(PolledReactor, _local.reactor)


def turn(reactor: PolledReactor) -> None:
    """Read, so that timers act on the newest; run the timers; and write what they sent.

    Raises the KeyboardInterrupt or SystemExit of a signal's handler, or of the game.
    """
    doIO, runTimers = partial(reactor.doIteration, 0), reactor.runUntilCurrent
    holdingInterrupts(doIO, runTimers, doIO, runTimers, doIO)
    raiseHeldInterrupt()
