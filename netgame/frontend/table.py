"""What all the connections of one server or proxy share: the limits that no single one can see."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING

from netgame.protocol.v1 import Refusal, Status
from netgame.util.ratelimit import ThrottledLog
from netgame.util.reactor import Reactor, Timer, useSteadyClock
from netgame.util.traffic import Traffic

if TYPE_CHECKING:
    from netgame.frontend.connection import Connection

HOUSEKEEPING_SECONDS = 0.5
MAX_JOINING = 512
#: A joining client asks for the time every 50 ms, so one that is quiet this long has stalled.
STALLED_SECONDS = 0.5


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
        self.open: dict[Connection, None] = {}
        self.joining: dict[Connection, None] = {}
        self._housekeeping = Timer(reactor)

    def add(self, connection: Connection) -> None:
        if not self.open:
            self._housekeeping.repeat(HOUSEKEEPING_SECONDS, self._housekeep)
        self.open[connection] = self.joining[connection] = None
        if len(self.joining) > MAX_JOINING:
            _mostDispensable(list(self.joining)).refuse(Refusal.UNAVAILABLE, "too many are joining")

    def remove(self, connection: Connection) -> None:
        del self.open[connection]
        self.joining.pop(connection, None)
        if not self.open:
            self._housekeeping.cancel()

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

    def _housekeep(self) -> None:
        for connection in list(self.open):
            try:
                if connection.status:
                    connection.housekeep()
            except Exception:
                connection.crashed()


def _mostDispensable(connections: list[Connection]) -> Connection:
    hosts = Counter(each.host for each in connections)
    return min(connections, key=lambda each: (-hosts[each.host], each.heardAt))
