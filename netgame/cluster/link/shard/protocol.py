"""The shard's end of the link: put any server behind Zeus by subclassing ShardProtocol."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import msgspec
from twisted.internet.defer import Deferred
from twisted.logger import Logger

from netgame.cluster import messages as m
from netgame.cluster.link.base import LinkFactory, LinkProtocol
from netgame.cluster.link.shard.arrivals import Arrivals
from netgame.cluster.link.shard.departures import Departures
from netgame.cluster.link.shard.resident import Resident, Stay
from netgame.cluster.link.shard.saver import Saver
from netgame.cluster.reasons import Reason, Why
from netgame.cluster.region import Box, Portal
from netgame.cluster.reports import Durations
from netgame.util.autosave import Autosaver
from netgame.util.hooks import MaybeAsync, callHook
from netgame.util.location import Location
from netgame.util.payload import checkLocation, pack
from netgame.util.timer import Timer

STOP_SECONDS = 5.0
POSITIONS_SECONDS = 0.2
DRAIN_SECONDS = 0.25

log = Logger()


class ShardProtocol(LinkProtocol):
    """Holds players for Zeus. Override the hooks, `admit` each ticket, and `transfer` at borders.

    A hook that raises is logged, and the player it was called for is dropped with `Reason.ERROR`.
    """

    #: Those who have been admitted and not dropped, by UUID.
    residents: dict[str, Resident]
    #: These five follow Zeus's configuration, which may be newer than `config`.
    region: Box
    portals: tuple[Portal, ...]
    levels: dict[str, str | None]
    capacity: int
    draining = False
    #: False until `loadWorld` has returned, and again from a refused save of the world to the next load.
    worldLoaded = False
    #: How this shard's departures ended, by reason and under "COMMITTED". Zeus never hears of some.
    transferOutcomes: Counter[str]
    freezeDurations: Durations
    saveDurations: Durations
    autosaver: Autosaver

    # Hooks

    def acceptPlayer(self, resident: Resident) -> MaybeAsync[bool]:
        """Called when Zeus offers a player and there is room; their data is not loaded yet.

        True keeps their slot until their ticket comes or the transfer fails. Answer within 10 s.
        """
        return True

    def freezePlayer(self, resident: Resident) -> None:
        """Called as a transfer to `resident.destination` starts, just before the last save.

        From now until `unfreezePlayer` or `dropPlayer`, nothing may change the player.
        """

    def unfreezePlayer(self, resident: Resident, reason: Why) -> None:
        """Called when a transfer has failed. The player plays on, and `transfer` backs off for a while."""

    def savePlayer(self, resident: Resident) -> tuple[Location, dict[str, Any]]:
        """Called for every save. The data replaces all that is stored, so keep the keys of other shards."""
        return self.locate(resident), resident.data

    def playerState(self, resident: Resident) -> dict[str, Any]:
        """Called once a target has accepted a frozen player. The result becomes `resident.state` there."""
        return {}

    def dropPlayer(self, resident: Resident, reason: Why) -> None:
        """Called exactly once for everyone admitted, after any last save: remove them from the game.

        Close their connection too; after `Reason.TRANSFERRED` the proxy is about to, so that can wait.
        """

    def locate(self, resident: Resident) -> Location:
        """Called as a transfer starts, and five times a second while the map is watched."""
        return resident.location

    def movePlayer(self, resident: Resident, to: Location) -> None:
        """Called in place of a transfer whose destination is in this shard's own region."""
        resident.location = to

    def loadWorld(self, data: dict[str, Any]) -> None:
        """Called before anyone is accepted, and when a failed save rolls back. Replace the whole world."""

    def saveWorld(self) -> dict[str, Any]:
        """Called for each autosave, for `save(world=True)` and when stopping."""
        return {}

    def broadcastReceived(self, payload: dict[str, Any]) -> None:
        """Called with what any shard, this one included, has passed to `broadcast`."""

    # Calls

    @property
    def arriving(self) -> list[Resident]:
        """Those who hold a slot but are not admitted yet, even while `acceptPlayer` decides on them."""
        return self._arrivals.residents()

    def admit(self, ticket: str) -> Deferred[Resident]:
        """The player whom a ticket stands for, as soon as they are ours. Fails with TicketRefused."""
        return self._arrivals.admit(ticket)

    def transfer(self, resident: Resident, to: Location | None = None) -> bool:
        """Send a player to `to`, or through the portal they stand in, or to the shard for where they stand.

        Cheaply returns False while they are frozen; and while they are backing off or there is no link,
        unless `to` is in this shard's own region.
        """
        if not self._mayTransfer(resident, to):
            return False
        self._guard(resident, self._departures.start, resident, to)
        return True

    def release(self, resident: Resident) -> None:
        """The player has left: save them and give them up. Harmless if they are gone already."""
        self._release(resident, Why.of(Reason.LEFT))

    def save(self, *residents: Resident, world: bool = False) -> Deferred[bool]:
        """Save these players, and the world if asked, as they are now, all or none. Call it with every trade.

        Fires True once that is durable. If it cannot be stored, the players are dropped, the world is rolled
        back, and it fires False. It fails with SaveUnknown when the shard will never learn which.
        """
        return self._saver.save(residents, world)

    def prepareSave(self, residents: list[Resident], world: bool) -> Callable[[Deferred[bool]], None]:
        """`save` in two steps: take the data now, or raise. The result queues it, and fires its Deferred."""
        return self._saver.prepare(residents, world)

    def broadcast(self, payload: dict[str, Any]) -> bool:
        """Send to every online shard, at most once. False if there is no link. Raises PayloadError."""
        self._send(m.Broadcast(msgspec.Raw(pack(payload, "payload"))))
        return self.online

    def stop(self) -> Deferred[None]:
        """Save and release everyone, wait up to 5 s for Zeus to store that, and close the link."""
        return self.factory.stop()

    # The life of the link

    def _setUp(self) -> None:
        config = self.config
        self.residents = {}
        self.region, self.portals = config.shard(self.name).region, config.portals
        self.levels = {name: world.level for name, world in config.worlds.items()}
        self.capacity = config.maxPlayers
        self._arrivals, self._departures, self._saver = Arrivals(self), Departures(self), Saver(self)
        self.freezeDurations, self.saveDurations = Durations(), self._saver.outbox.durations
        self.autosaver = Autosaver(self.reactor, config.autosave)
        self._drains, self._positions = Timer(self.reactor), Timer(self.reactor)
        self.transferOutcomes = Counter()
        self._isStopping = False

    def _started(self) -> None:
        self.autosaver.add(self, "the world", self._saver.autosaveWorld)

    def _problem(self) -> str | None:
        if not self.worldLoaded:
            return ": ".join(filter(None, ("the world is not loaded", self._saver.loadError)))
        return self.autosaver.problem

    def _recover(self) -> None:
        assert self._stream is not None
        self._saver.outbox.attach(self._stream.sendLine)
        held = [
            m.HeldPlayer(each.player, each.epoch, each.transferId if each.step in _UNDECIDED else None)
            for each in [*self.residents.values(), *self.arriving]
            if each.step is not Stay.READY
        ]
        # Those who have left are held until their last save has been sent.
        held += [m.HeldPlayer(player, epoch) for player, epoch in self._saver.outbox.unsent()]
        self._send(m.SyncShard(held, [each.transferId for each in self.arriving if each.step is Stay.READY]))
        self._saver.requestWorld()

    def _detached(self) -> None:
        self._saver.outbox.detach()
        self._positions.cancel()
        for resident in self.arriving:
            if resident.step in (Stay.OFFERED, Stay.RESERVED):
                self._arrivals.cancel(resident.transferId, "the link to Zeus was lost")

    async def _finish(self) -> None:
        self._isStopping = True
        for resident in self.arriving:
            self._arrivals.cancel(resident.transferId, "the shard is stopping")
        for resident in list(self.residents.values()):
            self._release(resident, Why.of(Reason.SHUTDOWN))
        self.autosaver.saveLast(self)
        outbox, deadline = self._saver.outbox, Timer(self.reactor)
        done: Deferred[None] = Deferred()
        deadline.start(STOP_SECONDS, done.callback, None)
        outbox.whenEmpty(lambda: done.called or done.callback(None))  # type: ignore[func-returns-value]
        await done
        for timer in (deadline, self._drains, self._positions):
            timer.cancel()
        if outbox:
            log.error("{name} stops with saves that Zeus has not acknowledged", name=self.name)
            outbox.giveUp()

    # Letting go of players

    def _canLoad(self, resident: Resident) -> bool:
        """False, once their data is loaded, leaves a player who is being transferred where they are."""
        return True

    def _canStand(self, to: Location) -> bool:
        """False refuses an operator's move."""
        return True

    def _mayTransfer(self, resident: Resident, to: Location | None) -> bool:
        mayAsk = self.online and self.reactor.seconds() >= resident._retryAt
        return resident.step is Stay.PLAYING and (mayAsk or self._keeps(to))

    def _keeps(self, to: Location | None) -> bool:
        return to is not None and self.region.contains(to) and not self.draining

    def _guard(self, resident: Resident, hook: Callable[..., object], *args: object) -> None:
        callHook(hook, *args, failed=lambda: self._release(resident, Why.of(Reason.ERROR)))

    def _release(self, resident: Resident, why: Why) -> None:
        if self.residents.get(resident.player) is resident:
            self._saver.saveLast(resident)
            self._drop(resident, why)

    def _drop(self, resident: Resident, why: Why) -> None:
        if self.residents.get(resident.player) is resident:
            del self.residents[resident.player]
            self.autosaver.remove(resident)
            self._departures.end(resident, why)
            resident.step = Stay.GONE
            log.info(
                "{name} is off {shard}: {reason} (last transfer {id})",
                name=resident.name,
                shard=self.name,
                reason=why.code,
                id=resident.transferId,
            )
            callHook(self.dropPlayer, resident, why)

    def _abandon(self, player: str, epoch: int) -> None:
        """Spare the next login its wait for a last save, without overtaking a save of ours."""
        if not self._saver.outbox.releaseWithUnsent(player, epoch):
            self._send(m.AbandonPlayer(player, epoch))

    # Messages

    def _onReceivePlayerRequest(self, request: m.ReceivePlayerRequest) -> None:
        if stale := self.residents.get(request.player):
            self._drop(stale, Why.of(Reason.NOT_OWNER))
        self._arrivals.offered(request)

    def _onTransferPlayerData(self, message: m.TransferPlayerData) -> None:
        self._arrivals.stateReceived(message)

    def _onPlayerData(self, message: m.PlayerData) -> None:
        self._arrivals.dataReceived(message)

    def _onAbortTransfer(self, message: m.AbortTransfer) -> None:
        self._arrivals.cancel(message.id, "Zeus aborted the transfer")

    def _onAcceptTransfer(self, message: m.AcceptTransfer) -> None:
        self._departures.accepted(message.id)

    def _onRejectTransfer(self, message: m.RejectTransfer) -> None:
        self._departures.rejected(message.id, Why.of(message.reason, message.message))

    def _onCommitTransfer(self, commit: m.CommitTransfer) -> None:
        if resident := self.residents.get(commit.player):
            if resident.epoch < commit.epoch:
                isOurs = resident.transferId == commit.id
                self._drop(resident, Why.of(Reason.TRANSFERRED if isOurs else Reason.NOT_OWNER))
        elif not self._arrivals.committed(commit):
            self._abandon(commit.player, commit.epoch)

    def _onReleasePlayer(self, message: m.ReleasePlayer) -> None:
        if resident := self.residents.get(message.player):
            self._release(resident, Why.of(message.reason, message.message))
        for resident in self.arriving:
            if resident.player == message.player and resident.step is Stay.EXPECTED:
                self._arrivals.cancel(resident.transferId, "Zeus released the player")

    def _onEvictPlayer(self, message: m.EvictPlayer) -> None:
        for resident in [*self.residents.values(), *self.arriving]:
            if (resident.player, resident.epoch) == (message.player, message.epoch):
                self._arrivals.cancel(resident.transferId, "the player is no longer ours")
                self._drop(resident, Why.of(Reason.NOT_OWNER))

    def _onPlayerDataSaved(self, message: m.PlayerDataSaved) -> None:
        self._saver.outbox.answered(message.id)

    def _onRejectSave(self, message: m.RejectSave) -> None:
        self._saver.outbox.answered(message.id, message.reason, message.unsure)

    def _onError(self, error: m.Error) -> None:
        # A load that crossed the abort of its transfer is refused, and nothing is wrong.
        if error.message != m.LOAD_REFUSED:
            super()._onError(error)
        self._saver.outbox.answered(error.id, error.message)

    def _onWorldData(self, message: m.WorldData) -> None:
        self._saver.worldReceived(message)

    def _onBroadcast(self, message: m.Broadcast) -> None:
        callHook(lambda: self.broadcastReceived(msgspec.json.decode(message.payload)))

    def _onMovePlayer(self, message: m.MovePlayer) -> None:
        resident = self.residents.get(message.player)
        if not self._canStand(message.to):
            self._send(m.Reply(message.id, Reason.VETOED))
        elif resident is None or resident.frozen:
            self._send(m.Reply(message.id, Reason.TRANSFER_IN_PROGRESS))
        else:
            resident._moveId, resident._retryAt = message.id, 0.0
            self.transfer(resident, message.to)

    def _onShardSettings(self, settings: m.ShardSettings) -> None:
        self.region, self.portals, self.levels = settings.region, settings.portals, settings.levels
        self.capacity, self.draining = settings.maxPlayers, settings.draining
        for isOn, timer, seconds, function in (
            (settings.draining, self._drains, DRAIN_SECONDS, self._drain),
            (settings.watched, self._positions, POSITIONS_SECONDS, self._sendPositions),
        ):
            timer.cancel()
            if isOn and not self._isStopping:
                timer.repeat(seconds, function)

    def _drain(self) -> None:
        for resident in list(self.residents.values()):
            # Naming the destination keeps a player who stands in a portal from being sent through it.
            self._guard(resident, lambda each: self.transfer(each, self.locate(each)), resident)

    def _sendPositions(self) -> None:
        positions = []

        def add(resident: Resident) -> None:
            positions.append(m.Position(resident.player, resident.name, checkLocation(self.locate(resident))))

        for resident in list(self.residents.values()):
            self._guard(resident, add, resident)
        self._send(m.Positions(positions))


_UNDECIDED = (Stay.ASKING, Stay.LEAVING)


class ShardFactory(LinkFactory[ShardProtocol]):
    protocol = ShardProtocol
