"""One player's place on a server: from their saved data into the game, and their packets to its hooks."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from netgame.game.identity import Identity
from netgame.game.player import Player
from netgame.game.saves import loadPlayer, storePlayer
from netgame.game.server.body import Body
from netgame.game.server.door import Guest
from netgame.game.server.hooks import HookRunner, tryOut
from netgame.game.server.lobby import SWEEP_SECONDS
from netgame.game.server.originalview import OriginalView
from netgame.game.server.protocol import GameServerProtocol
from netgame.game.server.view import ExtendedView, View
from netgame.game.transaction import Transaction, afterHook, current, onCommit, remember
from netgame.location import Location
from netgame.netcode.allowance import Allowance
from netgame.text import printable
from netgame.wire import extended, original
from netgame.wire.original import MAX_CHAT_BYTES, Refusal
from netgame.wire.record import Malformed
from netgame.wire.values import Budget

if TYPE_CHECKING:
    from netgame.game.server.factory import GameServerFactory

#: Of one player's async hooks: those that await a save, which Zeus may hold up for long; and the others.
MAX_HOOKS_AWAITING_SAVES, MAX_WAITING_HOOKS = 4096, 64
#: List items in a client's messages.
ITEMS_PER_SECOND, ITEMS_BURST = 4_000, 10_000
GAME_ERROR = "an error in the game on the server"
UNLOADABLE = "this version of the game cannot load your saved data, which has been kept"


class Seat(Guest):
    protocol: GameServerProtocol
    #: These four are set by `take`.
    player: Player
    body: Body
    view: View
    wasMigrated: bool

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
        self._hooks = HookRunner(self._checkStates)
        #: While false the last save stands: until the login's hooks have succeeded, and once `saving` fails.
        self.isSaved = False
        self._hasFailed = False

    def admit(self, identity: Identity) -> None:
        self.factory.admit(self, identity)

    def take(
        self,
        id: int,
        identity: Identity,
        data: dict[str, Any],
        location: Location | None,
        fallback: Location | None = None,
    ) -> bool:
        """Make the player, from their stored data; or refuse them, and return False. Nobody is told yet."""
        stage = self.stage
        self.player = self.protocol.player = player = Player(stage.world, id, identity.name)
        player._seat, player.uuid, player.isGuest = self, identity.uuid, identity.isGuest
        player.latency = self.door.ledger.roundTrip
        self.body = Body(stage, player)
        try:
            with Transaction():
                saved, format = loadPlayer(stage.game, data, location)
                stage.noteUnknownFields(self.body.restore(saved, format, fallback))
        except Exception as error:
            stage.log.failure(
                "Refused {player!r} ({player.uuid}), whose save is kept: {error}", player=player, error=error
            )
            self.door.refuse(Refusal.DISMISSED, UNLOADABLE)
            return False
        player.data.update(saved.data)
        self.wasMigrated = saved.version != stage.game.saveVersion
        self.view = (OriginalView if self.door.ledger.version == 1 else ExtendedView)(self)
        return True

    def begin(self, carried: dict[str, Any] | None = None) -> None:
        """Tell the client and the others. With `carried`, the player's life goes on from another shard."""
        self.stage.seat(self)
        self.seated = True
        self.view.begin(carried)
        if self.door.ledger.entered:
            self._enter()

    def saved(self) -> dict[str, Any] | None:
        """The player's data, to be stored now; or None if the last save is to stand."""
        if self.isSaved:
            self.bringUpToDate()
        return storePlayer(self.stage.game, self.player._data, *self.body.save()) if self.isSaved else None

    def bringUpToDate(self) -> None:
        """Call `Game.saving`. Its error is that of the hook that is saving, if one is."""
        if self.entered and self.player.present and not self._hasFailed:
            try:
                self._hooks.run(self.stage.game.saving, self.player)
            except Exception:
                if current.transaction:
                    raise
                self.isSaved = False
                self.failed()

    def leave(self, reason: str) -> None:
        if not self.seated:
            return
        self.seated = False
        self.factory.departed(self, reason)
        entered, self.entered, self.player.present = self.entered, False, False
        self.stage.unseat(self.player)
        for hook, argument in ((self.stage.game.left, self.player), (self.protocol.playerLeft, reason)):
            if entered and self.isSaved:
                self.guard(hook, argument)
            elif entered:
                # The player goes back to their last save, so the game may only tidy its own attributes.
                tryOut(hook, argument)

    def hear(self, speaker: Player | None, text: str) -> None:
        onCommit(self._hear, speaker, printable(text, MAX_CHAT_BYTES))

    def _hear(self, speaker: Player | None, text: str) -> None:
        if self.entered and text:
            if speaker and not speaker._seat.seated:  # Their id may be another's by now.
                text, speaker = f"{speaker.name}: {text}", None
            self.view.chat(speaker, text)

    def dismissSoon(self, reason: str) -> None:
        if not self._dismissed:
            self._dismissed = True
            self.factory.reactor.callLater(0, self.door.refuse, Refusal.DISMISSED, reason)

    def guard(self, hook: Callable[..., Any], *arguments: Any) -> Any:
        """Run a hook for this player. One that raises Malformed treats the packet in hand as a bad one."""
        try:
            result = self._hooks.run(hook, *arguments)
        except Malformed:
            raise
        except Exception:
            self.drop()
            return None
        if not isinstance(result, Deferred):
            return result
        result.addErrback(self.drop)
        awaiting = self._hooks.awaiting
        if awaiting[False] > MAX_WAITING_HOOKS or awaiting[True] > MAX_HOOKS_AWAITING_SAVES:
            self.dismissSoon("too many requests are waiting")
        return None

    def drop(self, failure: Failure | None = None) -> None:
        """`failed`, but the player goes as soon as the running hook has ended, before another sees them."""
        self.failed(failure)
        afterHook(self.door.refuse, Refusal.DISMISSED, GAME_ERROR)

    def failed(self, failure: Failure | None = None) -> None:
        """The game's own attributes may be half changed, so `saving` is not called for this player again."""
        self.stage.log.failure("Error in the game; dropping {player!r}", failure, player=self.player)
        self._hasFailed = True
        self.dismissSoon(GAME_ERROR)

    def _checkStates(self, transaction: Transaction) -> None:
        """Fail a hook that leaves a state unfit. Undoing only that would leave half of its work."""
        if transaction.states:
            isOwn = all(each is self.player.state for each in transaction.states)
            for player in (self.player,) if isOwn else self.stage.world.players.values():
                player._seat.body.checkState()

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
        self.guard(self._logIn)

    def _logIn(self) -> None:
        """One transaction, so that a login that fails at any step has changed nothing."""
        stage, player, teams = self.stage, self.player, self.stage.game.teams
        self.allowSaves()
        for other in list(stage.audience.values()):
            if other is not self:
                stage.introduce(player, other.player)
        savedTeam = self.body.savedTeam
        if player.team is None and (savedTeam is not None or not teams):
            self.body.joinTeam(teams.index(savedTeam) if teams else 0)
        else:
            for other in list(stage.seats.values()):
                if other is not self or player.team is None:
                    stage.introduce(other.player, player)
        for hook, arguments in ((stage.game.joined, [player]), (self.protocol.playerJoined, [])):
            if not self._hasFailed:
                self.guard(hook, *arguments)
        assert current.transaction is not None
        current.transaction.cancelled = self._hasFailed

    def allowSaves(self) -> None:
        remember(self, "isSaved")
        self.isSaved = True

    def _message(self, packet: bytes, reliable: bool) -> None:
        message = self.stage.schema.readMessage(packet, reliable, self._items)
        self.guard(self.protocol.messageReceived, self.view.readMessage(message))
