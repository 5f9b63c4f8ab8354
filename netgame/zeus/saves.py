"""A shard's saves on their way to Zeus.

Every save numbers each thing in it. Zeus accepts only the next number, so once it has refused a save, it
refuses every later one that shares a player or the world with it, and so on down the chain. That is why
nothing here tracks who has traded with whom.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Raw
from twisted.internet.defer import Deferred

from netgame.location import Location
from netgame.payload import EMPTY, PayloadError
from netgame.zeus import messages as m
from netgame.zeus.lines import MAX_LINE_BYTES
from netgame.zeus.stats import Durations

#: Beyond this much unacknowledged, saves wait and merge as they do with no link.
WINDOW_BYTES = 8 * 1024 * 1024
MAX_BACKLOG_BYTES = 128 * 1024 * 1024
MAX_WAITERS = 4096
#: More than the JSON around any one entry's data.
ENVELOPE_BYTES = 1024


class Snapshot(NamedTuple):
    #: None for the world.
    loc: Location | None
    data: bytes
    release: bool = False


@dataclass(eq=False)
class Tenure:
    """One epoch in which this shard may write a player's record, or the world's if `player` is None."""

    player: str | None
    epoch: int = 0
    counter: int = 0
    #: The last that was loaded or queued.
    latest: Snapshot = Snapshot(None, EMPTY)


Group = dict[Tenure, Snapshot]


@dataclass(eq=False)
class _Save:
    group: Group
    queuedAt: float
    waiters: deque[Deferred[bool]] = field(default_factory=deque)
    line: bytes = b""


def _size(group: Group) -> int:
    return sum(len(snapshot.data) + ENVELOPE_BYTES for snapshot in group.values())


class Outbox:
    """Sends saves in order, again after a lost link, and merges those that have to wait."""

    def __init__(self, seconds: Callable[[], float], refused: Callable[[list[Tenure], str], None]) -> None:
        self.durations = Durations()
        self._seconds = seconds
        self._refused = refused
        self._write: Callable[[bytes], None] | None = None
        #: Numbered, so they can no longer change.
        self._sealed: dict[str, _Save] = {}
        self._sealedBytes = 0
        #: No two of these saves share a tenure, so their order does not matter.
        self._waiting: dict[Tenure, _Save] = {}
        self._whenEmpty: list[Callable[[], object]] = []

    def __len__(self) -> int:
        return len(self._sealed) + len(self._waiting)

    def isWaiting(self, player: str) -> bool:
        return any(tenure.player == player for tenure in self._waiting)

    def whenEmpty(self, callback: Callable[[], object]) -> None:
        if self:
            self._whenEmpty.append(callback)
        else:
            callback()

    def add(self, group: Group) -> Deferred[bool]:
        """Queue one atomic save. Raises PayloadError if it is too large to send or to keep."""
        if _size(group) > MAX_LINE_BYTES:
            raise PayloadError(f"together they take more than the {MAX_LINE_BYTES} bytes of one save")
        if self._sealedBytes > MAX_BACKLOG_BYTES and not all(snapshot.release for snapshot in group.values()):
            raise PayloadError(f"more than {MAX_BACKLOG_BYTES} bytes of saves are waiting for Zeus")
        done: Deferred[bool] = Deferred()
        for part in self._keepTogether(group):
            save = self._merge(part)
        save.waiters.append(done)
        self._pump()
        while len(save.waiters) > MAX_WAITERS:
            save.waiters.popleft().callback(False)
        return done

    def attach(self, write: Callable[[bytes], None]) -> None:
        self._sealAll()
        self._write = write
        for save in self._sealed.values():
            write(save.line)

    def detach(self) -> None:
        self._write = None

    def answered(self, id: str | None, refusal: str | None = None) -> None:
        if id not in self._sealed:
            return
        save = self._sealed.pop(id)
        self._sealedBytes -= len(save.line)
        if refusal is None:
            self.durations.add(self._seconds() - save.queuedAt)
        else:
            self._refused(list(save.group), refusal)
        self._pump()
        for waiter in save.waiters:
            waiter.callback(refusal is None)
        while self._whenEmpty and not self:
            self._whenEmpty.pop()()

    def giveUp(self) -> None:
        self.detach()
        self._sealAll()
        saves, self._sealed, self._sealedBytes = self._sealed, {}, 0
        for save in saves.values():
            for waiter in save.waiters:
                waiter.callback(False)

    def _keepTogether(self, group: Group) -> list[Group]:
        """Safety: those who traded go in one message, which Zeus stores whole or not at all."""
        return [group]

    def _merge(self, group: Group) -> _Save:
        earlier = list(dict.fromkeys(self._waiting[tenure] for tenure in group if tenure in self._waiting))
        merged = {tenure: snapshot for save in earlier for tenure, snapshot in save.group.items()} | group
        if _size(merged) > MAX_LINE_BYTES:
            for save in earlier:
                self._seal(save)
            earlier, merged = [], group
        save = earlier[0] if earlier else _Save(merged, self._seconds())
        save.group = merged
        for other in earlier[1:]:
            save.waiters += other.waiters
        for tenure, snapshot in merged.items():
            tenure.latest = snapshot
            self._waiting[tenure] = save
        return save

    def _pump(self) -> None:
        while self._waiting and self._write and self._sealedBytes < WINDOW_BYTES:
            self._seal(next(iter(self._waiting.values())))

    def _sealAll(self) -> None:
        while self._waiting:
            self._seal(next(iter(self._waiting.values())))

    def _seal(self, save: _Save) -> None:
        message = m.SavePlayerData(m.newId(), [])
        for tenure, (loc, data, release) in save.group.items():
            del self._waiting[tenure]
            tenure.counter += 1
            if tenure.player is None or loc is None:
                message.world = m.WorldSave(tenure.epoch, tenure.counter, Raw(data))
            else:
                message.saves.append(
                    m.PlayerSave(tenure.player, tenure.epoch, tenure.counter, loc, Raw(data), release)
                )
        save.line = m.encode(message)
        self._sealed[message.id] = save
        self._sealedBytes += len(save.line)
        if self._write:
            self._write(save.line)
