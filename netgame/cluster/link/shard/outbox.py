"""A shard's saves on their way to Zeus.

Every save numbers each record in it. Zeus accepts only the next number, so once it has refused a save, it
refuses every later one that shares a player, a thing or the world with it, and so on down the chain. That is
why nothing here tracks who has traded with whom.
"""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from weakref import ref

from msgspec import Raw, json
from twisted.internet.defer import Deferred, succeed

from netgame.cluster import messages as m
from netgame.cluster.codec import encode
from netgame.cluster.link.shard.leases import (
    ExtrasLease,
    Group,
    SaveChain,
    SenderLease,
    ThingLease,
    WorldLease,
    WriteLease,
)
from netgame.cluster.reports import Durations
from netgame.cluster.stream import MAX_BACKLOG_BYTES, MAX_SAVE_BYTES
from netgame.services.messages import Extras
from netgame.util.errors import SaveUnknown
from netgame.util.payload import PayloadError, SaveData

#: Beyond this much unacknowledged, saves wait and merge as they do with no link.
WINDOW_BYTES = 8 * 1024 * 1024
#: Of the results that somebody is waiting for.
MAX_WAITERS = 100_000
#: More than the JSON around any one entry's data.
ENVELOPE_BYTES = 1024


Refused = Callable[[list[WriteLease], str], None]


@dataclass(eq=False)
class _Save:
    """One atomic save, and those who wait for its outcome. The Outbox owns it."""

    queuedAt: float
    group: Group = field(default_factory=dict)
    chains: list[SaveChain] = field(default_factory=list)
    size: int = 0
    waiters: list[Deferred[bool]] = field(default_factory=list)
    line: bytes = b""
    timesSent: int = 0

    @property
    def isHeldBack(self) -> bool:
        return any(chain.isBusy for chain in self.chains)

    def put(self, lease: WriteLease, snapshot: SaveData) -> None:
        if isinstance(lease, SaveChain) and lease not in self.group:
            self.chains.append(lease)
        self.size += _size(snapshot) - _size(self.group.get(lease))
        self.group[lease] = lease.latest = snapshot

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


def _size(snapshot: SaveData | None) -> int:
    return len(snapshot.data) + ENVELOPE_BYTES if snapshot else 0


