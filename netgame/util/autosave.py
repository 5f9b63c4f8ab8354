"""Saving each player and world once a period, at different moments, and knowing which cannot be saved."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from twisted.logger import Logger

from netgame.util.reactor import Reactor
from netgame.util.text import printable
from netgame.util.timer import Timer

AUTOSAVE_SECONDS = 10.0
MAX_PROBLEM_BYTES = 400
#: Its multiples spread evenly over a period, however many there are.
_GOLDEN_RATIO = 0.6180339887

log = Logger("netgame")


class _Entry(NamedTuple):
    """One player or world that is autosaved."""

    name: str
    save: Callable[[], object]
    timer: Timer


class Autosaver:
    """The autosaves of the server that owns it. A `save` that raises is tried again a period later."""

    def __init__(self, reactor: Reactor, seconds: float) -> None:
        self._reactor = reactor
        self.seconds = seconds
        self._entries: dict[Hashable, _Entry] = {}
        self._problems: dict[Hashable, str] = {}
        self._phase = 0.0

    @property
    def problem(self) -> str | None:
        """One line for an operator, while something cannot be saved."""
        more = f" (and {len(self._problems) - 1} more)" if len(self._problems) > 1 else ""
        return next((each + more for each in self._problems.values()), None)

    def add(self, subject: Hashable, name: str, save: Callable[[], object]) -> None:
        self.remove(subject)
        self._entries[subject] = entry = _Entry(name, save, Timer(self._reactor))
        entry.timer.repeat(self.seconds, lambda: self.save(subject), first=self.seconds * (1 - self._phase))
        self._phase = (self._phase + _GOLDEN_RATIO) % 1

    def remove(self, subject: Hashable) -> None:
        self._problems.pop(subject, None)
        if entry := self._entries.pop(subject, None):
            entry.timer.cancel()

    def save(self, subject: Hashable) -> bool:
        """Save one now, and return whether that worked."""
        if entry := self._entries.get(subject):
            try:
                entry.save()
            except Exception as error:
                self.failed(subject, error)
            else:
                self._problems.pop(subject, None)
                return True
        return False

    def saveLast(self, subject: Hashable) -> None:
        self._problems.pop(subject, None)  # So that a failure is logged again: this one is for good.
        self.save(subject)
        self.remove(subject)

    def failed(self, subject: Hashable, error: Exception) -> None:
        """Call it while handling the error of a save."""
        if entry := self._entries.get(subject):
            self.report(subject, entry.name, error, log.failure)

    def report(self, subject: Hashable, name: str, error: Exception, logFailure: Callable[..., None]) -> None:
        """As `failed`, for one that is saved by other means. The problem stands until `remove`."""
        problem = printable(f"{name} cannot be saved: {error}", MAX_PROBLEM_BYTES)
        if subject not in self._problems:
            logFailure("{problem}; the last save stands", problem=problem)
        self._problems[subject] = problem
