"""A session's ways between a server's worlds, and its seat in a room while its line is down."""

from abc import ABC, abstractmethod
from functools import partial
from typing import NamedTuple

from msgspec import json

from netgame.frontend.connection import Connection
from netgame.game.player import Player, nameOf
from netgame.game.protocol import GameServerProtocol
from netgame.game.records import Message
from netgame.lobby import messages as m
from netgame.lobby.codes import MENU
from netgame.lobby.refusals import RefusalCode
from netgame.protocol import rooms, v3
from netgame.protocol.identity import Identity
from netgame.protocol.rooms import Ask
from netgame.protocol.v1 import Refusal
from netgame.server.rooms.agent import MAX_REASON_BYTES, LobbyAgent
from netgame.server.rooms.room import Seat
from netgame.server.rooms.table import RoomTable
from netgame.server.services.channels import Subscriptions
from netgame.server.session import DETACHED, HELD, JOINING, KICKED, PLAYING, PlayerSession
from netgame.simulation.menu import Menu
from netgame.simulation.playerhooks import GAME_ERROR
from netgame.simulation.viewer import Viewer
from netgame.simulation.world import Simulation
from netgame.util.gamejson import JsonObject
from netgame.util.location import Location
from netgame.util.payload import SaveData
from netgame.util.text import printable
from netgame.util.timer import Timer

#: A line that is still open gets this long to recover, however short `holdSeconds` is.
LEAST_SILENCE_SECONDS = 10.0
LEFT = "You have left the room."
TOO_SILENT = "Your connection was silent for too long."
NO_ROOMS = "This game has no rooms or parties."
NO_MENU = "This client cannot show the menu."


class Names(NamedTuple):
    """What a player is called in their next world."""

    #: Before the changes that `joined` makes to it, which the next world will make again.
    given: str
    #: The name to go back to if it makes none.
    shown: str