class Outbox:
    """Sends saves in order, again after a lost link, and merges those that must wait. The Saver owns it."""

    def __init__(self, seconds: Callable[[], float], durations: Durations, refused: Refused) -> None:
        self._seconds, self._durations, self._refused = seconds, durations, refused
        #: Of the last save that made things or posted mail. Zeus gives the epoch.
        self.serial = m.Serial()
        self._write: Callable[[bytes], None] | None = None
        #: Numbered, so they can no longer change.
        self._sealed: dict[str, _Save] = {}
        self._sealedBytes = 0
        #: No two of these saves share a lease, so their order does not matter. A plain dict would be slow to
        #: find its first item in, once many have been deleted.
        self._waiting: OrderedDict[WriteLease, _Save] = OrderedDict()
        self._whenEmpty: list[Deferred[None]] = []
        self._addsUntilPruning = 0

    @property
    def hasRoom(self) -> bool:
        """Whether a save would be sent at once."""
        return self._write is not None and self._sealedBytes < WINDOW_BYTES

    def unsent(self) -> list[WriteLease]:
        """Those whose latest save has yet to be sent."""
        return list(self._waiting)

    def abandon(self, player: str, epoch: int) -> None:
        """Spare the next login its wait for a last save, without overtaking a save of ours."""
        for lease, save in self._waiting.items():
            if (lease.player, lease.epoch) == (player, epoch):
                save.group[lease] = save.group[lease]._replace(release=True)
                return
        if self._write:
            self._write(encode(m.AbandonPlayer(player, epoch)))

    def abandonThing(self, lease: ThingLease) -> None:
        """Have a thing granted again as it is stored, without overtaking a save of ours."""
        if save := self._waiting.get(lease):
            save.group[lease] = save.group[lease]._replace(release=True)
        elif self._write:
            self._write(encode(m.AbandonThing(lease.thing, lease.epoch)))

    def whenEmpty(self) -> Deferred[None]:
        if not (self._sealed or self._waiting):
            return succeed(None)
        self._whenEmpty.append(Deferred())
        return self._whenEmpty[-1]

    def checkRoom(self, group: Group) -> None:
        """Raises PayloadError if a save is too large to send or to keep."""
        if sum(map(_size, group.values())) > MAX_SAVE_BYTES:
            raise PayloadError(f"together they take more than the {MAX_SAVE_BYTES} bytes of one save")
        if self._sealedBytes > MAX_BACKLOG_BYTES:
            raise PayloadError(f"more than {MAX_BACKLOG_BYTES} bytes of saves are waiting for Zeus")

    def add(self, group: Group, result: Deferred[bool] | None = None) -> None:
        """Queue one save. Those who traded go in one message, which Zeus stores whole or not at all."""
        save = self._merge(group)
        if result is not None:
            save.waiters.append(result)
        if save.isHeldBack and save.size > MAX_SAVE_BYTES:
            self._refuse(save, "too much is waiting for one room's last save")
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
        if (save := self._sealed.pop(id or "", None)) is None:
            return
        self._sealedBytes -= len(save.line)
        for chain in save.chains:
            chain.isBusy = False
        if refusal is None:
            self._durations.add(self._seconds() - save.queuedAt)
        else:
            self._refuse(save, refusal)
        self._pump()
        if unsure and save.timesSent > 1:
            save.finishUnknown("the link to Zeus was lost, and the data has a new owner since")
        else:
            save.finish(refusal is None)
        while self._whenEmpty and not (self._sealed or self._waiting):
            self._whenEmpty.pop().callback(None)

    def giveUp(self) -> None:
        self.detach()
        saves = self._unanswered()
        self._sealed, self._sealedBytes, self._waiting = {}, 0, OrderedDict()
        for save in saves:
            if save.timesSent:
                save.finishUnknown("the shard stopped before Zeus answered")
            else:
                save.finish(False)

    def _unanswered(self) -> list[_Save]:
        return [*self._sealed.values(), *dict.fromkeys(self._waiting.values())]

    def _merge(self, group: Group) -> _Save:
        """Into the largest of those that it shares a lease with, so that the cost does not grow with that."""
        shared = {lease: self._waiting[lease] for lease in group if lease in self._waiting}
        earlier = list(dict.fromkeys(shared.values()))
        growth = sum(map(_size, group.values())) - sum(_size(each.group[key]) for key, each in shared.items())
        isTooLarge = growth + sum(save.size for save in earlier) > MAX_SAVE_BYTES
        if isTooLarge and not any(save.isHeldBack for save in earlier):
            while earlier:
                self._seal(earlier.pop(0))
        save = max(earlier, key=lambda each: len(each.group), default=None) or _Save(self._seconds())
        others = [each for each in earlier if each is not save]
        for other in others:
            save.waiters += other.waiters
        for part in (*(other.group for other in others), group):
            for lease, snapshot in part.items():
                save.put(lease, snapshot)
                self._waiting[lease] = save
        return save

    def _pump(self) -> None:
        while self.hasRoom:
            ready = (each for each in self._waiting.values() if not each.isHeldBack)
            if (save := next(ready, None)) is None:
                break
            self._seal(save)

    def _refuse(self, save: _Save, refusal: str) -> None:
        """With those that wait for its chains. A save that is waiting is one of those itself."""
        followers = dict.fromkeys(self._waiting[chain] for chain in save.chains if chain in self._waiting)
        for lease in [lease for follower in followers for lease in follower.group]:
            del self._waiting[lease]
        for each in {save: None} | followers:
            self._refused(list(each.group), refusal)
        for follower in followers:
            follower.finish(False)

    def _seal(self, save: _Save) -> None:
        message = m.SavePlayerData(m.newId(), [])
        for lease, (loc, data, release) in save.group.items():
            del self._waiting[lease]
            lease.counter += 1
            if isinstance(lease, SaveChain):
                lease.isBusy = True
            elif isinstance(lease, ExtrasLease):
                whole, part = message.extras or Extras(), json.decode(data, type=Extras)
                message.extras = whole
                whole.posts += part.posts
                whole.takes += part.takes
                whole.shared += part.shared
            elif isinstance(lease, WorldLease):
                populates = lease.populates and lease.counter == 1
                message.world = m.WorldSave(lease.epoch, lease.counter, Raw(data), populates)
            elif isinstance(lease, ThingLease):
                numbers = lease.thing, lease.epoch, lease.counter
                message.things.append(m.ThingSave(*numbers, Raw(data), loc, release, lease.to))
            elif not isinstance(lease, SenderLease):
                assert lease.player and loc
                entry = m.PlayerSave(lease.player, lease.epoch, lease.counter, loc, Raw(data), release)
                message.saves.append(entry)
        if any(each.isNew for each in message.things) or (message.extras and message.extras.posts):
            self.serial.counter += 1
            message.serial = self.serial
        save.line = encode(message)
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
        self._addsUntilPruning = max(64, len(saves), len(self._waiting), count // 4)
        overdue: list[Deferred[bool]] = []
        for save in saves:
            excess = max(0, count - MAX_WAITERS - len(overdue))
            overdue += save.waiters[:excess]
            del save.waiters[:excess]
        for waiter in overdue:
            waiter.errback(SaveUnknown(f"more than {MAX_WAITERS} later saves are waiting for Zeus"))
