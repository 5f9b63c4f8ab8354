"""Who is in a world, and telling their viewers of each other."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from twisted.python.failure import Failure

from netgame.game.player import Player
from netgame.game.records import Message, RemoteError, Thing
from netgame.game.rules import Game
from netgame.game.schema import Schema
from netgame.game.world import World, indexOf
from netgame.protocol.v1 import MAX_CHAT_BYTES, MAX_NAME_BYTES
from netgame.simulation.copies import COPIED, PlayerCopy, ShownPlayer
from netgame.simulation.notices import Notice
from netgame.simulation.postbox import Postbox
from netgame.simulation.sightings import Sightings
from netgame.simulation.surroundings import Surroundings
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
#: A system call empties the caches, and may wake another process. A burst of them costs half as much each.
DATAGRAMS_PER_BURST = 256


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
        self._world, self._schema, self._log, self._things = world, schema, log, things
        self._game: Game = world.game
        self._index, radius = indexOf(world), None if world.isMenu else schema.game.viewRadius
        #: Those whom the game has met.
        self.entered: dict[Player, PlayerSimulation] = {}
        #: By id, of the players across a border.
        self.copies: dict[int, PlayerCopy] = {}
        #: Rises whenever the viewers have something new to send.
        self.revision = 0
        #: What viewers leave to be sent, during an update.
        self.datagrams: list[tuple[Callable[[bytes], None], bytes]] = []
        visibility = Visibility(self._game, log, self._blame)
        self.hides, self.seen, self.wouldSee = visibility.hides, visibility.seen, visibility.wouldSee
        #: None if everyone sees everything; and None if everyone is told of every player.
        self.sightings = (
            Sightings(radius, things, visibility, self._playerOf) if radius or self.hides else None
        )
        self.surroundings = (
            Surroundings(world, self, self.sightings, now) if radius and self.sightings else None
        )
        self.postbox = Postbox(world, schema, run, self._introduceFrom)
        self.introduces = schema.game.introduce is not Game.introduce
        #: For a shard to set: whether one who has been handed over stays in sight, as a copy.
        self.lingers: Callable[[int], bool] = lambda id: False
        self._byUuid: WeakValueDictionary[str, Player] = WeakValueDictionary()
        self._toDrop: list[Callable[[], None]] = []
        things.ownerOf = self.withUuid

    def find(self, player: Player) -> PlayerSimulation | None:
        """None once the player has left, even if they have come back."""
        found = self.get(player.id)
        return found if found and found.player is player else None

    def shown(self, id: int) -> ShownPlayer | None:
        return self.get(id) or self.copies.get(id)

    def withUuid(self, uuid: str) -> Player:
        """The player or their copy; or one who is not `present`."""
        if (player := self._byUuid.get(uuid)) is None:
            player = self._byUuid[uuid] = PlayerCopy(self._world, 0, uuid, self.postbox, self._log).depart()
        return player

    def playing(self) -> list[tuple[int, ShownPlayer]]:
        """Those who have a state, frozen ones and copies too, in the order of their ids."""
        everyone: list[tuple[int, ShownPlayer]] = [*self.items(), *self.copies.items()]
        return [item for item in sorted(everyone) if item[1].player.state is not None]

    def knownTo(self, own: PlayerSimulation) -> list[Player]:
        """Those of whom a player's client is told, themselves included."""
        if self.surroundings and own.sight:
            return list(filter(None, map(self._playerOf, sorted(own.sight.players | {own.player.id}))))
        return [each.player for each in self.values()]

    def listenersOf(self, player: Player) -> list[PlayerSimulation]:
        """Those whose clients know of a player."""
        if self.surroundings is None:
            return list(self.values())
        return [
            *filter(None, [self.find(player)]),
            *map(self.__getitem__, self.surroundings.listenersOf(player.id)),
        ]

    def introduce(self, viewer: Player, player: Player) -> None:
        if not (self.introduces and (viewer in self.entered or viewer.id in self.copies)):
            return
        if player not in self.entered:
            if self.surroundings and player.id in self.copies:
                self.surroundings.ask(viewer, player)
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

    def announce(self, player: Player) -> None:
        """Tell everyone of a player's new life or team."""
        for each in self.listenersOf(player):
            if self.surroundings and each.sight and not each.player.present:
                onCommit(each.sight.outdated.add, player.id)
                continue
            hears = each.viewer.hearsOf(player)
            onCommit(self._announceTo, each, player)
            if hears and (
                player.id in self.copies or not (each.sight and player.id in each.sight.unintroduced)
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
        if about is not None and self.surroundings:
            notice = Notice(about.id, [self.pack(message)], isCumulative=message.CUMULATIVE)
            notice.team, notice.exclude = None if team is None else int(team), exclude.id if exclude else 0
            if message.CUMULATIVE and (shown := self.shown(about.id)):
                notice.life = shown.life
            onCommit(self.surroundings.notices.publish, notice)
        else:
            players = [each for each in self.entered if each is not exclude and team in (None, each.team)]
            self.send(message, [each for each in players if about is None or self.seen(each, [about])])

    def tell(self, text: str, speaker: Player | None, players: list[Player] | None = None) -> None:
        """By default to all who are to hear the speaker."""
        if not (text := printable(text, MAX_CHAT_BYTES)):
            return
        if players is None and speaker and self.surroundings and self.shown(speaker.id):
            onCommit(
                self.surroundings.notices.publish,
                Notice(speaker.id, text=text, speaker=printable(str(speaker.name), MAX_NAME_BYTES)),
            )
        else:
            onCommit(self._chat, text, speaker, list(self.entered) if players is None else players)

    def rename(self, player: Player) -> None:
        if self.find(player) or player.id in self.copies:
            for each in self.listenersOf(player):
                each.viewer.playerRenamed(player)

    def updateViewers(self, players: Iterable[PlayerSimulation], tick: int, isExtra: bool) -> None:
        """Have their viewers send what has changed."""
        self.revision += 1
        sightings, surroundings, hides = self.sightings, self.surroundings, self.hides
        if sightings:
            sightings.passOn()
        for each in list(players):
            try:
                if sightings and (sight := each.sight) and (hides or sight.toggled or sight.hasStrangers):
                    if surroundings:
                        surroundings.update(each, sight)
                    else:
                        sightings.look(each.player, sight)
                each.viewer.update(tick, isExtra)
            except Exception:
                each.hooks.failed()
            if len(self.datagrams) >= DATAGRAMS_PER_BURST:
                self._sendDatagrams()
        self._sendDatagrams()

    def _sendDatagrams(self) -> None:
        datagrams, self.datagrams = self.datagrams, []
        for send, packet in datagrams:
            send(packet)

    def _playerOf(self, id: int) -> Player | None:
        shown = self.shown(id)
        return shown.player if shown else None

    def _introduceFrom(self, viewerId: int, player: Player) -> None:
        if self.surroundings:
            self.surroundings.introduceFrom(viewerId, player)

    def _meet(self, player: Player) -> None:
        self._byUuid[player.uuid] = player
        self._index.touched.add(player.id)
        self._things.returnTo(player)

    def _forget(self, player: Player) -> None:
        self.revision += 1
        for each in self.listenersOf(player):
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

    def _announceTo(self, listener: PlayerSimulation, player: Player) -> None:
        if self.find(player) or player.id in self.copies:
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
                elif player.isRemote:
                    break
                return player
        self._log.failure("Error in the game for {pair[0]!r} and {pair[1]!r}", failure, pair=pair)
        return None
