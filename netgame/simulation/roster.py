"""Who is in a world, and telling their viewers of each other."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from twisted.python.failure import Failure

from netgame.game.player import Player
from netgame.game.records import Message
from netgame.game.schema import Schema
from netgame.game.world import World
from netgame.protocol.v1 import MAX_CHAT_BYTES
from netgame.simulation.viewer import PackedMessage
from netgame.simulation.visibility import Visibility
from netgame.undo.transaction import onCommit
from netgame.util.errors import SetupError
from netgame.util.ratelimit import ThrottledLog
from netgame.util.text import printable

if TYPE_CHECKING:
    from netgame.simulation.player import PlayerSimulation

MAX_PLAYERS = 255


def checkMaxPlayers(count: int) -> int:
    if not 1 <= count <= MAX_PLAYERS:
        raise SetupError(f"a server holds 1 to {MAX_PLAYERS} players, not {count}")
    return count


class Roster(dict[int, "PlayerSimulation"]):
    """A world's players by id. Each is added, then enters, and at last is removed. A Simulation owns it."""

    def __init__(self, world: World, schema: Schema, log: ThrottledLog) -> None:
        self._world = world
        self._schema = schema
        #: Those whom the game has met.
        self.entered: dict[Player, PlayerSimulation] = {}
        #: Rises whenever the viewers have something new to send.
        self.revision = 0
        visibility = Visibility(world.game, self.entered, log, self._blame)
        self.hides, self.seen, self.introduce = visibility.hides, visibility.seen, visibility.introduce
        self._toDrop: list[Callable[[], None]] = []

    def find(self, player: Player) -> PlayerSimulation | None:
        """None once the player has left, when their id may be another's."""
        found = self.get(player.id)
        return found if found and found.player is player else None

    def freeId(self, preferred: int) -> int:
        return preferred if preferred not in self else min(set(range(MAX_PLAYERS)) - set(self))

    def playing(self) -> list[tuple[int, PlayerSimulation]]:
        """Those who have a state, frozen ones too, in the order of their ids."""
        return [item for item in sorted(self.items()) if item[1].player.state is not None]

    def idsSeenBy(self, viewer: Player, ids: Iterable[int]) -> list[int]:
        return [player.id for player in self.seen(viewer, [self[id].player for id in ids])]

    def add(self, newcomer: PlayerSimulation) -> None:
        """The viewers hear of the player, and the game does not yet."""
        others, self[newcomer.player.id] = list(self.values()), newcomer
        self.revision += 1
        for each in others:
            each.viewer.playerJoined(newcomer.player)

    def enter(self, player: Player) -> None:
        self.entered[player], self._world.players[player.id] = self[player.id], player
        self[player.id].logIn()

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
        packed = PackedMessage(self._schema.packMessage(message), message.RELIABLE, self._world.time)
        onCommit(self._deliver, packed, players)

    def tell(self, text: str, speaker: Player | None, players: list[Player]) -> None:
        if text := printable(text, MAX_CHAT_BYTES):
            onCommit(self._chat, text, speaker, players)

    def updateViewers(self) -> None:
        """Have every viewer send what the tick has changed."""
        self.revision += 1
        hasThings = bool(self._schema.thingIndex)
        for each in list(self.entered.values()):
            try:
                each.viewer.updatePlayers()
                if hasThings:
                    each.viewer.updateThings()
            except Exception:
                each.hooks.failed()

    def _blame(self, player: Player, failure: Failure) -> None:
        if culprit := self.find(player):
            culprit.hooks.failed(failure)

    def _announceTo(self, listener: PlayerSimulation, player: Player) -> None:
        if self.find(player):
            listener.viewer.playerChanged(player)

    def _deliver(self, message: PackedMessage, players: list[Player]) -> None:
        for listener in map(self.entered.get, players):
            if listener:
                listener.viewer.deliver(message)

    def _chat(self, text: str, speaker: Player | None, players: list[Player]) -> None:
        if speaker and not self.find(speaker):
            text, speaker = f"{speaker.name}: {text}", None
        for listener in filter(None, map(self.entered.get, players)):
            listener.viewer.chat(speaker, text)
