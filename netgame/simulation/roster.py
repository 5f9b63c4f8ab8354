"""Who is in a world, who sees whom, and telling their viewers of each other."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from twisted.python.failure import Failure

from netgame.game.player import Player
from netgame.game.records import Message, Thing
from netgame.game.rules import Game
from netgame.game.schema import Schema
from netgame.game.world import World
from netgame.protocol.v1 import MAX_CHAT_BYTES, Ping
from netgame.undo.atomic import call, tryOut
from netgame.undo.transaction import Transaction, current, onCommit
from netgame.util.errors import SetupError
from netgame.util.ratelimit import ThrottledLog
from netgame.util.text import printable

if TYPE_CHECKING:
    from netgame.simulation.player import PlayerSimulation

T = TypeVar("T", Player, Thing)

MAX_PLAYERS = 255


class PackedMessage(NamedTuple):
    """A game's message, encoded once for all who get it, and the game time at which it was sent."""

    packet: bytes
    reliable: bool
    time: float


class Viewer:
    """Tells one player's client of the world, as a session's replicator does. This one tells nobody."""

    #: Whether the client is sent a state's `Unsent` fields with each new life, or starts them afresh.
    getsUnsentFields = True

    def playerJoined(self, player: Player) -> None: ...
    def playerLeft(self, player: Player) -> None: ...
    def chat(self, speaker: Player | None, text: str) -> None: ...
    def deliver(self, message: PackedMessage) -> None: ...

    def playerChanged(self, player: Player) -> None:
        """The player has a new life, or has become a spectator."""

    def hearsOf(self, player: Player) -> bool:
        """Whether `playerChanged` would tell the client now."""
        return True

    def updatePlayers(self) -> None:
        """Called after each tick."""

    def updateThings(self) -> None:
        """Called next, in a game that has things."""


def checkMaxPlayers(count: int) -> int:
    if not 1 <= count <= MAX_PLAYERS:
        raise SetupError(f"a server holds 1 to {MAX_PLAYERS} players, not {count}")
    return count


class Roster(dict[int, "PlayerSimulation"]):
    """A world's players by id. Each is added, then enters, and at last is removed. A Simulation owns it."""

    def __init__(self, world: World, schema: Schema, log: ThrottledLog) -> None:
        self._world, self._schema, self._log = world, schema, log
        self._game: Game = world.game
        #: Those whom the game has met.
        self.entered: dict[Player, PlayerSimulation] = {}
        #: Rises whenever the viewers have something new to send.
        self.revision = 0
        self.hides = schema.game.sees is not Game.sees
        self._introduces = schema.game.introduce is not Game.introduce
        self._pingTick = -1
        self._toDrop: list[Callable[[], None]] = []

    def find(self, player: Player) -> PlayerSimulation | None:
        """None once the player has left, when their id may be another's."""
        found = self.get(player.id)
        return found if found and found.player is player else None

    def playing(self) -> list[tuple[int, PlayerSimulation]]:
        """Those who have a state, frozen ones too, in the order of their ids."""
        return [item for item in sorted(self.items()) if item[1].player.state is not None]

    def pingTable(self) -> list[bytes]:
        """By player id, their entry in a Ping. Everyone is pinged at much the same time, so they share it."""
        if self._pingTick != self._world.tick:
            self._pingTick, self._pingTable = self._world.tick, [Ping.table([0.0])] * 256
            for id, each in self.items():
                self._pingTable[id] = Ping.table([each.player.latency])
        return self._pingTable

    def idsSeenBy(self, viewer: Player, ids: Iterable[int]) -> list[int]:
        return [player.id for player in self.seen(viewer, [self[id].player for id in ids])]

    def seen(self, viewer: Player, subjects: Collection[T]) -> list[T]:
        """Those that the viewer sees, which always includes themselves and what they own.

        Like `introduce` it only looks, and so may read the data of a player who is frozen.
        """
        if not self.hides:
            return list(subjects)
        sees = self._game.sees
        before, current.onlyReads = current.onlyReads, True
        try:
            with Transaction():
                return [each for each in subjects if _isOwn(viewer, each) or sees(viewer, each)]
        except Exception:
            return self._seenOneByOne(viewer, subjects, Failure())
        finally:
            current.onlyReads = before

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
        for each in others:
            each.viewer.playerJoined(newcomer.player)

    def enter(self, player: Player) -> None:
        self.entered[player] = newcomer = self[player.id]
        self._world.players[player.id] = player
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
        packed = PackedMessage(self._schema.messages.pack(message), message.RELIABLE, self._world.time)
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

    def _seenOneByOne(self, viewer: Player, subjects: Collection[T], first: Failure) -> list[T]:
        sees, seen, faults = self._game.sees, [], 0
        for each in subjects:
            try:
                with Transaction():
                    if _isOwn(viewer, each) or sees(viewer, each):
                        seen.append(each)
            except Exception:
                faults += 1
                # After the first, another thing could only lead to the same verdict.
                isNews = faults == 1 or isinstance(each, Player)
                if isNews and self._blame(Failure(), sees, viewer, each) is viewer:
                    break
        if not faults:
            self._log.failure("Error in the game for {viewer!r}", first, viewer=viewer)
        return seen

    def _blame(self, failure: Failure, hook: Callable[..., object], *pair: Player | Thing) -> Player | None:
        """Drop the one of the two for whom the hook also fails when they are paired with themselves."""
        for player in pair:
            if isinstance(player, Player) and tryOut(hook, player, player):
                if culprit := self.find(player):
                    culprit.hooks.failed(failure)
                return player
        self._log.failure("Error in the game for {pair[0]!r} and {pair[1]!r}", failure, pair=pair)
        return None


def _isOwn(viewer: Player, subject: Player | Thing) -> bool:
    return subject is viewer or (isinstance(subject, Thing) and subject.owner is viewer)
