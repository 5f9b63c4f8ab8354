"""Every message of the Zeus protocol. `InitTransfer` is `init_transfer` on the wire, and fields likewise."""

from collections.abc import Callable
from secrets import token_hex
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Raw

from netgame.cluster.reasons import Reason
from netgame.cluster.region import Portal
from netgame.cluster.spans import ALL_IDS, Span
from netgame.lobby.messages import Body, Word
from netgame.services.messages import Extras, ServiceBody
from netgame.services.records import UUID_PATTERN, WORLD, splitKey
from netgame.util.box import Box
from netgame.util.gamejson import Json
from netgame.util.jsonstruct import MessagePart, snakeCase
from netgame.util.location import Location
from netgame.util.payload import (
    MAX_PAYLOAD_BYTES,
    MAX_WORLD_BYTES,
    MAX_WORLD_CHARACTERS,
    REMOVED,
    checkObject,
)

MAX_NAME_BYTES = 64
MAX_TEXT_BYTES = 256
MAX_CLIENT_BYTES = 8 * 1024
LOAD_REFUSED = "only the owner, or the target of a transfer, may load a player"

Id: TypeAlias = Annotated[str, Meta(min_length=1, max_length=128)]
#: An id that Zeus stores and logs. Later messages only look it up, so they skip the pattern.
NewId: TypeAlias = Annotated[str, Meta(pattern=r"^[ -~]{1,128}\Z")]
PlayerId: TypeAlias = Annotated[str, Meta(pattern=UUID_PATTERN)]
ThingId: TypeAlias = Annotated[int, Meta(ge=ALL_IDS[0], lt=ALL_IDS[1])]
RecordKey: TypeAlias = Annotated[
    str, Meta(pattern=rf"{UUID_PATTERN}|^thing:\d{{1,10}}\Z|^(world|shared):[^\0]{{1,128}}\Z")
]
Text: TypeAlias = Annotated[str, Meta(max_length=1024)]
#: A proxy's description of a player's client, which only shards read.
Client: TypeAlias = Annotated[str, Meta(max_length=MAX_CLIENT_BYTES)]
Seconds: TypeAlias = Annotated[float, Meta(ge=0, le=1e12)]


def newId() -> str:
    return token_hex(8)


def _checkWorld(loc: Location | None) -> None:
    if loc and len(loc.world) > MAX_WORLD_CHARACTERS:
        raise ValueError("`loc` names no world")


class ZeusMessage(MessagePart, tag=snakeCase):
    """One line on a link."""


class IdMessage(ZeusMessage):
    """A message of one request or transfer, whose id comes first."""

    id: Id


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
    #: The seed of the key that all shards, or all proxies, share; and the fingerprint of the shards' key.
    keySeed: str | None = None
    shardFingerprint: str | None = None


class Error(ZeusMessage):
    message: str
    id: Id | None = None


class Ping(IdMessage): ...


class Pong(IdMessage):
    time: float | None = None
    load: float | None = None
    problem: Text | None = None
    #: From a shard: why it has no link to each of these shards, and the things that it cannot load, by class.
    unlinked: dict[str, Text] = {}
    unloaded: dict[str, int] = {}
    #: How many shards it has a link to. None if it keeps no such links.
    linked: int | None = None
    #: How many things it has, or is handing over, that cross and are not saved.
    crossing: int = 0
    #: Whether it cannot run the world that it is given.
    unfit: bool = False


# Saved data


class PlayerSave(MessagePart):
    player: PlayerId
    epoch: int
    counter: int
    loc: Location
    data: Raw
    release: bool = False

    def __post_init__(self) -> None:
        checkObject(self.data, "data")
        _checkWorld(self.loc)


class WorldSave(MessagePart):
    epoch: int
    counter: int
    data: Raw
    #: This save has the things that the world starts with, once ever.
    populates: bool = False

    def __post_init__(self) -> None:
        checkObject(self.data, "data", MAX_WORLD_BYTES)


