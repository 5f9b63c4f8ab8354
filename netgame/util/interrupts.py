"""Getting KeyboardInterrupt and SystemExit out of a reactor, which would log them and carry on."""

import _signal  # type: ignore[import-not-found]
import os
import signal
import sys
import threading
from collections.abc import Callable
from functools import partial
from types import FrameType

from twisted.logger import LogEvent, LogLevel, globalLogPublisher
from twisted.python.failure import Failure

from netgame.util.reactor import Function

#: A game that keeps a signal waiting for this long is stuck, and is interrupted where it is.
STUCK_SECONDS = 1.0

_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]


class Exited(Exception):
    """Stands for a hook's `sys.exit`, so that its caller tidies up as after any error. It is not logged."""


class _Thread(threading.local):
    """Each thread's own state of this module."""

    #: Whether `holdingInterrupts` is running.
    holding = False
    held: BaseException | None = None
    watchdog: "_Watchdog | None" = None


_thread = _Thread()


def holdingInterrupts(*steps: Callable[[], object]) -> None:
    """Call the steps in order, until an interrupt comes. Keep that for `raiseHeldInterrupt`."""
    signals = _SIGNALS if threading.current_thread() is threading.main_thread() else []
    # `signal` tries to make an enum of each handler, which would be a tenth of a quiet client's frame.
    handlers = {each: handler for each in signals if callable(handler := _signal.getsignal(each))}
    # What a signal's handler raises waits for the end of the step, or it could leave a save half made.
    wrappers = {each: partial(_signalled, handler) for each, handler in handlers.items()}
    wasHolding = _thread.holding
    try:
        _thread.holding = True
        for each, wrapper in wrappers.items():
            _signal.signal(each, wrapper)
        for step in steps:
            step()
            if _thread.held is not None:
                break
    finally:
        _thread.holding = wasHolding
        if _thread.watchdog is not None:
            _thread.watchdog.cancel()
            _thread.watchdog.join(STUCK_SECONDS)
            _thread.watchdog = None
        for each, wrapper in wrappers.items():
            if _signal.getsignal(each) is wrapper:  # Or the game has set another meanwhile.
                _signal.signal(each, handlers[each])


def holdExit(exit: SystemExit) -> BaseException:
    """What to raise in place of a hook's SystemExit."""
    if not _thread.holding:
        return exit
    _thread.held = _thread.held or exit
    return Exited()


def raiseHeldInterrupt() -> None:
    held, _thread.held = _thread.held, None
    if held is not None:
        raise held


def _signalled(handler: Function, number: int, frame: FrameType | None) -> None:
    if _thread.watchdog is not None and _thread.watchdog.fired:
        _thread.watchdog.fired = False
        if _thread.holding and _thread.held is not None:
            raise _thread.held
        return
    try:
        handler(number, frame)
    except BaseException as interrupt:
        if not _thread.holding:
            raise
        _thread.held = _thread.held or interrupt
        _thread.watchdog = _thread.watchdog or _Watchdog(number)


class _Watchdog(threading.Timer):
    """Sends this process a signal every STUCK_SECONDS, until `holdingInterrupts` cancels it."""

    def __init__(self, number: int) -> None:
        send = signal.raise_signal if sys.platform == "win32" else partial(os.kill, os.getpid())
        super().__init__(STUCK_SECONDS, partial(send, number))
        self.fired, self.daemon = False, True
        self.start()

    def run(self) -> None:
        while not self.finished.wait(self.interval):
            self.fired = True
            self.function()


def _holdLogged(event: LogEvent) -> None:
    """Twisted catches BaseException in timers, sockets and Deferreds. The log is where all of them meet."""
    failure = event.get("log_failure") or event.get("failure")
    error = failure.value if isinstance(failure, Failure) else None
    if _thread.holding and isinstance(error, KeyboardInterrupt | SystemExit | Exited):
        _thread.held = _thread.held or error
        for key in ("log_failure", "failure", "log_text", "isError"):
            event.pop(key, None)
        event.update(log_level=LogLevel.debug, log_format="Interrupted")


# It must come before the observers that print, and `addObserver` can only append.
globalLogPublisher._observers.insert(0, _holdLogged)  # type: ignore[arg-type]  # noqa: SLF001
