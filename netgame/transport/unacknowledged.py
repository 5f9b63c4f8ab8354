"""How far behind a TCP stream is, for a peer whose datagrams must not overtake it."""

import sys
from collections import deque
from collections.abc import Callable

MAX_MARKS, MARK_SECONDS = 64, 0.02


class UnacknowledgedWrites:
    """When the bytes that the peer has yet to acknowledge were written. A TcpUdpChannel owns it."""

    def __init__(self, transport: object, seconds: Callable[[], float]) -> None:
        self._transport = transport
        self._seconds = seconds
        self._written = 0
        #: When some writes began, and how much had been written by the last of them.
        self.marks: deque[tuple[float, int]] = deque()

    def wrote(self, size: int) -> None:
        self._written += size
        at = self._seconds()
        if self.marks and (at - self.marks[-1][0] < MARK_SECONDS or len(self.marks) == MAX_MARKS):
            at = self.marks.pop()[0]
        self.marks.append((at, self._written))

    def isOlderThan(self, seconds: float) -> bool:
        if not self.marks or self.marks[0][0] > (due := self._seconds() - seconds):
            return False
        arrived = self._written - self._unacknowledgedBytes()
        # Twisted hands a write to the kernel on its next turn, so the newest may not be counted yet.
        while self.marks and self.marks[0][1] <= arrived and self.marks[0][0] < due + seconds / 2:
            self.marks.popleft()
        return bool(self.marks) and self.marks[0][0] <= due

    def _unacknowledgedBytes(self) -> int:
        """A simulated transport knows, and so does Linux. Elsewhere the answer is always 0."""
        if hasattr(self._transport, "unacknowledgedBytes"):
            return int(self._transport.unacknowledgedBytes())
        if sys.platform != "linux" or not hasattr(self._transport, "fileno"):
            return 0
        import fcntl
        import termios

        count = fcntl.ioctl(self._transport.fileno(), termios.TIOCOUTQ, bytes(4))
        return int.from_bytes(count, sys.byteorder)
