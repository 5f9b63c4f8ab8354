"""Timers that ignore steps of the system clock."""

import time

from netgame.util.address import Reactor


def useSteadyClock(reactor: Reactor) -> None:
    """Make a real reactor count time monotonically, starting from the time it shows now.

    Twisted schedules by `time.time`, so a clock set back an hour would stop every timer for an hour.
    On Windows before Python 3.13, `time.monotonic` moves in steps of 15.6 ms, and `perf_counter` does not.
    """
    if reactor.seconds is time.time:
        offset = time.time() - time.perf_counter()
        reactor.seconds = lambda: time.perf_counter() + offset
