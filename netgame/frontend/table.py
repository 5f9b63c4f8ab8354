"""The connections that a server has open: their housekeeping, and the limit on those that are joining."""

from collections import Counter, deque
from collections.abc import Callable

from netgame.frontend.connection import HOUSEKEEPING_SECONDS, Connection
from netgame.protocol.v1 import Refusal, Status
from netgame.transport.handshakes import HandshakeQueue
from netgame.util.reactor import Reactor, useSteadyClock
from netgame.util.throttledlog import ThrottledLog
from netgame.util.timer import Timer
from netgame.util.traffic import Traffic
from netgame.util.turns import TurnQueue

HOUSEKEPT_AT_ONCE = 100
MAX_JOINING = 512
#: A joining client asks for the time every 50 ms, so one that is quiet this long has stalled.
STALLED_SECONDS = 0.5
#: Pieces of levels, for all clients together.
PIECES_PER_SECOND, PIECES_BURST = 800, 8


class ConnectionTable:
    """The open connections of the factory that owns it. `now` is the game clock.

    Deadlines count rounds of housekeeping, so a stall of this process costs nobody their connection.
    """

    def __init__(self, reactor: Reactor, now: Callable[[], float]) -> None:
        useSteadyClock(reactor)
        self.reactor = reactor
        self.now = now
        self.log = ThrottledLog(reactor.seconds)
        self.traffic = Traffic()
        self.handshakes = HandshakeQueue(reactor)
        self.levelPieces = TurnQueue(reactor, PIECES_PER_SECOND, PIECES_BURST)
        self.open: dict[Connection, None] = {}
        self.joining: dict[Connection, None] = {}
        self._housekeeping, self._nextFew = Timer(reactor), Timer(reactor)
        self._unkept: deque[Connection] = deque()

    def add(self, connection: Connection) -> None:
        if not self.open:
            self._housekeeping.repeat(HOUSEKEEPING_SECONDS, self._startRound)
        self.open[connection] = self.joining[connection] = None
        if len(self.joining) > MAX_JOINING:
            _mostDispensable(list(self.joining)).refuse(Refusal.UNAVAILABLE, "too many are joining")

    def remove(self, connection: Connection) -> None:
        del self.open[connection]
        self.joining.pop(connection, None)
        if not self.open:
            self._housekeeping.cancel()
            self._nextFew.cancel()
            self._unkept.clear()

    def closeAll(self, text: str) -> None:
        for connection in list(self.open):
            connection.refuse(Refusal.UNAVAILABLE, text)

    def makeRoom(self, newcomer: Connection) -> bool:
        """Free a slot that is held by a stalled join, or by a host that is making many."""
        holders = [each for each in self.joining if each.status is Status.PUBLIC_CLIENT]
        holders = [each for each in holders if each is not newcomer and each.resume.introduced]
        if not holders:
            return False
        victim, hosts = _mostDispensable(holders), Counter(each.host for each in holders)
        stalled = self.reactor.seconds() - victim.heardAt > STALLED_SECONDS
        if not stalled and hosts[victim.host] <= hosts[newcomer.host] + 1:
            return False
        victim.refuse(Refusal.FULL, "the server is full")
        return True

    def _startRound(self) -> None:
        if not self._unkept:
            self._unkept.extend(self.open)
            self._housekeep()

    def _housekeep(self) -> None:
        """A few at a time, so that thousands of connections delay no tick."""
        some = [self._unkept.popleft() for _ in range(min(HOUSEKEPT_AT_ONCE, len(self._unkept)))]
        if self._unkept:
            self._nextFew.start(0, self._housekeep)
        for connection in some:
            try:
                if connection.status:
                    connection.housekeep()
            except Exception:
                connection.crashed()


def _mostDispensable(connections: list[Connection]) -> Connection:
    hosts = Counter(each.host for each in connections)
    return min(connections, key=lambda each: (-hosts[each.host], each.heardAt))
