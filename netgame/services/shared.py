"""Leases of shared records.

A request joins the queues of all its keys at once, and is served when it heads them all, so two cannot
deadlock. A lease is an epoch: to revoke one is to begin the next.
"""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from netgame.services.numbers import RisingNumbers
from netgame.services.records import Records, StoredRecord
from netgame.util.reactor import Reactor
from netgame.util.timer import Timer

#: Both are counted in rounds of ROUND_SECONDS, so that a pause of this process takes no lease away.
LEASE_SECONDS, WAIT_SECONDS, ROUND_SECONDS = 5.0, 10.0, 0.25
#: For one key.
MAX_WAITING = 1024
BUSY = "That is in use; try again in a moment."


@dataclass(eq=False)
class LeaseRequest:
    """One wait for some records. `granted` is called once the lease is durable."""

    holder: str
    keys: list[str]
    granted: Callable[[list[StoredRecord]], None]
    refused: Callable[[str], None]
    secondsLeft: float = WAIT_SECONDS
    isFetching: bool = False


class SharedLeases:
    """The Services own it."""

    def __init__(self, reactor: Reactor, records: Records, numbers: RisingNumbers) -> None:
        self._records, self._numbers, self._timer = records, numbers, Timer(reactor)
        self._queues: dict[str, deque[LeaseRequest]] = {}
        self._waiting: dict[LeaseRequest, None] = {}
        #: By key, for each holder whom somebody is waiting for.
        self._secondsLeft: dict[str, float] = {}
        #: The keys whose lease is not durable yet, and so has not been granted.
        self._granting: set[str] = set()
        self.close = self._timer.cancel

    def acquire(self, request: LeaseRequest) -> None:
        request.keys = list(dict.fromkeys(request.keys))
        if any(len(self._queues.get(key, ())) >= MAX_WAITING for key in request.keys):
            request.refused(BUSY)
            return
        if not self._waiting:
            self._timer.start(ROUND_SECONDS, self._round)
        self._waiting[request] = None
        for key in request.keys:
            self._queues.setdefault(key, deque()).append(request)
        self._serve(request.keys)

    def release(self, record: StoredRecord) -> None:
        record.owner = None
        self._records.touch(record)
        self._secondsLeft.pop(record.key, None)
        self._serve([record.key])

    def giveBack(self, holder: str, keys: list[str], epoch: int) -> None:
        def fetched() -> None:
            for record in filter(None, map(self._records.get, keys)):
                if (record.owner, record.epoch) == (holder, epoch):
                    self.release(record)

        self._records.fetch(keys, fetched)

    def serverLost(self, name: str) -> None:
        """Its leases stand until they are revoked, since it may be back with their saves."""
        self._withdraw([each for each in self._waiting if each.holder == name])

    def _serve(self, keys: Iterable[str]) -> None:
        for request in [self._queues[key][0] for key in keys if key in self._queues]:
            isFirst = request in self._waiting and all(
                self._queues[key][0] is request for key in request.keys
            )
            if isFirst and not request.isFetching:
                request.isFetching = True
                self._records.fetch(request.keys, partial(self._fetched, request))

    def _fetched(self, request: LeaseRequest) -> None:
        request.isFetching, records = False, list(filter(None, map(self._records.get, request.keys)))
        # Safety: a lease's time runs from its grant, which would otherwise tell of its successor's epoch.
        if request not in self._waiting or not self._granting.isdisjoint(request.keys):
            return
        if [it for it in records if it.owner and self._secondsLeft.setdefault(it.key, LEASE_SECONDS) > 0]:
            return
        # Safety: from the rising numbers, since an empty record is deleted with its epoch.
        epoch = self._numbers.take()
        for record in records:
            record.owner, record.epoch, record.counter = request.holder, epoch, 0
            self._secondsLeft.pop(record.key, None)
            self._records.touch(record)
        self._granting.update(request.keys)
        self._withdraw([request])
        self._records.whenDurable(self._grant, request, records)

    def _grant(self, request: LeaseRequest, records: list[StoredRecord]) -> None:
        self._granting.difference_update(request.keys)
        request.granted(records)
        self._serve(request.keys)

    def _withdraw(self, requests: list[LeaseRequest]) -> None:
        for request in requests:
            del self._waiting[request]
            for key in request.keys:
                self._queues[key].remove(request)
                if not self._queues[key]:
                    del self._queues[key]
                    self._secondsLeft.pop(key, None)
        self._serve([key for request in requests for key in request.keys])

    def _round(self) -> None:
        self._secondsLeft = {key: left - ROUND_SECONDS for key, left in self._secondsLeft.items()}
        for request in self._waiting:
            request.secondsLeft -= ROUND_SECONDS
        self._withdraw(overdue := [each for each in self._waiting if each.secondsLeft <= 0])
        for request in overdue:
            request.refused(BUSY)
        self._serve([key for key, left in self._secondsLeft.items() if left <= 0])
        if self._waiting:
            self._timer.start(ROUND_SECONDS, self._round)
