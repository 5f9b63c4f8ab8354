"""The players that a shard holds, and the state that each is in."""

from dataclasses import dataclass
from enum import Enum, auto

from twisted.internet.defer import Deferred
from twisted.logger import Logger

from netgame.cluster import messages as m
from netgame.cluster.link.shard.hooks import ShardHooks
from netgame.cluster.link.shard.leases import WriteLease
from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.reasons import Reason, Why
from netgame.cluster.reports import COMMITTED
from netgame.util.hooks import callHook
from netgame.util.location import Location
from netgame.util.timer import Timer

log = Logger()


class SlotState(Enum):
    """A player's states on one shard, in order. Only the three frozen ones can lead back, to PLAYING."""

    OFFERED = auto()  # Zeus has asked, and the world is not loaded yet.
    DECIDING = auto()  # acceptPlayer has not answered.
    RESERVED = auto()  # Accepted; the state and the data are on their way.
    READY = auto()  # Waiting for the commit.
    EXPECTED = auto()  # Ours; waiting for the ticket.
    PLAYING = auto()
    SAVING = auto()  # Frozen; the last save is not acknowledged yet.
    ASKING = auto()  # Frozen; Zeus is looking for a target.
    LEAVING = auto()  # Frozen; the state has been sent.
    GONE = auto()


@dataclass(eq=False)
class PlayerSlot:
    """The link's own facts about a Resident. Arrivals owns it until they join, and then the ResidentTable."""

    resident: Resident
    lease: WriteLease
    timer: Timer
    #: The id of the transfer that brought them, then of the latest that tried to take them.
    transferId: str
    ticket: str
    state: SlotState = SlotState.OFFERED
    #: From the showing of the ticket until they join.
    admission: Deferred[Resident] | None = None
    frozenAt: float = 0.0
    retryAt: float = 0.0
    backoffSeconds: float = 0.0
    #: The id of an operator's move that waits for its outcome.
    moveId: str | None = None


class ResidentTable:
    """The players who have joined a shard, and their open transfers. The ShardRole owns it."""

    def __init__(self, hooks: ShardHooks, send: m.Send) -> None:
        #: By the player's UUID.
        self.slots: dict[str, PlayerSlot] = {}
        #: By the id of the transfer.
        self.frozen: dict[str, PlayerSlot] = {}
        self._hooks, self._send = hooks, send
        self._reactor, self._autosaver, self._residents = hooks.reactor, hooks.autosaver, hooks.residents
        self._outcomes, self._freezeDurations = hooks.transferOutcomes, hooks.freezeDurations

    def find(self, resident: Resident) -> PlayerSlot | None:
        slot = self.slots.get(resident.player)
        return slot if slot and slot.resident is resident else None

    def add(self, slot: PlayerSlot) -> None:
        resident, slot.state = slot.resident, SlotState.PLAYING
        self._residents[resident.player], self.slots[resident.player] = resident, slot

    def drop(self, resident: Resident, why: Why) -> None:
        """Remove a player with no save. Harmless if they are gone already."""
        if slot := self.find(resident):
            del self._residents[resident.player], self.slots[resident.player]
            self._autosaver.remove(resident)
            self.endTransfer(slot, None if why.code is Reason.TRANSFERRED else why.code)
            slot.state = SlotState.GONE
            line = "{name} is off {shard}: {reason} (last transfer {id})"
            log.info(line, name=resident.name, shard=self._hooks.name, reason=why.code, id=slot.transferId)
            callHook(self._hooks.dropPlayer, resident, why)

    def beginTransfer(self, slot: PlayerSlot, destination: Location) -> str:
        """Freeze a player, and return the transfer's id."""
        slot.state, slot.transferId, slot.frozenAt = SlotState.SAVING, m.newId(), self._reactor.seconds()
        slot.resident.destination = destination
        self.frozen[slot.transferId] = slot
        return slot.transferId

    def endTransfer(self, slot: PlayerSlot, failure: Reason | None) -> None:
        """Unfreeze a player who is frozen, and tell any operator who waits for the outcome."""
        if self.frozen.pop(slot.transferId, None):
            slot.timer.cancel()
            slot.state, slot.resident.destination = SlotState.PLAYING, None
            self._outcomes[failure.value if failure else COMMITTED] += 1
            self._freezeDurations.add(self._reactor.seconds() - slot.frozenAt)
        self.reportMove(slot, failure)

    def reportMove(self, slot: PlayerSlot, failure: Reason | None) -> None:
        if slot.moveId is not None:
            self._send(m.Reply(slot.moveId, failure))
            slot.moveId = None
