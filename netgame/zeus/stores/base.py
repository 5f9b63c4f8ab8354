"""What a store holds, and what Zeus asks of one."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import msgspec
from twisted.internet.defer import Deferred

from netgame.location import Location
from netgame.payload import EMPTY

MAX_FOUND = 8


class Record(msgspec.Struct, gc=False):
    """One player, or one shard's world."""

    #: The player's UUID, or `world:` and the shard's name.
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
    def isActive(self) -> bool:
        return self.owner is not None or self.login is not None


def worldKey(shard: str) -> str:
    return f"world:{shard}"


class Contents(NamedTuple):
    """What a Zeus needs in memory to take over: the active records only."""

    records: list[Record]
    settings: dict[str, Any]


class Changes(NamedTuple):
    records: Sequence[Record] = ()
    deleted: Sequence[str] = ()
    #: JSON, replacing all the settings; or None to keep them.
    settings: dict[str, Any] | None = None


class StoreError(Exception):
    """An operation failed. If it was a write, it may have landed all the same."""


class Standby(StoreError):
    """Another Zeus leads."""


class Store(Protocol):
    """Operations run one at a time, in the order asked, and fail with StoreError."""

    def open(self) -> Deferred[Contents]:
        """Become the one writer. Called again after any failure, until it succeeds."""

    def load(self, keys: Sequence[str]) -> Deferred[list[Record]]:
        """The records that exist among `keys`."""

    def find(self, name: str) -> Deferred[list[str]]:
        """The keys of up to MAX_FOUND players of exactly this name."""

    def write(self, changes: Changes) -> Deferred[None]:
        """Store all or nothing, durably, if this is still the one writer; it then stays so for a while."""

    def close(self) -> Deferred[None]:
        """Let another Zeus take over."""
