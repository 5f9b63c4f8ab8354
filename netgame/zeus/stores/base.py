"""What a store holds, and what Zeus asks of one."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

import msgspec
from twisted.internet.defer import Deferred

from netgame.util.gamejson import JsonObject
from netgame.util.location import Location
from netgame.util.payload import EMPTY

MAX_FOUND = 8
PLAYER, WORLD, THING, IDS = "player", "world", "thing", "ids"
#: A store that moves data this fast is never timed out for the size of an operation.
SLOWEST_BYTES_PER_SECOND = 1024 * 1024


class StoredRecord(msgspec.Struct, gc=False):
    """One player, one shard's world, one saved thing, or the ids that may not be lent again yet."""

    #: A player's UUID; for any other kind `KIND:NAME`, as in `world:alice`.
    key: str
    name: str = ""
    #: The one shard that may save.
    owner: str | None = None
    epoch: int = 0
    counter: int = 0
    guest: bool = False
    #: The ban's text, if there is a ban.
    banned: str | None = None
    #: The current login, the one that it continues (or itself), and the proxy that holds it.
    login: str | None = None
    continues: str | None = None
    proxy: str | None = None
    #: The last commit, kept so that it can be announced again. The ticket goes once the player has joined.
    transfer: str | None = None
    source: str | None = None
    ticket: str | None = None
    loc: Location | None = None
    data: bytes = EMPTY

    @property
    def kind(self) -> str:
        return splitKey(self.key)[0]

    @property
    def isActive(self) -> bool:
        """Whether it is a player who is online."""
        return (self.owner is not None or self.login is not None) and ":" not in self.key

    @property
    def isBlank(self) -> bool:
        """Whether no player has had this key."""
        return not (self.name or self.isActive or self.loc)

    def beginEpoch(self) -> None:
        """Safety: a process that still runs the player, world or thing as it was can save nothing of it."""
        self.epoch, self.counter = self.epoch + 1, 0

    def dataKeys(self) -> set[str] | None:
        """The keys at the top of the data, or None if that is damaged."""
        try:
            return set(msgspec.json.decode(self.data.decode(), type=dict[str, msgspec.Raw]))
        except (ValueError, RecursionError, msgspec.MsgspecError):
            return None


def joinKey(kind: str, name: str) -> str:
    return name if kind == PLAYER else f"{kind}:{name}"


def splitKey(key: str) -> tuple[str, str]:
    kind, colon, name = key.partition(":")
    return (kind, name) if colon else (PLAYER, key)


def worldKey(shard: str) -> str:
    return joinKey(WORLD, shard)


def thingKey(id: int) -> str:
    return joinKey(THING, str(id))


class Contents(NamedTuple):
    """What a Zeus needs in memory to take over: the active records, the worlds and the things."""

    records: list[StoredRecord]
    settings: JsonObject


class ChangeSet(NamedTuple):
    """What one write stores, all or nothing."""

    records: Sequence[StoredRecord] = ()
    deleted: Sequence[str] = ()
    #: JSON, replacing all the settings; or None to keep them.
    settings: JsonObject | None = None
    #: The keys of those `records` whose data the store has already, and leaves alone.
    sameData: Collection[str] = ()


class StoreError(Exception):
    """An operation failed. If it was a write, it may have landed all the same."""


class Standby(StoreError):
    """Another Zeus leads."""


class Store(Protocol):
    """Owned by a ZeusFactory. Operations run one at a time, in the order asked, and fail with StoreError."""

    def preview(self) -> Contents | None:
        """The worlds and settings, before `open`; None if it cannot tell yet. Blocks. Raises SetupError."""

    def open(self) -> Deferred[Contents]:
        """Become the one writer. Called again after any failure, until it succeeds."""

    def load(self, keys: Sequence[str]) -> Deferred[list[StoredRecord]]:
        """The records that exist among `keys`. One with a part missing has `b""` for its data."""

    def find(self, name: str) -> Deferred[list[str]]:
        """The keys of up to MAX_FOUND players of exactly this name."""

    def write(self, changes: ChangeSet) -> Deferred[None]:
        """Store all or nothing, durably, if this is still the one writer; it then stays so for a while."""

    def close(self) -> Deferred[None]:
        """Let another Zeus take over. `open` may follow."""
