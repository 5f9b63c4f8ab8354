"""One room on its server: its world, and the one count of its seats."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from netgame.game.rooms import ROOM_CLOSED, Room, Rooms
from netgame.lobby import messages as m
from netgame.lobby.refusals import LobbyRefusal, RefusalCode
from netgame.simulation.world import Simulation
from netgame.util.reactor import Reactor
from netgame.util.timer import Timer
from netgame.wire.record import Record

#: A player has this long to reach a reserved seat, or `holdSeconds` if that is longer.
RESERVE_SECONDS = 15.0


class Occupant(Protocol):
    """The session of a player who has taken a seat."""

    def roomClosed(self, reason: str) -> None: ...


@dataclass(eq=False)
class Seat:
    """One player's place in a room, or one watcher's. The HostedRoom owns it."""

    room: "HostedRoom"
    order: m.SeatOrder
    watch: bool
    expiry: Timer
    occupant: Occupant | None = None


class HostedRoom:
    """The authority of one Room. The RoomTable owns it until `closed`, and sets `simulation`."""

    simulation: Simulation

    def __init__(
        self,
        reactor: Reactor,
        code: str,
        spec: m.RoomSpec,
        rules: Rooms,
        options: Record | None,
        send: m.ToLobby,
        closed: Callable[["HostedRoom"], None],
    ) -> None:
        self.room = Room(code, spec.kind, options, spec.size, self)
        self.spec, self.holdSeconds = spec, rules.holdSeconds
        #: By UUID.
        self.seats: dict[str, Seat] = {}
        self.taken = 0
        self.isOpen = True
        self._reactor, self._send, self._closed, self._timer = reactor, send, closed, Timer(reactor)

    def reserve(self, orders: list[m.SeatOrder], watch: bool) -> None:
        """All or none. Raises LobbyRefusal."""
        if not self.isOpen:
            raise LobbyRefusal(RefusalCode.ROOM_CLOSED)
        if any(each.player in self.seats for each in orders):
            raise LobbyRefusal(RefusalCode.ALREADY_THERE)
        self.spec.checkSeats(
            len(self.seats) - self.taken if watch else self.taken, len(orders), watch, self.room.locked
        )
        for order in orders:
            seat = self.seats[order.player] = Seat(self, order, watch, Timer(self._reactor))
            seat.expiry.start(max(RESERVE_SECONDS, self.holdSeconds), self.free, seat)
            self.taken += not watch

    def reserved(self, player: str) -> Seat | None:
        seat = self.seats.get(player)
        return seat if seat and self.isOpen and seat.occupant is None else None

    def take(self, seat: Seat, occupant: Occupant) -> None:
        seat.occupant = occupant
        seat.expiry.cancel()
        self.reportSeat(seat)

    def moveSeat(self, seat: Seat, team: int | None) -> None:
        """So that the lobby deals the next seats by the teams as the game has made them."""
        if seat.order.team is not None and team not in (None, seat.order.team):
            seat.order.team = team
            self.reportSeat(seat)

    def free(self, seat: Seat) -> None:
        del self.seats[seat.order.player]
        seat.expiry.cancel()
        self.taken -= not seat.watch
        self.reportSeat(seat, "free")
        if not self.taken:
            self.close("Every player has left the room.")

    def changed(self) -> None:
        if self.isOpen:
            self._send(m.RoomState(self.room.code, self.spec, self.room.private, self.room.locked))

    def reportSeat(self, seat: Seat, state: m.SeatStatus | None = None) -> None:
        if self.isOpen:
            order, state = seat.order, state or ("taken" if seat.occupant else "reserved")
            self._send(order.stateIn(self.room.code, state, seat.watch))

    def close(self, reason: str = ROOM_CLOSED) -> None:
        """It takes nobody from now on, and empties once the reactor has turned, and so between two ticks."""
        if self.isOpen:
            self.isOpen = False
            self._send(m.RoomClosed(self.room.code))
            self._timer.start(0, self._empty, reason)

    def stop(self) -> None:
        """End the game, and leave its players where they are."""
        self.close()
        self._timer.cancel()
        self.simulation.run("closing", lambda world: type(world.game).closing(world.game, world))
        self.abandon()

    def abandon(self) -> None:
        for seat in self.seats.values():
            seat.expiry.cancel()
        self._timer.cancel()
        self._closed(self)

    def _empty(self, reason: str) -> None:
        self.stop()
        for seat in list(self.seats.values()):
            if seat.occupant:
                seat.occupant.roomClosed(reason)
        for bot in list(self.simulation.roster.values()):
            self.simulation.roster.remove(bot.player, reason)
        self.simulation.stop()
