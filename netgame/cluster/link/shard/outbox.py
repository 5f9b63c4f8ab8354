"""A shard's saves on their way to Zeus.

Every save numbers each thing in it. Zeus accepts only the next number, so once it has refused a save, it
refuses every later one that shares a player or the world with it, and so on down the chain. That is why
nothing here tracks who has traded with whom.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from weakref import ref

from msgspec import Raw
from twisted.internet.defer import Deferred

from netgame.cluster import messages as m
from netgame.cluster.reports import Durations
from netgame.cluster.stream import MAX_SAVE_BYTES
from netgame.util.errors import SaveUnknown
from netgame.util.payload import PayloadError, SaveData

#: Beyond this much unacknowledged, saves wait and merge as they do with no link.
WINDOW_BYTES = 8 * 1024 * 1024
#: Only a shard with more players than a Game's can come to this, since its saves cannot all merge.
MAX_BACKLOG_BYTES = 2 * MAX_SAVE_BYTES
#: Of the results that somebody is waiting for.
MAX_WAITERS = 100_000
#: More than the JSON around any one entry's data.
ENVELOPE_BYTES = 1024


@dataclass(eq=False)
class WriteLease:
    """One epoch in which this shard may write a player's record, or the world's if `player` is None."""

    player: str | None
    epoch: int = 0
    counter: int = 0
    #: The last that was loaded or queued.
    latest: SaveData = SaveData()


Group = dict[WriteLease, SaveData]


@dataclass(eq=False)
class _Save:
    group: Group
    queuedAt: float
    waiters: list[Deferred[bool]] = field(default_factory=list)
    line: bytes = b""
    timesSent: int = 0

    def forgetIgnored(self) -> int:
        """Drop the results that have no callback and that nobody holds. Returns how many are left."""
        held = [each if getattr(each, "_callbacks", True) else ref(each) for each in self.waiters]
        self.waiters.clear()
        alive = (each() if isinstance(each, ref) else each for each in held)
        self.waiters += [each for each in alive if each is not None]
        return len(self.waiters)

    def finish(self, isStored: bool) -> None:
        for waiter in self.waiters:
            waiter.callback(isStored)

    def finishUnknown(self, why: str) -> None:
        self.forgetIgnored()
        for waiter in self.waiters:
            waiter.errback(SaveUnknown(why))


def _size(group: Group) -> int:
    return sum(len(snapshot.data) + ENVELOPE_BYTES for snapshot in group.values())


class Outbox:
    """Sends saves in order, again after a lost link, and merges those that have to wait."""

    def __init__(
        self, seconds: Callable[[], float], refused: Callable[[list[WriteLease], str], None]
    ) -> None:
        self.durations = Durations()
        self._seconds = seconds
        self._refused = refused
        self._write: Callable[[bytes], None] | None = None
        #: Numbered, so they can no longer change.
        self._sealed: dict[str, _Save] = {}
        self._sealedBytes = 0
        #: No two of these saves share a lease, so their order does not matter.
        self._waiting: dict[WriteLease, _Save] = {}
        self._whenEmpty: list[Callable[[], object]] = []
        self._addsUntilPruning = 0

    def __len__(self) -> int:
        return len(self._sealed) + len(self._waiting)

    def unsent(self) -> list[tuple[str, int]]:
        """The players, with their epochs, whose latest save has yet to be sent."""
        return [(lease.player, lease.epoch) for lease in self._waiting if lease.player is not None]

    def releaseWithUnsent(self, player: str, epoch: int) -> bool:
        """Have a player's unsent save give them up. False if they have none."""
        for lease, save in self._waiting.items():
            if (lease.player, lease.epoch) == (player, epoch):
                save.group[lease] = save.group[lease]._replace(release=True)
                return True
        return False

    def whenEmpty(self, callback: Callable[[], object]) -> None:
        if self:
            self._whenEmpty.append(callback)
        else:
            callback()

    def checkRoom(self, group: Group) -> None:
        """Raises PayloadError if a save is too large to send or to keep."""
        if _size(group) > MAX_SAVE_BYTES:
            raise PayloadError(f"together they take more than the {MAX_SAVE_BYTES} bytes of one save")
        if self._sealedBytes > MAX_BACKLOG_BYTES:
            raise PayloadError(f"more than {MAX_BACKLOG_BYTES} bytes of saves are waiting for Zeus")

    def add(self, group: Group, result: Deferred[bool] | None = None) -> None:
        """Queue one atomic save."""
        for part in self._keepTogether(group):
            save = self._merge(part)
        if result is not None:
            save.waiters.append(result)
        self._pump()
        self._addsUntilPruning -= 1
        if self._addsUntilPruning < 0:
            self._prune()

    def attach(self, write: Callable[[bytes], None]) -> None:
        self._write = write
        for save in self._sealed.values():
            self._send(save)
        self._pump()

    def detach(self) -> None:
        self._write = None

    def answered(self, id: str | None, refusal: str | None = None, unsure: bool = False) -> None:
        """With `unsure`, Zeus cannot tell whether it stored this save when it was first sent."""
        if id not in self._sealed:
            return
        save = self._sealed.pop(id)
        self._sealedBytes -= len(save.line)
        if refusal is None:
            self.durations.add(self._seconds() - save.queuedAt)
        else:
            self._refused(list(save.group), refusal)
        self._pump()
        if unsure and save.timesSent > 1:
            save.finishUnknown("the link to Zeus was lost, and the data has a new owner since")
        else:
            save.finish(refusal is None)
        while self._whenEmpty and not self:
            self._whenEmpty.pop()()

    def giveUp(self) -> None:
        self.detach()
        saves = self._unanswered()
        self._sealed, self._sealedBytes, self._waiting = {}, 0, {}
        for save in saves:
            if save.timesSent:
                save.finishUnknown("the shard stopped before Zeus answered")
            else:
                save.finish(False)

    def _unanswered(self) -> list[_Save]:
        return [*self._sealed.values(), *dict.fromkeys(self._waiting.values())]

    def _keepTogether(self, group: Group) -> list[Group]:
        """Safety: those who traded go in one message, which Zeus stores whole or not at all."""
        return [group]

    def _merge(self, group: Group) -> _Save:
        earlier = list(dict.fromkeys(self._waiting[lease] for lease in group if lease in self._waiting))
        merged = {lease: snapshot for save in earlier for lease, snapshot in save.group.items()} | group
        if _size(merged) > MAX_SAVE_BYTES:
            for save in earlier:
                self._seal(save)
            earlier, merged = [], group
        save = earlier[0] if earlier else _Save(merged, self._seconds())
        save.group = merged
        for other in earlier[1:]:
            save.waiters += other.waiters
        for lease, snapshot in merged.items():
            lease.latest = snapshot
            self._waiting[lease] = save
        return save

    def _pump(self) -> None:
        while self._waiting and self._write and self._sealedBytes < WINDOW_BYTES:
            self._seal(next(iter(self._waiting.values())))

    def _seal(self, save: _Save) -> None:
        message = m.SavePlayerData(m.newId(), [])
        for lease, (loc, data, release) in save.group.items():
            del self._waiting[lease]
            lease.counter += 1
            if lease.player is None or loc is None:
                message.world = m.WorldSave(lease.epoch, lease.counter, Raw(data))
            else:
                message.saves.append(
                    m.PlayerSave(lease.player, lease.epoch, lease.counter, loc, Raw(data), release)
                )
        save.line = m.encode(message)
        self._sealed[message.id] = save
        self._sealedBytes += len(save.line)
        self._send(save)

    def _send(self, save: _Save) -> None:
        if self._write:
            save.timesSent += 1
            self._write(save.line)

    def _prune(self) -> None:
        """A game that ignores its saves' results must not pay for them while Zeus is down."""
        saves = self._unanswered()
        count = sum(save.forgetIgnored() for save in saves)
        self._addsUntilPruning = max(64, len(saves), count // 4)
        overdue: list[Deferred[bool]] = []
        for save in saves:
            excess = max(0, count - MAX_WAITERS - len(overdue))
            overdue += save.waiters[:excess]
            del save.waiters[:excess]
        for waiter in overdue:
            waiter.errback(SaveUnknown(f"more than {MAX_WAITERS} later saves are waiting for Zeus"))
