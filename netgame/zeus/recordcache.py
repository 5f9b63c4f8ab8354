"""The records that Zeus works on, and their way to the store.

A change takes effect in memory at once, so every decision sees every earlier one. Whatever tells another
process of a change waits in `whenDurable`, a single queue, so it is heard in order and never taken back.
"""

from collections.abc import Callable, Sequence
from dataclasses import InitVar, dataclass

from msgspec.structs import replace
from twisted.logger import Logger
from twisted.python.failure import Failure

from netgame.cluster.reports import Durations
from netgame.services.records import PLAYER, SHARED, THING, WORLD, StoredRecord, splitKey, worldKey
from netgame.util.gamejson import JsonObject
from netgame.util.payload import EMPTY, REMOVED
from netgame.util.reactor import Reactor
from netgame.util.timer import Timer
from netgame.zeus.stores.base import SLOWEST_BYTES_PER_SECOND, ChangeSet, Store
from netgame.zeus.worlds import moveWorld

#: Plus the time for its data.
WRITE_SECONDS = 30.0
#: What a record counts for in that, beside its data.
ROW_BYTES = 256
MAX_WAITING = 4096
#: After a write of this many records the next waits a moment for more, since each has a fixed cost.
BUSY_RECORDS, GATHER_SECONDS = 4, 0.002

_Waiting = list[tuple[Callable[..., object], tuple[object, ...]]]

log = Logger()


