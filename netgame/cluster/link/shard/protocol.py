"""The shard's end of the link: put any server behind Zeus by subclassing ShardProtocol."""

from collections import Counter
from collections.abc import Callable

from msgspec import Raw, json
from twisted.internet.defer import Deferred, TimeoutError, maybeDeferred
from twisted.logger import Logger

from netgame.cluster import messages as m
from netgame.cluster.link.base import LinkFactory, LinkRole
from netgame.cluster.link.shard.arrivals import Arrivals
from netgame.cluster.link.shard.departures import Departures
from netgame.cluster.link.shard.hooks import GameHooks, ShardHooks
from netgame.cluster.link.shard.outbox import Group, SaveChain
from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.link.shard.saver import Saver
from netgame.cluster.link.shard.table import ResidentTable, SlotState
from netgame.cluster.reasons import Reason, Why
from netgame.cluster.reports import Durations
from netgame.cluster.spans import SHARD_IDS
from netgame.cluster.stream import MessageStream
from netgame.lobby.codes import MENU
from netgame.services.messages import Extras
from netgame.util.autosave import Autosaver
from netgame.util.gamejson import JsonObject
from netgame.util.hooks import MaybeAsync, callHook
from netgame.util.location import Location
from netgame.util.payload import checkLocation, pack
from netgame.util.timer import Timer

STOP_SECONDS = 5.0
POSITIONS_SECONDS = 0.2
DRAIN_SECONDS = 0.25

log = Logger()


class ShardProtocol(ShardHooks):
    """Holds players for Zeus. Override the hooks, `admit` each ticket, and `transfer` at borders.

    A hook that raises is logged, and its player is dropped with `Reason.ERROR`. The factory owns this.
    """

    @property
    def arriving(self) -> list[Resident]:
        """Those who hold a slot but are not admitted yet, even while `acceptPlayer` decides on them."""
        return [slot.resident for slot in self._arrivals.slots()]

    def admit(self, ticket: str) -> Deferred[Resident]:
        """The player whom a ticket stands for, as soon as they are ours. Fails with TicketRefused."""
        return self._arrivals.admit(ticket)

    def transfer(self, resident: Resident, to: Location | None = None) -> bool:
        """Send a player to `to`, or through the portal they stand in, or to the shard for where they stand.

        Cheaply returns False while they are frozen; and while they are backing off or there is no link,
        unless `to` is in this shard's own region.
        """
        if mayTransfer := self._mayTransfer(resident, to):
            self._saver.guard(resident, self._departures.start, resident, to)
        return mayTransfer

    def release(self, resident: Resident) -> None:
        """The player has left: save them and give them up. Harmless if they are gone already."""
        self._saver.release(resident, Why.of(Reason.LEFT))

    def save(self, *residents: Resident, world: bool = False) -> Deferred[bool]:
        """Save these players, and the world if asked, as they are now, all or none. Call it with every trade.

        Fires True once that is durable. If it cannot be stored, the players are dropped, the world is rolled
        back, and it fires False. It fails with SaveUnknown when the shard will never learn which.
        """
        return self._saver.save(residents, world)

    def prepareSave(
        self,
        residents: list[Resident],
        world: bool,
        chain: SaveChain | None = None,
        things: Group | None = None,
        extras: Extras | None = None,
    ) -> Callable[[Deferred[bool]], None]:
        """`save` in two steps: take the data now, or raise. The result queues it, and fires its Deferred."""
        return self._saver.prepare(residents, world, chain, things, extras)

    def broadcast(self, payload: JsonObject) -> bool:
        """Send to every online shard, at most once. False if there is no link. Raises PayloadError."""
        self._role.send(m.Broadcast(Raw(pack(payload, "payload"))))
        return self.online

    def stop(self) -> Deferred[None]:
        """Save and release everyone, wait up to 5 s for Zeus to store that, and close the link."""
        return self.factory.stop()

    def _setUp(self) -> None:
        config = self.config
        self.region, self.portals = config.shard(self.name).region, config.portals
        self.levels = {name: world.level for name, world in config.worlds.items()}
        self.capacity = config.maxPlayers
        self.residents, self.transferOutcomes = {}, Counter()
        self.freezeDurations, self.saveDurations = Durations(), Durations()
        self.autosaver = Autosaver(self.reactor, config.autosave)
        self._setUpIds(SHARD_IDS)
        role = self._role = ShardRole(self, self._makeGameHooks())
        self._saver, self._arrivals, self._departures = role.saver, role.arrivals, role.departures

    def _makeGameHooks(self) -> GameHooks:
        return GameHooks()

    def _mayTransfer(self, resident: Resident, to: Location | None) -> bool:
        return self._departures.mayStart(resident, to)


class ShardRole(LinkRole):
    """Routes Zeus's messages to the parts of a shard's link, which it owns. The ShardProtocol owns it."""

    def __init__(self, hooks: ShardProtocol, game: GameHooks) -> None:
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
        return self._autosaver.problem

    def pong(self, id: str, load: float | None) -> m.Pong:
        pong = super().pong(id, load)
        if self._hooks.worldLoaded:
            pong.unlinked, pong.unloaded = self._game.unlinked(), self._game.unloaded()
            pong.linked = self._game.linkCount()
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


class ShardFactory(LinkFactory[ShardProtocol]):
    """The LinkFactory of a shard."""

    protocol = ShardProtocol
