"""Every message of the Zeus protocol. `InitTransfer` is `init_transfer` on the wire, and fields likewise."""

import re
from secrets import token_hex
from typing import Annotated, Any, TypeAlias, Union

import msgspec
from msgspec import Meta, Raw

from netgame.cluster.reasons import Reason
from netgame.cluster.region import Box, Portal
from netgame.util.location import Location
from netgame.util.payload import MAX_PAYLOAD_BYTES, MAX_WORLD_BYTES, MAX_WORLD_CHARACTERS

MAX_NAME_BYTES = 64
MAX_TEXT_BYTES = 256
LOAD_REFUSED = "only the owner, or the target of a transfer, may load a player"
UUID_PATTERN = r"^[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}\Z"

Id: TypeAlias = Annotated[str, Meta(min_length=1, max_length=128)]
#: An id that Zeus stores and logs. Later messages only look it up, so they skip the pattern.
NewId: TypeAlias = Annotated[str, Meta(pattern=r"^[ -~]{1,128}\Z")]
PlayerId: TypeAlias = Annotated[str, Meta(pattern=UUID_PATTERN)]
Text: TypeAlias = Annotated[str, Meta(max_length=1024)]
Seconds: TypeAlias = Annotated[float, Meta(ge=0, le=1e12)]


def newId() -> str:
    return token_hex(8)


def _snakeCase(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


def _checkPayload(raw: Raw, name: str, maxBytes: int = MAX_PAYLOAD_BYTES) -> None:
    if len(raw) > maxBytes or memoryview(raw)[0] != ord("{"):
        raise ValueError(f"`{name}` must be an object of at most {maxBytes} bytes")


class Part(msgspec.Struct, rename=_snakeCase, omit_defaults=True, gc=False):
    """An object inside a message."""


class Message(Part, tag=_snakeCase):
    """One line on a link."""


# The link


class Hello(Message):
    name: str
    secret: str
    time: Seconds | None = None
    #: The same on every link of one process.
    instance: Id | None = None


class Welcome(Message):
    time: float


class Error(Message):
    message: str
    id: Id | None = None


class Ping(Message):
    id: Id


class Pong(Message):
    id: Id
    time: float | None = None
    load: float | None = None
    problem: Text | None = None


# Saved data


class PlayerSave(Part):
    player: PlayerId
    epoch: int
    counter: int
    loc: Location
    data: Raw
    release: bool = False

    def __post_init__(self) -> None:
        _checkPayload(self.data, "data")
        if len(self.loc.world) > MAX_WORLD_CHARACTERS:
            raise ValueError("`loc` names no world")


class WorldSave(Part):
    epoch: int
    counter: int
    data: Raw

    def __post_init__(self) -> None:
        _checkPayload(self.data, "data", MAX_WORLD_BYTES)


class SavePlayerData(Message):
    id: Id
    saves: list[PlayerSave]
    world: WorldSave | None = None

    def __post_init__(self) -> None:
        if len({save.player for save in self.saves}) < len(self.saves):
            raise ValueError("a player is named twice")


class PlayerDataSaved(Message):
    id: Id


class RejectSave(Message):
    id: Id
    reason: Reason
    #: Every epoch in it is over, so if it is a repeat it may have been stored before that.
    unsure: bool = False


class LoadPlayerData(Message):
    id: Id
    player: str


class PlayerData(Message):
    id: Id
    player: str
    data: Raw


class LoadWorldData(Message):
    id: Id


class WorldData(Message):
    id: Id
    epoch: int
    data: Raw


class ReleasePlayer(Message):
    player: str
    reason: Reason = Reason.RELEASED
    message: str | None = None


class AbandonPlayer(Message):
    player: str
    epoch: int


class EvictPlayer(Message):
    player: str
    epoch: int


# Transfer


class InitTransfer(Message):
    id: NewId
    player: PlayerId
    loc: Location
    to: Location | None = None


class ReceivePlayerRequest(Message):
    id: Id
    player: str
    name: str
    loc: Location
    ticket: str
    source: str | None = None
    guest: bool = False


class ReplyReceivePlayerRequest(Message):
    id: Id
    accept: bool


class AcceptTransfer(Message):
    id: Id


class TransferPlayerData(Message):
    id: Id
    player: str
    state: Raw

    def __post_init__(self) -> None:
        _checkPayload(self.state, "state")


class ReadyPlayerTransfer(Message):
    id: Id


class CommitTransfer(Message):
    id: Id
    player: str
    epoch: int


class TransferPlayerBungee(Message):
    id: Id
    player: str
    login: str
    targetServer: str
    ticket: str
    address: str
    epoch: int


class PlayerJoined(Message):
    id: Id
    player: str


class RejectTransfer(Message):
    id: Id
    reason: Reason
    message: str | None = None


class AbortTransfer(Message):
    id: Id


# Login


class PlayerLogin(Message):
    id: NewId
    player: PlayerId
    name: Text
    continues: NewId | None = None
    guest: bool = False
    epoch: int | None = None


class RejectLogin(Message):
    id: Id
    reason: Reason
    message: str | None = None


class PlayerLogout(Message):
    player: str
    login: Id
    continues: Id | None = None


# Recovery


class Holding(Part):
    player: str
    epoch: int
    transfer: Id | None = None


class SyncShard(Message):
    held: list[Holding]
    arriving: list[Id]


class Session(Part):
    player: str
    login: Id
    continues: Id


class SyncProxy(Message):
    sessions: list[Session]


# Running a cluster


class ShardSettings(Message):
    region: Box
    portals: tuple[Portal, ...]
    levels: dict[str, str | None]
    maxPlayers: int
    draining: bool
    watched: bool


class Broadcast(Message):
    payload: Raw

    def __post_init__(self) -> None:
        _checkPayload(self.payload, "payload")


class Position(Part):
    player: str
    name: str
    loc: Location


class Positions(Message):
    players: list[Position]


# The operator's requests. In these, `player` is a UUID or a name.


class GetStatus(Message):
    id: Id


class ShowPlayer(Message):
    id: Id
    player: Text


class MovePlayer(Message):
    id: Id
    player: Text
    to: Location


class KickPlayer(Message):
    id: Id
    player: Text
    message: Text = ""


class BanPlayer(Message):
    id: Id
    player: Text
    banned: bool
    message: Text = ""


class DrainShard(Message):
    id: Id
    shard: Text
    draining: bool


class Reply(Message):
    id: Id
    result: Any


class Malformed(Exception):
    """A line that is no message. `id` is the one it seems to have."""

    def __init__(self, problem: str, line: bytes) -> None:
        super().__init__(problem[:MAX_TEXT_BYTES])
        try:
            self.id: str | None = msgspec.json.decode(line, type=_Identified).id
        except (ValueError, RecursionError, msgspec.DecodeError):
            self.id = None


class _Identified(Part):
    id: Id


_AnyMessage: Any = Union[tuple(Message.__subclasses__())]  # noqa: UP007
_decode = msgspec.json.Decoder(_AnyMessage).decode
_encode = msgspec.json.Encoder().encode


def encode(message: Message) -> bytes:
    return _encode(message) + b"\n"


def decode(line: bytes) -> Message:
    """Raises Malformed."""
    try:
        message: Message = _decode(line)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise Malformed(str(error), line) from None
    return message


def typeOf(message: Message) -> str:
    return str(message.__struct_config__.tag)
