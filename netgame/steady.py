"""Timers that ignore steps of the system clock."""

import time

from netgame.address import Reactor


def useSteadyClock(reactor: Reactor) -> None:
    """Make a real reactor count time monotonically, starting from the time it shows now.

    Twisted schedules by `time.time`, so a clock set back an hour would stop every timer for an hour.
    """
    if reactor.seconds is time.time:
        offset = time.time() - time.monotonic()
        reactor.seconds = lambda: time.monotonic() + offset
