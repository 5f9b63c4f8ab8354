"""The target's part of a transfer: from Zeus's request to the ticket."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import msgspec
from twisted.internet.defer import Deferred, fail
from twisted.logger import Logger

from netgame.cluster import messages as m
from netgame.cluster.link.shard.resident import Resident, Stay
from netgame.util.hooks import callHook
from netgame.util.payload import SaveData

if TYPE_CHECKING:
    from netgame.cluster.link.shard.protocol import ShardProtocol

#: Longer than Zeus's two deadlines together, so this only ends what a lost link left open.
COMMIT_SECONDS = 25.0
JOIN_SECONDS = 10.0
REMEMBERED_TICKETS = 1024
#: Anyone who can reach a shard can show it tickets, so only this many refusals are logged in this time.
LOGGED_REFUSALS, LOGGED_REFUSALS_SECONDS = 100, 10.0

log = Logger()


class TicketRefused(Exception):
    """Close the connection that showed this ticket. The text says why."""


@dataclass
class _Arrival:
    resident: Resident
    ticket: str
    admission: Deferred[Resident] | None = None


class Arrivals:
    """The players for whom a shard holds a slot, but who have not joined."""

    def __init__(self, shard: ShardProtocol) -> None:
        self._shard = shard
        self._byId: dict[str, _Arrival] = {}
        self._byTicket: dict[str, _Arrival] = {}
        self._undecided: list[Resident] = []
        self._spent: dict[str, str] = {}
        self._refusalsLoggedAt: deque[float] = deque(maxlen=LOGGED_REFUSALS)

    def residents(self) -> list[Resident]:
        return [arrival.resident for arrival in self._byId.values()]

    def offered(self, request: m.ReceivePlayerRequest) -> None:
        shard = self._shard
        self.cancelPlayer(request.player, "a newer transfer replaced it")
        if shard._isStopping or shard.draining or len(shard.residents) + len(self._byId) >= shard.capacity:
            shard._send(m.ReplyReceivePlayerRequest(request.id, False))
            return
        resident = Resident(shard.reactor, request)
        self._byId[request.id] = self._byTicket[request.ticket] = _Arrival(resident, request.ticket)
        resident._timer.start(COMMIT_SECONDS, self.cancel, request.id, "it expired before the commit")
        self._undecided.append(resident)
        self.decide()

    def decide(self) -> None:
        """Ask the subclass about those on offer, unless the world has yet to be loaded."""
        while self._undecided and (self._shard.worldLoaded or self._shard._saver.loadError):
            self._ask(self._undecided.pop(0))

    def stateReceived(self, message: m.TransferPlayerData) -> None:
        if resident := self._at(message.id, Stay.RESERVED):
            callHook(self._takeState, resident, message.state, failed=lambda: self._unreadable(resident))

    def dataReceived(self, message: m.PlayerData) -> None:
        if resident := self._at(message.id, Stay.RESERVED):
            callHook(self._takeData, resident, message.data, failed=lambda: self._unreadable(resident))

    def committed(self, commit: m.CommitTransfer) -> bool:
        """Returns whether the transfer is one of these."""
        if resident := self._at(commit.id, Stay.READY):
            resident.step = Stay.EXPECTED
            resident._lease.epoch = commit.epoch
            resident._timer.start(JOIN_SECONDS, self.cancel, commit.id, "it expired unused")
            self._join(self._byId[commit.id])
        return resident is not None or commit.id in self._byId

    def admit(self, ticket: str) -> Deferred[Resident]:
        arrival = self._byTicket.get(ticket)
        if arrival is None:
            return fail(self._refusal(self._spent.get(ticket, "Zeus did not issue it for this shard")))
        id = arrival.resident.transferId
        if arrival.admission is not None:
            return fail(self._refusal(f"transfer {id}: it has been used before"))
        admission = arrival.admission = Deferred(lambda _: self.cancel(id, "its connection closed"))
        self._join(arrival)
        return admission

    def cancel(self, id: str, why: str) -> None:
        arrival = self._byId.get(id)
        if arrival is None:
            return
        resident = arrival.resident
        log.info("Transfer {id}: {name} will not arrive: {why}", id=id, name=resident.name, why=why)
        self._remove(arrival, why)
        if resident.step is Stay.EXPECTED:
            self._shard._abandon(resident.player, resident.epoch)
        resident.step = Stay.GONE
        if arrival.admission is not None:
            arrival.admission.errback(self._refusal(self._spent[arrival.ticket]))

    def cancelPlayer(self, player: str, why: str) -> None:
        for resident in self.residents():
            if resident.player == player:
                self.cancel(resident.transferId, why)

    def _at(self, id: str, step: Stay) -> Resident | None:
        arrival = self._byId.get(id)
        return arrival.resident if arrival and arrival.resident.step is step else None

    def _ask(self, resident: Resident) -> None:
        def answer(accept: object = False) -> None:
            if resident.step is Stay.OFFERED:
                self._shard._send(m.ReplyReceivePlayerRequest(resident.transferId, bool(accept)))
                resident.step = Stay.RESERVED
                if not accept:
                    self.cancel(resident.transferId, "this shard refused the player")

        if self._shard.worldLoaded:
            callHook(self._shard.acceptPlayer, resident, then=answer, failed=answer)
        else:
            answer()

    def _takeState(self, resident: Resident, state: msgspec.Raw) -> None:
        resident.state = msgspec.json.decode(state)
        self._shard._send(m.LoadPlayerData(resident.transferId, resident.player))

    def _takeData(self, resident: Resident, data: msgspec.Raw) -> None:
        resident.data = msgspec.json.decode(data)
        if not (resident.byLogin or self._shard._canLoad(resident)):
            self._shard._send(m.ReplyReceivePlayerRequest(resident.transferId, False))
            self.cancel(resident.transferId, "their save is from a newer version of the game")
            return
        resident._lease.latest = SaveData(resident.location, bytes(data))
        resident.step = Stay.READY
        self._shard._send(m.ReadyPlayerTransfer(resident.transferId))

    def _unreadable(self, resident: Resident) -> None:
        self.cancel(resident.transferId, "the player's data cannot be read")

    def _join(self, arrival: _Arrival) -> None:
        resident = arrival.resident
        if resident.step is Stay.EXPECTED and arrival.admission is not None:
            self._remove(arrival, "it has been used before")
            resident.step = Stay.PLAYING
            self._shard.residents[resident.player] = resident
            self._shard.autosaver.add(resident, resident.name, partial(self._shard._saver.autosave, resident))
            self._shard._send(m.PlayerArrived(resident.transferId, resident.player))
            log.info("Transfer {id}: {name} has joined", id=resident.transferId, name=resident.name)
            arrival.admission.callback(resident)

    def _remove(self, arrival: _Arrival, why: str) -> None:
        resident = arrival.resident
        resident._timer.cancel()
        del self._byId[resident.transferId], self._byTicket[arrival.ticket]
        if resident in self._undecided:
            self._undecided.remove(resident)
        self._spent[arrival.ticket] = f"transfer {resident.transferId}: {why}"
        if len(self._spent) > REMEMBERED_TICKETS:
            del self._spent[next(iter(self._spent))]

    def _refusal(self, why: str) -> TicketRefused:
        now, logged = self._shard.reactor.seconds(), self._refusalsLoggedAt
        if len(logged) < LOGGED_REFUSALS or now - logged[0] > LOGGED_REFUSALS_SECONDS:
            logged.append(now)
            log.warn("{shard} refused a ticket: {why}", shard=self._shard.name, why=why)
        return TicketRefused(why)
