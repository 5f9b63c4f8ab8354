"""The client's copy of the world, kept from the server's packets: what both versions share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from netgame.client.v2.things import ThingCopies
from netgame.game import events
from netgame.game.level import LevelFile
from netgame.game.player import Player
from netgame.netcode.timeline import Timeline
from netgame.netcode.wrapping import unwrap
from netgame.protocol import v1
from netgame.protocol.packet import MAX_PACKET_BYTES, Packet
from netgame.util.text import printable

if TYPE_CHECKING:
    from netgame.client.session import ClientSession


class Replica:
    #: The team byte of a spectator.
    SPECTATOR: int

    def __init__(self, session: ClientSession) -> None:
        self.session = session
        self.world = session.world
        self.schema = session.factory.schema
        self.things = ThingCopies(session)
        #: By id, the recent states of each other player who is in sight.
        self.histories: dict[int, Timeline[Any]] = {}
        self.hasLevel = False

    def accepted(self, playerId: int) -> None:
        self.session.me.id = playerId

    def tickOf(self, number: int, modulus: int) -> int:
        return unwrap(number, int(self.session.time * self.world.tickRate), modulus)

    def useLevel(self, level: LevelFile) -> None:
        self.world.level, self.hasLevel = level.level, True
        self.session.joining.enterIfReady()

    def add(self, id: int, name: str, team: int) -> Player:
        me = self.session.me
        player = self.world.players[id] = me if id == me.id else Player(self.world, id, "")
        player.name = printable(name, v1.MAX_NAME_BYTES)
        player.team = None if team == self.SPECTATOR else team
        if player is not me:
            self.session.emit(events.PlayerJoined(player))
        elif player.team is None:
            self.session.localPlayer.spectate()
        return player

    def remove(self, id: int) -> None:
        player = self.world.players.get(id)
        if player is not None and player is not self.session.me:
            self.hide(player)
            del self.world.players[id]
            player.present = False
            self.session.emit(events.PlayerLeft(player))

    def see(self, player: Player, tick: int, state: Any) -> None:
        history = self.histories.get(player.id)
        if history is None:
            history = self.histories[player.id] = Timeline(self.world.tickRate + 2, self.world.tickRate)
        if history.add(tick, state):
            player.state = state

    def hide(self, player: Player) -> None:
        self.histories.pop(player.id, None)
        player.state = None

    def begin(self, player: Player, state: bytes) -> None:
        """Take the state that came with a player's new life."""

    def _joined(self, joined: v1.PlayerJoinedServer) -> None:
        if joined.playerId != self.session.me.id:
            self.remove(joined.playerId)
            self.add(joined.playerId, joined.name, self.SPECTATOR)

    def _left(self, left: v1.PlayerLeftServer) -> None:
        self.remove(left.playerId)

    def _joinedTeam(self, joined: v1.PlayerJoinedTeam) -> None:
        player = self.world.players.get(joined.playerId)
        if player is None:
            return
        player.team = None if joined.team == self.SPECTATOR else joined.team
        if player.team is not None:
            self.begin(player, joined.state)
        elif player is self.session.me:
            self.session.localPlayer.spectate()
        else:
            self.hide(player)
        self.session.emit(events.TeamChanged(player))

    def _chat(self, chat: v1.BroadcastTextMessage) -> None:
        self.session.emit(
            events.ChatLine(self.world.players.get(chat.playerId), printable(chat.text, MAX_PACKET_BYTES))
        )

    HANDLERS: ClassVar[dict[type[Packet], Callable[[Any, Any], None]]] = {
        v1.PlayerJoinedServer: _joined,
        v1.PlayerLeftServer: _left,
        v1.PlayerJoinedTeam: _joinedTeam,
        v1.BroadcastTextMessage: _chat,
    }
