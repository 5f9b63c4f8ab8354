"""The one log throttle."""

from collections.abc import Callable

from twisted.logger import Logger, LogLevel
from twisted.python.failure import Failure

from netgame.util.ratelimit import TokenBucket


class ThrottledLog:
    """A log that peers cannot flood: `burst` lines at once, then `perSecond`. Whoever logs to it owns it."""

    def __init__(
        self, seconds: Callable[[], float], log: Logger | None = None, perSecond: float = 10, burst: int = 100
    ) -> None:
        #: For what is said only once, and so is never left out.
        self.unthrottled = log or Logger("netgame")
        self._seconds = seconds
        self._lines = TokenBucket(perSecond, burst)
        self._skipped = 0

    def info(self, format: str, **fields: object) -> None:
        self._emit(LogLevel.info, format, fields)

    def warn(self, format: str, **fields: object) -> None:
        self._emit(LogLevel.warn, format, fields)

    def failure(self, format: str, failure: Failure | None = None, **fields: object) -> None:
        # A traceback is many lines, and a broken tick has one every time.
        self._emit(LogLevel.critical, format, {**fields, "log_failure": failure or Failure()}, cost=20)

    def _emit(self, level: LogLevel, format: str, fields: dict[str, object], cost: int = 1) -> None:
        if not self._lines.take(self._seconds(), cost):
            self._skipped += 1
            return
        if self._skipped:
            self.unthrottled.warn("Left out {count} log lines", count=self._skipped)
            self._skipped = 0
        self.unthrottled.emit(level, format, **fields)
