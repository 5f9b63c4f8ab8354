"""All of one server's worlds: its own, its rooms and its players' menus."""

from collections.abc import Iterator
from random import Random
from typing import Protocol, TypeVar

from netgame.game.level import LevelFile
from netgame.game.records import Message
from netgame.game.rooms import Room
from netgame.lobby import messages as m
from netgame.lobby.codes import MENU
from netgame.lobby.refusals import LobbyRefusal, RefusalCode
from netgame.protocol.build import GameBuild
from netgame.server.rooms.host import ServerHost, VisitHost
from netgame.server.rooms.room import HostedRoom, Seat
from netgame.simulation.menu import Menu
from netgame.simulation.world import Simulation
from netgame.undo.transaction import Transaction, afterHook
from netgame.wire.record import Malformed

S = TypeVar("S", bound=Simulation)

DRAINED = "The room's server is closing."
SAVE_REFUSED = "The room has closed, because a save in it was refused."


class LobbyLink(Protocol):
    """A server's way to the lobby."""

    @property
    def online(self) -> bool: ...

    def toLobby(self, message: m.Body) -> None:
        """It is lost if the link is."""


class Agent(Protocol):
    """One player's LobbyAgent."""

    def received(self, message: m.AboutPlayer) -> None: ...
    def announce(self) -> None: ...


