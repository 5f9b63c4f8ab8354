"""Telling a world's viewers of the players, and giving them messages, chat and each update."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from twisted.python.failure import Failure

from netgame.game.player import Player, nameOf
from netgame.game.records import Message, Thing
from netgame.game.rules import Game
from netgame.game.schema import Schema
from netgame.game.world import World
from netgame.protocol.v1 import MAX_CHAT_BYTES
from netgame.simulation.notices import Notice
from netgame.simulation.viewer import PackedMessage
from netgame.undo.atomic import call, tryOut
from netgame.undo.transaction import Transaction, current, onCommit
from netgame.util.text import printable
from netgame.util.throttledlog import ThrottledLog

if TYPE_CHECKING:
    from netgame.simulation.player import PlayerSimulation
    from netgame.simulation.roster import Roster

#: A system call empties the caches, and may wake another process. A burst of them costs half as much each.
DATAGRAMS_PER_BURST = 256


class Announcer:
    """A world's Roster owns it."""

    def __init__(self, roster: Roster, world: World, schema: Schema, log: ThrottledLog) -> None:
        self._roster, self._world, self._schema, self._log = roster, world, schema, log
        self._game: Game = world.game
        self.introduces = schema.game.introduce is not Game.introduce
        #: What viewers leave to be sent, during an update. The reliable packets go first.
        self.reliable: list[tuple[Callable[[bytes], None], bytes]] = []
        self.datagrams: list[tuple[Callable[[bytes], None], bytes]] = []

    def knownTo(self, own: PlayerSimulation) -> list[Player]:
        """Those of whom a player's client is told, themselves included."""
        if self._roster.surroundings and own.sight:
            return list(filter(None, map(self._roster.playerOf, sorted(own.sight.players | {own.player.id}))))
        return [each.player for each in self._roster.values()]

    def listenersOf(self, player: Player) -> list[PlayerSimulation]:
        """Those whose clients know of a player."""
        if self._roster.surroundings is None:
            return list(self._roster.values())
        return [
            *filter(None, [self._roster.find(player)]),
            *map(self._roster.__getitem__, self._roster.surroundings.listenersOf(player.id)),
        ]

    def introduce(self, viewer: Player, player: Player) -> None:
        if not (self.introduces and (viewer in self._roster.entered or viewer.id in self._roster.copies)):
            return
        if player not in self._roster.entered:
            if self._roster.surroundings and player.id in self._roster.copies:
                self._roster.surroundings.ask(viewer, player)
            return
        hook, before = self._game.introduce, current.onlyReads
        current.onlyReads = before or not (viewer.present and player.present)
        try:
            with Transaction():
                result = call(hook, viewer, player)
        except Exception:
            self.blame(Failure(), hook, viewer, player)
        else:
            if result is not None:
                viewer.guard(lambda: result)  # It is async.
        finally:
            current.onlyReads = before

    def announce(self, player: Player) -> None:
        """Tell everyone of a player's new life or team."""
        for each in self.listenersOf(player):
            if self._roster.surroundings and each.sight and not each.player.present:
                onCommit(each.sight.outdated.add, player.id)
                continue
            hears = each.viewer.hearsOf(player)
            onCommit(self._announceTo, each, player)
            if hears and (
                player.id in self._roster.copies or not (each.sight and player.id in each.sight.unintroduced)
            ):
                self.introduce(each.player, player)

    def pack(self, message: Message) -> PackedMessage:
        codec = self._schema.messages
        packet = codec.pack(message)
        return PackedMessage(packet, message.RELIABLE, codec.shapes[type(message)].id, self._world.time)

    def send(self, message: Message, players: list[Player]) -> None:
        onCommit(self._deliver, self.pack(message), players)

    def sendAll(
        self, message: Message, team: int | None, exclude: Player | None, about: Player | Thing | None
    ) -> None:
        if about is not None and self._roster.surroundings:
            notice = Notice(about.id, [self.pack(message)], isCumulative=message.CUMULATIVE)
            notice.team, notice.exclude = None if team is None else int(team), exclude.id if exclude else 0
            if message.CUMULATIVE and (shown := self._roster.shown(about.id)):
                notice.life = shown.life
            if isinstance(about, Thing) and self._roster.sightings:
                onCommit(self._roster.sightings.placeNow, about.id, about)
            onCommit(self._roster.surroundings.notices.publish, notice)
        else:
            players = [
                each for each in self._roster.entered if each is not exclude and team in (None, each.team)
            ]
            self.send(
                message, [each for each in players if about is None or self._roster.seen(each, [about])]
            )

    def tell(self, text: str, speaker: Player | None, players: list[Player] | None = None) -> None:
        """By default to all who are to hear the speaker."""
        if not (text := printable(text, MAX_CHAT_BYTES)):
            return
        if players is None and speaker and self._roster.surroundings and self._roster.shown(speaker.id):
            notice = Notice(speaker.id, text=text, speaker=nameOf(speaker))
            onCommit(self._roster.surroundings.notices.publish, notice)
        else:
            onCommit(self._chat, text, speaker, list(self._roster.entered) if players is None else players)

    def rename(self, player: Player) -> None:
        if self._roster.find(player) or player.id in self._roster.copies:
            for each in self.listenersOf(player):
                each.viewer.playerRenamed(player)

    def look(self, players: list[PlayerSimulation], introduces: bool) -> None:
        """Bring their sights up to date. Only introductions can change the world."""
        sightings, surroundings = self._roster.sightings, self._roster.surroundings
        if sightings is None:
            return
        sightings.passOn()
        hides = self._roster.hides
        for each in players:
            try:
                if (sight := each.sight) and (hides or sight.toggled or sight.hasStrangers):
                    if surroundings:
                        (surroundings.update if introduces else surroundings.look)(each, sight)
                    else:
                        sightings.look(each.player, sight)
            except Exception:
                each.hooks.failed()

    def updateViewers(self, players: list[PlayerSimulation], tick: int, isExtra: bool) -> None:
        """Have their viewers send what has changed."""
        self._roster.revision += 1
        for each in players:
            try:
                each.viewer.update(tick, isExtra)
            except Exception:
                each.hooks.failed()
            if len(self.datagrams) >= DATAGRAMS_PER_BURST:
                self._sendBurst()
        self._sendBurst()

    def blame(self, failure: Failure, hook: Callable[..., object], *pair: Player | Thing) -> Player | None:
        """Drop the one of the two for whom the hook also fails when they are paired with themselves."""
        for player in pair:
            if isinstance(player, Player) and tryOut(hook, player, player):
                if culprit := self._roster.find(player):
                    culprit.hooks.failed(failure)
                elif player.isRemote:
                    break
                return player
        self._log.failure("Error in the game for {pair[0]!r} and {pair[1]!r}", failure, pair=pair)
        return None

    def _sendBurst(self) -> None:
        packets, self.reliable, self.datagrams = self.reliable + self.datagrams, [], []
        for send, packet in packets:
            send(packet)

    def _announceTo(self, listener: PlayerSimulation, player: Player) -> None:
        if self._roster.find(player) or player.id in self._roster.copies:
            listener.viewer.playerChanged(player)

    def _deliver(self, message: PackedMessage, players: list[Player]) -> None:
        for listener in filter(None, map(self._roster.entered.get, players)):
            listener.viewer.deliver(message)

    def _chat(self, text: str, speaker: Player | None, players: list[Player]) -> None:
        if speaker and not self._roster.find(speaker):
            text, speaker = f"{speaker.name}: {text}", None
        for listener in filter(None, map(self._roster.entered.get, players)):
            listener.viewer.chat(speaker, text)
