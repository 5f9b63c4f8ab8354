"""What a shard does with each of Zeus's messages, and when its link comes, goes or stops."""

from collections.abc import Callable

from msgspec import json
from twisted.internet import defer
from twisted.logger import Logger

from netgame.cluster import messages as m
from netgame.cluster.link.base import LinkRole
from netgame.cluster.link.shard.arrivals import Arrivals
from netgame.cluster.link.shard.departures import Departures
from netgame.cluster.link.shard.hooks import ShardHooks
from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.link.shard.saver import Saver
from netgame.cluster.link.shard.table import ResidentTable, SlotState
from netgame.cluster.reasons import Reason, Why
from netgame.cluster.stream import MessageStream
from netgame.util.hooks import callHook
from netgame.util.location import Location
from netgame.util.payload import checkLocation
from netgame.util.timer import Timer

STOP_SECONDS = 5.0
POSITIONS_SECONDS = 0.2
DRAIN_SECONDS = 0.25

_UNDECIDED = (SlotState.ASKING, SlotState.LEAVING)

log = Logger()


class ShardRole(LinkRole):
    """Routes Zeus's messages to the parts of a shard's link, which it owns. The ShardProtocol owns it."""

    def __init__(
        self,
        hooks: ShardHooks,
        transfer: Callable[[Resident, Location], bool],
        canLoad: Callable[[Resident], bool],
        canStand: Callable[[Location], bool],
    ) -> None:
        self.table = ResidentTable(hooks, self.send)
        self.saver = Saver(hooks, self.send, self.table)
        self.arrivals = Arrivals(hooks, self.send, self.saver, canLoad)
        self.departures = Departures(hooks, self.send, self.table, self.saver)
        self._hooks, self._transfer, self._canStand = hooks, transfer, canStand
        self._autosaver, self._outbox, self._slots = hooks.autosaver, self.saver.outbox, self.table.slots
        self._drains, self._positions = Timer(hooks.reactor), Timer(hooks.reactor)
        self._isStopping = False

    def start(self) -> None:
        self._autosaver.add(self, "the world", self.saver.autosaveWorld)

    def problem(self) -> str | None:
        if not self._hooks.worldLoaded:
            return ": ".join(filter(None, ("the world is not loaded", self.saver.loadError)))
        return self._autosaver.problem

    def attached(self, stream: MessageStream) -> None:
        self._outbox.attach(stream.sendLine)
        sync = m.SyncShard([], [])
        for slot in [*self._slots.values(), *self.arrivals.slots()]:
            if slot.state is SlotState.READY:
                sync.arriving.append(slot.transferId)
            else:
                transfer = slot.transferId if slot.state in _UNDECIDED else None
                sync.held.append(m.HeldPlayer(slot.resident.player, slot.lease.epoch, transfer))
        # Those who have left are held until their last save has been sent.
        sync.held += self._outbox.unsent()
        self.send(sync)
        self.saver.requestWorld()

    def detached(self) -> None:
        self._outbox.detach()
        self._positions.cancel()
        for slot in self.arrivals.slots():
            if slot.state not in (SlotState.READY, SlotState.EXPECTED):
                self.arrivals.cancel(slot.transferId, "the link to Zeus was lost")

    async def finish(self) -> None:
        self._isStopping = True
        for slot in self.arrivals.slots():
            self.arrivals.cancel(slot.transferId, "the shard is stopping")
        for slot in list(self._slots.values()):
            self.saver.release(slot.resident, Why.of(Reason.SHUTDOWN))
        self._autosaver.saveLast(self)
        self._drains.cancel()
        self._positions.cancel()
        try:
            await self._outbox.whenEmpty().addTimeout(STOP_SECONDS, self._hooks.reactor)
        except defer.TimeoutError:
            log.error("{name} stops with saves that Zeus has not acknowledged", name=self._hooks.name)
            self._outbox.giveUp()

    def messageReceived(self, message: m.ZeusMessage) -> None:
        match message:
            case m.PlayerDataSaved():
                self._outbox.answered(message.id)
            case m.RejectSave():
                self._outbox.answered(message.id, message.reason, message.unsure)
            case m.Broadcast():
                callHook(lambda: self._hooks.broadcastReceived(json.decode(message.payload)))
            case m.ReceivePlayerRequest():
                self._offered(message)
            case m.TransferPlayerData():
                self.arrivals.stateReceived(message)
            case m.PlayerData():
                self.arrivals.dataReceived(message)
            case m.AbortTransfer():
                self.arrivals.cancel(message.id, "Zeus aborted the transfer")
            case m.AcceptTransfer():
                self.departures.accepted(message.id)
            case m.RejectTransfer():
                self.departures.rejected(message.id, Why.of(message.reason, message.message))
            case m.CommitTransfer():
                self._committed(message)
            case m.ReleasePlayer():
                self._release(message)
            case m.EvictPlayer():
                self._evict(message)
            case m.MovePlayer():
                self._move(message)
            case m.ShardSettings():
                self._configure(message)
            case m.WorldData():
                self.saver.worldReceived(message)
                self.arrivals.decide()
            case m.Error():
                # A load that crossed the abort of its transfer is refused, and nothing is wrong.
                if message.message != m.LOAD_REFUSED:
                    super().messageReceived(message)
                self._outbox.answered(message.id, message.message)

    def _offered(self, request: m.ReceivePlayerRequest) -> None:
        if stale := self._slots.get(request.player):
            self.table.drop(stale.resident, Why.of(Reason.NOT_OWNER))
        isClosed = self._isStopping or self._hooks.draining
        self.arrivals.offered(request, room=0 if isClosed else self._hooks.capacity - len(self._slots))

    def _committed(self, commit: m.CommitTransfer) -> None:
        slot = self._slots.get(commit.player)
        if slot is None:
            self.arrivals.committed(commit)
        elif slot.lease.epoch < commit.epoch:
            reason = Reason.TRANSFERRED if slot.transferId == commit.id else Reason.NOT_OWNER
            self.table.drop(slot.resident, Why.of(reason))

    def _release(self, message: m.ReleasePlayer) -> None:
        if slot := self._slots.get(message.player):
            self.saver.release(slot.resident, Why.of(message.reason, message.message))
        elif (slot := self.arrivals.slotOf(message.player)) and slot.state is SlotState.EXPECTED:
            self.arrivals.cancel(slot.transferId, "Zeus released the player")

    def _evict(self, message: m.EvictPlayer) -> None:
        slot = self._slots.get(message.player) or self.arrivals.slotOf(message.player)
        if slot and slot.lease.epoch == message.epoch:
            self.arrivals.cancel(slot.transferId, "the player is no longer ours")
            self.table.drop(slot.resident, Why.of(Reason.NOT_OWNER))

    def _move(self, message: m.MovePlayer) -> None:
        slot = self._slots.get(message.player)
        if not self._canStand(message.to):
            self.send(m.Reply(message.id, Reason.VETOED))
        elif slot is None or slot.resident.frozen:
            self.send(m.Reply(message.id, Reason.TRANSFER_IN_PROGRESS))
        else:
            slot.moveId, slot.retryAt = message.id, 0.0
            self._transfer(slot.resident, message.to)

    def _configure(self, settings: m.ShardSettings) -> None:
        hooks = self._hooks
        hooks.region, hooks.portals, hooks.levels = settings.region, settings.portals, settings.levels
        hooks.capacity, hooks.draining = settings.maxPlayers, settings.draining
        self._drains.cancel()
        self._positions.cancel()
        if settings.draining and not self._isStopping:
            self._drains.repeat(DRAIN_SECONDS, self._drain)
        if settings.watched and not self._isStopping:
            self._positions.repeat(POSITIONS_SECONDS, self._sendPositions)

    def _drain(self) -> None:
        # Naming the destination keeps a player who stands in a portal from being sent through it.
        self._forEach(lambda resident: self._transfer(resident, self._hooks.locate(resident)))

    def _sendPositions(self) -> None:
        positions = []

        def add(each: Resident) -> None:
            positions.append(m.Position(each.player, each.name, checkLocation(self._hooks.locate(each))))

        self._forEach(add)
        self.send(m.Positions(positions))

    def _forEach(self, hook: Callable[[Resident], object]) -> None:
        for slot in list(self._slots.values()):
            self.saver.guard(slot.resident, hook, slot.resident)
