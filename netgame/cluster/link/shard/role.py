"""What a shard does with each of Zeus's messages, and as its link comes and goes."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import json
from twisted.internet.defer import TimeoutError, maybeDeferred
from twisted.logger import Logger

from netgame.cluster import messages as m
from netgame.cluster.link.base import LinkRole
from netgame.cluster.link.shard.arrivals import Arrivals
from netgame.cluster.link.shard.departures import Departures
from netgame.cluster.link.shard.hooks import GameHooks
from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.link.shard.saver import Saver
from netgame.cluster.link.shard.table import ResidentTable, SlotState
from netgame.cluster.reasons import Reason, Why
from netgame.cluster.stream import MessageStream
from netgame.lobby.codes import MENU
from netgame.util.hooks import MaybeAsync, callHook
from netgame.util.payload import checkLocation
from netgame.util.timer import Timer

if TYPE_CHECKING:
    from netgame.cluster.link.shard.protocol import ShardProtocol

STOP_SECONDS = 5.0
POSITIONS_SECONDS = 0.2
DRAIN_SECONDS = 0.25

log = Logger()


class ShardRole(LinkRole):
    """Routes Zeus's messages to the parts of a shard's link, which it owns. The ShardProtocol owns it."""

    def __init__(self, hooks: "ShardProtocol", game: GameHooks) -> None:
        self.table = ResidentTable(hooks, self.send)
        self.saver = Saver(hooks, self.send, self.table)
        self.arrivals = Arrivals(hooks, self.send, self.saver, game)
        self.departures = Departures(hooks, self.send, self.table, self.saver)
        self._hooks, self._ids, self._game = hooks, hooks.ids, game
        self._autosaver, self._outbox, self._slots = hooks.autosaver, self.saver.outbox, self.table.slots
        self._drains, self._positions = Timer(hooks.reactor), Timer(hooks.reactor)
        self._isStopping = False

    def start(self) -> None:
        self._autosaver.add(self, "the world", self.saver.autosaveWorld)

    def problem(self) -> str | None:
        if not self._hooks.worldLoaded:
            cause = "Zeus has yet to lend it ids" if self._ids.isAwaited else self.saver.loadError
            return ": ".join(filter(None, ("the world is not loaded", cause)))
        return self._game.problem() or self._autosaver.problem

    def pong(self, id: str, load: float | None) -> m.Pong:
        pong = super().pong(id, load)
        pong.unfit = bool(self.saver.loadError or self._game.problem())
        if self._hooks.worldLoaded:
            pong.unlinked, pong.unloaded = self._game.unlinked(), self._game.unloaded()
            pong.linked, pong.crossing = self._game.linkCount(), self._game.crossingCount()
        return pong

    def attached(self, stream: MessageStream) -> None:
        self._outbox.attach(stream.sendLine)
        sync = m.SyncShard([], [])
        for slot in [*self._slots.values(), *self.arrivals.slots()]:
            if slot.state is SlotState.READY:
                sync.arriving.append(slot.transferId)
            else:
                transfer = slot.transferId if slot.state in (SlotState.ASKING, SlotState.LEAVING) else None
                sync.held.append(m.HeldPlayer(slot.resident.player, slot.lease.epoch, transfer))
        # Those who have left are held until their last save has been sent.
        sync.held += [m.HeldPlayer(each.player, each.epoch) for each in self._outbox.unsent() if each.player]
        self.send(sync)
        self._ids.attached(self.send)
        self.saver.things.sync()
        self.saver.requestWorld()
        self._game.linked()

    def detached(self) -> None:
        self._outbox.detach()
        self._ids.detached()
        self._positions.cancel()
        self._game.linkLost()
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
        self.saver.things.finish()
        self._drains.cancel()
        self._positions.cancel()
        try:
            await self._outbox.whenEmpty().addTimeout(STOP_SECONDS, self._hooks.reactor)
        except TimeoutError:
            log.error("{name} stops with saves that Zeus has not acknowledged", name=self._hooks.name)
            self._outbox.giveUp()
        self._ids.finish()

    def messageReceived(self, message: m.ZeusMessage) -> None:
        match message:
            case m.PlayerDataSaved():
                self._outbox.answered(message.id)
            case m.RejectSave():
                self._outbox.answered(message.id, message.reason, message.unsure)
            case m.Broadcast():
                callHook(self._hear, message)
            case m.LobbyLine():
                callHook(self._game.lobbyMessageReceived, message.body)
            case m.ServiceLine():
                callHook(self._game.serviceMessageReceived, message.body)
            case m.EditRecord():
                edited = maybeDeferred(self._game.edit, message.key, message.before, message.after)
                edited.addErrback(lambda failure: f"it was not stored: {failure.getErrorMessage()}")
                edited.addCallback(lambda problem: self.send(m.Reply(message.id, problem)))
            case m.LendIds() | m.SurveyIds():
                self._ids.messageReceived(message)
            case m.ReceivePlayerRequest():
                if stale := self._slots.get(message.player):
                    self.table.drop(stale.resident, Why.of(Reason.NOT_OWNER))
                # One who can stay where they are is not kept frozen while the world loads.
                isEarly = message.homeward and not self._hooks.worldLoaded
                isClosed = self._isStopping or self._hooks.draining or isEarly
                self.arrivals.offered(message, 0 if isClosed else self._hooks.capacity - len(self._slots))
            case m.TransferPlayerData() | m.PlayerData():
                self.arrivals.received(message)
            case m.AbortTransfer():
                self.arrivals.cancel(message.id, "Zeus aborted the transfer")
            case m.AcceptTransfer():
                self.departures.accepted(message.id)
            case m.RejectTransfer():
                self.departures.rejected(message.id, Why.of(message.reason, message.message))
            case m.CommitTransfer() if slot := self._slots.get(message.player):
                if slot.lease.epoch < message.epoch:
                    reason = Reason.TRANSFERRED if slot.transferId == message.id else Reason.NOT_OWNER
                    self.table.drop(slot.resident, Why.of(reason))
            case m.CommitTransfer():
                self.arrivals.committed(message)
            case m.ReleasePlayer() if slot := self._slots.get(message.player):
                if not callHook(self._game.keeps, slot.resident, message):
                    self.saver.release(slot.resident, Why.of(message.reason, message.message))
                elif message.rejoin:
                    self.send(m.PlayerRejoined(message.rejoin.id))
            case m.ReleasePlayer() if slot := self.arrivals.slotOf(message.player):
                if slot.state is SlotState.EXPECTED:
                    self.arrivals.cancel(slot.transferId, "Zeus released the player")
            case m.EvictPlayer():
                slot = self._slots.get(message.player) or self.arrivals.slotOf(message.player)
                if slot and slot.lease.epoch == message.epoch:
                    self.arrivals.cancel(slot.transferId, "the player is no longer ours")
                    self.table.drop(slot.resident, Why.of(Reason.NOT_OWNER))
            case m.MovePlayer():
                self._move(message)
            case m.ShardSettings():
                self._configure(message)
            case m.GrantThings() | m.EvictThings():
                self.saver.things.messageReceived(message)
            case m.ThingsSynced():
                self.saver.things.messageReceived(message)
                self.saver.requestWorld()
            case m.WorldData():
                self.saver.worldReceived(message)
                self.arrivals.decide()
            case m.Error():
                # A load that crossed the abort of its transfer is refused, and nothing is wrong.
                if message.message != m.LOAD_REFUSED:
                    super().messageReceived(message)
                self._outbox.answered(message.id, message.message)

    def _hear(self, broadcast: m.Broadcast) -> MaybeAsync[None]:
        payload = json.decode(broadcast.payload)
        self._game.broadcastReceived(broadcast.number, payload)
        return self._hooks.broadcastReceived(payload)  # type: ignore[func-returns-value]

    def _move(self, message: m.MovePlayer) -> None:
        slot = self._slots.get(message.player)
        if not self._game.canStand(message.to):
            self.send(m.Reply(message.id, Reason.VETOED))
        elif slot is None or slot.resident.frozen:
            self.send(m.Reply(message.id, Reason.TRANSFER_IN_PROGRESS))
        else:
            slot.moveId, slot.retryAt = message.id, 0.0
            self._hooks.transfer(slot.resident, message.to)
            if not slot.resident.frozen:
                # If the move is still open it never began, and a later transfer must not answer for it.
                self.table.reportMove(slot, Reason.TRANSFER_IN_PROGRESS)

    def _configure(self, settings: m.ShardSettings) -> None:
        hooks = self._hooks
        hooks.region, hooks.portals, hooks.levels = settings.region, settings.portals, settings.levels
        hooks.capacity, hooks.draining = settings.maxPlayers, settings.draining
        self._drains.cancel()
        self._positions.cancel()
        if settings.draining and not self._isStopping:
            self._drains.repeat(DRAIN_SECONDS, lambda: self._forEach(self._sendAway))
        if settings.watched and not self._isStopping:
            self._positions.repeat(POSITIONS_SECONDS, self._sendPositions)
        callHook(self._game.configured, settings.peers)

    def _sendAway(self, resident: Resident) -> None:
        # Those in a room play on. Naming the destination keeps one who stands in a portal out of it.
        if resident.room is None:
            self._hooks.transfer(resident, self._hooks.locate(resident))
        elif resident.room == MENU and self.departures.mayStart(resident, None):
            self.departures.start(resident, None, MENU)

    def _sendPositions(self) -> None:
        positions = []

        def add(each: Resident) -> None:
            if each.room is None:
                positions.append(m.Position(each.player, each.name, checkLocation(self._hooks.locate(each))))

        self._forEach(add)
        self.send(m.Positions(positions))

    def _forEach(self, hook: Callable[[Resident], object]) -> None:
        for slot in list(self._slots.values()):
            self.saver.guard(slot.resident, hook, slot.resident)
