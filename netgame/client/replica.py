"""The client's copy of the world, kept from the server's packets."""

from netgame.client.clocksync import ClockSync
from netgame.client.connection import OutgoingConnection
from netgame.client.levels import LevelCache
from netgame.client.localplayer import LocalPlayer
from netgame.client.state import ClientState
from netgame.game import events
from netgame.game.level import LevelFile
from netgame.game.player import Player
from netgame.game.records import Thing
from netgame.netcode.timeline import Timeline
from netgame.protocol import v1
from netgame.protocol.packet import MAX_PACKET_BYTES, unwrap
from netgame.util.text import printable
from netgame.wire.record import Record


class Replica:
    """Fills in the world, and emits the events. Each version has a subclass, and the protocol owns one."""

    #: The team byte of a spectator.
    SPECTATOR: int

    def __init__(
        self, connection: OutgoingConnection, clock: ClockSync, localPlayer: LocalPlayer, levels: LevelCache
    ) -> None:
        #: By id, the recent states of each other player who is in sight.
        self.histories: dict[int, Timeline[Record]] = {}
        self.updatedAt = 0.0
        self._seconds = connection.reactor.seconds
        self._schema = connection.schema
        self._levels = levels
        self._connection = connection
        self._clock = clock
        self._localPlayer = localPlayer
        self._me = connection.me
        self._world = self._me.world
        self._hooks = connection.hooks
        self._emit = connection.emit
        connection.when(ClientState.PLAYING, self._noteUpdate)

    def start(self) -> None:
        self._connection.handle(v1.PlayerJoinedServer, self._joined)
        self._connection.handle(v1.PlayerLeftServer, lambda left: self._remove(left.playerId))
        self._connection.handle(v1.PlayerJoinedTeam, self._joinedTeam)
        self._connection.handle(v1.BroadcastTextMessage, self._chat)
        self._connection.handle(v1.Ping, self._pinged)

    def shownTick(self) -> float:
        """The moment at which the others are drawn."""
        return (self._clock.time - self._localPlayer.delay()) * self._world.tickRate

    def shownThings(self) -> list[Thing]:
        return []

    def _tickOf(self, number: int, modulus: int) -> int:
        return unwrap(number, int(self._clock.time * self._world.tickRate), modulus)

    def _useLevel(self, level: LevelFile) -> None:
        self._world.level = level.level
        self._connection.hasLevel = True
        self._connection.enterIfReady()

    def _noteUpdate(self) -> None:
        self.updatedAt = self._seconds()

    def _addRoster(self, roster: v1.CurrentPlayersInfo, stateBytes: int) -> None:
        for id, entry in enumerate(roster.entries(stateBytes)):
            if entry:
                self._add(id, entry.name, entry.team)

    def _add(self, id: int, name: str, team: int) -> None:
        player = self._world.players[id] = self._me if id == self._me.id else Player(self._world, id, "")
        player.name = printable(name, v1.MAX_NAME_BYTES)
        player.team = None if team == self.SPECTATOR else team
        if player is not self._me:
            self._emit(events.PlayerJoined(player))
        elif player.team is None:
            self._localPlayer.spectate()

    def _remove(self, id: int) -> None:
        player = self._world.players.get(id)
        if player is not None and player is not self._me:
            self._hide(player)
            del self._world.players[id]
            player.present = False
            self._emit(events.PlayerLeft(player))

    def _see(self, player: Player, tick: int, state: Record) -> None:
        history = self.histories.get(player.id)
        if history is None:
            history = self.histories[player.id] = Timeline(self._world.tickRate + 2, self._world.tickRate)
        if history.add(tick, state):
            player.state = state

    def _hide(self, player: Player) -> None:
        self.histories.pop(player.id, None)
        player.state = None

    def _beginLife(self, player: Player, state: bytes) -> None:
        """Take the state that came with a player's team, in a version that sends one there."""

    def _joined(self, joined: v1.PlayerJoinedServer) -> None:
        if joined.playerId != self._me.id:
            self._remove(joined.playerId)
            self._add(joined.playerId, joined.name, self.SPECTATOR)

    def _joinedTeam(self, joined: v1.PlayerJoinedTeam) -> None:
        player = self._world.players.get(joined.playerId)
        if player is None:
            return
        player.team = None if joined.team == self.SPECTATOR else joined.team
        if player.team is not None:
            self._beginLife(player, joined.state)
        elif player is self._me:
            self._localPlayer.spectate()
        else:
            self._hide(player)
        self._emit(events.TeamChanged(player))

    def _chat(self, chat: v1.BroadcastTextMessage) -> None:
        speaker = self._world.players.get(chat.playerId)
        self._emit(events.ChatLine(speaker, printable(chat.text, MAX_PACKET_BYTES)))

    def _pinged(self, ping: v1.Ping) -> None:
        if self._connection.state.inGame:
            self._connection.send(v1.Pong(ping.token))
            for id, seconds in enumerate(ping.seconds()):
                if id in self._world.players and id != self._me.id:
                    self._world.players[id].latency = seconds