class RoomSession(PlayerSession, ABC):
    """The base of a lone server's session and a shard's. Its connection owns it, and then any held seat.

    Within the server it moves by saving, detaching and loading that save. A subclass knows the other ways.
    """

    def __init__(self, connection: Connection, protocol: GameServerProtocol, table: RoomTable) -> None:
        super().__init__(connection, protocol)
        self.seat: Seat | None = None
        self.agent: LobbyAgent | None = None
        self._table, self._move, self._hold = table, Timer(self._reactor), Timer(self._reactor)
        self.channels = Subscriptions(table.services.channels, self)
        self._menu: Menu | None = None
        #: Whom the game has sent away, whether to the menu, and to which place; until they go.
        self._sent: tuple[Player, bool | None, Location | None] | None = None
        self._silentSince = 0.0
        #: Whether the client may still be sending messages that are meant for the world that it has left.
        self._isBehind = False

    # For a subclass

    @abstractmethod
    def _saveNow(self) -> bool: ...

    @abstractmethod
    def _lastSave(self) -> SaveData: ...

    @abstractmethod
    def _goToWorld(self, to: Location | None) -> None:
        """From the menu, or from no world. None is the saved place."""

    def _mayTransfer(self) -> bool:
        return False

    def _transferToRoom(self, code: str, kind: str) -> None:
        """To one on another server."""

    def _placesOf(self, data: JsonObject, saved: Location | None) -> tuple[Location | None, ...]:
        """As for SavedPlayer."""
        return (saved,)

    def _loaded(self, code: str | None) -> None:
        """The player is about to be attached to that room, to MENU, or with None to the server's world."""

    # Coming in

    def loadInto(
        self,
        code: str | None,
        who: Identity,
        names: Names,
        data: JsonObject,
        places: tuple[Location | None, ...],
        told: m.Standing | None = None,
    ) -> bool:
        """`load`, for the server's world, MENU, or a room in which the player has a seat reserved."""
        table, resume = self._table, self.connection.resume
        seat = table.reserved(code, who.uuid) if code else None
        try:
            simulation = seat.room.simulation if seat else self._openMenu() if code else table.world
        except Exception:
            self._log.failure("Error while making the game for a menu")
            self.disconnect(GAME_ERROR)
            return False
        if not self.load(simulation, who._replace(name=names.given), data, *places):
            self._closeMenu()
            return False
        self._who, self._names, self.seat, player = who, names, seat, self._player
        self._isBehind |= code == MENU and resume.entered and not resume.flags & v3.IN_MENU
        resume.flags = (
            v3.IN_MENU | v3.FROM_MENU if code == MENU else resume.flags & v3.FROM_MENU if seat else 0
        )
        if table.schema.rooms and resume.build and not self.agent:
            self.agent = LobbyAgent(table, self, who.uuid, told)
            self.agent.announce()
        if self.agent and (party := self.agent.party()):
            player.party = party
        if seat and self.agent:
            player.isWatcher = seat.watch
            if seat.order.team is not None and seat.order.team < len(teams := simulation.game.teams):
                self.simulated.saved.team = teams[seat.order.team]
            seat.room.take(seat, self)
            self.agent.endSearch()
        self._loaded(code)
        return True

    def names(self) -> Names:
        (given, joinedAs), name = self._names, nameOf(self._player)
        return Names(given if self._player.name == joinedAs else name, name)

    @property
    def isPlaying(self) -> bool:
        return self.state is PLAYING

    @property
    def isHeld(self) -> bool:
        return self.state is HELD

    def readyIn(self) -> tuple[Simulation, Player] | None:
        isReady = self.state in (PLAYING, HELD) and self.isInWorld and self._player.present
        return (self._simulation, self._player) if isReady and self.simulated.hooks.takesMail else None

    def published(self, message: Message) -> None:
        if self.isInWorld:
            self._player.send(message)

    @property
    def mustWait(self) -> bool:
        """Whether a move is to wait a moment, for a shared block."""
        return self.simulated.transferDelay.mustWait(self._reactor.seconds())

    # Moving

    def goToRoom(self, code: str, kind: str, quits: bool) -> None:
        table = self._table
        isHere = code in table.byCode
        if self.mustWait or not (table.reserved(code, self._who.uuid) if isHere else self._mayTransfer()):
            return
        if self.seat:
            self.stepOut(LEFT, quits)
        elif isHere and not self._saveNow():
            return
        if isHere:
            self._moveHere(code)
        elif self.connection.status:
            self._transferToRoom(code, kind)

    def leaveRoom(self, reason: str, quits: bool = False) -> None:
        if self.seat:
            self.stepOut(reason, quits)
            self._goBack()

    def stepOut(self, reason: str, quits: bool = False) -> None:
        """Out of a room, and into no world."""
        if quits:
            self.quit()
        if self.isInWorld and self.state is not HELD:
            self._replicator.leftRoom(printable(reason, MAX_REASON_BYTES))
        self.detach(reason)

    def roomClosed(self, reason: str) -> None:
        self._leaveAsSent(reason)
        self.leaveRoom(reason)

    def leaveSoon(self, toMenu: bool | None, reason: str, to: Location | None = None) -> None:
        self._sent = self._player, toMenu, to
        self._move.start(0, self._leaveAsSent, reason)

    def goSoon(self, location: Location) -> None:
        self.leaveSoon(False, LEFT, location)

    def openRoom(self, spec: m.RoomSpec, players: list[str], isLast: bool) -> bool:
        if self.agent:
            return self.isPlaying and self.agent.openRoom(spec, players, isLast)
        self._player.tell("This client cannot enter a room.")
        return False

    def tellParty(self, text: str) -> None:
        if self.agent:
            self.agent.say(text)

    # A line that has dropped

    def hold(self, refusal: Refusal, reason: str) -> bool:
        """End the connection and keep the player, if they have a seat to keep."""
        seat = self.seat
        if self.state is HELD:
            return True
        if not (seat and seat.room.holdSeconds and not seat.watch and self._player in self._roster.entered):
            return False
        if self._table.isStopping or not self._become(HELD):
            return False
        self.simulated.viewer = Viewer()
        self.connection.routeMoves()
        if self.connection.status:
            self.connection.refuse(refusal, reason)
        self._setSilent(True)
        self._startHold(leastSeconds=0.0)
        return True

    def takeOver(self, held: "RoomSession") -> None:
        """Go on with the player of a held session. The game hears of it once the client has entered."""
        assert held.seat and held.agent
        self.seat, self.agent, resume = held.seat, held.agent, self.connection.resume
        self.channels, held.channels = held.channels, self.channels
        self.channels.passTo(self)
        self._who, self._names, self._silentSince = held.handOver()
        self.seat.occupant = self.agent.session = self
        resume.flags = held.connection.resume.flags
        self._use(self.seat.room.simulation, held.simulated)
        self._loaded(self.seat.room.room.code)
        self._startHold()
        self.agent.clientChanged()
        self.attach()

    def handOver(self) -> tuple[Identity, Names, float]:
        self.seat = self.agent = None
        self._become(DETACHED)
        super().closed("logged in again")
        self._hold.cancel()
        self._move.cancel()
        return self._who, self._names, self._silentSince

    # PlayerSession

    def detach(self, reason: str) -> None:
        super().detach(reason)
        self._hold.cancel()
        self._closeMenu()
        seat, self.seat = self.seat, None
        if seat:
            seat.room.free(seat)

    def closed(self, reason: str) -> None:
        if not self.hold(Refusal.UNAVAILABLE, reason):
            self.end(reason)

    def quit(self) -> None:
        """Tell the game, unless it has been told, that the player is leaving of their own accord."""
        if self.isInWorld and not self._table.isStopping:
            self.simulated.hooks.quitting()

    def end(self, reason: str) -> None:
        """The player goes from this server, with their last save."""
        if self.connection.endsByPlayer or self.state is KICKED:
            self.quit()
        super().closed(reason)
        self._leaveServices()

    def disconnect(self, reason: str) -> None:
        self.kicked()
        if self.agent:
            self.agent.cancelSearch(
                RefusalCode.PARTY_CHANGED if self.agent.party() else RefusalCode.CANCELLED
            )
        if self.connection.status:
            super().disconnect(reason)
        else:
            self.end(reason)

    def reliableReceived(self, packet: bytes) -> None:
        if packet[0] != rooms.AskLobby.TYPE or not self.connection.resume.build:
            super().reliableReceived(packet)
        elif (request := rooms.AskLobby.unpack(packet)).ask is Ask.IN_MENU:
            self._isBehind = False
        elif self._takesPackets(PLAYING):
            self._asked(request)

    def housekeep(self) -> None:
        super().housekeep()
        if self.seat:
            self.seat.room.moveSeat(self.seat, self._player.team)
        if self.agent:
            self.agent.catchUp()

    def _enter(self) -> None:
        if self.state is not JOINING:
            return
        isBack, player = self._player in self._roster.entered, self._player
        super()._enter()
        if not isBack:
            if player.name == self._names.given:
                player.name = self._names.shown
            self._names = Names(self._names.given, player.name)

    def _setSilent(self, isSilent: bool) -> None:
        if isSilent and not self._player.isSilent:
            self._silentSince = self._reactor.seconds()
            self._startHold()
        elif not isSilent:
            self._hold.cancel()
        super()._setSilent(isSilent)

    def _messageReceived(self, packet: bytes, reliable: bool) -> None:
        if self._isBehind:
            self.connection.table.traffic.dropped["unhandled"] += 1
        else:
            super()._messageReceived(packet, reliable)

    def _asked(self, request: rooms.AskLobby) -> None:
        if request.ask is Ask.LEAVE_ROOM:
            self.leaveRoom(LEFT, quits=True)
        elif not self.agent:
            refusal = rooms.LobbyState(refusal=RefusalCode.UNAVAILABLE.value, reason=NO_ROOMS)
            self.connection.channel.sendReliable(refusal.pack())
        elif request.ask is Ask.SAY:
            self._chatReceived(self.protocol.partyChatReceived, request.subject)
        else:
            self.agent.asked(request)

    def _leaveServices(self) -> None:
        self._move.cancel()
        self.channels.close()
        agent, self.agent = self.agent, None
        if agent:
            agent.close()

    def _openMenu(self) -> Menu:
        self._menu = self._table.openMenu()
        return self._menu

    def _closeMenu(self) -> None:
        menu, self._menu = self._menu, None
        if menu:
            self._table.closeMenu(menu)

    def _leaveAsSent(self, reason: str) -> None:
        if self._sent is None:
            return
        (player, toMenu, to), self._sent = self._sent, None
        if player is not self._player or self.state not in (PLAYING, JOINING, HELD):
            return
        if toMenu is None or self.state is HELD:
            self.leaveRoom(reason)
        elif toMenu and not self.connection.resume.build:
            self._player.tell(NO_MENU)
        elif self.seat or toMenu != bool(self._menu):
            if self.seat:
                self.stepOut(reason)
            elif not self._saveNow():
                return
            if toMenu:
                self._moveHere(MENU)
            elif self.connection.status:
                self._goToWorld(to)

    def _goBack(self) -> None:
        if not self.connection.status:
            self.end("the seat is no longer held")
        elif self.connection.resume.flags & v3.FROM_MENU:
            self._moveHere(MENU)
        else:
            self._goToWorld(None)

    def _moveHere(self, code: str | None, to: Location | None = None) -> None:
        names = self.names()
        self.detach("moved")
        if code not in (None, MENU) and not self._table.reserved(code, self._who.uuid):
            self._goBack()  # A hook on the way out has closed it.
        elif self.connection.status:
            save = self._lastSave()
            data = json.decode(save.data)
            if self.loadInto(code, self._who, names, data, (to,) if to else self._placesOf(data, save.loc)):
                self.attach()

    def _startHold(self, leastSeconds: float = LEAST_SILENCE_SECONDS) -> None:
        if self.seat and not self.seat.watch:
            left = self._silentSince + self.seat.room.holdSeconds - self._reactor.seconds()
            self._hold.start(max(left, leastSeconds), partial(self.leaveRoom, TOO_SILENT, quits=True))
