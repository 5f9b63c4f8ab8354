"""Letting a process hold thousands of sockets."""

import select
import sys
import time
from collections.abc import Collection
from typing import Any

from twisted.internet import selectreactor

MAX_OPEN_FILES = 65_536
#: What Python's `select` takes on Windows.
GROUP_SIZE = 512
#: With several groups it cannot wait on all at once, so it looks this often.
PAUSE_SECONDS = 0.002

Ready = tuple[list[Any], list[Any], list[Any]]


def allowManySockets() -> None:
    """Lift the limits of open files and of Twisted's select reactor, the default on Windows and macOS.

    Past its limit that reactor stops all I/O, and logs no error. It may be installed before any code of ours
    runs, so we replace its call to `select` instead of installing another.
    """
    selectreactor._select = _poll if hasattr(select, "poll") else _selectInGroups
    raiseFileLimit()


def raiseFileLimit() -> int:
    """Raise the soft limit of open files as far as the system allows, and return it."""
    if sys.platform == "win32":
        return MAX_OPEN_FILES
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return MAX_OPEN_FILES
    wanted = MAX_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, MAX_OPEN_FILES)
    while wanted > soft:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return wanted
        except (ValueError, OSError):  # macOS reports no hard limit, and has one.
            wanted //= 2
    return soft


def _poll(readers: Collection[Any], writers: Collection[Any], _: object, seconds: float | None) -> Ready:
    reading, writing = ({each.fileno(): each for each in group} for group in (readers, writers))
    poller = select.poll()
    for descriptor in reading:
        poller.register(descriptor, select.POLLIN)
    for descriptor in writing:
        poller.register(descriptor, select.POLLOUT | select.POLLIN * (descriptor in reading))
    events = poller.poll(None if seconds is None else seconds * 1000)
    # As with select, an error or a hang-up counts as ready for both.
    return (
        [reading[each] for each, event in events if event & ~select.POLLOUT and each in reading],
        [writing[each] for each, event in events if event & ~select.POLLIN and each in writing],
        [],
    )


def _selectInGroups(
    readers: Collection[Any], writers: Collection[Any], _: object, seconds: float | None
) -> Ready:
    count = max(len(readers), len(writers))
    if count <= GROUP_SIZE:
        ready: Ready = selectreactor.win32select(readers, writers, [], seconds)
        return ready
    readers, writers, readable, writable = list(readers), list(writers), [], []
    for start in range(0, count, GROUP_SIZE):
        group = slice(start, start + GROUP_SIZE)
        ready = selectreactor.win32select(readers[group], writers[group], [], 0)
        readable += ready[0]
        writable += ready[1]
    if not (readable or writable):
        time.sleep(PAUSE_SECONDS if seconds is None else min(seconds, PAUSE_SECONDS))
    return readable, writable, []