class ThingSave(MessagePart):
    thing: ThingId
    epoch: int
    counter: int
    #: `null` removes it.
    data: Raw
    loc: Location | None = None
    #: It is granted anew: to the shard `to` if that takes things, and otherwise to the sender.
    release: bool = False
    to: Id | None = None

    def __post_init__(self) -> None:
        if not self.isRemoval:
            checkObject(self.data, "data")
        _checkWorld(self.loc)

    @property
    def isNew(self) -> bool:
        return self.epoch == self.counter == 1

    @property
    def isRemoval(self) -> bool:
        return memoryview(self.data) == REMOVED


class Serial(MessagePart):
    """Numbers the saves in which one process of a shard makes things or posts mail."""

    epoch: int = 0
    counter: int = 0


class SavePlayerData(IdMessage):
    saves: list[PlayerSave]
    world: WorldSave | None = None
    things: list[ThingSave] = []
    serial: Serial | None = None
    extras: Extras | None = None

    def __post_init__(self) -> None:
        if len({save.player for save in self.saves}) < len(self.saves):
            raise ValueError("a player is named twice")
        if len({save.thing for save in self.things}) < len(self.things):
            raise ValueError("a thing is named twice")
        if self.extras and len({save.key for save in self.extras.shared}) < len(self.extras.shared):
            raise ValueError("a shared record is named twice")


class PlayerDataSaved(IdMessage): ...


class RejectSave(IdMessage):
    reason: Reason
    #: Every epoch in it is over, so if it is a repeat it may have been stored before that.
    unsure: bool = False


class LoadPlayerData(IdMessage):
    player: str


class PlayerData(IdMessage):
    player: str
    data: Raw


class LoadWorldData(IdMessage): ...


class WorldData(IdMessage):
    epoch: int
    data: Raw
    #: No save has populated this world yet, and that is for this shard to do.
    populate: bool = False


class Rejoin(MessagePart):
    """A new login, which a shard that holds the player's seat may take in place of releasing them."""

    id: str
    ticket: str
    client: str = ""


class ReleasePlayer(ZeusMessage):
    player: str
    reason: Reason = Reason.RELEASED
    message: str | None = None
    #: Nobody waits for the player, so a shard may keep them while it holds their seat.
    mayHold: bool = False
    rejoin: Rejoin | None = None


class PlayerRejoined(IdMessage): ...


class AbandonPlayer(ZeusMessage):
    player: str
    epoch: int


class EvictPlayer(ZeusMessage):
    player: str
    epoch: int


# Saved things. Each dict has their epochs, by id.


class SyncThings(ZeusMessage):
    held: dict[int, int]
    #: That of the shard's serial numbers, or 0 on a process's first link.
    epoch: int = 0
    #: False for a shard that wants only the epoch.
    takesThings: bool = True


class ThingGrant(MessagePart):
    thing: int
    epoch: int
    data: Raw
    loc: Location | None = None
    #: The shard that released it, if one did.
    source: str | None = None


class GrantThings(ZeusMessage):
    things: list[ThingGrant]
    #: The next page waits for `more_things`.
    more: bool = False


class MoreThings(ZeusMessage): ...


class ThingsSynced(ZeusMessage):
    epoch: int


class AbandonThing(ZeusMessage):
    thing: int
    epoch: int


class EvictThings(ZeusMessage):
    things: dict[int, int]


# Transfer


class InitTransfer(IdMessage):
    id: NewId
    player: PlayerId
    loc: Location
    to: Location | None = None
    client: Client = ""
    room: Word | None = None
    #: The player can stay, and is to go only to the first open shard that holds `to`.
    homeward: bool = False


class ReceivePlayerRequest(IdMessage):
    player: str
    name: str
    loc: Location
    ticket: str
    source: str | None = None
    guest: bool = False
    client: str = ""
    room: str | None = None
    homeward: bool = False