class RoomTable:
    """Opens and closes rooms as the lobby asks, and routes its other messages. The server's factory owns it.

    `world` is the server's own. Raises SetupError for a room's level.
    """

    def __init__(self, world: Simulation, host: ServerHost, link: LobbyLink) -> None:
        self.world, self.link, self.schema = world, link, world.schema
        self.services = host.services
        self.byCode: dict[str, HostedRoom] = {}
        self.menus: dict[Menu, None] = {}
        #: By UUID.
        self.agents: dict[str, Agent] = {}
        self.isStopping, self._closedTotals = False, (0, 0.0)
        #: Seeds the dice of each room and menu. A test seeds it.
        self.random = Random()
        self._host, self._levels = host, self.schema.rooms.loadLevels()

    def simulations(self) -> Iterator[Simulation]:
        yield self.world
        yield from [each.simulation for each in self.byCode.values()]
        yield from list(self.menus)

    def load(self) -> float:
        return self.world.loop.load + sum(each.simulation.loop.load for each in self.byCode.values())

    def tickTotals(self) -> tuple[int, float]:
        """How many ticks all of its worlds have had, and the seconds that those took."""
        loops = [self.world.loop, *(each.simulation.loop for each in self.byCode.values())]
        ticks, seconds = self._closedTotals
        return ticks + sum(each.ticks for each in loops), seconds + sum(each.busySeconds for each in loops)

    def reserved(self, code: str, player: str) -> Seat | None:
        return room.reserved(player) if (room := self.byCode.get(code)) else None

    def objectionTo(self, client: str) -> str | None:
        """Why a client that describes itself so cannot play here. An original one describes nothing."""
        return self.schema.build.objectionTo(GameBuild.fromText(client)) if client else None

    def sendToAll(self, message: Message) -> None:
        for each in self.simulations():
            if each.world.players:
                each.roster.announcer.send(message, list(each.world.players.values()))

    def openMenu(self) -> Menu:
        menu = self._newSimulation(Menu, VisitHost(self._host), MENU, LevelFile(), None)
        menu.start({})
        self.menus[menu] = None
        return menu

    def closeMenu(self, menu: Menu) -> None:
        del self.menus[menu]
        menu.stop()

    def linkMade(self) -> None:
        """Tell the lobby, which may be a new one, all that this server has."""
        for room in self.byCode.values():
            self._report(room, list(room.seats.values()))
        for agent in list(self.agents.values()):
            agent.announce()
        if self.schema.rooms:
            self.link.toLobby(m.RoomsSynced())

    def received(self, message: m.Body) -> None:
        match message:
            case m.ReserveSeats():
                self._reserve(message)
            case m.FreeSeat() if seat := self.reserved(message.code, message.player):
                if seat.order.search == message.search:
                    seat.room.free(seat)
            case m.CloseRooms():
                for room in list(self.byCode.values()):
                    room.close(DRAINED)
            case m.AboutPlayer() if agent := self.agents.get(message.player):
                agent.received(message)

    def stop(self) -> None:
        self.isStopping = True
        afterHook(self.services.stop)
        for each in self.simulations():
            each.stop()

    def endRooms(self) -> None:
        """Call it after `stop`, when no hook is running."""
        for room in list(self.byCode.values()):
            room.stop()

    def _reserve(self, request: m.ReserveSeats) -> None:
        room, orders = self.byCode.get(request.code), request.seats
        try:
            if self.isStopping:
                raise LobbyRefusal(RefusalCode.DRAINING)
            builds = {each.client for each in orders}
            if objection := next(filter(None, map(self.objectionTo, builds)), None):
                raise LobbyRefusal(RefusalCode.OUTDATED, f"You cannot play in that room: {objection}.")
            if room:
                room.reserve(orders, request.watch)
            elif request.spec:
                room = self._open(request, request.spec)
            else:
                raise LobbyRefusal(RefusalCode.ROOM_CLOSED)
        except LobbyRefusal as error:
            for search in dict.fromkeys(each.search for each in orders):
                players = [each.player for each in orders if each.search == search]
                self.link.toLobby(m.SeatsRefused(request.code, players, search, m.Refusal.of(error)))
            if request.code not in self.byCode:
                self.link.toLobby(m.RoomClosed(request.code))
        else:
            self._report(room, [room.seats[each.player] for each in orders])

    def _open(self, request: m.ReserveSeats, spec: m.RoomSpec) -> HostedRoom:
        kinds, world = self.schema.rooms, self.world
        if spec.kind not in kinds:
            raise LobbyRefusal(RefusalCode.UNKNOWN_KIND)
        try:
            options = kinds.optionsOf(spec)
        except Malformed:
            raise LobbyRefusal(RefusalCode.OUTDATED) from None
        rules, send = kinds[spec.kind], self.link.toLobby
        room = HostedRoom(world.reactor, request.code, spec, rules, options, send, self._closed)
        room.room.private = request.private
        room.reserve(request.seats, False)
        host = VisitHost(self._host, self._host.savesOfRoom(lambda: room.close(SAVE_REFUSED)))
        try:
            with Transaction():
                # Read again, so that a game which changes its level changes one room's.
                file = self._levels[spec.kind]
                level = LevelFile.parse(self.schema.game, file.name, file.data) if file.digest else file
                room.simulation = self._newSimulation(Simulation, host, spec.kind, level, room.room)
                self.byCode[request.code] = room
                room.simulation.start({})
        except Exception:
            world.log.failure("Error while opening a room of the kind {kind}", kind=spec.kind)
            room.abandon()
            raise LobbyRefusal(RefusalCode.ROOM_FAILED) from None
        return room

    def _newSimulation(
        self, kind: type[S], host: VisitHost, name: str, level: LevelFile, room: Room | None
    ) -> S:
        own = self.world
        made = kind(own.reactor, own.now, own.log, host, self.schema, name, level, room, threads=own.threads)
        made.unknownFields = own.unknownFields
        made.world.random.seed(self.random.random())
        return made

    def _report(self, room: HostedRoom, seats: list[Seat]) -> None:
        room.changed()
        for seat in seats:
            room.reportSeat(seat)

    def _closed(self, room: HostedRoom) -> None:
        if self.byCode.pop(room.room.code, None):
            (ticks, seconds), loop = self._closedTotals, room.simulation.loop
            self._closedTotals = ticks + loop.ticks, seconds + loop.busySeconds
