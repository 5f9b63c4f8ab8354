"""Who is in a world, and telling their viewers of each other."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from twisted.python.failure import Failure

from netgame.game.player import Player
from netgame.game.records import Message, Thing
from netgame.game.rules import Game
from netgame.game.schema import Schema
from netgame.game.world import World
from netgame.protocol.v1 import MAX_CHAT_BYTES
from netgame.simulation.things import ThingTracker
from netgame.simulation.viewer import PackedMessage
from netgame.simulation.visibility import Visibility
from netgame.undo.atomic import call, tryOut
from netgame.undo.transaction import Transaction, current, onCommit, onUndo
from netgame.util.errors import SetupError
from netgame.util.text import printable
from netgame.util.throttledlog import ThrottledLog

if TYPE_CHECKING:
    from netgame.simulation.player import PlayerSimulation

MAX_PLAYERS = 10_000


def checkMaxPlayers(count: int) -> int:
    if not 1 <= count <= MAX_PLAYERS:
        raise SetupError(f"a server holds 1 to {MAX_PLAYERS} players, not {count}")
    return count


class Roster(dict[int, "PlayerSimulation"]):
    """A world's players by id. Each is added, then enters, and at last is removed. A Simulation owns it."""

    def __init__(self, world: World, schema: Schema, log: ThrottledLog, things: ThingTracker) -> None:
        self._world, self._schema, self._log, self._things = world, schema, log, things
        self._game: Game = world.game
        #: Those whom the game has met.
        self.entered: dict[Player, PlayerSimulation] = {}
        #: Rises whenever the viewers have something new to send.
        self.revision = 0
        visibility = Visibility(self._game, log, self._blame)
        self.hides, self.seen, self.wouldSee = visibility.hides, visibility.seen, visibility.wouldSee
        self._introduces = schema.game.introduce is not Game.introduce
        self._toDrop: list[Callable[[], None]] = []

    def find(self, player: Player) -> PlayerSimulation | None:
        """None once the player has left, even if they have come back."""
        found = self.get(player.id)
        return found if found and found.player is player else None

    def playing(self) -> list[tuple[int, PlayerSimulation]]:
        """Those who have a state, frozen ones too, in the order of their ids."""
        return [item for item in sorted(self.items()) if item[1].player.state is not None]

    def idsSeenBy(self, viewer: Player) -> frozenset[int]:
        """Of players and of things."""
        players = self.seen(viewer, [each.player for _, each in self.playing()])
        things = self.seen(viewer, self._world.things.values())
        return frozenset([each.id for each in players] + [each.id for each in things])

    def introduce(self, viewer: Player, player: Player) -> None:
        if not (self._introduces and viewer in self.entered and player in self.entered):
            return
        hook, before = self._game.introduce, current.onlyReads
        current.onlyReads = before or not (viewer.present and player.present)
        try:
            with Transaction():
                result = call(hook, viewer, player)
        except Exception:
            self._blame(Failure(), hook, viewer, player)
        else:
            if result is not None:
                viewer.guard(lambda: result)  # It is async.
        finally:
            current.onlyReads = before

    def add(self, newcomer: PlayerSimulation) -> None:
        """The viewers hear of the player, and the game does not yet."""
        others, self[newcomer.player.id] = list(self.values()), newcomer
        self.revision += 1
        onUndo(self._takeBack, newcomer)
        onCommit(self._welcome, newcomer.player, others)

    def enter(self, player: Player) -> None:
        self._things.returnTo(player)
        self.entered[player] = newcomer = self[player.id]
        self._world.players[player.id], newcomer.firstTick = player, self._things.nextTick
        newcomer.hooks.logIn(newcomer.meetOthers)

    def freeze(self, player: Player) -> None:
        """Hide a player from the game, so that nothing changes them during a transfer."""
        self[player.id].hooks.saving()
        player.present = False
        self._world.players.pop(player.id, None)

    def thaw(self, player: Player) -> None:
        player.present, moves = True, self[player.id].moves
        if player in self.entered:
            self._world.players[player.id] = player
        moves.resume(moves.tick, self._world.tick)

    def remove(self, player: Player, reason: str) -> None:
        """Removing a player twice does nothing."""
        if leaver := self.find(player):
            del self[player.id]
            self._world.players.pop(player.id, None)
            hadEntered, player.present = self.entered.pop(player, None), False
            self.revision += 1
            for each in list(self.values()):
                each.viewer.playerLeft(player)
            if hadEntered:
                leaver.hooks.left(reason)
            leaver.depart()

    def dropBeforeNextHook(self, drop: Callable[[], None]) -> None:
        self._toDrop.append(drop)

    def dropFailed(self) -> None:
        """So that no other player's hook meets one for whom a hook has failed."""
        while self._toDrop:
            self._toDrop.pop()()

    def announce(self, player: Player) -> None:
        """Tell everyone of a player's new life or team."""
        for each in list(self.values()):
            hears = each.viewer.hearsOf(player)
            onCommit(self._announceTo, each, player)
            if hears:
                self.introduce(each.player, player)

    def send(self, message: Message, players: list[Player]) -> None:
        codec = self._schema.messages
        packed = PackedMessage(
            codec.pack(message), message.RELIABLE, codec.shapes[type(message)].id, self._world.time
        )
        onCommit(self._deliver, packed, players)

    def tell(self, text: str, speaker: Player | None, players: list[Player]) -> None:
        if text := printable(text, MAX_CHAT_BYTES):
            onCommit(self._chat, text, speaker, players)

    def rename(self, player: Player) -> None:
        if self.find(player):
            for each in list(self.values()):
                each.viewer.playerRenamed(player)

    def updateViewers(self, players: Iterable[PlayerSimulation], tick: int, isExtra: bool) -> None:
        """Have their viewers send what has changed."""
        self.revision += 1
        for each in list(players):
            try:
                if self.hides:
                    each.see(tick, self.idsSeenBy(each.player))
                each.viewer.update(tick, isExtra)
            except Exception:
                each.hooks.failed()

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

    def _announceTo(self, listener: PlayerSimulation, player: Player) -> None:
        if self.find(player):
            listener.viewer.playerChanged(player)

    def _deliver(self, message: PackedMessage, players: list[Player]) -> None:
        for listener in filter(None, map(self.entered.get, players)):
            listener.viewer.deliver(message)

    def _chat(self, text: str, speaker: Player | None, players: list[Player]) -> None:
        if speaker and not self.find(speaker):
            text, speaker = f"{speaker.name}: {text}", None
        for listener in filter(None, map(self.entered.get, players)):
            listener.viewer.chat(speaker, text)

    def _blame(self, failure: Failure, hook: Callable[..., object], *pair: Player | Thing) -> Player | None:
        """Drop the one of the two for whom the hook also fails when they are paired with themselves."""
        for player in pair:
            if isinstance(player, Player) and tryOut(hook, player, player):
                if culprit := self.find(player):
                    culprit.hooks.failed(failure)
                return player
        self._log.failure("Error in the game for {pair[0]!r} and {pair[1]!r}", failure, pair=pair)
        return None
