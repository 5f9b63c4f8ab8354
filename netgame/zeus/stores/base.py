"""What a store holds, and what Zeus asks of one."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from twisted.internet.defer import Deferred

from netgame.services.records import PLAYER, StoredRecord
from netgame.services.services import Reader
from netgame.util.gamejson import JsonObject
from netgame.util.payload import EMPTY

MAX_LISTED = 100
#: A store that moves data this fast is never timed out for the size of an operation.
SLOWEST_BYTES_PER_SECOND = 1024 * 1024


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
    #: By key, the data that the store has for each player who is changed or deleted.
    replaced: Mapping[str, bytes] = {}

    def playerSaves(self) -> list[tuple[str, bytes, bytes]]:
        """For the boards: each player's UUID, and their data before and after."""
        players = [each for each in self.records if each.kind == PLAYER and each.key not in self.sameData]
        after = {each.key: each.data for each in players} | dict.fromkeys(self.deleted, EMPTY)
        return [(key, self.replaced.get(key, EMPTY), data) for key, data in after.items()]


class StoreError(Exception):
    """An operation failed. If it was a write, it may have landed all the same."""


class Standby(StoreError):
    """Another Zeus leads."""


class Store(Reader, Protocol):
    """A ZeusFactory owns it. Operations run one at a time, in the order asked, and fail with StoreError.

    The Reader's and `withFailedMail` run apart from the rest, and may miss a write that is under way.
    """

    def preview(self, shards: Collection[str]) -> Contents | None:
        """As `readPreview`, before `open`; None if it cannot tell yet. Blocks. Raises SetupError."""

    def open(self) -> Deferred[Contents]:
        """Become the one writer. Called again after any failure, until it succeeds."""

    def load(self, keys: Sequence[str]) -> Deferred[list[StoredRecord]]:
        """The records that exist among `keys`. One with a part missing has `b""` for its data."""

    def find(self, name: str) -> Deferred[list[str]]:
        """The keys of up to MAX_FOUND players of exactly this name."""

    def withFailedMail(self) -> Deferred[list[StoredRecord]]:
        """Up to MAX_LISTED records that hold a letter whose handler has raised, without their data."""

    def write(self, changes: ChangeSet) -> Deferred[None]:
        """Store all or nothing, durably, if this is still the one writer; it then stays so for a while."""

    def close(self) -> Deferred[None]:
        """Let another Zeus take over. `open` may follow."""
