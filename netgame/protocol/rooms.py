"""The packets with which a version-3 client asks for rooms and parties, and is answered."""

from enum import Enum

from netgame.protocol.packet import Reliable, text
from netgame.wire.record import Record, u16


class Ask(Enum):
    """What an AskLobby is for."""

    QUICK_MATCH = 0
    CREATE_ROOM = 1
    CREATE_PRIVATE_ROOM = 2
    JOIN_ROOM = 3
    WATCH_ROOM = 4
    LIST_ROOMS = 5
    CANCEL = 6
    LEAVE_ROOM = 7
    CREATE_PARTY = 8
    JOIN_PARTY = 9
    LEAVE_PARTY = 10
    SAY = 11
    #: The client knows that it has left a room or is in the menu, so its later messages are meant for that.
    IN_MENU = 12


class AskLobby(Reliable, type=68):
    """`subject` is a kind, a code or a line of chat."""

    ask: Ask
    subject: str = ""
    options: bytes = b""


class MemberEntry(Record):
    name: str
    isOnline: bool
    isMe: bool


class LobbyState(Reliable, type=80):
    """Sent when any of it has changed. Empty text is none. The first member is the leader."""

    party: str = ""
    members: list[MemberEntry] = []
    isSearching: bool = False
    refusal: str = ""
    reason: str = ""


class ListEntry(Record):
    code: str
    options: bytes
    size: u16
    taken: u16
    watchers: u16
    locked: bool


class RoomsListed(Reliable, type=81):
    kind: str
    rooms: list[ListEntry]


class PartySaid(Reliable, type=82):
    speaker: str
    text: text
