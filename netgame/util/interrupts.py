"""Getting KeyboardInterrupt and SystemExit out of a reactor, which would log them and carry on."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from functools import partial
from types import FrameType

from twisted.logger import LogEvent, LogLevel, globalLogPublisher
from twisted.python.failure import Failure

#: A game that keeps a signal waiting for this long is stuck, and is interrupted where it is.
STUCK_SECONDS = 1.0

_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]


class Exited(Exception):
    """Stands for a hook's `sys.exit`, so that its caller tidies up as after any error. It is not logged."""


_INTERRUPTS = KeyboardInterrupt, SystemExit, Exited


class _Thread(threading.local):
    """Each thread's own state of this module."""

    #: Whether `holdingInterrupts` is running.
    holding = False
    held: BaseException | None = None
    watchdog: "_Watchdog | None" = None


_thread = _Thread()


def holdingInterrupts(*steps: Callable[[], object]) -> None:
    """Call the steps in order, until an interrupt comes. Keep that for `raiseHeldInterrupt`.

    What a signal's handler raises waits for the end of the step, or it could leave a save half made.
    """
    signals = _SIGNALS if threading.current_thread() is threading.main_thread() else []
    handlers = {each: handler for each in signals if callable(handler := signal.getsignal(each))}
    wrappers = {each: partial(_signalled, handler) for each, handler in handlers.items()}
    wasHolding = _thread.holding
    try:
        _thread.holding = True
        for each, wrapper in wrappers.items():
            signal.signal(each, wrapper)
        for step in steps:
            step()
            if _thread.held is not None:
                break
    finally:
        _thread.holding = wasHolding
        if _thread.watchdog is not None:
            _thread.watchdog.stop()
            _thread.watchdog = None
        for each, wrapper in wrappers.items():
            if signal.getsignal(each) is wrapper:  # Or the game has set another meanwhile.
                signal.signal(each, handlers[each])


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


def _signalled(
    handler: Callable[[int, FrameType | None], object], number: int, frame: FrameType | None
) -> None:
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
        if _thread.watchdog is None:
            _thread.watchdog = _Watchdog(number)


class _Watchdog:
    """Sends this process a signal every STUCK_SECONDS, until `holdingInterrupts` stops it."""

    def __init__(self, number: int) -> None:
        self.fired = False
        self._stopped = threading.Event()
        self._sender = threading.Thread(target=self._run, args=[number], daemon=True)
        self._sender.start()

    def stop(self) -> None:
        self._stopped.set()
        self._sender.join(STUCK_SECONDS)

    def _run(self, number: int) -> None:
        while not self._stopped.wait(STUCK_SECONDS):
            self.fired = True
            if sys.platform == "win32":
                signal.raise_signal(number)
            else:
                os.kill(os.getpid(), number)


def _holdLogged(event: LogEvent) -> None:
    """Twisted catches BaseException in timers, sockets and Deferreds. The log is where all of them meet."""
    failure = event.get("log_failure") or event.get("failure")
    if _thread.holding and isinstance(failure, Failure) and failure.check(*_INTERRUPTS):
        _thread.held = _thread.held or failure.value
        for key in ("log_failure", "failure", "log_text", "isError"):
            event.pop(key, None)
        event.update(log_level=LogLevel.debug, log_format="Interrupted")


# It must come before the observers that print, and `addObserver` can only append.
globalLogPublisher._observers.insert(0, _holdLogged)  # type: ignore[arg-type]  # noqa: SLF001
