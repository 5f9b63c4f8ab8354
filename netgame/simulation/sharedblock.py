"""`async with world.shared(...)`: leasing records, and saving them with what the block has changed."""

from msgspec import Raw, json
from twisted.internet.defer import Deferred

from netgame.game.player import Player
from netgame.game.records import Thing
from netgame.game.rules import Saved
from netgame.services import messages as m
from netgame.services.services import UNREADABLE
from netgame.services.shared import BUSY, LEASE_SECONDS
from netgame.simulation.saves import readWorld, storeWorld, upToDate
from netgame.simulation.serviceaccess import ServiceAccess, SimulationParts
from netgame.simulation.worldsaves import Subject
from netgame.undo.frozen import freeze
from netgame.undo.tracking import hasChanged, protect, tracked
from netgame.undo.transaction import Transaction, afterHook, current
from netgame.util.errors import LimitReached, Unavailable
from netgame.util.gamejson import Json, JsonObject
from netgame.util.payload import EMPTY, MAX_PAYLOAD_BYTES, pack

OUTSIDE = "world.shared works only in an async hook; from any other code, call one with world.guard"
GONE = "Somebody or something that it was for has gone meanwhile."


class SharedBlock:
    """The hook owns it. The block runs with no await, in a transaction of its own."""

    def __init__(
        self, parts: SimulationParts, services: ServiceAccess, keys: list[str], subjects: list[Subject]
    ) -> None:
        self._parts, self._services, self._keys, self._subjects = parts, services, keys, subjects
        self._game, self._epoch, self._transaction = parts.world.game, 0, Transaction()

    async def __aenter__(self) -> Json:
        if current.transaction is None:
            raise RuntimeError(OUTSIDE)
        if any(each.apart for each in current.transaction.chain()):
            raise RuntimeError("one shared block cannot hold another; give world.shared all the keys at once")
        lease = await self._acquire()
        self._epoch = lease.epoch
        try:
            if current.transaction is None:
                raise RuntimeError(OUTSIDE)
            if self._parts.now() - lease.time > LEASE_SECONDS / 2:  # This server has stalled.
                raise Unavailable(BUSY)
            if not all(map(self._isHere, self._subjects)):
                raise Unavailable(GONE)
            self._transaction.apart = [*map(self._load, self._keys, lease.data)]
        except Exception:
            self._release()
            raise
        self._transaction.__enter__()
        # The hook may have lists and dicts in its variables that do not report their own changes.
        protect(self._transaction, tuple(it for each in self._transaction.chain() for it in each.shared))
        return tuple(self._transaction.apart) if len(self._keys) > 1 else self._transaction.apart[0]

    async def __aexit__(self, kind: object, error: object, traceback: object) -> None:
        transaction, records, saved = self._transaction, self._transaction.apart, None
        try:
            if kind is None and hasChanged(transaction):
                saved = self._save(transaction)
        except BaseException:
            transaction.cancelled = True
            raise
        finally:
            transaction.__exit__(kind, error, traceback)
            for each in records:
                freeze(each)
            if saved is None:
                afterHook(self._release)
        if saved is not None and not await saved.addBoth(self._ended):
            raise Unavailable("That could not be stored.")

    async def _acquire(self) -> m.Lease:
        roster = self._parts.roster
        players = [it for each in self._subjects if isinstance(each, Player) and (it := roster.find(each))]
        answer = self._services.ask(m.Acquire("", self._keys), m.Lease)
        for each in players:
            each.transferDelay.blocks += 1
        try:
            return await answer
        finally:
            for each in players:
                each.transferDelay.blocks -= 1

    def _isHere(self, subject: Subject) -> bool:
        if isinstance(subject, Thing):
            return self._parts.world.things.get(subject.id) is subject
        return not isinstance(subject, Player) or (subject.present and not subject.isRemote)

    def _load(self, key: str, data: Raw) -> JsonObject:
        stored = readWorld(json.decode(data))
        try:
            saved = Saved("shared", stored.version, stored.data, key=key)
            loaded: JsonObject = tracked(upToDate(self._game, saved).data if stored.data else {})
        except Exception:
            self._parts.log.failure("The shared record {key!r} cannot be loaded, and is kept", key=key)
            raise Unavailable(UNREADABLE) from None
        return loaded

    def _save(self, transaction: Transaction) -> Deferred[bool]:
        saves = []
        for key, data in zip(self._keys, transaction.apart, strict=True):
            packed = pack(storeWorld(self._game, data), f"shared({key!r})", 2**31) if data else EMPTY
            if len(packed) > MAX_PAYLOAD_BYTES:
                raise LimitReached("There is no room for more.")
            saves.append(m.SharedSave(key, self._epoch, Raw(packed)))
        result = self._parts.saves.atEnd(self._subjects, m.Extras(shared=saves))
        self._parts.saves.merge(transaction)
        return result

    def _ended(self, outcome: object) -> object:
        if outcome is False:
            self._release()
        return outcome

    def _release(self) -> None:
        self._services.send(m.Release(self._keys, self._epoch))
