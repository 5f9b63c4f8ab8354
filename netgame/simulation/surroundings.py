"""In a game with a `viewRadius`: telling each viewer of the players who come near, copies included."""

from collections.abc import Callable, Collection
from typing import Protocol

from netgame.game.player import Player
from netgame.game.records import Message
from netgame.game.world import World, indexOf
from netgame.simulation.copies import PlayerCopy, ShownPlayer
from netgame.simulation.notices import Notice, Notices, ViewingPlayer
from netgame.simulation.postbox import Enclosure, Postbox
from netgame.simulation.sight import Sight
from netgame.simulation.sightings import Sightings
from netgame.simulation.viewer import PackedMessage, Viewer
from netgame.undo.transaction import Transaction, onCommit


class _Roster(Protocol):
    """A Roster."""

    copies: dict[int, PlayerCopy]
    postbox: Postbox

    def __getitem__(self, id: int, /) -> ViewingPlayer: ...
    def __contains__(self, id: object, /) -> bool: ...
    def shown(self, id: int) -> ShownPlayer | None: ...


class _Announcer(Protocol):
    """An Announcer."""

    introduces: bool

    def introduce(self, viewer: Player, player: Player) -> None: ...
    def pack(self, message: Message) -> PackedMessage: ...


class Surroundings:
    """A world's Roster owns it. It is also the Forwarder of the copies."""

    def __init__(
        self,
        world: World,
        roster: _Roster,
        announcer: _Announcer,
        sightings: Sightings,
        now: Callable[[], float],
    ) -> None:
        self._world, self._roster, self._announcer = world, roster, announcer
        self._sightings, self._interest = sightings, sightings.interest
        self.notices = Notices(now, self._audienceOf, self._chat, self._lifeOf)
        #: While `introduce` runs for a copy: that copy, and what has been sent to it.
        self._introduction: tuple[Player, list[PackedMessage]] | None = None

    def listenersOf(self, id: int) -> list[int]:
        """The others who have been told of a player."""
        return [
            each.viewerId
            for each in self._interest.watchersOf(id)
            if id in each.players and each.viewerId != id
        ]

    def look(self, own: ViewingPlayer, sight: Sight) -> None:
        """Tell a viewer who has come and gone."""
        for id in sorted(self._sightings.look(own.player, sight)):
            if id == own.player.id:
                continue
            if (shown := self._roster.shown(id)) is None or id not in sight.players:
                sight.unintroduced.discard(id)
                # They may have gone out of range, and then out of the world.
                own.viewer.playerLeft(shown.player if shown else Player(self._world, id, ""))
            elif id in sight.carriedPlayers:
                own.viewer.playerKept(shown.player)
                if sight.carriedPlayers[id] != shown.life:
                    sight.outdated.add(id)
            else:
                own.viewer.playerSighted(shown.player)
                if self._announcer.introduces:
                    sight.unintroduced.add(id)
                    sight.hasStrangers = True
        sight.carriedPlayers = {}

    def update(self, own: ViewingPlayer, sight: Sight) -> None:
        self.look(own, sight)
        if not (sight.hasStrangers and own.player.present):
            return
        outdated, sight.outdated = sight.outdated & sight.players, set()
        for each in filter(None, map(self._roster.shown, sorted(outdated))):
            own.viewer.playerChanged(each.player)
            sight.unintroduced.add(each.player.id)
        if sight.hasMissed:
            self.notices.catchUp(own)
        sight.hasStrangers = sight.hasMissed = False
        for id in sorted(sight.unintroduced):
            shown = self._roster.shown(id)
            assert shown
            if id in self._roster.copies and own.viewer.hearsOf(shown.player):
                self.ask(own.player, shown.player)
            else:
                sight.unintroduced.discard(id)
                if own.viewer.hearsOf(shown.player):
                    self._announcer.introduce(own.player, shown.player)
        sight.unintroduced = set(sight.unintroduced)  # A set that has been large stays so.

    def ask(self, viewer: Player, copy: Player) -> None:
        """Have the shard that holds a player introduce them, since only it has their data."""
        if (sight := self._roster[viewer.id].sight) and self._announcer.introduces:
            sight.unintroduced.add(copy.id)
            self._roster.postbox.enclose(copy.id, Enclosure.INTRODUCTION, viewer.id.to_bytes(4))

    def introduceFrom(self, viewerId: int, player: Player) -> None:
        """Introduce one of this shard's players to a viewer on another."""
        messages: list[PackedMessage] = []
        if shown := self._roster.shown(viewerId):
            if viewerId not in self._roster.copies:  # They have come here since, and will ask again.
                if sight := self._roster[viewerId].sight:
                    sight.hasStrangers = True
                return
            outer, self._introduction = self._introduction, (shown.player, messages)
            try:
                with Transaction():
                    self._announcer.introduce(shown.player, player)
            finally:
                self._introduction = outer
        notice = Notice(player.id, messages, isCumulative=True, asker=viewerId)
        notice.life = self._lifeOf(player.id)
        onCommit(self.notices.publish, notice)

    def freeze(self, sight: Sight) -> None:
        """A frozen player gets no notices, until they are thawed or have arrived."""
        sight.heard = self.notices.heardByNow(sight.heard)
        sight.hasStrangers = sight.hasMissed = True

    def send(self, player: Player, message: Message) -> None:
        if self._introduction and self._introduction[0] is player:
            onCommit(self._introduction[1].append, self._announcer.pack(message))
        else:
            self._roster.postbox.send(player, message)

    def tell(self, player: Player, text: str) -> None:
        self._roster.postbox.tell(player, text)

    def _lifeOf(self, id: int) -> int:
        return shown.life if (shown := self._roster.shown(id)) else 0

    def _audienceOf(self, notice: Notice) -> list[ViewingPlayer]:
        """By where the subject is now, which may be only just."""
        id, roster = notice.about, self._roster
        if notice.asker and notice.asker not in roster:  # An answer goes to every neighbour.
            return []
        self._sightings.placeNow(id, indexOf(self._world).find(id))
        if notice.asker:
            sight = roster[notice.asker].sight
            sights: Collection[Sight] = [sight] if sight else []
        else:
            sights = self._interest.watchersOf(id)
        for sight in [each for each in sights if id in each.toggled]:
            self.look(roster[sight.viewerId], sight)
        return [roster[sight.viewerId] for sight in sights]

    def _chat(self, viewer: Viewer, sight: Sight, notice: Notice) -> None:
        speaker = self._roster.shown(notice.about) if notice.about in sight.players else None
        viewer.chat(
            speaker.player if speaker else None,
            notice.text if speaker else f"{notice.speaker}: {notice.text}",
        )
