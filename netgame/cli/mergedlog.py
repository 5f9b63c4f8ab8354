"""The output of several processes, as one stream."""

import threading
from collections import deque
from contextlib import suppress
from typing import Self, TextIO

from netgame.util.text import printable

MAX_LINE_BYTES = 2000
MAX_WAITING_LINES = 10_000
CLOSE_SECONDS = 2.0


class MergedLog:
    """Writes lines to `file` from a thread, so that a reader who stalls holds up no server.

    The `with` block owns it, and it owns the file. Any thread may call `write`.
    """

    def __init__(self, file: TextIO) -> None:
        #: Whether the file has failed, as a pipe does once its reader has gone.
        self.isBroken = False
        #: Of the column of names.
        self.width = 0
        self._lines: deque[str] = deque(maxlen=MAX_WAITING_LINES)
        self._dropped, self._isOpen = 0, True
        self._changed = threading.Condition()
        self._writer = threading.Thread(target=self._drain, args=(file,), daemon=True)

    def __enter__(self) -> Self:
        self._writer.start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._changed:
            self._isOpen = False
            self._changed.notify()
        self._writer.join(CLOSE_SECONDS)

    def write(self, text: str, name: str | None = None) -> None:
        """Add one line. Only the supervisor's own have no name, so no process can seem to say them."""
        line = printable(text.expandtabs(4), MAX_LINE_BYTES)
        with self._changed:
            self._dropped += len(self._lines) == MAX_WAITING_LINES
            self._lines.append(f"{name:{self.width}} | {line}\n" if name else f"{line}\n")
            self._changed.notify()

    def _drain(self, file: TextIO) -> None:
        with suppress(OSError), file:
            while text := self._take():
                file.write(text)
                file.flush()
        self.isBroken = True

    def _take(self) -> str:
        with self._changed:
            self._changed.wait_for(lambda: self._lines or not self._isOpen)
            gap = f"Left out {self._dropped} lines: the log was not read in time\n" if self._dropped else ""
            text, self._dropped = gap + "".join(self._lines), 0
            self._lines.clear()
        return text
