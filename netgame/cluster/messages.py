"""Every message of the Zeus protocol. `InitTransfer` is `init_transfer` on the wire, and fields likewise."""

import re
from collections.abc import Callable
from secrets import token_hex
from typing import Annotated, TypeAlias, Union

import msgspec
from msgspec import Meta, Raw

from netgame.cluster.reasons import Reason
from netgame.cluster.region import Box, Portal
from netgame.util.gamejson import Json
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


class MessagePart(msgspec.Struct, rename=_snakeCase, omit_defaults=True, gc=False):
    """An object inside a message."""


class ZeusMessage(MessagePart, tag=_snakeCase):
    """One line on a link."""


Send: TypeAlias = Callable[[ZeusMessage], None]


# The link


class Hello(ZeusMessage):
    name: str
    secret: str
    time: Seconds | None = None
    #: The same on every link of one process.
    instance: Id | None = None


class Welcome(ZeusMessage):
    time: float


class Error(ZeusMessage):
    message: str
    id: Id | None = None


class Ping(ZeusMessage):
    id: Id


class Pong(ZeusMessage):
    id: Id
    time: float | None = None
    load: float | None = None
    problem: Text | None = None


# Saved data


class PlayerSave(MessagePart):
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


class WorldSave(MessagePart):
    epoch: int
    counter: int
    data: Raw

    def __post_init__(self) -> None:
        _checkPayload(self.data, "data", MAX_WORLD_BYTES)


class SavePlayerData(ZeusMessage):
    id: Id
    saves: list[PlayerSave]
    world: WorldSave | None = None

    def __post_init__(self) -> None:
        if len({save.player for save in self.saves}) < len(self.saves):
            raise ValueError("a player is named twice")


class PlayerDataSaved(ZeusMessage):
    id: Id


class RejectSave(ZeusMessage):
    id: Id
    reason: Reason
    #: Every epoch in it is over, so if it is a repeat it may have been stored before that.
    unsure: bool = False


class LoadPlayerData(ZeusMessage):
    id: Id
    player: str


class PlayerData(ZeusMessage):
    id: Id
    player: str
    data: Raw


class LoadWorldData(ZeusMessage):
    id: Id


class WorldData(ZeusMessage):
    id: Id
    epoch: int
    data: Raw


class ReleasePlayer(ZeusMessage):
    player: str
    reason: Reason = Reason.RELEASED
    message: str | None = None


class AbandonPlayer(ZeusMessage):
    player: str
    epoch: int


class EvictPlayer(ZeusMessage):
    player: str
    epoch: int


# Transfer


class InitTransfer(ZeusMessage):
    id: NewId
    player: PlayerId
    loc: Location
    to: Location | None = None


class ReceivePlayerRequest(ZeusMessage):
    id: Id
    player: str
    name: str
    loc: Location
    ticket: str
    source: str | None = None
    guest: bool = False


class ReplyReceivePlayerRequest(ZeusMessage):
    id: Id
    accept: bool


class AcceptTransfer(ZeusMessage):
    id: Id


class TransferPlayerData(ZeusMessage):
    id: Id
    player: str
    state: Raw

    def __post_init__(self) -> None:
        _checkPayload(self.state, "state")


class ReadyPlayerTransfer(ZeusMessage):
    id: Id


class CommitTransfer(ZeusMessage):
    id: Id
    player: str
    epoch: int


class TransferPlayerBungee(ZeusMessage):
    id: Id
    player: str
    login: str
    targetServer: str
    ticket: str
    address: str
    epoch: int


class PlayerArrived(ZeusMessage, tag="player_joined"):
    id: Id
    player: str


class RejectTransfer(ZeusMessage):
    id: Id
    reason: Reason
    message: str | None = None


class AbortTransfer(ZeusMessage):
    id: Id


# Login


class PlayerLogin(ZeusMessage):
    id: NewId
    player: PlayerId
    name: Text
    continues: NewId | None = None
    guest: bool = False
    epoch: int | None = None


class RejectLogin(ZeusMessage):
    id: Id
    reason: Reason
    message: str | None = None


class PlayerLogout(ZeusMessage):
    player: str
    login: Id
    continues: Id | None = None


# Recovery


class HeldPlayer(MessagePart):
    player: str
    epoch: int
    transfer: Id | None = None


class SyncShard(ZeusMessage):
    held: list[HeldPlayer]
    arriving: list[Id]


class ProxyLogin(MessagePart):
    player: str
    login: Id
    continues: Id


class SyncProxy(ZeusMessage):
    sessions: list[ProxyLogin]


# Running a cluster


class ShardSettings(ZeusMessage):
    region: Box
    portals: tuple[Portal, ...]
    levels: dict[str, str | None]
    maxPlayers: int
    draining: bool
    watched: bool


class Broadcast(ZeusMessage):
    payload: Raw

    def __post_init__(self) -> None:
        _checkPayload(self.payload, "payload")


class Position(MessagePart):
    player: str
    name: str
    loc: Location


class Positions(ZeusMessage):
    players: list[Position]


# The operator's requests. In these, `player` is a UUID or a name.


class GetStatus(ZeusMessage):
    id: Id


class ShowPlayer(ZeusMessage):
    id: Id
    player: Text


class MovePlayer(ZeusMessage):
    id: Id
    player: Text
    to: Location


class KickPlayer(ZeusMessage):
    id: Id
    player: Text
    message: Text = ""


class BanPlayer(ZeusMessage):
    id: Id
    player: Text
    banned: bool
    message: Text = ""


class DrainShard(ZeusMessage):
    id: Id
    shard: Text
    draining: bool


class Reply(ZeusMessage):
    id: Id
    result: Json


class MalformedLine(Exception):
    """A line that is no message. `id` is the one it seems to have."""

    def __init__(self, problem: str, line: bytes) -> None:
        super().__init__(problem[:MAX_TEXT_BYTES])
        try:
            self.id: str | None = msgspec.json.decode(line, type=_Identified).id
        except (ValueError, RecursionError, msgspec.DecodeError):
            self.id = None


class _Identified(MessagePart):
    """Any object with an id."""

    id: Id


_decode = msgspec.json.Decoder(Union[tuple(ZeusMessage.__subclasses__())]).decode  # noqa: UP007
_encode = msgspec.json.Encoder().encode


def encode(message: ZeusMessage) -> bytes:
    return _encode(message) + b"\n"


def decode(line: bytes) -> ZeusMessage:
    """Raises MalformedLine."""
    try:
        message: ZeusMessage = _decode(line)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise MalformedLine(str(error), line) from None
    return message


def typeOf(message: ZeusMessage) -> str:
    return str(message.__struct_config__.tag)
