"""One player's place on a server: from their saved data into the game, and their packets to its hooks."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred, ensureDeferred
from twisted.python.failure import Failure

from netgame.game.identity import Identity
from netgame.game.player import Player
from netgame.game.server.body import Body
from netgame.game.server.door import Guest
from netgame.game.server.lobby import SWEEP_SECONDS
from netgame.game.server.originalview import OriginalView
from netgame.game.server.protocol import GameServerProtocol
from netgame.game.server.view import ExtendedView, View
from netgame.location import Location
from netgame.netcode.allowance import Allowance
from netgame.payload import PayloadError
from netgame.text import printable
from netgame.wire import extended, original
from netgame.wire.original import MAX_CHAT_BYTES, Refusal
from netgame.wire.record import Malformed
from netgame.wire.values import Budget

if TYPE_CHECKING:
    from netgame.game.server.factory import GameServerFactory

MAX_WAITING_HOOKS = 64
#: List items in a client's messages.
ITEMS_PER_SECOND, ITEMS_BURST = 4_000, 10_000
#: The key of a player's saved data that holds their team and state.
SAVED_KEY = "netgame"


class Seat(Guest):
    protocol: GameServerProtocol
    #: These three are set by `take`.
    player: Player
    body: Body
    view: View

    def __init__(self, factory: GameServerFactory, protocol: GameServerProtocol) -> None:
        self.factory = factory
        self.protocol = protocol
        self.stage = factory.stage
        self.seated = self.entered = self._dismissed = False
        self._items = Budget(ITEMS_BURST)
        self._chats = Allowance(1, 5)
        self._teamRequests = Allowance(1, 5)
        self._levelRequests = Allowance(0.1, 2)
        self._wantedTeam: list[int | None] = []
        self._waitingHooks = 0

    def admit(self, identity: Identity) -> None:
        self.factory.admit(self, identity)

    def take(self, id: int, identity: Identity, data: dict[str, Any], location: Location | None) -> None:
        """Make the player, from their saved data. Nobody is told yet."""
        self.player = self.protocol.player = player = Player(self.stage.world, id, identity.name)
        player._seat, player.uuid, player.isGuest = self, identity.uuid, identity.isGuest
        player.latency = self.door.ledger.roundTrip
        player.data.update(data)
        self.body = Body(self.stage, player)
        self.body.restore(player.data.pop(SAVED_KEY, {}), location)
        self.view = (OriginalView if self.door.ledger.version == 1 else ExtendedView)(self)

    def begin(self, carried: dict[str, Any] | None = None) -> None:
        """Tell the client and the others. With `carried`, the player's life goes on from another shard."""
        self.stage.seat(self)
        self.seated = True
        self.view.begin(carried)
        if self.door.ledger.entered:
            self._enter()

    def saved(self) -> dict[str, Any]:
        """The player's data, to be stored now. An error in the game's hook fails the whole save."""
        if self.entered and self.player.present:
            self.stage.game.saving(self.player)
        if SAVED_KEY in self.player._data:
            raise PayloadError(f"player.data[{SAVED_KEY!r}] is where the state is saved; choose another key")
        return {**self.player._data, SAVED_KEY: self.body.save()}

    def leave(self, reason: str) -> None:
        if not self.seated:
            return
        self.seated = False
        self.guard(self.factory.departed, self, reason)
        entered, self.entered, self.player.present = self.entered, False, False
        self.stage.unseat(self.player)
        if entered:
            self.guard(self.stage.game.left, self.player)
            self.guard(self.protocol.playerLeft, reason)

    def hear(self, speaker: Player | None, text: str) -> None:
        if self.entered and (text := printable(text, MAX_CHAT_BYTES)):
            if speaker and not speaker._seat.seated:  # Their id may be another's by now.
                text, speaker = f"{speaker.name}: {text}", None
            self.view.chat(speaker, text)

    def dismissSoon(self, reason: str) -> None:
        if not self._dismissed:
            self._dismissed = True
            self.factory.reactor.callLater(0, self.door.refuse, Refusal.DISMISSED, reason)

    def guard(self, hook: Callable[..., Any], *arguments: Any) -> Any:
        """A hook that raises Malformed treats the packet in hand as any other bad one."""
        try:
            result = hook(*arguments)
        except Malformed:
            raise
        except Exception:
            self.failed()
            return None
        if result is None or not isinstance(result, Coroutine | Deferred):
            return result
        self._waitingHooks += 1
        ensureDeferred(result).addErrback(self.failed).addBoth(self._hookFinished)
        if self._waitingHooks > MAX_WAITING_HOOKS:
            self.dismissSoon("too many requests are waiting")
        return None

    def failed(self, failure: Failure | None = None) -> None:
        self.stage.log.failure("Error in the game; dropping {player!r}", failure, player=self.player)
        self.dismissSoon("an error in the game on the server")

    def reliableReceived(self, packet: bytes) -> None:
        kind, now = packet[0], self.factory.reactor.seconds()
        if self._dismissed:
            return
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
                self.factory.traffic.dropped["flood"] += 1
            elif text:
                self.guard(self.protocol.chatReceived, text)
        elif kind == original.JoinTeamRequest.TYPE:
            team = self.view.readTeam(original.JoinTeamRequest.unpack(packet).team)
            if team is not None and team >= max(1, len(self.stage.game.teams)):
                raise Malformed(f"there is no team {team}")
            self._wantedTeam = [team]
            self._answerTeamRequest()
        else:
            self._message(packet, reliable=True)

    def lossyReceived(self, packet: bytes) -> None:
        if self.entered and self.player.present and not self._dismissed:
            self._message(packet, reliable=False)

    def _answerTeamRequest(self) -> None:
        """The C++ client locks its menu until it is answered, so past the limit a request waits its turn."""
        if (
            self._wantedTeam
            and self.player.present
            and self._teamRequests.take(self.factory.reactor.seconds())
        ):
            self.guard(self.protocol.teamRequested, self._wantedTeam.pop())

    def sweep(self) -> None:
        self._items.left = min(ITEMS_BURST, self._items.left + ITEMS_PER_SECOND * SWEEP_SECONDS)
        if self.seated:
            self.view.sweep()
        if self.entered:
            self._answerTeamRequest()

    def latencies(self) -> bytes:
        return self.view.latencies()

    def roundTripMeasured(self, seconds: float) -> None:
        self.player.latency = seconds

    def _enter(self) -> None:
        if self.entered:
            return
        stage, player = self.stage, self.player
        self.entered = self.door.ledger.entered = True
        self.door.enter()
        self.door.movesType, self.door.movesReceived = self.view.MOVES, self.view.movesReceived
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
        self.guard(self.protocol.playerJoined)

    def _message(self, packet: bytes, reliable: bool) -> None:
        message = self.stage.schema.readMessage(packet, reliable, self._items)
        self.guard(self.protocol.messageReceived, self.view.readMessage(message))

    def _hookFinished(self, result: object) -> None:
        self._waitingHooks -= 1
