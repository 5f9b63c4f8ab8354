"""The services of a server that runs alone, with no store."""

from collections.abc import Callable, Sequence

from twisted.internet.defer import Deferred, succeed

from netgame.protocol.identity import Identity
from netgame.server.memorystore import MemoryStore
from netgame.services import boards
from netgame.services import messages as m
from netgame.services.records import (
    PLAYER,
    SHARED,
    THING,
    StoredRecord,
    joinKey,
    splitKey,
    thingKey,
    worldKey,
)
from netgame.services.services import Services, playersAmong
from netgame.util.payload import EMPTY
from netgame.util.reactor import Reactor
from netgame.util.timer import CallQueue

SERVER = "server"
ADDRESS = worldKey(SERVER)


class LoneServices:
    """Their records and reader, and the server's link to them. The LoneHost owns it."""

    online = True
    #: The server's factory sets it.
    deliver: Callable[[m.ServiceBody], None]

    def __init__(self, reactor: Reactor, now: Callable[[], float], store: MemoryStore) -> None:
        self._store, self._records, self._queue = store, store.records, CallQueue(reactor)
        self._services = Services(reactor, now, self, self, store.numbers, self._send)
        self._mail = self._services.mail
        store.forgotten = self._forget
        for guest in [each for each in self._records.values() if each.guest]:
            store.forget(guest.key)
        for record in self._records.values():
            record.login, record.owner = None, SERVER if record.kind == THING else None

    def start(self) -> None:
        for record in self._records.values():
            self._mail.announce(record)

    def close(self) -> None:
        self._queue.close()
        self._services.close()

    def toServices(self, message: m.ServiceBody) -> None:
        self._queue.add(self._services.received, SERVER, message)

    def loggedIn(self, who: Identity) -> None:
        record = self._records.setdefault(who.uuid, StoredRecord(who.uuid))
        record.name, record.guest, record.owner, record.login = who.name, who.isGuest, SERVER, SERVER
        self._mail.announce(record)

    def loggedOut(self, uuid: str) -> None:
        if record := self._records.get(uuid):
            record.owner = record.login = None
            if record.guest:
                self._store.forget(uuid)
            elif not (record.mail or self._store.get(uuid).data != EMPTY):
                del self._records[uuid]

    def take(self, extras: m.Extras) -> None:
        """Before the rest of a save is stored."""
        self._mail.take(extras.takes)

    def store(self, extras: m.Extras) -> None:
        """After that."""
        self._mail.post(extras.posts, ADDRESS)
        for save in extras.shared:
            record = self._records[joinKey(SHARED, save.key)]
            record.data = bytes(save.data)
            self._services.shared.release(record)

    def thingRemoved(self, id: int) -> None:
        self._forget(thingKey(id))

    def _forget(self, key: str) -> None:
        if record := self._records.pop(key, None):
            self._mail.returnAll(record, ADDRESS)

    # Records

    def fetch(self, keys: Sequence[str], then: Callable[[], object]) -> None:
        then()

    def get(self, key: str) -> StoredRecord | None:
        kind, name = splitKey(key)
        if kind == THING and not (name.isdigit() and int(name) in self._store.things):
            return None
        return self._records.get(key) or StoredRecord(key, owner=SERVER if kind == THING else None)

    def touch(self, record: StoredRecord) -> None:
        self._records[record.key] = record
        isUsed = record.mail or record.kind == PLAYER or record.data != EMPTY
        if not (isUsed or (record.kind == SHARED and record.owner)):
            del self._records[record.key]

    def whenDurable(self, function: Callable[..., object], *args: object) -> None:
        function(*args)

    # Reader

    def board(self, query: m.BoardQuery) -> Deferred[list[m.BoardEntry]]:
        return succeed(boards.entries(self._store.boards, query))

    def lookUp(self, player: str) -> Deferred[list[m.PlayerInfo]]:
        return succeed(playersAmong(self._records, player))

    def _send(self, server: str, message: m.ServiceBody) -> None:
        self._queue.add(self.deliver, message)
