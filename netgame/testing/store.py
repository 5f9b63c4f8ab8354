"""A store on a fake clock, whose contents outlive the Zeus that wrote them."""

from collections.abc import Callable, Collection, Sequence
from copy import copy, deepcopy
from functools import partial
from typing import TypeVar

from msgspec.structs import replace
from twisted.internet.defer import Deferred, DeferredLock

from netgame.services import boards
from netgame.services.messages import BoardEntry, BoardQuery, PlayerInfo
from netgame.services.records import THING, WORLD, StoredRecord
from netgame.services.services import MAX_FOUND, playersAmong
from netgame.util.gamejson import JsonObject
from netgame.util.reactor import Reactor
from netgame.zeus.stores.base import MAX_LISTED, ChangeSet, Contents, Standby, StoreError

T = TypeVar("T")


class Disk:
    """What is durable, and its faults. A cluster or a test owns it, and makes a `store` for each Zeus."""

    def __init__(self) -> None:
        self.records: dict[str, StoredRecord] = {}
        self.settings: JsonObject = {}
        self.boards = boards.BoardsInMemory()
        #: A write lands halfway through this time, so a crash can fall on either side of that.
        self.writeSeconds = 0.002
        self.readSeconds = 0.0005
        #: While true, every operation fails and nothing lands.
        self.broken = False
        #: Called with each write as it lands.
        self.observers: list[Callable[[ChangeSet], None]] = []
        #: How long a writer keeps others out, as on PostgreSQL. At 0 the latest to open wins.
        self.leaseSeconds = 0.0
        self._writer: object = None
        self._leaseEnds = 0.0
        self.nextWriteFault: str | None = None

    def store(self, reactor: Reactor) -> "SimulatedStore":
        return SimulatedStore(reactor, self)

    def failNextWrite(self, *, landed: bool = False) -> None:
        """Report the next write as failed, with or without its having been stored."""
        self.nextWriteFault = "after" if landed else "before"

    def acquire(self, writer: object, now: float) -> Contents:
        if self._writer not in (None, writer) and now < self._leaseEnds:
            raise Standby("another Zeus holds the lease")
        self._writer, self._leaseEnds = writer, now + self.leaseSeconds
        records = [
            copy(each) for each in self.records.values() if each.isActive or each.kind in (WORLD, THING)
        ]
        return Contents(records, deepcopy(self.settings))

    def release(self, writer: object) -> None:
        if self._writer is writer:
            self._writer = None

    def load(self, keys: Sequence[str]) -> list[StoredRecord]:
        return [copy(self.records[key]) for key in keys if key in self.records]

    def find(self, name: str) -> list[str]:
        return sorted(key for key, each in self.records.items() if name and each.name == name)[:MAX_FOUND]

    def write(self, writer: object, now: float, changes: ChangeSet) -> None:
        if self._writer is not writer:
            raise Standby("another Zeus holds the lease")
        fault, self.nextWriteFault = self.nextWriteFault, None
        if fault != "before":
            self._leaseEnds = now + self.leaseSeconds
            landed = [
                replace(each, data=self.records[each.key].data) if each.key in changes.sameData else each
                for each in changes.records
            ]
            self.records.update((record.key, copy(record)) for record in landed)
            for key in changes.deleted:
                self.records.pop(key, None)
            boards.update(self.boards, changes.playerSaves())
            if changes.settings is not None:
                self.settings = deepcopy(changes.settings)
            for observer in self.observers:
                observer(changes._replace(records=landed))
        if fault:
            raise StoreError("the write failed")


class SimulatedStore:
    """One process's Store on a Disk. Its ZeusFactory owns it."""

    def __init__(self, reactor: Reactor, disk: Disk | None = None) -> None:
        self.disk = disk or Disk()
        self._reactor = reactor
        self._inOrder = DeferredLock()

    def preview(self, shards: Collection[str]) -> None:
        """A simulated Zeus learns what is stored only by opening it, as a standby does."""

    def open(self) -> Deferred[Contents]:
        return self._run(self.disk.readSeconds, lambda: self.disk.acquire(self, self._reactor.seconds()))

    def load(self, keys: Sequence[str]) -> Deferred[list[StoredRecord]]:
        return self._run(self.disk.readSeconds, lambda: self.disk.load(keys))

    def find(self, name: str) -> Deferred[list[str]]:
        return self._run(self.disk.readSeconds, lambda: self.disk.find(name))

    def write(self, changes: ChangeSet) -> Deferred[None]:
        now = self._reactor.seconds
        return self._run(self.disk.writeSeconds, lambda: self.disk.write(self, now(), changes))

    def board(self, query: BoardQuery) -> Deferred[list[BoardEntry]]:
        return self._start(self.disk.readSeconds, lambda: boards.entries(self.disk.boards, query))

    def lookUp(self, player: str) -> Deferred[list[PlayerInfo]]:
        return self._start(self.disk.readSeconds, lambda: playersAmong(self.disk.records, player))

    def withFailedMail(self) -> Deferred[list[StoredRecord]]:
        records = (copy(each) for each in self.disk.records.values() if ',"error":' in (each.mail or ""))
        return self._start(self.disk.readSeconds, lambda: list(records)[:MAX_LISTED])

    def close(self) -> Deferred[None]:
        return self._run(0, lambda: self.disk.release(self))

    def _run(self, seconds: float, operation: Callable[[], T]) -> Deferred[T]:
        return self._inOrder.run(self._start, seconds, operation)

    def _start(self, seconds: float, operation: Callable[[], T]) -> Deferred[T]:
        done: Deferred[T] = Deferred()
        afterHalf = partial(self._reactor.callLater, seconds / 2)

        def perform() -> None:
            try:
                if self.disk.broken:
                    raise StoreError("the disk is broken")
                afterHalf(done.callback, operation())
            except StoreError as error:
                afterHalf(done.errback, error)

        afterHalf(perform)
        return done
