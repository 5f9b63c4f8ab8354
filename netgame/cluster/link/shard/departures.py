"""The source's part of a transfer: from the freeze to the outcome."""

from msgspec import Raw
from twisted.internet.defer import Deferred
from twisted.logger import Logger

from netgame.cluster import messages as m
from netgame.cluster.link.shard.hooks import ShardHooks
from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.link.shard.saver import Saver
from netgame.cluster.link.shard.table import PlayerSlot, ResidentTable, SlotState
from netgame.cluster.reasons import Reason, Why
from netgame.cluster.region import portalExit
from netgame.util.location import Location
from netgame.util.payload import PayloadError, checkLocation, pack

SAVE_SECONDS = 2.0
ANSWER_SECONDS = 15.0
OUTCOME_SECONDS = 15.0
FIRST_BACKOFF_SECONDS = 1.0
MAX_BACKOFF_SECONDS = 8.0

log = Logger()


class Departures:
    """Sends players to other shards, and backs off when that fails. The ShardRole owns it."""

    def __init__(self, hooks: ShardHooks, send: m.Send, table: ResidentTable, saver: Saver) -> None:
        self._hooks, self._send, self._table, self._saver = hooks, send, table, saver
        self._reactor, self._autosaver, self._frozen = hooks.reactor, hooks.autosaver, table.frozen

    def mayStart(self, resident: Resident, to: Location | None) -> bool:
        slot = self._table.find(resident)
        if slot is None or slot.state is not SlotState.PLAYING:
            return False
        return (self._hooks.online and self._reactor.seconds() >= slot.retryAt) or self._isOurs(to)

    def endBackoff(self, resident: Resident) -> None:
        if slot := self._table.find(resident):
            slot.retryAt = 0.0

    def start(
        self, resident: Resident, to: Location | None, room: str | None = None, homeward: bool = False
    ) -> None:
        """Runs hooks unguarded, so call it through `Saver.guard`. `room` is a code, or MENU."""
        hooks, slot = self._hooks, self._table.slots[resident.player]
        here = hooks.locate(resident)
        jump = checkLocation(to) if to else portalExit(() if room else hooks.portals, here)
        if jump and self._isOurs(jump) and not homeward:
            hooks.movePlayer(resident, jump)
            self._table.reportMove(slot, None)
            return
        id = self._table.beginTransfer(slot, jump or here)
        slot.timer.start(SAVE_SECONDS, self.rejected, id, Why.of(Reason.SAVE_TIMEOUT))
        log.info("Transfer {id}: {name} is frozen", id=id, name=resident.name)
        self._saver.guard(resident, hooks.freezePlayer, resident)
        if slot.state is not SlotState.SAVING:
            return
        try:
            queue = self._saver.prepare([resident], False)
        except PayloadError as error:
            self._autosaver.failed(resident, error)
            self.rejected(id, Why.of(Reason.SAVE_FAILED))
        else:
            saved: Deferred[bool] = Deferred()
            saved.addErrback(lambda _: False).addCallback(self._saved, id, jump, room, homeward)
            queue(saved)

    def accepted(self, id: str) -> None:
        slot = self._frozen.get(id)
        if slot and slot.state is SlotState.ASKING:
            slot.state = SlotState.LEAVING
            slot.timer.start(OUTCOME_SECONDS, self._missedDeadline, slot)
            self._saver.guard(slot.resident, self._sendState, slot.resident, id)

    def rejected(self, id: str, why: Why) -> None:
        slot = self._frozen.get(id)
        if slot is None:
            return
        resident = slot.resident
        log.info("Transfer {id}: rejected for {name}: {reason}", id=id, name=resident.name, reason=why.code)
        if why.code is Reason.NOT_OWNER:
            self._table.drop(resident, why)
            return
        self._table.endTransfer(slot, why.code)
        isRepeat = slot.frozenAt < slot.retryAt + MAX_BACKOFF_SECONDS
        doubled = min(2 * slot.backoffSeconds, MAX_BACKOFF_SECONDS) if isRepeat else 0
        slot.backoffSeconds = max(doubled, FIRST_BACKOFF_SECONDS)
        slot.retryAt = self._reactor.seconds() + slot.backoffSeconds
        self._saver.guard(resident, self._hooks.unfreezePlayer, resident, why)

    def _isOurs(self, to: Location | None) -> bool:
        return to is not None and self._hooks.region.contains(to) and not self._hooks.draining

    def _saved(self, isStored: bool, id: str, to: Location | None, room: str | None, homeward: bool) -> None:
        slot = self._frozen.get(id)
        if slot and isStored:
            slot.state = SlotState.ASKING
            slot.timer.start(ANSWER_SECONDS, self._missedDeadline, slot)
            resident = slot.resident
            self._send(
                m.InitTransfer(id, resident.player, resident.location, to, resident.client, room, homeward)
            )

    def _sendState(self, resident: Resident, id: str) -> None:
        state = pack(self._hooks.playerState(resident), "state")
        self._send(m.TransferPlayerData(id, resident.player, Raw(state)))

    def _missedDeadline(self, slot: PlayerSlot) -> None:
        # The target may own the player by now, so unfreezing could put them in two places.
        resident = slot.resident
        log.warn("Transfer {id}: no word from Zeus; dropping {name}", id=slot.transferId, name=resident.name)
        self._saver.release(resident, Why.of(Reason.DEADLINE))
