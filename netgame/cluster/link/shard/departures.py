"""The source's part of a transfer: from the freeze to the outcome."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Raw
from twisted.internet.defer import Deferred
from twisted.logger import Logger

from netgame.cluster import messages as m
from netgame.cluster.link.shard.resident import Resident, Stay
from netgame.cluster.reasons import Reason, Why
from netgame.cluster.region import portalExit
from netgame.cluster.reports import COMMITTED
from netgame.util.location import Location
from netgame.util.payload import PayloadError, checkLocation, pack

if TYPE_CHECKING:
    from netgame.cluster.link.shard.protocol import ShardProtocol

SAVE_SECONDS = 2.0
ANSWER_SECONDS = 15.0
OUTCOME_SECONDS = 15.0
FIRST_BACKOFF_SECONDS = 1.0
MAX_BACKOFF_SECONDS = 8.0

log = Logger()


class Departures:
    """The frozen players of one shard."""

    def __init__(self, shard: ShardProtocol) -> None:
        self._shard = shard
        self._byId: dict[str, Resident] = {}

    def start(self, resident: Resident, to: Location | None) -> None:
        """Runs hooks unguarded, so call it through the shard's guard."""
        shard = self._shard
        here = shard.locate(resident)
        jump = checkLocation(to) if to else portalExit(shard.portals, here)
        if jump and shard._keeps(jump):
            shard.movePlayer(resident, jump)
            self._reportMove(resident, None)
            return
        id = resident.transferId = m.newId()
        self._byId[id] = resident
        resident.step, resident.destination = Stay.SAVING, jump or here
        resident._frozenAt = shard.reactor.seconds()
        resident._timer.start(SAVE_SECONDS, self.rejected, id, Why.of(Reason.SAVE_TIMEOUT))
        log.info("Transfer {id}: {name} is frozen", id=id, name=resident.name)
        shard._guard(resident, shard.freezePlayer, resident)
        if resident.step is not Stay.SAVING:
            return
        try:
            queue = shard._saver.prepare([resident], False)
        except PayloadError as error:
            shard.autosaver.failed(resident, error)
            self.rejected(id, Why.of(Reason.SAVE_FAILED))
        else:
            saved: Deferred[bool] = Deferred()
            saved.addErrback(lambda _: False).addCallback(self._saved, id, jump)
            queue(saved)

    def accepted(self, id: str) -> None:
        resident = self._byId.get(id)
        if resident and resident.step is Stay.ASKING:
            resident.step = Stay.LEAVING
            resident._timer.start(OUTCOME_SECONDS, self._missedDeadline, resident)
            self._shard._guard(resident, self._sendState, resident)

    def rejected(self, id: str, why: Why) -> None:
        resident, shard = self._byId.get(id), self._shard
        if resident is None:
            return
        log.info("Transfer {id}: rejected for {name}: {reason}", id=id, name=resident.name, reason=why.code)
        if why.code is Reason.NOT_OWNER:
            shard._drop(resident, why)
            return
        self.end(resident, why)
        resident.step = Stay.PLAYING
        now = shard.reactor.seconds()
        isRepeat = resident._frozenAt < resident._retryAt + MAX_BACKOFF_SECONDS
        doubled = min(2 * resident._backoffSeconds, MAX_BACKOFF_SECONDS) if isRepeat else 0
        resident._backoffSeconds = max(doubled, FIRST_BACKOFF_SECONDS)
        resident._retryAt = now + resident._backoffSeconds
        shard._guard(resident, shard.unfreezePlayer, resident, why)

    def end(self, resident: Resident, why: Why) -> None:
        """Close the books on the resident's transfer, if one is open."""
        failure = None if why.code is Reason.TRANSFERRED else why
        if self._byId.pop(resident.transferId, None):
            self._shard.transferOutcomes[failure.code.value if failure else COMMITTED] += 1
            resident._timer.cancel()
            resident.destination = None
            self._shard.freezeDurations.add(self._shard.reactor.seconds() - resident._frozenAt)
        self._reportMove(resident, failure)

    def _saved(self, isStored: bool, id: str, to: Location | None) -> None:
        resident = self._byId.get(id)
        if resident and isStored:
            resident.step = Stay.ASKING
            resident._timer.start(ANSWER_SECONDS, self._missedDeadline, resident)
            self._shard._send(m.InitTransfer(id, resident.player, resident.location, to))

    def _sendState(self, resident: Resident) -> None:
        state = pack(self._shard.playerState(resident), "state")
        self._shard._send(m.TransferPlayerData(resident.transferId, resident.player, Raw(state)))

    def _missedDeadline(self, resident: Resident) -> None:
        # The target may own the player by now, so unfreezing could put them in two places.
        log.warn(
            "Transfer {id}: no word from Zeus; dropping {name}", id=resident.transferId, name=resident.name
        )
        self._shard._release(resident, Why.of(Reason.DEADLINE))

    def _reportMove(self, resident: Resident, failure: Why | None) -> None:
        if resident._moveId is not None:
            self._shard._send(m.Reply(resident._moveId, failure and failure.code))
            resident._moveId = None
