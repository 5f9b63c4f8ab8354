"""Letting a process hold thousands of sockets."""

import selectors
import sys
import time
from collections.abc import Callable
from selectors import EVENT_READ, EVENT_WRITE

from twisted.internet import selectreactor
from twisted.internet.interfaces import IFileDescriptor

MAX_OPEN_FILES = 65_536
#: What Python's `select` takes on Windows.
GROUP_SIZE = 512
#: With several groups it cannot wait on all at once, so it looks this often.
PAUSE_SECONDS = 0.002

Sockets = list[IFileDescriptor]
Ready = tuple[Sockets, Sockets, Sockets]

_plainSelect: Callable[..., Ready] = selectreactor._select  # noqa: SLF001


def allowManySockets() -> None:
    """Lift the limits of open files and of Twisted's select reactor, the default on Windows and macOS."""
    # Past its limit that reactor stops all I/O, and logs no error. It may be installed before any code of
    # ours runs, so we replace its call to `select` instead of installing another.
    selectreactor._select = _select  # type: ignore[assignment]  # noqa: SLF001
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


def _select(readers: Sockets, writers: Sockets, _: object, seconds: float | None) -> Ready:
    try:
        return _plainSelect(readers, writers, [], seconds)
    except ValueError:  # More than 512 sockets on Windows, or a descriptor past 1023 elsewhere.
        onlySelect = issubclass(selectors.DefaultSelector, selectors.SelectSelector)
        return (_selectInGroups if onlySelect else _poll)(list(readers), list(writers), seconds)


def _poll(readers: Sockets, writers: Sockets, seconds: float | None) -> Ready:
    events = dict.fromkeys(readers, EVENT_READ)
    events |= {each: events.get(each, 0) | EVENT_WRITE for each in writers}
    # For a single use poll is the cheapest, but some builds of Python for macOS have only kqueue.
    with getattr(selectors, "PollSelector", selectors.DefaultSelector)() as selector:
        for each, wanted in events.items():
            selector.register(each, wanted, each)
        ready = selector.select(seconds)
    readable = [key.data for key, event in ready if event & EVENT_READ]
    return readable, [key.data for key, event in ready if event & EVENT_WRITE], []


def _selectInGroups(readers: Sockets, writers: Sockets, seconds: float | None) -> Ready:
    readable, writable = [], []
    for start in range(0, max(len(readers), len(writers)), GROUP_SIZE):
        group = slice(start, start + GROUP_SIZE)
        ready = _plainSelect(readers[group], writers[group], [], 0)
        readable += ready[0]
        writable += ready[1]
    if not (readable or writable):
        time.sleep(PAUSE_SECONDS if seconds is None else min(seconds, PAUSE_SECONDS))
    return readable, writable, []
