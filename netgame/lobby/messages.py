"""What a lobby and the game servers tell each other. In a cluster each goes as the body of a `lobby` line."""

from collections.abc import Callable
from typing import Annotated, Literal, Self, TypeAlias

from msgspec import Meta

from netgame.lobby.refusals import MAX_PARTY_SIZE, LobbyRefusal, RefusalCode
from netgame.util.jsonstruct import FrozenPart, MessagePart, snakeCase

MAX_ROOM_SIZE = 1000
MAX_OPTIONS_BYTES = 256

Word: TypeAlias = Annotated[str, Meta(max_length=128)]
Sentence: TypeAlias = Annotated[str, Meta(max_length=1024)]
Count: TypeAlias = Annotated[int, Meta(ge=0, le=MAX_ROOM_SIZE)]
How: TypeAlias = Literal["quick", "create", "join", "open"]
SeatStatus: TypeAlias = Literal["reserved", "taken", "free"]


class RoomSpec(FrozenPart, frozen=True):
    """What a room is to be. Only searches with equal ones are matched."""

    kind: Word
    #: In the game's own encoding, as hex.
    options: Annotated[str, Meta(max_length=2 * MAX_OPTIONS_BYTES)]
    size: Count
    least: Count
    spectators: Count
    waitSeconds: float
    #: The same on servers that take the same clients.
    release: Word
    #: Among how many teams the seats are dealt, if they are.
    teams: Count = 0

    def checkSeats(self, taken: int, wanted: int, watch: bool, locked: bool) -> None:
        """Raises LobbyRefusal unless that many more may enter. With `watch`, both numbers are of watchers."""
        if watch and taken + wanted > self.spectators:
            detail = f"That room takes no more spectators: the limit is {self.spectators}."
            raise LobbyRefusal(RefusalCode.TOO_MANY_WATCHERS, detail)
        if not watch and locked:
            raise LobbyRefusal(RefusalCode.ROOM_LOCKED)
        if not watch and taken + wanted > self.size:
            raise LobbyRefusal(
                RefusalCode.ROOM_FULL, f"That room has {taken} of its {self.size} seats taken."
            )


class Refusal(FrozenPart, frozen=True):
    """`detail` is a sentence in place of the code's own."""

    code: RefusalCode
    detail: Sentence = ""

    @classmethod
    def of(cls, error: LobbyRefusal) -> Self:
        return cls(error.code, error.detail)


class MemberState(FrozenPart, frozen=True):
    """One player of a party."""

    player: Word
    name: Word
    online: bool


class PartyState(FrozenPart, frozen=True):
    """The first member is the leader. `revision` rises with each change."""

    code: Word
    revision: int
    members: Annotated[tuple[MemberState, ...], Meta(max_length=MAX_PARTY_SIZE)]


class LobbyMessage(MessagePart, tag=snakeCase):
    """The base of them all."""


class AboutPlayer(LobbyMessage):
    """To or from the server that holds this player."""

    player: Word


# From a player's server


class FindRoom(AboutPlayer):
    """Starts a search. Repeating it is harmless."""

    id: Word
    how: How
    #: On the game clock.
    since: float
    spec: RoomSpec | None = None
    code: Word = ""
    watch: bool = False
    private: bool = False
    #: Those whom the game sends.
    others: Annotated[list[Word], Meta(max_length=MAX_ROOM_SIZE)] = []
    #: Stands for the player's address.
    origin: Word = ""

    def isLike(self, other: "FindRoom") -> bool:
        return all(
            getattr(self, each) == getattr(other, each)
            for each in ("how", "spec", "code", "watch", "private")
        )


class CancelSearch(AboutPlayer):
    id: Word
    #: What the others of the search are told.
    why: RefusalCode = RefusalCode.CANCELLED


class PlayerChecked(AboutPlayer):
    id: Word
    rating: float = 0.0
    client: str = ""
    refusal: Refusal | None = None


class ListRooms(AboutPlayer):
    kind: Word


class CreateParty(AboutPlayer): ...


class JoinParty(AboutPlayer):
    code: Word
    origin: Word


class LeaveParty(AboutPlayer): ...


class PartyLine(AboutPlayer):
    """From the speaker's server, and then to each member's."""

    speaker: Word
    text: Sentence


class Standing(AboutPlayer):
    """To a player's server: all that the lobby holds of them."""

    party: PartyState | None = None
    search: FindRoom | None = None
    #: The room in which the search has reserved them a seat, and its kind.
    room: Word = ""
    kind: Word = ""
    #: The id of their own latest FindRoom.
    asked: Word = ""
    #: Of a request, or of the search that has just ended.
    refusal: Refusal | None = None


class PlayerHere(AboutPlayer):
    """The player has arrived, or the link is new. A new lobby starts from what the last one told."""

    name: Word
    told: Standing | None = None


# To a player's server


class CheckPlayer(AboutPlayer):
    """Asks for the game's veto, and its rating."""

    id: Word
    how: How
    spec: RoomSpec
    code: Word = ""
    watch: bool = False


class RoomEntry(MessagePart):
    """One room of a list."""

    code: str
    options: str
    size: int
    taken: int
    watchers: int
    locked: bool


class RoomListing(AboutPlayer):
    kind: Word
    rooms: list[RoomEntry]


# To a room's server


class SeatOrder(MessagePart):
    """One player for whom a seat is wanted."""

    player: str
    search: str
    rating: float
    client: str
    team: Count | None = None

    def stateIn(self, code: str, state: SeatStatus, watch: bool) -> "SeatState":
        return SeatState(code, self.player, self.search, state, watch, self.rating, self.team)


class ReserveSeats(LobbyMessage):
    """All or none. With `spec`, the room is opened first."""

    code: str
    seats: list[SeatOrder]
    watch: bool = False
    spec: RoomSpec | None = None
    private: bool = False


class FreeSeat(LobbyMessage):
    """Only while the seat is merely reserved, and by this search."""

    code: str
    player: str
    search: str


class CloseRooms(LobbyMessage): ...


# From a room's server


class AboutRoom(LobbyMessage):
    """From the server that hosts this room."""

    code: Word


class RoomState(AboutRoom):
    spec: RoomSpec
    private: bool = False
    locked: bool = False


class SeatState(AboutRoom):
    player: Word
    search: Word
    state: SeatStatus
    watch: bool = False
    rating: float = 0.0
    team: Count | None = None


class SeatsRefused(AboutRoom):
    players: list[Word]
    search: Word
    refusal: Refusal


class RoomClosed(AboutRoom): ...


class RoomsSynced(LobbyMessage):
    """On a new link, every room, seat and player has now been reported."""


Body: TypeAlias = (
    FindRoom | CancelSearch | PlayerChecked | ListRooms | CreateParty | JoinParty | LeaveParty | PartyLine
    | Standing | PlayerHere | CheckPlayer | RoomListing | ReserveSeats | FreeSeat | CloseRooms | RoomState
    | SeatState | SeatsRefused | RoomClosed | RoomsSynced
)  # fmt: skip
ToLobby: TypeAlias = Callable[[Body], None]