class ReplyReceivePlayerRequest(IdMessage):
    accept: bool
    #: With a no: the player's client cannot play on this shard.
    outdated: bool = False
    #: With a no: the shard has `max_players`, counting those on their way in.
    full: bool = False


class AcceptTransfer(IdMessage): ...


class TransferPlayerData(IdMessage):
    player: str
    state: Raw

    def __post_init__(self) -> None:
        checkObject(self.state, "state")


class ReadyPlayerTransfer(IdMessage): ...


class CommitTransfer(IdMessage):
    player: str
    epoch: int


class TransferPlayerBungee(IdMessage):
    player: str
    login: str
    targetServer: str
    ticket: str
    address: str
    epoch: int
    #: The shard has kept the player, so the epoch is not new.
    rejoin: bool = False


class PlayerArrived(IdMessage, tag="player_joined"):
    player: str


class RejectTransfer(IdMessage):
    reason: Reason
    message: str | None = None


class AbortTransfer(IdMessage): ...


# Login


class PlayerLogin(IdMessage):
    id: NewId
    player: PlayerId
    name: Text
    continues: NewId | None = None
    guest: bool = False
    epoch: int | None = None
    client: Client = ""
    menu: bool = False


class RejectLogin(IdMessage):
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


# The ids of players and things


class BorrowIds(ZeusMessage):
    count: Annotated[int, Meta(ge=0)]


class LendIds(ZeusMessage):
    spans: list[Span]


class SurveyIds(ZeusMessage):
    turn: int
    span: Span


class HeldIds(ZeusMessage):
    turn: int
    spans: list[Span]


class ReleaseIds(ZeusMessage): ...


# Running a cluster


class Peer(MessagePart):
    """A shard that has a region."""

    name: str
    address: str
    region: Box
    draining: bool
    #: Whether it is online, and its game has saved things.
    holdsThings: bool = False
    #: Whether its spares are to take over, since it is offline or unfit.
    away: bool = False


class ShardSettings(ZeusMessage):
    region: Box
    portals: tuple[Portal, ...]
    levels: dict[str, str | None]
    maxPlayers: int
    draining: bool
    watched: bool
    #: In the order of the file, with the receiver among them.
    peers: tuple[Peer, ...] = ()


class Broadcast(ZeusMessage):
    payload: Raw
    #: Zeus sets it.
    number: int = 0

    def __post_init__(self) -> None:
        checkObject(self.payload, "payload")


class LobbyLine(ZeusMessage, tag="lobby"):
    body: Body


class ServiceLine(ZeusMessage, tag="service"):
    body: ServiceBody


class Position(MessagePart):
    player: str
    name: str
    loc: Location


class Positions(ZeusMessage):
    players: list[Position]


# The operator's requests. In these, `player` is a UUID or a name.


class GetStatus(IdMessage): ...


class ShowPlayer(IdMessage):
    player: Text


class MovePlayer(IdMessage):
    player: Text
    to: Location


class KickPlayer(IdMessage):
    player: Text
    message: Text = ""


class BanPlayer(IdMessage):
    player: Text
    banned: bool
    message: Text = ""


class ShowRecord(IdMessage):
    key: RecordKey


class EditRecord(IdMessage):
    """Zeus passes it on to a shard that has the record, whose Reply is null or the problem."""

    key: RecordKey
    #: The data as it was read, and as it is to be.
    before: Raw
    after: Raw

    def __post_init__(self) -> None:
        checkObject(
            self.after, "after", MAX_WORLD_BYTES if splitKey(self.key)[0] == WORLD else MAX_PAYLOAD_BYTES
        )


class DeletePlayer(IdMessage):
    key: PlayerId


class ListFailedMail(IdMessage): ...


class SettleMail(IdMessage):
    """For the letters of one record whose handlers have raised."""

    key: RecordKey
    action: Literal["retry", "return", "drop"]


class DrainShard(IdMessage):
    shard: Text
    draining: bool
    closeRooms: bool = False


class Reply(IdMessage):
    result: Json
