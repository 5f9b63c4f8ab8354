"""What all the connections of one server or proxy share: the limits that no single one can see."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING

from netgame.protocol.v1 import Refusal, Status
from netgame.util.log import ThrottledLog
from netgame.util.reactor import Reactor
from netgame.util.timer import Timer
from netgame.util.tokenbucket import TokenBucket

if TYPE_CHECKING:
    from netgame.frontend.connection import Connection

HOUSEKEEPING_SECONDS = 0.5
MAX_JOINING = 512
#: A joining client asks for the time every 50 ms, so one that is quiet this long has stalled.
STALLED_SECONDS = 0.5
MAX_REMEMBERED_HOSTS = 4096


class ConnectionTable:
    """Deadlines count sweeps and not seconds, so a stall of this process costs nobody their connection."""

    def __init__(self, reactor: Reactor, now: Callable[[], float]) -> None:
        self.reactor = reactor
        #: The game clock.
        self.now = now
        self.log = ThrottledLog(reactor.seconds)
        self.open: dict[Connection, None] = {}
        self.joining: dict[Connection, None] = {}
        self._guesses: dict[str, TokenBucket] = {}
        self._sweeper = Timer(reactor)

    def add(self, door: Connection) -> None:
        if not self.open:
            self._sweeper.repeat(HOUSEKEEPING_SECONDS, self._housekeep)
        self.open[door] = self.joining[door] = None
        if len(self.joining) > MAX_JOINING:
            self._mostDispensable(list(self.joining)).refuse(Refusal.UNAVAILABLE, "too many are joining")

    def remove(self, door: Connection) -> None:
        del self.open[door]
        self.joining.pop(door, None)
        if not self.open:
            self._sweeper.cancel()

    def makeRoom(self, newcomer: Connection) -> bool:
        """Free a slot that is held by a stalled join, or by a host that is making many."""
        seated = [
            door for door in self.joining if door.status is Status.PUBLIC_CLIENT and door is not newcomer
        ]
        seated = [door for door in seated if door.ledger.introduced]
        if not seated:
            return False
        victim, hosts = self._mostDispensable(seated), Counter(door.host for door in seated)
        stalled = self.reactor.seconds() - victim.heardAt > STALLED_SECONDS
        if not stalled and hosts[victim.host] <= hosts[newcomer.host] + 1:
            return False
        victim.refuse(Refusal.FULL, "the server is full")
        return True

    def guesses(self, host: str) -> TokenBucket:
        """How many wrong passwords a host may still try."""
        allowance = self._guesses.pop(host, None) or TokenBucket(0.5, 10)
        self._guesses[host] = allowance
        if len(self._guesses) > MAX_REMEMBERED_HOSTS:
            del self._guesses[next(iter(self._guesses))]
        return allowance

    def _mostDispensable(self, doors: list[Connection]) -> Connection:
        hosts = Counter(door.host for door in doors)
        return min(doors, key=lambda door: (-hosts[door.host], door.heardAt))

    def _housekeep(self) -> None:
        for door in list(self.open):
            try:
                if door.status:
                    door.housekeep()
            except Exception:
                door.crashed()
