"""Setting up a process that is ours alone."""

import gc
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from netgame.util.errors import SetupError
from netgame.util.reactor import MainReactor, Reactor, useSteadyClock
from netgame.util.sockets import allowManySockets
from netgame.util.timer import Timer
from netgame.wire.record import RecordError

COLLECT_SECONDS = 10.0


@contextmanager
def oneLineErrors() -> Iterator[None]:
    """Use it in `makeService`, which runs before twistd takes over stderr or forks."""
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
    escapeOutput()
    return reactor


def escapeOutput() -> None:
    """Print a character that stdout's encoding lacks as an escape, as stderr does, and not lose its line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def collectOften(reactor: Reactor) -> None:
    """For a process that is ours alone: free departed players, whose parts refer to each other, promptly.

    Python would wait until they came to megabytes. With all that was imported set aside, it is quick.
    """
    gc.freeze()
    Timer(reactor).repeat(COLLECT_SECONDS, gc.collect)
