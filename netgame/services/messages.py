"""What a game server and the services say to each other. An address is the key of a record."""

from typing import Annotated, TypeAlias

import msgspec
from msgspec import Meta, Raw

from netgame.util.errors import LimitReached
from netgame.util.jsonstruct import MessagePart, snakeCase
from netgame.util.payload import MAX_PAYLOAD_BYTES, checkObject

#: Of the name of a shared record, a board or a channel.
MAX_KEY_CHARACTERS = 128
MAX_SHARED_KEYS = 8
MAX_LETTER_BYTES = 64 * 1024
MAX_ENTRIES = 1000
#: A score is stored as a double, which holds every whole number up to this.
MAX_SCORE = 2**53

Key: TypeAlias = Annotated[str, Meta(min_length=1, max_length=MAX_KEY_CHARACTERS)]
Address: TypeAlias = Annotated[str, Meta(max_length=2 * MAX_KEY_CHARACTERS)]


class Letter(MessagePart):
    to: Address
    sender: Address
    data: Raw
    #: The services set the rest: why it has come back, and the last error of its handler.
    number: int = 0
    returned: str | None = None
    error: str | None = None

    def __post_init__(self) -> None:
        checkObject(self.data, "data", MAX_LETTER_BYTES)


class SharedSave(MessagePart):
    """The one save of a lease, which ends it."""

    key: Key
    epoch: int
    data: Raw
    counter: int = 1

    def __post_init__(self) -> None:
        checkObject(self.data, "data", MAX_PAYLOAD_BYTES)


class Extras(MessagePart):
    """What a save holds beside players, a world and things."""

    posts: list[Letter] = []
    #: The address and the number of each letter that has been handled.
    takes: list[tuple[Address, int]] = []
    shared: list[SharedSave] = []


class ServiceMessage(MessagePart, tag=snakeCase): ...


class Request(ServiceMessage):
    id: Key


class Answer(ServiceMessage):
    id: Key
    result: Raw = Raw(b"null")
    #: A sentence for a player.
    refusal: str | None = None


# Mail


class MailWaiting(ServiceMessage):
    address: Address
    #: The recipient has a new owner, or that a new link, so letters that have failed are tried again.
    retry: bool = False


class FetchMail(Request):
    address: Address
    retry: bool = False
    #: Only letters with a higher number.
    after: int = 0


class MailPage(MessagePart):
    letters: list[Letter] = []
    more: bool = False
    #: So many letters have come back, and been kept, that the recipient may post no more.
    isClogged: bool = False


class MailFailed(ServiceMessage):
    address: Address
    #: By the letters' numbers.
    errors: dict[int, Annotated[str, Meta(max_length=1024)]]


# Shared records


class Acquire(Request):
    keys: Annotated[list[Key], Meta(min_length=1, max_length=MAX_SHARED_KEYS)]


class Lease(MessagePart):
    epoch: int
    #: On the game clock.
    time: float
    #: For each key in turn.
    data: list[Raw]


class Release(ServiceMessage):
    keys: list[Key]
    epoch: int


# Boards and players


class BoardQuery(Request):
    """The first `count`; or with a `player`, their entry and up to `count` on each side of it."""

    board: Key
    count: Annotated[int, Meta(ge=0, le=MAX_ENTRIES)]
    player: Key | None = None


class BoardEntry(msgspec.Struct, frozen=True):
    rank: int
    uuid: str
    name: str
    score: int | float


class LookUp(Request):
    #: A name or a UUID.
    player: Key


class PlayerInfo(msgspec.Struct, frozen=True, rename=snakeCase):
    uuid: str
    name: str
    isOnline: bool


# Channels


class Subscribe(ServiceMessage):
    """With `after`, it is answered by a Missed with the same `id`."""

    channels: list[Key]
    after: int | None = None
    id: int = 0


class Unsubscribe(ServiceMessage):
    channel: Key


class Publish(ServiceMessage):
    channel: Key
    payload: Raw
    #: The services set these two.
    number: int = 0
    time: float = 0.0

    def __post_init__(self) -> None:
        checkObject(self.payload, "payload", MAX_PAYLOAD_BYTES)


class Missed(ServiceMessage):
    id: int
    messages: list[Publish]


ServiceBody: TypeAlias = (
    Answer | MailWaiting | FetchMail | MailFailed | Acquire | Release | BoardQuery | LookUp
    | Subscribe | Unsubscribe | Publish | Missed
)  # fmt: skip


def isKey(name: str) -> bool:
    return 0 < len(name) <= MAX_KEY_CHARACTERS and name.isprintable()


def checkKey(name: str) -> str:
    """It may hold what a player has typed."""
    if not isinstance(name, str):
        raise TypeError(f"a record, a board or a channel is named by a str, not {name!r:.60}")
    if not isKey(name):
        raise LimitReached("That name is too long, is empty, or has a character that cannot be shown.")
    return name


def answer(request: Request, result: object) -> Answer:
    return Answer(request.id, Raw(msgspec.json.encode(result)))
