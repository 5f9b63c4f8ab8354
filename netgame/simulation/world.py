"""Running one world for the players who are connected to it."""

from __future__ import annotations

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall

from netgame.game.level import LevelFile
from netgame.game.player import Player
from netgame.game.records import Message
from netgame.game.rules import Game
from netgame.game.world import World
from netgame.protocol.v1 import Ping, Refusal
from netgame.server.replication.snapshots import SnapshotCache
from netgame.server.v1.messages import Outgoing
from netgame.simulation.playerhooks import GAME_ERROR
from netgame.simulation.saves import loadWorld, storeWorld
from netgame.simulation.things import ThingTracker
from netgame.simulation.threads import Threads
from netgame.simulation.visibility import PairHooks
from netgame.undo.atomic import HookRunner
from netgame.undo.containers import tracked
from netgame.undo.records import trackRecords
from netgame.undo.transaction import Transaction, afterHook, onCommit, onUndo
from netgame.wire.record import RecordError

if TYPE_CHECKING:
    from netgame.server.factory import GameServerFactory
    from netgame.server.session import PlayerSession

#: After a stall, the game's ticks catch up on this much, and skip the rest.
MAX_CATCH_UP_SECONDS = 0.25


class Simulation:
    def __init__(self, factory: GameServerFactory, name: str, levelFile: LevelFile) -> None:
        self.factory = factory
        self.schema = factory.schema
        self.now = factory.connections.now
        self.log = factory.connections.log
        self.levelFile = levelFile
        for kind in (self.schema.state.cls, *self.schema.game.things):
            trackRecords(kind)
        self.things = ThingTracker(self)
        self.threads = Threads(factory.reactor)
        self.world = World(self.schema, name, levelFile.level, self)
        self.game: Game = self.world.game
        #: By player id: everyone with a slot; and of those, everyone who is in the game.
        self.roster: dict[int, PlayerSession] = {}
        self.audience: dict[int, PlayerSession] = {}
        pairs = PairHooks(self.world, self.log)
        self.hidesThings, self.seen, self.introduce = pairs.hides, pairs.seen, pairs.introduce
        self.watchesMoves = self.schema.game.moved is not Game.moved
        #: Used for every `step`, since making one would add a tenth to a move's cost.
        self.stepTransaction = Transaction()
        #: The share of each tick's time that the tick takes, smoothed.
        self.load = 0.0
        self.tickSeconds = 0.0
        self.ticks = 0
        self._latencies: tuple[int, list[bytes]] = -1, []
        self._frame: SnapshotCache | None = None
        self._hooks = HookRunner(self._checkStates)
        self._failed: list[PlayerSession] = []
        self._unknownFields: set[str] = set()
        self._timer: IDelayedCall | None = None

    def start(self, stored: dict[str, Any]) -> None:
        """Start the world from stored data; or start it again, after a save of it was refused."""
        with Transaction():
            data = loadWorld(self.game, stored)
            for thing in list(self.world.things.values()):
                self.things.remove(thing)
            self.world.data = tracked(data)
            self.world.tick = int(self.now() * self.world.tickRate)
            self.game.start(self.world)
        self._schedule()

    def saved(self) -> dict[str, Any]:
        """The world's data, to be stored now."""
        self._hooks.run(self.game.saving, self.world)
        return storeWorld(self.game, self.world._data)

    def save(self, seats: list[PlayerSession], world: bool) -> Deferred[bool]:
        """Every `saveTogether`: the data is taken now, and stored when the running hook has returned."""
        result: Deferred[bool] = Deferred()
        with Transaction() as transaction:
            for seat in seats:
                seat.body.checkState()
                seat.hooks.allowSaves()
            if world:
                self.things.checkChanged(transaction.outer)
            transaction.saves.append((self.factory.prepareSave(seats, world), result))
            onUndo(afterHook, result.callback, False)
        return result

    def noteUnknownFields(self, paths: set[str]) -> None:
        for path in sorted(paths - self._unknownFields):
            self._unknownFields.add(path)
            self.log.unthrottled.warn(
                "Saves hold {path!r}, which {state} lacks. It is kept; rename or drop it in migrate",
                path=path,
                state=self.schema.state.cls.__name__,
            )

    def stop(self) -> None:
        if self._timer is not None and self._timer.active():
            self._timer.cancel()
        self._timer = None

    def dropBeforeNextHook(self, seat: PlayerSession) -> None:
        self._failed.append(seat)

    def dropFailed(self) -> None:
        """So that no other player's hook meets one for whom a hook has failed."""
        while self._failed:
            self._failed.pop().door.refuse(Refusal.DISMISSED, GAME_ERROR)

    def seat(self, seat: PlayerSession) -> None:
        for other in list(self.roster.values()):
            other.view.playerJoined(seat.player)
        self.roster[seat.player.id] = seat

    def unseat(self, player: Player) -> None:
        del self.roster[player.id]
        self.audience.pop(player.id, None)
        self.world.players.pop(player.id, None)
        for other in list(self.roster.values()):
            other.view.playerLeft(player)

    def announce(self, player: Player) -> None:
        """Tell everyone of a player's new life or team."""
        for seat in list(self.roster.values()):
            hears = seat.view.hearsOf(player)
            onCommit(self._announceTo, seat, player)
            if hears:
                self.introduce(seat.player, player)

    def send(self, message: Message, players: list[Player]) -> None:
        onCommit(self._deliver, Outgoing(self.schema, message, self.world.time), players)

    def latencies(self) -> list[bytes]:
        """By player id, their entry in a Ping. Everyone is pinged at much the same time, so it is shared."""
        if self._latencies[0] != self.world.tick:
            entries = [Ping.table([0.0])] * 256
            for id, seat in self.roster.items():
                entries[id] = Ping.table([seat.player.latency])
            self._latencies = self.world.tick, entries
        return self._latencies[1]

    def _schedule(self) -> None:
        self.stop()
        wait = (self.world.tick + 1) / self.world.tickRate - self.now()
        self._timer = self.factory.reactor.callLater(max(0.0, wait) + 1e-6, self._wake)

    def _wake(self) -> None:
        world, started = self.world, time.perf_counter()
        due = int(self.now() * world.tickRate)
        first = max(world.tick + 1, due - int(MAX_CATCH_UP_SECONDS * world.tickRate))
        try:
            for world.tick in range(first, due + 1):
                self._simulate()
            if first <= due:
                self._publish()
                seconds = time.perf_counter() - started
                self.ticks += 1
                self.tickSeconds += seconds
                self.load += (seconds * world.tickRate - self.load) / world.tickRate
        finally:
            if self._timer is not None:
                self._schedule()

    def _simulate(self) -> None:
        world = self.world
        self.dropFailed()
        for player in list(world.players.values()):
            try:
                if player.present and player.state is not None:
                    player._seat.body.move(world.tick)
            except Exception:
                player._seat.hooks.drop()
        world.mover = None
        try:
            self._hooks.run(self.game.tick, world)
        except Exception:
            self.log.failure("Error in {game}.tick", game=self.schema.game.__name__)

    def _checkStates(self, transaction: Transaction) -> None:
        """Undo a hook that leaves a state unfit, and drop that player, or the next tick would do the same."""
        for player in self.world.players.values() if transaction.states else ():
            try:
                player._seat.body.checkState()
            except RecordError:
                transaction.cancelled = True
                player._seat.hooks.drop()

    def _publish(self) -> None:
        for player in self.world.players.values():
            try:
                if player.state != player._seat.body.settled and player.state is not None:
                    player._seat.body.quantize()
            except Exception:
                player._seat.hooks.failed()
        self.things.capture(self.world.tick)
        hasThings = bool(self.schema.thingIndex)
        self._frame = frame = SnapshotCache(self, self._frame)
        for seat in list(self.audience.values()):
            try:
                seat.view.update(frame)
                if hasThings:
                    seat.view.updateThings()
            except Exception:
                seat.hooks.failed()
        self.factory.ticked()

    def _announceTo(self, seat: PlayerSession, player: Player) -> None:
        if seat.seated and player._seat.seated:
            seat.view.playerChanged(player)

    def _deliver(self, outgoing: Outgoing, players: Iterable[Player]) -> None:
        for player in players:
            if player._seat.entered:
                player._seat.view.deliver(outgoing)
