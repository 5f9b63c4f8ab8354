"""An independent record of what a simulated cluster does, against which the guarantees are checked.

It reads the lines on Zeus's links and the writes that land on the disk, and asks no process what it believes.
"""

from bisect import bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Mapping
from hashlib import sha256

import msgspec

from netgame.cluster.spans import ALL_IDS, Span
from netgame.services.records import (
    IDS,
    PLAYER,
    SHARED,
    THING,
    WORLD,
    StoredRecord,
    joinKey,
    splitKey,
    thingKey,
    worldKey,
)
from netgame.testing.boardaudit import BoardAudit
from netgame.testing.cluster import SimulatedCluster
from netgame.testing.mailaudit import MailAudit
from netgame.testing.network import Process
from netgame.testing.roomaudit import RoomAudit
from netgame.util.gamejson import JsonObject
from netgame.zeus.stores.base import ChangeSet
from netgame.zeus.worlds import holdsData

Rule = Callable[[Mapping[str, JsonObject]], str | None]

#: These end a login that has succeeded, so they are no outcome of its transfer.
_LOGIN_ENDS = ("REPLACED", "KICKED", "BANNED")
_DAY_SECONDS = 24 * 3600
_SETTLE_WRITES = 10


class BrokenPromise(AssertionError):
    """Raised from whatever runs the clock, right after the event that broke it."""