@dataclass(eq=False)
class RecordCache:
    """The active records and those in use. The Leader owns it. After calling `failed` it does no more."""

    _reactor: Reactor
    store: Store
    stored: InitVar[list[StoredRecord]]
    _failed: Callable[[str], None]
    _writes: Durations

    def __post_init__(self, stored: list[StoredRecord]) -> None:
        #: Every saved thing, by id, so that no save of one waits for a read. Nothing periodic scans it.
        self.things: dict[int, StoredRecord] = {}
        self.records: dict[str, StoredRecord] = {}
        for record in sorted(stored, key=lambda each: each.key):
            kind, name = splitKey(record.key)
            if kind == THING:
                self.things[int(name)] = record
            else:
                self.records[record.key] = record
        #: Every stored world, whether or not it is in use, so that a reload can be judged at once.
        self.worlds = {key: record for key, record in self.records.items() if record.kind == WORLD}
        self._isOpen = True
        #: The data that the store has, or is being given, for each record in memory that it has.
        self._storedData = {key: record.data for key, record in self.records.items()}
        self._dirty: dict[str, StoredRecord] = {}
        #: The keys of those things in `_dirty` whose data has changed.
        self._newData: set[str] = set()
        self._settings: JsonObject | None = None
        self._waiting: _Waiting = []
        #: The write under way: its records, and what waits for it.
        self._writing: tuple[dict[str, StoredRecord], _Waiting] | None = None
        self._isScheduled = self._isBusy = False
        self._timer = Timer(self._reactor)

    @property
    def isBehind(self) -> bool:
        return len(self._waiting) + (len(self._writing[1]) if self._writing else 0) >= MAX_WAITING

    def fetch(self, keys: Sequence[str], then: Callable[[], object]) -> None:
        """Call `then` with all of `keys` in `records`, at once if they are. Unknown players get a blank."""
        self.records.update((key, self.worlds[key]) for key in keys if key in self.worlds)
        missing = [key for key in keys if key not in self.records]
        if not missing:
            then()
            return

        def loaded(records: list[StoredRecord]) -> None:
            found = {record.key: record for record in records}
            # Safety: a record that came back under another key must not pass for one that does not exist.
            if strays := found.keys() - missing:
                self._fail(f"it answered with the record {strays.pop()!r}, which was not asked for")
            if self._isOpen:
                # One that is in memory by now is newer. It cannot have been changed and forgotten
                # again meanwhile, since the store would have answered this load before that write.
                for key in [each for each in missing if each not in self.records]:
                    self.records[key] = found.get(key) or StoredRecord(key)
                    if key in found:
                        self._storedData[key] = found[key].data
                self.fetch(keys, then)

        self.store.load(missing).addCallbacks(loaded, self._storeFailed)

    def get(self, key: str) -> StoredRecord | None:
        kind, name = splitKey(key)
        if kind == THING:
            return self.things.get(int(name)) if name.isascii() and name.isdigit() else None
        return self.records.get(key) or self.worlds.get(key)

    def find(self, name: str, then: Callable[[list[str]], object]) -> None:
        self.store.find(name).addCallbacks(lambda keys: self._isOpen and then(keys), self._storeFailed)

    def isDamaged(self, record: StoredRecord) -> bool:
        """Whether a record's data is unfit to hand out, which is logged."""
        if record.dataKeys() is not None:
            return False
        log.error("The stored data of {key} is missing or damaged; restore it from a backup", key=record.key)
        return True

    def touch(self, record: StoredRecord) -> None:
        """Have a changed record written."""
        self._dirty[record.key] = record
        if record.kind == WORLD:
            self.worlds[record.key] = record
        self._schedule()

    def setThingData(self, thing: StoredRecord, data: bytes) -> None:
        """Have a thing written with new data, or deleted if that is REMOVED."""
        thing.data = data
        self._newData.add(thing.key)
        self.touch(thing)

    def deletePlayer(self, record: StoredRecord) -> None:
        """Leave a blank in its place, which is not stored."""
        self.records[record.key] = _blankAfter(record)
        self.touch(self.records[record.key])

    def moveWorlds(self, moves: dict[str, str]) -> None:
        """Give the world of each shard that has gone to its new shard."""
        for names in moves.items():
            old, new = (self.worlds.get(key) or StoredRecord(key) for key in map(worldKey, names))
            self.records[new.key] = new
            moveWorld(old, new)
            self.touch(old)
            self.touch(new)
            log.warn("Carrying the world's data of {names[0]} over to {names[1]}", names=names)

    def setSettings(self, settings: JsonObject) -> None:
        self._settings = settings
        self._schedule()

    def whenDurable(self, function: Callable[..., object], *args: object) -> None:
        """Safety: call `function` once every change made so far is in the store, and not before."""
        if self._dirty or self._settings is not None:
            self._waiting.append((function, args))
        elif self._writing:
            self._writing[1].append((function, args))
        else:
            function(*args)

    def forgetIdle(self) -> None:
        """Keep memory to the worlds and the players who are online."""
        unwritten = self._dirty | (self._writing[0] if self._writing else {})
        self.records = {key: each for key, each in self.records.items() if each.isActive or key in unwritten}
        kept = self.records | self.worlds
        self._storedData = {key: data for key, data in self._storedData.items() if key in kept}

    def close(self) -> None:
        self._isOpen = False
        self._timer.cancel()

    # Group commit: whatever changes during one write goes into the next.

    def _schedule(self) -> None:
        if self._isOpen and not self._isScheduled and not self._writing:
            self._isScheduled = True
            self._timer.start(GATHER_SECONDS if self._isBusy else 0, self._write)

    def _write(self) -> None:
        records, deleted, sameData, size = [], [], set(), 0
        replaced: dict[str, bytes] = {}
        for key, record in self._dirty.items():
            isThing = record.kind == THING
            if isThing and record.data == REMOVED:
                deleted.append(key)
                continue
            if record.kind == PLAYER and (before := self._storedData.get(key)) not in (None, record.data):
                replaced[key] = before
            if _isSpent(record):
                deleted.append(key)
                self.records[key] = _blankAfter(record)
                replaced[key] = self._storedData.pop(key, EMPTY)
                continue
            size += len(record.mail or "")
            records.append(replace(record))
            if isThing:
                isSame = key not in self._newData
            else:
                isSame = self._storedData.get(key) == record.data
                self._storedData[key] = record.data
            if isSame:
                sameData.add(key)
            else:
                size += len(record.data)
        self._newData.clear()
        self._isBusy = len(self._dirty) >= BUSY_RECORDS
        changes = ChangeSet(records, deleted, self._settings, sameData, replaced)
        self._writing = self._dirty, self._waiting
        self._dirty, self._waiting, self._settings, self._isScheduled = {}, [], None, False
        seconds = WRITE_SECONDS + (size + ROW_BYTES * len(records)) // SLOWEST_BYTES_PER_SECOND
        self._timer.start(seconds, self._fail, f"a write took more than {seconds:g} s")
        self.store.write(changes).addCallbacks(self._written, self._storeFailed, (self._reactor.seconds(),))

    def _written(self, _: None, startedAt: float) -> None:
        if not self._isOpen:
            return
        assert self._writing is not None
        self._timer.cancel()
        self._writes.add(self._reactor.seconds() - startedAt)
        try:
            # The list may grow meanwhile, which keeps later calls behind earlier ones.
            for function, args in self._writing[1]:
                function(*args)
        except Exception:
            self._fail("an internal error")
            raise
        self._writing = None
        if self._dirty or self._settings is not None:
            self._schedule()

    def _storeFailed(self, failure: Failure) -> None:
        self._fail(failure.getErrorMessage())

    def _fail(self, why: str) -> None:
        if self._isOpen:
            self.close()
            self._failed(why)


def _blankAfter(record: StoredRecord) -> StoredRecord:
    return StoredRecord(record.key, epoch=record.epoch, counter=record.counter)


def _isSpent(record: StoredRecord) -> bool:
    """A guest who has left, a player who has been deleted, or a shared record that is empty and free."""
    if record.kind == SHARED:
        return record.owner is None and record.data == EMPTY
    return not record.isActive and (
        record.guest or (record.kind == PLAYER and record.isBlank and record.data == EMPTY)
    )
