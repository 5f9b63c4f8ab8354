"""The server's end of one player's connection."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred, ensureDeferred
from twisted.python.failure import Failure

from netgame.game.identity import Identity
from netgame.game.player import Player
from netgame.game.records import Message
from netgame.game.server.body import Body
from netgame.game.server.door import HostedProtocol
from netgame.game.server.originalview import OriginalView
from netgame.game.server.view import ExtendedView, View
from netgame.location import Location
from netgame.netcode.allowance import Allowance
from netgame.text import printable
from netgame.wire import extended, original
from netgame.wire.codec import Audience
from netgame.wire.original import Refusal
from netgame.wire.record import Malformed

if TYPE_CHECKING:
    from netgame.game.server.factory import GameServerFactory
    from netgame.game.server.stage import Stage

MAX_CHAT_BYTES = 256
MAX_WAITING_HOOKS = 64
#: The key of a player's saved data that holds their team and state.
SAVED_KEY = "netgame"


class GameServerProtocol(HostedProtocol):
    """Subclass it to react to one player. Each hook may be `async`; an error in one drops that player."""

    factory: GameServerFactory
    stage: Stage
    #: Set from PUBLIC_CLIENT on.
    player: Player
    body: Body
    view: View
    seated = False
    entered = False

    @property
    def game(self) -> Any:
        return self.stage.game

    def playerJoined(self) -> Any:
        """Called when the player is in the game, after `Game.joined`."""

    def playerLeft(self, reason: str) -> Any:
        """Called when a player who was in the game goes, to another shard too, after `Game.left`."""

    def chatReceived(self, text: str) -> Any:
        """Called with a line of chat, already cleaned. By default everyone on this server gets it."""
        self.say(text)

    def teamRequested(self, team: int | None) -> Any:
        """Called when the client asks for a team. By default `Game.teamRequested` decides."""
        return self.stage.game.teamRequested(self.player, team)

    def messageReceived(self, message: Message) -> Any:
        """Called with each of the game's messages. By default it goes to `on<Name>` here, or on the Game."""
        name = "on" + type(message).__name__
        if hasattr(self, name):
            return getattr(self, name)(message)
        if hasattr(self.stage.game, name):
            return getattr(self.stage.game, name)(self.player, message)
        self.channel.traffic.dropped["unhandled"] += 1
        return None

    def transferStarted(self) -> Any:
        """Called on a shard when the player has been frozen for a transfer."""

    def transferRejected(self, reason: str) -> Any:
        """Called on a shard when the transfer is off and the player plays on here."""

    def say(self, text: str) -> None:
        """Send a line of chat from this player to everyone on this server."""
        for connection in list(self.stage.audience.values()):
            connection.view.chat(self.player, printable(text, MAX_CHAT_BYTES))

    def tell(self, text: str) -> None:
        if self.entered and (text := printable(text, MAX_CHAT_BYTES)):
            self.view.chat(None, text)

    def dismissSoon(self, reason: str) -> None:
        self.factory.reactor.callLater(0, self.door.refuse, Refusal.DISMISSED, reason)

    def guard(self, hook: Callable[..., Any], *arguments: Any) -> None:
        """Call a hook, so that an error in it, now or later, costs only this player's connection.

        A hook that raises Malformed treats the packet in hand as any other bad one.
        """
        try:
            result = hook(*arguments)
        except Malformed:
            raise
        except Exception:
            self.failed()
            return
        if result is not None and isinstance(result, Coroutine | Deferred):
            self._waitingHooks += 1
            ensureDeferred(result).addErrback(self.failed).addBoth(self._hookFinished)
            if self._waitingHooks > MAX_WAITING_HOOKS:
                self.dismissSoon("too many requests are waiting")

    def failed(self, failure: Failure | None = None) -> None:
        self.stage.log.failure("Error in the game; dropping {player!r}", failure, player=self.player)
        self.dismissSoon("an error in the game on the server")

    # From here on: what the door and the factory call.

    def admit(self, identity: Identity) -> None:
        self.factory.admit(self, identity)

    def seat(self, id: int, identity: Identity, data: dict[str, Any], location: Location | None) -> None:
        """Make the player, from their saved data. Nobody is told yet."""
        self.stage = self.factory.stage
        self.player = player = Player(self.stage.world, id, identity.name)
        player.connection, player.uuid, player.isGuest = self, identity.uuid, identity.isGuest
        player.latency = self.door.ledger.roundTrip
        player.data.update(data)
        self.body = Body(self.stage, player)
        self.body.restore(player.data.pop(SAVED_KEY, {}), location)
        self.view = (OriginalView if self.door.ledger.version == 1 else ExtendedView)(self)
        self._chats, self._teamRequests, self._levelRequests = (
            Allowance(1, 5),
            Allowance(1, 5),
            Allowance(0.1, 2),
        )
        self._wantedTeam: list[int | None] = []
        self._waitingHooks = 0

    def begin(self, carried: dict[str, Any] | None = None) -> None:
        """Tell the client and the others. With `carried`, the player's life goes on from another shard."""
        self.stage.seat(self)
        self.seated = True
        self.view.begin(carried)
        if self.door.ledger.entered:
            self._enter()

    def saved(self) -> dict[str, Any]:
        """The player's data, to be stored now."""
        if self.entered and self.player.present:
            self.guard(self.stage.game.saving, self.player)
        return {**self.player._data, SAVED_KEY: self.body.save()}

    def leave(self, reason: str) -> None:
        if not self.seated:
            return
        self.seated = False
        self.factory.departed(self, reason)
        entered, self.entered, self.player.present = self.entered, False, False
        self.stage.unseat(self.player)
        if entered:
            self.guard(self.stage.game.left, self.player)
            self.guard(self.playerLeft, reason)

    def connectionLost(self, reason: str) -> None:
        try:
            self.leave(reason)
        finally:
            super().connectionLost(reason)

    def gamePacketReceived(self, packet: bytes) -> None:
        kind, now = packet[0], self.factory.reactor.seconds()
        if kind == extended.LevelRequest.TYPE and self.door.ledger.version == 2:
            level = self.stage.levelFile
            if extended.LevelRequest.unpack(packet).digest == level.digest and self._levelRequests.take(now):
                self.view.send(extended.LevelData(level.data))
        elif kind == original.EnteredGameNotification.TYPE:
            self._enter()
        elif not self.entered:
            raise Malformed(f"packet type {kind} before entering the game")
        elif kind == original.SendTextMessage.TYPE:
            text = printable(original.SendTextMessage.unpack(packet).text, MAX_CHAT_BYTES)
            if not self._chats.take(now):
                self.channel.traffic.dropped["flood"] += 1
            elif text:
                self.guard(self.chatReceived, text)
        elif kind == original.JoinTeamRequest.TYPE:
            team = self.view.readTeam(original.JoinTeamRequest.unpack(packet).team)
            if team is not None and team >= max(1, len(self.stage.game.teams)):
                raise Malformed(f"there is no team {team}")
            self._wantedTeam = [team]
            self.answerTeamRequest()
        else:
            self._message(packet, reliable=True)

    def gameDatagramReceived(self, packet: bytes) -> None:
        if not (self.entered and self.player.present):
            return
        if packet[0] != self.view.MOVES:
            self._message(packet, reliable=False)
        elif self.player.state is not None:
            self.view.movesReceived(packet)

    def answerTeamRequest(self) -> None:
        """The C++ client locks its menu until it is answered, so past the limit a request waits its turn."""
        if (
            self._wantedTeam
            and self.player.present
            and self._teamRequests.take(self.factory.reactor.seconds())
        ):
            self.guard(self.teamRequested, self._wantedTeam.pop())

    def swept(self) -> None:
        if self.entered:
            self.answerTeamRequest()

    def latencies(self) -> bytes:
        return original.Ping.table(self.view.latencies())

    def roundTripMeasured(self, seconds: float) -> None:
        self.player.latency = seconds

    def _enter(self) -> None:
        if self.entered:
            return
        stage, player = self.stage, self.player
        self.entered = self.door.ledger.entered = True
        self.door.enter()
        stage.audience[player.id] = self
        stage.world.players[player.id] = player
        for other in list(stage.audience.values()):
            if other is not self:
                self.view.introduce(other.player)
        team = self.body.savedTeam if stage.game.teams else 0
        if player.team is None and team is not None:
            self.guard(self.body.joinTeam, team)
        else:
            for other in list(stage.seats.values()):
                if other is not self or player.team is None:
                    other.view.introduce(player)
        self.guard(stage.game.joined, player)
        self.guard(self.playerJoined)

    def _message(self, packet: bytes, reliable: bool) -> None:
        message = self.stage.schema.readMessage(packet, reliable, Audience.INPUT)
        self.guard(self.messageReceived, self.view.readMessage(message))

    def _hookFinished(self, result: object) -> None:
        self._waitingHooks -= 1
