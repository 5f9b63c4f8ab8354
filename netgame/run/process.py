"""Setting up, running and ending a process that is ours alone."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from typing import cast

from twisted.internet.defer import CancelledError, Deferred

from netgame.util.errors import SetupError
from netgame.util.reactor import MainReactor, useSteadyClock
from netgame.util.readbuffer import reuseReadBuffer
from netgame.util.sockets import allowManySockets
from netgame.wire.record import RecordError

#: A tick of a thousand players makes and frees thousands of objects. At Python's own thresholds it starts
#: the collector many times over, to find nothing. With these, garbage waits about twice as long.
COLLECTOR_THRESHOLDS = 20_000, 1, 1


@contextmanager
def oneLineErrors() -> Iterator[None]:
    """Exit with one line for a mistake in the setup. `makeService` can: twistd has yet to fork."""
    try:
        yield
    except (SetupError, RecordError) as error:
        raise SystemExit(str(error)) from None


def globalReactor() -> MainReactor:
    """Twisted's own, with the process made ready to serve and to log."""
    from twisted.internet import reactor as installed

    reactor = cast(MainReactor, installed)
    useSteadyClock(reactor)
    allowManySockets()
    reuseReadBuffer()
    escapeOutput()
    return reactor


def tuneCollector() -> None:
    """For a server. The pauses are shorter without all that has been imported."""
    gc.freeze()
    gc.set_threshold(*COLLECTOR_THRESHOLDS)


def escapeOutput() -> None:
    """Print a character that stdout's encoding lacks as an escape, as stderr does, and not lose its line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def runInterruptibly(reactor: MainReactor, work: Awaitable[None]) -> None:
    """Return when `work` does, and raise what it raises. Ctrl-C and SIGTERM cancel it, and are no error."""
    errors: list[Exception] = []

    async def run() -> None:
        try:
            await work
        except CancelledError:
            return
        except Exception as error:
            errors.append(error)
        reactor.stop()

    reactor.callWhenRunning(
        lambda: reactor.addSystemEventTrigger("before", "shutdown", Deferred.fromCoroutine(run()).cancel)
    )
    reactor.run()
    if errors:
        raise errors[0]


def stopWithError() -> None:
    """Stop the global reactor, and exit with 1. twistd has no way for a service to set the exit status."""
    atexit.register(os._exit, 1)
    globalReactor().stop()
