"""A reactor of our own, turned by the user's main loop. The global one is never installed."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from twisted.internet.selectreactor import SelectReactor
from twisted.python.failure import Failure

from netgame.util.interrupts import holdingInterrupts, raiseHeldInterrupt
from netgame.util.sockets import allowManySockets

_local = threading.local()


class _Lookups:
    """Runs each name lookup in a thread of its own, which never holds up the program's exit."""

    def callInThreadWithCallback(self, done: Callable[..., None], lookUp: Any, *args: Any, **kw: Any) -> None:
        def run() -> None:
            try:
                done(True, lookUp(*args, **kw))
            except Exception:
                done(False, Failure())

        threading.Thread(target=run, daemon=True).start()


class _PolledReactor(SelectReactor):
    def getThreadPool(self) -> Any:
        return _Lookups()

    def iterate(self, delay: float = 0.0) -> None:
        """An interrupt waits for the next `turn`."""
        holdingInterrupts(partial(super().iterate, delay))


def privateReactor() -> Any:
    """This thread's, shared by all its polled clients and servers."""
    if not hasattr(_local, "reactor"):
        allowManySockets()
        _local.reactor = _PolledReactor()
    return _local.reactor


def turn(reactor: Any) -> None:
    """Read, so that timers act on the newest; run the timers; and write what they sent.

    Raises the KeyboardInterrupt or SystemExit of a signal's handler, or of the game.
    """
    doIO, runTimers = partial(reactor.doIteration, 0), reactor.runUntilCurrent
    holdingInterrupts(doIO, runTimers, doIO, runTimers, doIO)
    raiseHeldInterrupt()
