"""A client's calls for rooms and parties."""

from typing import Protocol

from netgame.client.lobby import LobbyView
from netgame.game.rooms import Party, Room
from netgame.game.schema import Schema
from netgame.game.types import MaybeNone
from netgame.protocol.rooms import Ask, AskLobby
from netgame.protocol.v1 import MAX_CHAT_BYTES
from netgame.util.text import checkText, printable
from netgame.wire.record import Record

MAX_CODE_BYTES = 256
_SEARCHES = Ask.QUICK_MATCH, Ask.CREATE_ROOM, Ask.CREATE_PRIVATE_ROOM, Ask.JOIN_ROOM, Ask.WATCH_ROOM


class _Factory(Protocol):
    """A GameClientFactory."""

    schema: Schema
    lobby: LobbyView


class RoomCalls:
    """The base of a Client and of a GameClientProtocol. A request waits until the client is in the game.

    A kind, code or text that is no str raises TypeError, and a kind or options that the game does not have
    raise ValueError. Any other failure is a RoomRefused.
    """

    factory: _Factory

    @property
    def inMenu(self) -> bool:
        return self.factory.lobby.inMenu

    @property
    def room(self) -> Room | MaybeNone:
        return self.factory.lobby.room

    @property
    def party(self) -> Party | MaybeNone:
        return self.factory.lobby.party

    @property
    def searching(self) -> bool:
        return self.factory.lobby.isSearching or self.factory.lobby.isAsking

    def quickMatch(self, kind: str, options: Record | None = None) -> None:
        """Take a free seat in a listed room, or wait for others who have chosen the same options."""
        checkText(kind, "quickMatch", "kind")
        self.__ask(Ask.QUICK_MATCH, kind, self.factory.schema.rooms.encode(kind, options))

    def createRoom(self, kind: str, options: Record | None = None, *, private: bool = False) -> None:
        checkText(kind, "createRoom", "kind")
        ask = Ask.CREATE_PRIVATE_ROOM if private else Ask.CREATE_ROOM
        self.__ask(ask, kind, self.factory.schema.rooms.encode(kind, options))

    def joinRoom(self, code: str, *, watch: bool = False) -> None:
        """`code` may be as a player typed it."""
        checkText(code, "joinRoom", "code")
        self.__ask(Ask.WATCH_ROOM if watch else Ask.JOIN_ROOM, printable(code, MAX_CODE_BYTES))

    def listRooms(self, kind: str) -> None:
        checkText(kind, "listRooms", "kind")
        self.factory.schema.rooms.named(kind)
        self.__ask(Ask.LIST_ROOMS, kind)

    def cancelSearch(self) -> None:
        """For the whole party. It may come too late, and then RoomEntered follows."""
        self.__ask(Ask.CANCEL)

    def leaveRoom(self) -> None:
        self.__ask(Ask.LEAVE_ROOM)

    def createParty(self) -> None:
        self.__ask(Ask.CREATE_PARTY)

    def joinParty(self, code: str) -> None:
        checkText(code, "joinParty", "code")
        self.__ask(Ask.JOIN_PARTY, printable(code, MAX_CODE_BYTES))

    def leaveParty(self) -> None:
        self.__ask(Ask.LEAVE_PARTY)

    def sayToParty(self, text: str) -> None:
        checkText(text, "sayToParty", "text")
        if text := printable(text, MAX_CHAT_BYTES):
            self.__ask(Ask.SAY, text)

    def __ask(self, ask: Ask, subject: str = "", options: bytes = b"") -> None:
        lobby = self.factory.lobby
        (lobby.ask if ask in _SEARCHES else lobby.send)(AskLobby(ask, subject, options).pack())
