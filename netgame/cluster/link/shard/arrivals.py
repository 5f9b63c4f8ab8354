"""The target's part of a transfer: from Zeus's request to the ticket."""

from functools import partial

from msgspec import json
from twisted.internet.defer import Deferred, fail
from twisted.logger import Logger

from netgame.cluster import messages as m
from netgame.cluster.link.shard.hooks import GameHooks, ShardHooks
from netgame.cluster.link.shard.leases import WriteLease
from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.link.shard.saver import Saver
from netgame.cluster.link.shard.table import PlayerSlot, SlotState
from netgame.util.hooks import callHook
from netgame.util.payload import SaveData
from netgame.util.throttledlog import ThrottledLog
from netgame.util.timer import Timer

#: Longer than Zeus's two deadlines together, so this only ends what a lost link left open.
COMMIT_SECONDS = 25.0
JOIN_SECONDS = 10.0
REMEMBERED_TICKETS = 1024

log = Logger()


class TicketRefused(Exception):
    """Close the connection that showed this ticket. The text says why."""


class Arrivals:
    """The players for whom a shard holds a slot, but who have not joined. The ShardRole owns it."""

    def __init__(self, hooks: ShardHooks, send: m.Send, saver: Saver, game: GameHooks) -> None:
        self._hooks, self._send = hooks, send
        self._canServe, self._canLoad, self._hasPlace = game.canServe, game.canLoad, game.hasPlace
        self._saver, self._outbox = saver, saver.outbox
        self._byId: dict[str, PlayerSlot] = {}
        self._byTicket: dict[str, PlayerSlot] = {}
        self._spent: dict[str, str] = {}
        # Anyone who can reach a shard can show it tickets.
        self._refusals = ThrottledLog(hooks.reactor.seconds, log)

    def slots(self) -> list[PlayerSlot]:
        return list(self._byId.values())

    def slotOf(self, player: str) -> PlayerSlot | None:
        return next((slot for slot in self._byId.values() if slot.resident.player == player), None)

    def offered(self, request: m.ReceivePlayerRequest, freeSlots: int) -> None:
        """`freeSlots` is how many may be arriving at once."""
        if older := self.slotOf(request.player):
            self.cancel(older.transferId, "a newer transfer replaced it")
        lease, timer = WriteLease(request.player), Timer(self._hooks.reactor)
        resident = Resident(request, lease)
        # Before the slots: waiting for a slot is no use to a client that cannot play here. None is an error.
        canServe = callHook(lambda: bool(self._canServe(resident)))
        hasFreeSlot = len(self._byId) < freeSlots
        if not (canServe and self._hasPlace(resident, hasFreeSlot)):
            isFull = bool(canServe) and not hasFreeSlot and self._hasPlace(resident, True)
            self._send(m.ReplyReceivePlayerRequest(request.id, False, canServe is False, isFull))
            return
        slot = PlayerSlot(resident, lease, timer, request.id, request.ticket)
        self._byId[request.id] = self._byTicket[request.ticket] = slot
        timer.start(COMMIT_SECONDS, self.cancel, request.id, "it expired before the commit")
        self.decide()

    def decide(self) -> None:
        """Ask the subclass about those on offer, or refuse them if the world has failed to load."""
        for slot in self.slots():
            if slot.state is SlotState.OFFERED and self._hooks.worldLoaded:
                slot.state, answer = SlotState.DECIDING, partial(self._answer, slot.transferId)
                callHook(self._hooks.acceptPlayer, slot.resident, then=answer, failed=answer)
            elif slot.state is SlotState.OFFERED and self._saver.loadError:
                self._refuse(slot)

    def received(self, message: m.TransferPlayerData | m.PlayerData) -> None:
        if slot := self._at(message.id, SlotState.RESERVED):
            unreadable = partial(self.cancel, message.id, "the player's data cannot be read")
            callHook(self._read, slot.resident, message, failed=unreadable)

    def committed(self, commit: m.CommitTransfer) -> None:
        if slot := self._at(commit.id, SlotState.READY):
            slot.state, slot.lease.epoch = SlotState.EXPECTED, commit.epoch
            slot.timer.start(JOIN_SECONDS, self.cancel, commit.id, "it expired unused")
            self._join(slot)
        elif commit.id not in self._byId:
            self._outbox.abandon(commit.player, commit.epoch)

    def admit(self, ticket: str) -> Deferred[Resident]:
        slot = self._byTicket.get(ticket)
        if slot is None:
            return fail(self._refusal(self._spent.get(ticket, "Zeus did not issue it for this shard")))
        id = slot.transferId
        if slot.admission is not None:
            return fail(self._refusal(f"transfer {id}: it has been used before"))
        admission = slot.admission = Deferred(lambda _: self.cancel(id, "its connection closed"))
        self._join(slot)
        return admission

    def cancel(self, id: str, why: str) -> None:
        if slot := self._byId.get(id):
            log.info("Transfer {id}: {name} will not arrive: {why}", id=id, name=slot.resident.name, why=why)
            self._remove(slot, why)
            if slot.state is SlotState.EXPECTED:
                self._outbox.abandon(slot.resident.player, slot.lease.epoch)
            slot.state = SlotState.GONE
            if slot.admission is not None:
                slot.admission.errback(self._refusal(self._spent[slot.ticket]))

    def _at(self, id: str, state: SlotState) -> PlayerSlot | None:
        slot = self._byId.get(id)
        return slot if slot and slot.state is state else None

    def _answer(self, id: str, accept: object = False) -> None:
        if (slot := self._at(id, SlotState.DECIDING)) and accept:
            slot.state = SlotState.RESERVED
            self._send(m.ReplyReceivePlayerRequest(id, True))
        elif slot:
            self._refuse(slot)

    def _refuse(self, slot: PlayerSlot, why: str = "this shard refused the player") -> None:
        self._send(m.ReplyReceivePlayerRequest(slot.transferId, False))
        self.cancel(slot.transferId, why)

    def _read(self, resident: Resident, message: m.TransferPlayerData | m.PlayerData) -> None:
        if isinstance(message, m.TransferPlayerData):
            resident.state = json.decode(message.state)
            self._send(m.LoadPlayerData(message.id, resident.player))
            return
        slot, resident.data = self._byId[message.id], json.decode(message.data)
        if resident.byLogin or self._canLoad(resident):
            slot.state, slot.lease.latest = SlotState.READY, SaveData(resident.location, bytes(message.data))
            self._send(m.ReadyPlayerTransfer(message.id))
        else:
            self._refuse(slot, "their save is from a newer version of the game")

    def _join(self, slot: PlayerSlot) -> None:
        if slot.state is SlotState.EXPECTED and slot.admission is not None:
            resident, admission, slot.admission = slot.resident, slot.admission, None
            self._remove(slot, "it has been used before")
            self._saver.add(slot)
            self._send(m.PlayerArrived(slot.transferId, resident.player))
            log.info("Transfer {id}: {name} has joined", id=slot.transferId, name=resident.name)
            admission.callback(resident)

    def _remove(self, slot: PlayerSlot, why: str) -> None:
        slot.timer.cancel()
        del self._byId[slot.transferId], self._byTicket[slot.ticket]
        self._spent[slot.ticket] = f"transfer {slot.transferId}: {why}"
        if len(self._spent) > REMEMBERED_TICKETS:
            del self._spent[next(iter(self._spent))]

    def _refusal(self, why: str) -> TicketRefused:
        self._refusals.warn("{shard} refused a ticket: {why}", shard=self._hooks.name, why=why)
        return TicketRefused(why)
