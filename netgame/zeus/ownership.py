"""What Zeus does about saved data, and about which shard holds whom."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Raw
from twisted.logger import Logger

from netgame.cluster import messages as m
from netgame.cluster.reasons import Reason
from netgame.zeus.recordcache import Entry
from netgame.zeus.stores.base import StoredRecord, worldKey
from netgame.zeus.transfer import TransferStep
from netgame.zeus.worlds import moveWorld

if TYPE_CHECKING:
    from netgame.zeus.leader import Leader
    from netgame.zeus.protocol import ZeusProtocol

log = Logger()


class Ownership:
    def __init__(self, leader: Leader) -> None:
        self._leader = leader
        self._cache = leader.cache
        self._transfers = leader.transfers

    def save(self, link: ZeusProtocol, save: m.SavePlayerData) -> None:
        entries: dict[str, Entry] = {entry.player: entry for entry in save.saves}
        if save.world is not None:
            entries[worldKey(link.name)] = save.world
        link.withRecords(list(entries), lambda: self._save(link, save.id, entries))

    def loadPlayer(self, link: ZeusProtocol, request: m.LoadPlayerData) -> None:
        record, transfer = (
            self._cache.records.get(request.player),
            self._transfers.byPlayer.get(request.player),
        )
        mayLoad = record and link.name in (record.owner, transfer and transfer.target)
        if record and mayLoad and not self._cache.isDamaged(record):
            link.send(m.PlayerData(request.id, record.key, Raw(record.data)))
        else:
            link.send(m.Error(m.LOAD_REFUSED, request.id))

    def loadWorld(self, link: ZeusProtocol, request: m.LoadWorldData) -> None:
        def load() -> None:
            record = self._cache.records[worldKey(link.name)]
            if self._cache.isDamaged(record):
                link.send(m.Error("the world's stored data is damaged; see the log of Zeus", request.id))
                return
            # A new epoch fences off whatever was saved from the world as it was before this load.
            record.epoch, record.counter = record.epoch + 1, 0
            self._cache.touch(record)
            self._cache.whenDurable(link.send, m.WorldData(request.id, record.epoch, Raw(record.data)))

        link.withRecords([worldKey(link.name)], load)

    def moveWorlds(self, moves: dict[str, str]) -> None:
        """Give the world of each shard that has gone to its new shard."""
        for names in moves.items():
            old, new = (self._cache.worlds.get(key) or StoredRecord(key) for key in map(worldKey, names))
            self._cache.records[new.key] = new
            moveWorld(old, new)
            self._cache.touch(old)
            self._cache.touch(new)
            log.warn("Carrying the world's data of {names[0]} over to {names[1]}", names=names)

    def abandon(self, link: ZeusProtocol, message: m.AbandonPlayer) -> None:
        record = self._cache.records.get(message.player)
        if record and (record.owner, record.epoch) == (link.name, message.epoch):
            self.release(record)

    def release(self, record: StoredRecord) -> None:
        """Leave a player with no owner. That ends their transfer, or lets their waiting login go on."""
        record.owner = record.ticket = None
        self._cache.touch(record)
        transfer = self._transfers.byPlayer.get(record.key)
        if transfer and transfer.source is not None:
            self._transfers.abort(transfer, Reason.PLAYER_LOGOFF)
        elif transfer and transfer.step is TransferStep.RELEASING:
            self._leader.logins.released(transfer, record)

    def takeAway(self, record: StoredRecord) -> None:
        """Release a player without waiting any longer for their last save."""
        log.warn("Taking {name} from {shard} without a last save", name=record.name, shard=record.owner)
        self._cache.touch(record)
        self._leader.tell(record.owner, m.EvictPlayer(record.key, record.epoch))
        self.release(record)

    def sync(self, link: ZeusProtocol, sync: m.SyncShard) -> None:
        """Correct a shard that has reconnected. Commits that it may have missed are on their way already."""
        records = self._cache.records
        held = {(holding.player, holding.epoch) for holding in sync.held}
        arriving = dict.fromkeys(sync.arriving, False)
        for record in [each for each in records.values() if each.owner == link.name]:
            if record.transfer in arriving:
                arriving[record.transfer] = True
            elif (record.key, record.epoch) not in held:
                self.release(record)
        corrections: list[m.ZeusMessage] = [
            m.AbortTransfer(id) for id, isOurs in arriving.items() if not isOurs
        ]
        for holding in sync.held:
            record = records.get(holding.player) or StoredRecord(holding.player)
            if (record.owner, record.epoch) == (link.name, holding.epoch):
                if holding.transfer is not None and holding.transfer not in self._transfers.byId:
                    corrections.append(m.RejectTransfer(holding.transfer, Reason.TARGET_DOWN))
            elif holding.transfer is not None and holding.transfer == record.transfer:
                corrections.append(m.CommitTransfer(holding.transfer, record.key, record.epoch))
            else:
                corrections.append(m.EvictPlayer(holding.player, holding.epoch))
        for correction in corrections:
            self._cache.whenDurable(link.send, correction)

    def _save(self, link: ZeusProtocol, id: str, entries: dict[str, Entry]) -> None:
        cache, shard = self._cache, link.name
        fresh = [(cache.records[key], entry) for key, entry in entries.items()]
        fresh = [(record, entry) for record, entry in fresh if not cache.isStored(record, shard, entry)]
        current = [(record, entry) for record, entry in fresh if record.epoch == entry.epoch]
        if len(fresh) < len(entries):
            # A save is stored whole, so one part of it vouches for those whose epochs have ended since.
            fresh = current
        for record, entry in fresh:
            if reason := cache.refusal(record, shard, entry) or self._transferRefusal(record, entry):
                log.warn(
                    "Refused {shard}'s save of {key}: {reason}", shard=shard, key=record.key, reason=reason
                )
                cache.whenDurable(link.send, m.RejectSave(id, reason, unsure=not current))
                return
        for record, entry in fresh:
            record.counter, record.data = entry.counter, bytes(entry.data)
            cache.touch(record)
            if isinstance(entry, m.PlayerSave):
                record.loc = entry.loc
        for record, entry in fresh:
            if isinstance(entry, m.PlayerSave) and entry.release:
                self.release(record)
        cache.whenDurable(link.send, m.PlayerDataSaved(id))

    def _transferRefusal(self, record: StoredRecord, entry: Entry) -> Reason | None:
        transfer = self._transfers.byPlayer.get(record.key)
        if transfer and transfer.source is not None and isinstance(entry, m.PlayerSave) and not entry.release:
            return Reason.TRANSFER_IN_PROGRESS
        return None