class Audit:
    """Checks the guarantees for the test that owns it. Make it before anyone joins.

    `rule` gets each key's stored data, and returns what is wrong.
    """

    def __init__(self, cluster: SimulatedCluster, rule: Rule = lambda data: None) -> None:
        #: The stored data of each player, world, saved thing and shared record; and each letter that waits.
        self.data: dict[str, JsonObject] = {}
        #: Counts "transfers" and "logins" that committed, "crossings" of saved things that were stored,
        #: "rooms" that were opened, "letters" and "shared saves" that were stored, and messages by type.
        self.counts: Counter[str] = Counter()
        self._network = cluster.network
        self._rule = rule
        self._trace = sha256()
        self._broken: str | None = None
        self._records: dict[str, StoredRecord] = {}
        #: By save: the key, epoch and counter of each part.
        self._saves: dict[str, list[tuple[str, int, int]]] = {}
        #: By shard, key and epoch: the data under each counter.
        self._offers: dict[tuple[str | None, str, int], dict[int, JsonObject]] = defaultdict(dict)
        #: By key and epoch: the highest counter that has landed, and whether a transfer ended the epoch.
        self._landed: dict[tuple[str, int], int] = {}
        self._handedOn: set[tuple[str, int]] = set()
        #: By transfer: the source's last save, what each target loaded, and the outcome.
        self._lastSaved: dict[str, JsonObject] = {}
        self._loaded: dict[tuple[str | None, str | None], JsonObject] = {}
        self._committed: dict[str | None, StoredRecord] = {}
        self._rejected: set[str] = set()
        #: By key, the data that an operator has asked for.
        self._edits: dict[str, JsonObject] = {}
        #: Each key, epoch and owner that has been stored.
        self._owners: set[tuple[str, int, str | None]] = set()
        #: The shard that offered each thing's first save, and the things whose removal has landed.
        self._makers: dict[str, str] = {}
        self._removed: set[str] = set()
        #: The ids lent within a day, in order; and the same by the time of their lease.
        self._lent: list[Span] = []
        self._leases: deque[tuple[float, Span]] = deque()
        self._mail = MailAudit(self.data, self.require, self.counts)
        self.unhandledMail = self._mail.unhandled
        self._boards = BoardAudit(cluster.disk.boards, self.require)
        if any(kind.SAVED for kind in cluster.game.things):
            self._settle(cluster)
        if (lentUpTo := cluster.disk.settings.get("ids", {}).get("next", 0)) > ALL_IDS[0]:
            self._checkLease("a server", ALL_IDS[0], lentUpTo)
        self._written(ChangeSet(list(cluster.disk.records.values())), checked=False)
        cluster.disk.observers.append(self._written)
        cluster.network.taps.append(self._delivered)
        if cluster.game.rooms:
            RoomAudit(cluster, self.require, self.counts)
        cluster.network.checks.append(self._check)

    @property
    def trace(self) -> str:
        """A digest of every delivery and write so far, with its time. It leaves out ids and tickets."""
        return self._trace.hexdigest()[:16]

    def require(self, holds: object, promise: str, problem: str) -> None:
        if not holds and self._broken is None:
            self._broken = f"{promise}: {problem} (at {self._network.now:.4f} s)"

    def _settle(self, cluster: SimulatedCluster) -> None:
        """Things are saved before anyone joins, so let the saves land that were sent too early to be seen."""

        def delivered(sender: Process, receiver: Process, kind: str, data: bytes) -> None:
            if (
                receiver.name == "zeus"
                and (message := msgspec.json.decode(data))["type"] == "save_player_data"
            ):
                self._offered(sender.name, message)

        cluster.network.taps.append(delivered)
        cluster.advance(_SETTLE_WRITES * cluster.disk.writeSeconds)
        cluster.network.taps.remove(delivered)
        self._saves.clear()

    def _check(self) -> None:
        if self._broken is not None:
            raise BrokenPromise(self._broken)

    # The links

    def _delivered(self, sender: Process, receiver: Process, kind: str, data: bytes) -> None:
        what: object = len(data)
        if "zeus" in (sender.name, receiver.name):
            message = msgspec.json.decode(data)
            what = message["type"]
            self.counts[message["type"]] += 1
            self._read(receiver.name if sender.name == "zeus" else sender.name, message)
        self._trace.update(f"{self._network.now.hex()} {sender.name} {receiver.name} {what}\n".encode())

    def _read(self, server: str, message: JsonObject) -> None:
        id = message.get("id", "")
        commit = self._committed.get(id)
        match message["type"]:
            case "save_player_data":
                self._offered(server, message)
            case "player_data_saved":
                self._acknowledged(server, id)
            case "init_transfer":
                record = self._records.get(message["player"])
                if record and (offers := self._offers[server, record.key, record.epoch]):
                    self._lastSaved[id] = offers[max(offers)]
            case "edit_record":
                self._edits[message["key"]] = message["after"]
            case "lend_ids":
                for start, stop in message["spans"]:
                    self._checkLease(server, start, stop)
            case "grant_things":
                for grant in message["things"]:
                    self._checkGrant(server, grant)
            case "player_data":
                self._loaded[id, server] = message["data"]
            case "transfer_player_bungee" if message.get("rejoin"):
                isOwner = (message["player"], message["epoch"], message["target_server"]) in self._owners
                self.require(
                    isOwner, "one writer", f"{server} was sent to a shard that did not own the player"
                )
            case "commit_transfer" | "transfer_player_bungee":
                isStored = commit and commit.epoch == message["epoch"]
                self.require(isStored, "one outcome", f"{server} heard of a commit that was not stored")
            case "reject_transfer" | "reject_login" if message["reason"] not in _LOGIN_ENDS:
                self._rejected.add(id)
                problem = f"{server} was told that a committed transfer had failed"
                self.require(commit is None, "one outcome", problem)
            case "abort_transfer" if commit is None:
                self._rejected.add(id)
            case "abort_transfer" if commit and (now := self._records.get(commit.key)):
                # A target that missed both the commit and the player's leaving only has a slot left to free.
                isOver = (now.owner, now.epoch) != (server, commit.epoch)
                self.require(isOver, "one outcome", f"{server} was told to abort a transfer that it had won")

    def _offered(self, shard: str, message: JsonObject) -> None:
        entries = {entry["player"]: entry for entry in message["saves"]}
        if "world" in message:
            entries[f"world:{shard}"] = message["world"]
        for entry in message.get("things", ()):
            entries[key := thingKey(entry["thing"])] = entry
            self._makers.setdefault(key, shard)
        extras = message.get("extras", {})
        entries.update(
            (joinKey(SHARED, each["key"]), each | {"counter": 1}) for each in extras.get("shared", ())
        )
        self._mail.offered(extras.get("takes", ()))
        self._saves[message["id"]] = [(key, each["epoch"], each["counter"]) for key, each in entries.items()]
        for key, entry in entries.items():
            epoch, counter = entry["epoch"], entry["counter"]
            self._offers[shard, key, epoch][counter] = entry["data"]
            if (key, epoch) in self._handedOn and not entry.get("release"):
                isOld = counter <= self._landed.get((key, epoch), 0)
                self.require(isOld, "one outcome", f"{shard} let {key} play on after handing them over")

    def _acknowledged(self, shard: str, id: str) -> None:
        for key, epoch, counter in self._saves.get(id, ()):
            # A guest's last save is the deletion of their record.
            wasDeleted = key not in self._records and key not in self._makers and (key, 1) in self._landed
            isStored = wasDeleted or counter <= self._landed.get((key, epoch), 0)
            self.require(isStored, "no loss", f"{shard}'s save of {key} was acknowledged but not stored")

    def _checkGrant(self, shard: str, grant: JsonObject) -> None:
        key, epoch = thingKey(grant["thing"]), grant["epoch"]
        record = self._records.get(key) or StoredRecord(key)
        isStored = record.epoch >= epoch or key in self._removed
        self.require(isStored, "one outcome", f"{shard} heard of an epoch of {key} that was not stored")
        if record.epoch == epoch:
            self.require(record.owner == shard, "one writer", f"{shard} was granted {record.owner}'s {key}")
            isLast = (record.counter, self.data[key]) == (0, grant["data"])
            self.require(isLast, "no loss", f"{shard} did not start {key} from its last save")

    def _checkLease(self, server: str, start: int, stop: int) -> None:
        lent, now = self._lent, self._network.now
        while self._leases and self._leases[0][0] <= now - _DAY_SECONDS:
            lent.remove(self._leases.popleft()[1])
        index = bisect_right(lent, start, key=lambda span: span[1])
        isNew = index == len(lent) or stop <= lent[index][0]
        self.require(isNew, "one meaning", f"{server} was lent ids from {start} that had been lent before")
        self.require(ALL_IDS[0] <= start < stop <= ALL_IDS[1], "one meaning", f"{server} was lent no ids")
        lent.insert(index, (start, stop))
        self._leases.append((now, (start, stop)))

    # The disk

    def _written(self, changes: ChangeSet, checked: bool = True) -> None:
        hasChanged, successors = self._mail.written(changes), self._successors(changes)
        for new in (each for each in changes.records if each.kind != IDS):
            old, data = self._before(new.key), msgspec.json.decode(new.data)
            if new.data != old.data and self._edits.get(new.key) == data:
                del self._edits[new.key]
            elif checked and new.key in successors:
                self._checkWriter(old, new, msgspec.json.decode(successors[new.key].data))
                self.require(not data, "one writer", f"{new.key} kept data that was carried over")
            elif checked and new not in successors.values():
                self._checkWriter(old, new, data)
                if new.kind == THING:
                    self.require(new.key not in self._removed, "one writer", f"{new.key} came back")
                    self.counts["crossings"] += new.owner != old.owner
                elif new.kind == SHARED:
                    self.counts["shared saves"] += new.data != old.data
                elif new.epoch != old.epoch and new.kind != WORLD:
                    self._checkCommit(old, new, data)
            hasChanged |= new.data != old.data
            if checked and new.kind == PLAYER and new.data != old.data:
                self._boards.written(new.key, self.data.get(new.key, {}), data)
            self._records[new.key], self.data[new.key] = new, data
            self._landed[new.key, new.epoch] = new.counter
            self._owners.add((new.key, new.epoch, new.owner))
            if not new.guest:
                self._trace.update(f"{new.key} {new.owner} {new.epoch} {new.counter}".encode() + new.data)
        for key in changes.deleted:
            if splitKey(key)[0] == THING:
                hasChanged = True
                self._checkRemoval(self._before(key))
            elif (old := self._before(key)).kind == SHARED:
                hasChanged = True
                self._checkEmptied(old)
            elif old.kind == PLAYER:
                self._boards.written(key, self.data.get(key, {}), {})
            self._records.pop(key, None)
            self.data.pop(key, None)
        if hasChanged:
            self._checkRule()

    def _checkRule(self) -> None:
        try:
            problem = self._rule(self.data)
        except Exception as error:  # Or it would pass for a failure of the store.
            problem = f"it raised {error!r}"
        self.require(not problem, "the game's rule", problem or "")

    def _before(self, key: str) -> StoredRecord:
        """A thing that is not stored yet is its maker's, in the first epoch."""
        maker = self._makers.get(key)
        return self._records.get(key) or StoredRecord(key, owner=maker, epoch=1 if maker else 0)

    def _checkRemoval(self, old: StoredRecord) -> None:
        offers = self._offers[old.owner, old.key, old.epoch]
        counter = next((number for number, data in offers.items() if data is None), 0)
        self.require(counter > old.counter, "one writer", f"{old.key} was removed, but not by its owner")
        self._landed[old.key, old.epoch] = counter
        self._removed.add(old.key)

    def _checkEmptied(self, old: StoredRecord) -> None:
        if {} in self._offers[old.owner, old.key, old.epoch].values():
            self._landed[old.key, old.epoch] = 1
        else:
            self.require(
                not self.data.get(old.key), "one writer", f"{old.key} was emptied, but not by its holder"
            )

    def _successors(self, changes: ChangeSet) -> dict[str, StoredRecord]:
        """For each world whose data this write carries over to an empty one, that one."""
        pairs = [(self._records.get(new.key) or StoredRecord(new.key), new) for new in changes.records]
        begun = {new.key: (old, new) for old, new in pairs if new.kind == WORLD and new.epoch > old.epoch}
        return {
            worldKey(new.source): new
            for old, new in begun.values()
            if new.source and worldKey(new.source) in begun and holdsData(new) and not holdsData(old)
        }

    def _checkWriter(self, old: StoredRecord, new: StoredRecord, data: JsonObject) -> None:
        key = new.key
        isNewer = (new.epoch, new.counter) >= (old.epoch, old.counter)
        self.require(isNewer, "one writer", f"an older save of {key} replaced a newer one")
        writer = key.removeprefix("world:") if key.startswith("world:") else old.owner
        offers = self._offers[writer, key, old.epoch]
        if new.epoch == old.epoch:
            counter = new.counter
            isSameOwner = new.owner in (old.owner, None)
            self.require(isSameOwner, "one writer", f"{key} changed owner without a commit")
        else:
            # One write may hold the last saves of an epoch and the start of the next.
            counter = max([old.counter, *(number for number, each in offers.items() if each == data)])
            self._landed[key, old.epoch] = counter
        expected = self.data.get(key, {}) if counter == old.counter else offers.get(counter)
        self.require(data == expected, "one writer", f"the data stored for {key} is not its owner's save")

    def _checkCommit(self, old: StoredRecord, new: StoredRecord, data: JsonObject) -> None:
        id, key = new.transfer or "", new.key
        isFirst = id not in self._committed and id not in self._rejected
        self.require(isFirst, "one outcome", f"a transfer of {key} committed after it had ended")
        self.require(new.source == old.owner, "one writer", f"{key} was taken from {old.owner} unreleased")
        if new.source is not None:
            self._handedOn.add((key, old.epoch))
            isLast = self._lastSaved.get(id) == data
            self.require(isLast, "no loss", f"{key} left {new.source} without their last save")
        if new.owner is not None:
            isLoaded = self._loaded.get((id, new.owner)) == data
            self.require(isLoaded, "no loss", f"{new.owner} did not start {key} from their last save")
        self._committed[id] = new
        self.counts["transfers" if new.source else "logins"] += 1
