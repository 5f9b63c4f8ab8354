"""A store on a fake clock, whose contents outlive the Zeus that wrote them."""

from collections.abc import Callable, Sequence
from copy import copy, deepcopy
from typing import Any, TypeVar

from msgspec.structs import replace
from twisted.internet.defer import Deferred

from netgame.util.reactor import Reactor
from netgame.zeus.stores.base import MAX_FOUND, WORLD, ChangeSet, Contents, Standby, StoredRecord, StoreError

T = TypeVar("T")


class Disk:
    """What is durable, and the faults to play on it. Make a `store` on it for each Zeus process."""

    def __init__(self, leaseSeconds: float = 0.0) -> None:
        self.records: dict[str, StoredRecord] = {}
        self.settings: dict[str, Any] = {}
        #: A write lands halfway through this time, so a crash can fall on either side of that.
        self.writeSeconds = 0.002
        self.readSeconds = 0.0005
        #: While true, every operation fails and nothing lands.
        self.broken = False
        #: Called with each write as it lands.
        self.observers: list[Callable[[ChangeSet], None]] = []
        #: How long a writer keeps others out, as on PostgreSQL. At 0 the latest to open wins.
        self.leaseSeconds = leaseSeconds
        self._writer: SimulatedStore | None = None
        self._leaseEnds = 0.0
        self._nextWriteFault: str | None = None

    def store(self, reactor: Reactor) -> "SimulatedStore":
        return SimulatedStore(reactor, self)

    def failNextWrite(self, *, landed: bool = False) -> None:
        """Report the next write as failed, with or without its having been stored."""
        self._nextWriteFault = "after" if landed else "before"


class SimulatedStore:
    """One process's connection to a Disk."""

    def __init__(self, reactor: Reactor, disk: Disk | None = None) -> None:
        self.disk = disk or Disk()
        self._reactor = reactor
        self._queue: list[tuple[float, Callable[[], Any], Deferred[Any]]] = []

    def preview(self) -> None:
        """A simulated Zeus learns what is stored only by opening it, as a standby does."""

    def open(self) -> Deferred[Contents]:
        return self._run(self.disk.readSeconds, self._open)

    def load(self, keys: Sequence[str]) -> Deferred[list[StoredRecord]]:
        records = self.disk.records
        return self._run(
            self.disk.readSeconds, lambda: [copy(records[key]) for key in keys if key in records]
        )

    def find(self, name: str) -> Deferred[list[str]]:
        def find() -> list[str]:
            return sorted(key for key, each in self.disk.records.items() if name and each.name == name)

        return self._run(self.disk.readSeconds, lambda: find()[:MAX_FOUND])

    def write(self, changes: ChangeSet) -> Deferred[None]:
        return self._run(self.disk.writeSeconds, lambda: self._write(changes))

    def close(self) -> Deferred[None]:
        def close() -> None:
            if self.disk._writer is self:
                self.disk._writer = None

        return self._run(0, close)

    def _open(self) -> Contents:
        disk = self.disk
        if disk._writer not in (None, self) and self._reactor.seconds() < disk._leaseEnds:
            raise Standby("another Zeus holds the lease")
        disk._writer, disk._leaseEnds = self, self._reactor.seconds() + disk.leaseSeconds
        return Contents(
            [copy(each) for each in disk.records.values() if each.isActive or each.kind == WORLD],
            deepcopy(disk.settings),
        )

    def _write(self, changes: ChangeSet) -> None:
        disk = self.disk
        if disk._writer is not self:
            raise Standby("another Zeus holds the lease")
        fault, disk._nextWriteFault = disk._nextWriteFault, None
        if fault != "before":
            disk._leaseEnds = self._reactor.seconds() + disk.leaseSeconds
            landed = [
                replace(each, data=disk.records[each.key].data) if each.key in changes.sameData else each
                for each in changes.records
            ]
            disk.records.update((record.key, copy(record)) for record in landed)
            for key in changes.deleted:
                disk.records.pop(key, None)
            if changes.settings is not None:
                disk.settings = deepcopy(changes.settings)
            for observer in disk.observers:
                observer(changes._replace(records=landed))
        if fault:
            raise StoreError("the write failed")

    def _run(self, seconds: float, operation: Callable[[], T]) -> Deferred[T]:
        done: Deferred[T] = Deferred()
        self._queue.append((seconds / 2, operation, done))
        if len(self._queue) == 1:
            self._reactor.callLater(seconds / 2, self._perform)
        return done

    def _perform(self) -> None:
        half, operation, done = self._queue[0]
        try:
            if self.disk.broken:
                raise StoreError("the disk is broken")
            self._reactor.callLater(half, self._finish, done.callback, operation())
        except StoreError as error:
            self._reactor.callLater(half, self._finish, done.errback, error)

    def _finish(self, report: Callable[[Any], None], result: object) -> None:
        del self._queue[0]
        if self._queue:
            self._reactor.callLater(self._queue[0][0], self._perform)
        report(result)
