"""What a client knows of its room, its party and its search."""

from collections import deque
from contextlib import suppress

from netgame.client.connection import OutgoingConnection
from netgame.client.state import ClientState
from netgame.game import events
from netgame.game.rooms import Party, PartyMember, Room, RoomInfo
from netgame.game.schema import Schema
from netgame.lobby.refusals import RefusalCode
from netgame.protocol import rooms, v1, v3
from netgame.protocol.packet import MAX_PACKET_BYTES
from netgame.util.text import printable
from netgame.wire.record import Malformed

ANSWER_SECONDS = 15.0
SERVER_LOST = "The room's server was lost. You continue from your last save."
SEAT_LOST = "The connection was lost, and your seat is no longer held."


class LobbyView:
    """Emits the events for them. It outlasts each connection, and the factory owns it.

    `held` has the packets that wait for the client to be in the game.
    """

    def __init__(self, schema: Schema, held: deque[bytes]) -> None:
        self.room: Room | None = None
        self.party: Party | None = None
        self.isSearching = self.inMenu = False
        #: From a request for a room until its answer.
        self.isAsking = False
        self._hasEntered = False
        self._kinds, self._hasMenu, self._held = schema.rooms, schema.game.menu, held
        self._connection: OutgoingConnection | None = None

    def start(self, connection: OutgoingConnection) -> None:
        self._connection, self._deadline = connection, connection.newTimer()
        if self.isAsking:
            self._deadline.start(ANSWER_SECONDS, self._giveUp)
        connection.when(ClientState.CLOSED, self._stop)
        connection.handle(rooms.LobbyState, self._stateReceived)
        connection.handle(rooms.RoomsListed, self._listed)
        connection.handle(
            rooms.PartySaid, lambda said: self._emit(events.PartyChat(_name(said.speaker), _text(said.text)))
        )

    def send(self, packet: bytes) -> None:
        if self._connection:
            self._connection.sendInGame(packet)
        else:
            self._held.append(packet)

    def ask(self, packet: bytes) -> None:
        """`send` a request for a room, which may be lost with a server or a connection."""
        self.send(packet)
        self.isAsking = not self.isSearching
        if self._connection:
            self._deadline.start(ANSWER_SECONDS, self._giveUp)

    def enter(self, kind: str, head: v3.RoomHead | None, isMenu: bool) -> Room | None:
        """Called as a visit begins. Returns its room."""
        isInGame, self.inMenu = bool(self._connection and self._connection.state.inGame), isMenu
        if isMenu and not self.room:
            self._confirmLeaving()
        if self.room and self.room.code != (head and head.code):
            self.left(SERVER_LOST if isInGame else SEAT_LOST)
            for packet in [each for each in self._held if each[0] == v3.Envelope.TYPE]:
                self._held.remove(packet)  # It was meant for that room.
        if head:
            self.isSearching &= self.room is not None
            self.isAsking &= self.room is not None or self._holdsRequest()
            self.room = Room(_name(head.code), kind, self._kinds.decode(kind, head.options), head.size)
        return self.room

    def arrived(self) -> None:
        """Called once the visit's level is there."""
        if self.room:
            self._hasEntered = True
            self._emit(events.RoomEntered(self.room.code))

    def left(self, reason: str) -> None:
        room, hadEntered = self.room, self._hasEntered
        self.room, self._hasEntered = None, False
        self._confirmLeaving()
        if room and hadEntered:
            self._emit(events.RoomLeft(room.code, reason))
        elif room:
            self._emit(events.RoomRefused(RefusalCode.ROOM_CLOSED, reason))

    def stopSearching(self) -> None:
        """Called when no other connection will follow."""
        self.isSearching = self.isAsking = False

    def _confirmLeaving(self) -> None:
        """Before the game hears of it, so that what it then sends is not dropped."""
        if self._hasMenu and self._connection and self._connection.state.inGame:
            self._connection.send(rooms.AskLobby(rooms.Ask.IN_MENU))

    def _emit(self, event: object) -> None:
        if self._connection:
            self._connection.emit(event)

    def _holdsRequest(self) -> bool:
        return any(each[0] == rooms.AskLobby.TYPE for each in self._held)

    def _giveUp(self) -> None:
        if self.isAsking and self._holdsRequest():
            self._deadline.start(ANSWER_SECONDS, self._giveUp)
        elif self.isAsking:
            self.isAsking = False
            self._emit(events.RoomRefused(RefusalCode.INTERRUPTED, RefusalCode.INTERRUPTED.text))

    def _stop(self) -> None:
        self._connection, self.inMenu = None, False

    def _stateReceived(self, state: rooms.LobbyState) -> None:
        listed = tuple(
            PartyMember(_name(each.name), index == 0, each.isOnline, each.isMe)
            for index, each in enumerate(state.members)
        )
        party = Party(_name(state.party), listed) if state.party else None
        before, self.party = self.party, party
        wasSearching, self.isSearching = self.isSearching, state.isSearching
        self.isAsking &= not (state.isSearching or state.refusal)
        if party != before:
            self._emit(events.PartyChanged(party and party.code, listed))
        if state.refusal:
            code = RefusalCode.__members__.get(state.refusal, RefusalCode.UNAVAILABLE)
            self._emit(events.RoomRefused(code, _text(state.reason)))
        elif wasSearching and not state.isSearching:
            self._emit(events.RoomRefused(RefusalCode.INTERRUPTED, RefusalCode.INTERRUPTED.text))
        if state.isSearching and not wasSearching:
            self._emit(events.Searching())

    def _listed(self, listed: rooms.RoomsListed) -> None:
        found, kind = [], listed.kind
        for each in listed.rooms:
            with suppress(Malformed):  # It runs a release with other options.
                code, options = _name(each.code), self._kinds.decode(kind, each.options)
                found.append(RoomInfo(code, kind, options, each.size, each.taken, each.watchers, each.locked))
        self._emit(events.RoomList(found))


def _name(text: str) -> str:
    return printable(text, v1.MAX_NAME_BYTES)


def _text(text: str) -> str:
    return printable(text, MAX_PACKET_BYTES)
