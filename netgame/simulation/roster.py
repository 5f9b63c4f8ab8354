"""Who is in a world, with the copies of those across its borders."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from netgame.game.player import Player
from netgame.game.records import RemoteError
from netgame.game.schema import Schema
from netgame.game.world import World, indexOf
from netgame.simulation.announcer import Announcer
from netgame.simulation.copies import COPIED, PlayerCopy, ShownPlayer
from netgame.simulation.postbox import Postbox
from netgame.simulation.sightings import Sightings
from netgame.simulation.surroundings import Surroundings
from netgame.simulation.things import ThingTracker
from netgame.simulation.visibility import Visibility
from netgame.undo.transaction import onCommit, onUndo
from netgame.util.errors import SetupError
from netgame.util.throttledlog import ThrottledLog
from netgame.wire.record import RecordError

if TYPE_CHECKING:
    from netgame.simulation.player import PlayerSimulation

MAX_PLAYERS = 10_000


def checkMaxPlayers(count: int) -> int:
    if not 1 <= count <= MAX_PLAYERS:
        raise SetupError(f"a server holds 1 to {MAX_PLAYERS} players, not {count}")
    return count


class Roster(dict[int, "PlayerSimulation"]):
    """A world's players by id. Each is added, then enters, and at last is removed. A Simulation owns it."""

    def __init__(
        self,
        world: World,
        schema: Schema,
        log: ThrottledLog,
        things: ThingTracker,
        now: Callable[[], float],
        run: Callable[[str, Callable[[World], object]], None],
    ) -> None:
        self._world, self._log, self._things = world, log, things
        self._index, radius = indexOf(world), None if world.isMenu else schema.game.viewRadius
        #: Those whom the game has met.
        self.entered: dict[Player, PlayerSimulation] = {}
        #: By id, of the players across a border.
        self.copies: dict[int, PlayerCopy] = {}
        #: Rises whenever the viewers have something new to send.
        self.revision = 0
        self.announcer: Announcer = Announcer(self, world, schema, log)
        visibility = Visibility(world.game, log, self.announcer.blame)
        self.hides, self.seen, self.wouldSee = visibility.hides, visibility.seen, visibility.wouldSee
        #: None if everyone sees everything; and None if everyone is told of every player.
        self.sightings = (
            Sightings(radius, things, visibility, self.playerOf) if radius or self.hides else None
        )
        self.surroundings = (
            Surroundings(world, self, self.announcer, self.sightings, now)
            if radius and self.sightings
            else None
        )
        self.postbox = Postbox(world, schema, run, self._introduceFrom)
        #: For a shard to set: whether one who has been handed over stays in sight, as a copy.
        self.lingers: Callable[[int], bool] = lambda id: False
        self._byUuid: WeakValueDictionary[str, Player] = WeakValueDictionary()
        self._toDrop: list[Callable[[], None]] = []
        things.owners.withUuid = self.withUuid

    def find(self, player: Player) -> PlayerSimulation | None:
        """None once the player has left, even if they have come back."""
        found = self.get(player.id)
        return found if found and found.player is player else None

    def shown(self, id: int) -> ShownPlayer | None:
        return self.get(id) or self.copies.get(id)

    def playerOf(self, id: int) -> Player | None:
        shown = self.shown(id)
        return shown.player if shown else None

    def withUuid(self, uuid: str) -> Player:
        """The player or their copy; or one who is not `present`."""
        if (player := self._byUuid.get(uuid)) is None:
            player = self._byUuid[uuid] = PlayerCopy(self._world, 0, uuid, self.postbox, self._log).depart()
        return player

    def playing(self) -> list[tuple[int, ShownPlayer]]:
        """Those who have a state, frozen ones and copies too, in the order of their ids."""
        everyone: list[tuple[int, ShownPlayer]] = [*self.items(), *self.copies.items()]
        return [item for item in sorted(everyone) if item[1].player.state is not None]

    def add(self, newcomer: PlayerSimulation) -> None:
        """The viewers hear of the player, and the game does not yet."""
        others, self[newcomer.player.id] = [] if self.surroundings else list(self.values()), newcomer
        if copy := self.copies.pop(newcomer.player.id, None):
            del self._index.remotePlayers[copy.player.id]
            copy.depart()
        self.revision += 1
        onUndo(self._takeBack, newcomer)
        onCommit(self._welcome, newcomer.player, others)

    def enter(self, player: Player) -> None:
        self._meet(player)
        self.entered[player] = newcomer = self[player.id]
        if self.sightings and newcomer.sight:
            self.sightings.interest.addViewer(newcomer.sight)
        self._world.players[player.id], newcomer.firstTick = player, self._things.nextTick
        newcomer.hooks.logIn(newcomer.meetOthers)
        if self.surroundings and self.sightings and player in self.entered:
            onCommit(self.sightings.placeNow, player.id, player)  # Or they would miss this tick's notices.
        onCommit(self.postbox.retry, player.id)

    def freeze(self, player: Player) -> None:
        """Hide a player from the game, so that nothing changes them during a transfer."""
        self[player.id].hooks.saving()
        with suppress(RecordError):  # The last good state goes.
            if player.state is not None and player.state != self[player.id].quantized:
                self[player.id].quantize()
        player.present = False
        self._world.players.pop(player.id, None)
        if self.surroundings and (sight := self[player.id].sight) and player in self.entered:
            self._index.remotePlayers[player.id], player.isRemote = player, True
            self.surroundings.freeze(sight)

    def thaw(self, player: Player) -> None:
        player.present, moves = True, self[player.id].moves
        if self._index.remotePlayers.pop(player.id, None):
            player.isRemote = False
        if player in self.entered:
            self._world.players[player.id] = player
            self._index.touched.add(player.id)
        moves.resume(moves.tick, self._world.tick)
        self.postbox.retry(player.id)

    def remove(self, player: Player, reason: str) -> None:
        """Removing a player twice does nothing."""
        if leaver := self.find(player):
            del self[player.id]
            self._world.players.pop(player.id, None)
            hadEntered, player.present = self.entered.pop(player, None), False
            if hadEntered and leaver.isHandedOver and self.lingers(player.id):
                self._leaveCopy(leaver)
            else:
                self._forget(player)
            if hadEntered:
                leaver.hooks.left(reason)
            leaver.depart()
            onCommit(self.postbox.retry, player.id)

    def addCopy(self, id: int, uuid: str) -> PlayerCopy:
        assert self.surroundings
        copy = self.copies[id] = PlayerCopy(self._world, id, uuid, self.surroundings, self._log)
        self._index.remotePlayers[id] = copy.player
        self._meet(copy.player)
        return copy

    def removeCopy(self, id: int) -> None:
        if copy := self.copies.pop(id, None):
            self._forget(copy.player)
            copy.depart()

    def checkCopies(self) -> None:
        """Raises RemoteError if the running hook has changed a copy in place."""
        for copy in self.copies.values():
            if copy.player.state != copy.quantized:
                raise RemoteError(copy.player)
        self._things.checkCopies()

    def dropBeforeNextHook(self, drop: Callable[[], None]) -> None:
        self._toDrop.append(drop)

    def dropFailed(self) -> None:
        """So that no other player's hook meets one for whom a hook has failed."""
        while self._toDrop:
            self._toDrop.pop()()

    def _introduceFrom(self, viewerId: int, player: Player) -> None:
        if self.surroundings:
            self.surroundings.introduceFrom(viewerId, player)

    def _meet(self, player: Player) -> None:
        self._byUuid[player.uuid] = player
        self._index.touched.add(player.id)
        self._things.owners.returnTo(player)

    def _forget(self, player: Player) -> None:
        self.revision += 1
        for each in self.announcer.listenersOf(player):
            each.viewer.playerLeft(player)
        self._index.remotePlayers.pop(player.id, None)
        self._index.touched.add(player.id)
        if self.sightings:
            self.sightings.forgetPlayer(player.id)

    def _leaveCopy(self, leaver: PlayerSimulation) -> None:
        """So that viewers notice nothing, while the next shard has yet to report the player."""
        assert self.sightings
        player = leaver.player
        self.sightings.interest.removeViewer(player.id)
        copy = self.addCopy(player.id, player.uuid)
        vars(copy.player).update({name: getattr(player, name) for name in COPIED})
        copy.setState(None if player.state is None else leaver.quantized, leaver.stateTick, leaver.life)
        copy.history, copy.lifeStart = leaver.history.copy(), leaver.lifeStart

    def _welcome(self, player: Player, others: list[PlayerSimulation]) -> None:
        for each in others:
            each.viewer.playerJoined(player)

    def _takeBack(self, newcomer: PlayerSimulation) -> None:
        """Undo a bot's coming."""
        player = newcomer.player
        del self[player.id]
        self._world.players.pop(player.id, None)
        self.entered.pop(player, None)
        player.present = False
        if self.sightings:
            self.sightings.forgetPlayer(player.id)
