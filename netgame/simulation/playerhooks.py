"""Running the game's hooks for one player, and what an error in one does to them and to their save."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Protocol, TypeVar, cast

from twisted.python.failure import Failure

from netgame.game.player import Player, PlayerAway
from netgame.game.protocol import GameServerProtocol
from netgame.game.rules import Game
from netgame.lobby.messages import RoomSpec
from netgame.simulation.roster import Roster
from netgame.undo.atomic import Atomic, call, tryOut
from netgame.undo.transaction import Transaction, afterHook, current, remember
from netgame.util.errors import Unavailable
from netgame.util.hooks import callHook
from netgame.util.location import Location
from netgame.util.reactor import Reactor
from netgame.util.throttledlog import ThrottledLog
from netgame.wire.record import Malformed

T = TypeVar("T")

#: Of one player's async hooks: those that have asked for a save, which Zeus may hold up; and the others.
MAX_HOOKS_AWAITING_SAVES, MAX_WAITING_HOOKS = 4096, 64
#: Mail waits while as many do, since its handlers may start more.
HOOKS_THAT_HOLD_MAIL = 24
GAME_ERROR = "an error in the game on the server"


class Channels(Protocol):
    """A player's Subscriptions."""

    since: dict[str, float]

    def subscribe(self, channel: str) -> None: ...
    def unsubscribe(self, channel: str) -> None: ...


class AttachedSession(Protocol):
    """The session of a player who has a connection."""

    protocol: GameServerProtocol
    channels: Channels

    def kicked(self) -> None:
        """Take no more of the client's packets. `disconnect` follows."""

    def disconnect(self, reason: str) -> None: ...
    def tellParty(self, text: str) -> None: ...

    def openRoom(self, spec: RoomSpec, players: list[str], isLast: bool) -> bool:
        """Ask for a room for them all. Returns False to leave that to the next of them, if there is one."""

    def leaveSoon(self, toMenu: bool | None, reason: str) -> None:
        """Go to the menu, to the saved place, or with None from a room to wherever the player came from."""

    def goSoon(self, location: Location) -> None:
        """Go from a room or the menu to that place."""


class PlayerHooks:
    """Their PlayerSimulation owns it. Without a `session`, to drop the player is only to remove them."""

    def __init__(self, player: Player, roster: Roster, reactor: Reactor, log: ThrottledLog) -> None:
        self.session: AttachedSession | None = None
        self._player, self._roster, self._reactor, self._log = player, roster, reactor, log
        self._game: Game = player.world.game
        self._atomic = Atomic(partial(_checkStates, player, roster), roster.dropFailed, player)
        self._hasLoggedIn = self._maySave = self._hasFailed = self._savingHasWritten = False
        self._hasQuit = False
        #: The last to hear that the player has joined.
        self._protocol: GameServerProtocol | None = None
        self._isMenu = player.world.isMenu
        #: Whether `data` may be incomplete without `saving`. Saved so, it could hold an item that was sold.
        self._needsSaving = bool(player.data) and type(self._game).saving is not Game.saving
        self._needsSaving &= not self._isMenu

    @property
    def isSaved(self) -> bool:
        """While false the last save stands: until the login has succeeded, and after some errors."""
        return self._maySave and not (self._hasFailed and self._needsSaving)

    @property
    def takesMail(self) -> bool:
        return self.isSaved and sum(self._atomic.awaiting) < HOOKS_THAT_HOLD_MAIL

    @property
    def _isHere(self) -> bool:
        return (
            self._player.present
            and self._player in self._roster.entered
            and not (self._hasFailed or self._isMenu)
        )

    @property
    def _isPlaying(self) -> bool:
        return self._isHere and self._hasLoggedIn and not self._player.isWatcher

    def guard(self, hook: Callable[..., T], *arguments: object) -> T | None:
        """A hook that raises Malformed before any await treats the packet in hand as any other bad one."""

        def report(failure: Failure) -> None:
            if isInHand and failure.check(Malformed):
                failure.raiseException()
            if failure.check(Unavailable):
                self._log.warn(
                    "A hook for {player!r} has stopped: {why}", player=self._player, why=failure.value
                )
                self._player.tell(failure.getErrorMessage())
                if isInHand and hook == self._loginStep:  # Or they would play with their login undone.
                    self._hasFailed = True
                    self.kick(failure.getErrorMessage())
            else:
                self.drop(failure)

        isInHand = True
        result = callHook(self._atomic.run, hook, *arguments, report=report)
        isInHand = False
        others, savers = self._atomic.awaiting
        if others > MAX_WAITING_HOOKS or savers > MAX_HOOKS_AWAITING_SAVES:
            self.kick("too many requests are waiting")
        return cast("T | None", result)

    def kick(self, reason: str) -> None:
        if self.session:
            self.session.kicked()
        self._reactor.callLater(0, self._dropper(reason))

    def disconnect(self, reason: str) -> None:
        self._dropper(reason)()

    def failed(self, failure: Failure | None = None) -> None:
        """The game's own attributes may be half changed, so `saving` is not called for this player again."""
        self._log.failure("Error in the game; dropping {player!r}", failure, player=self._player)
        self._hasFailed = True
        self._roster.dropBeforeNextHook(self._dropper(GAME_ERROR))
        self.kick(GAME_ERROR)

    def drop(self, failure: Failure | None = None) -> None:
        """`failed`, for a caller that can bear the player's going as soon as the running hook has ended."""
        self.failed(failure)
        afterHook(self._roster.dropFailed)

    def logIn(self, enterWorld: Callable[[], None]) -> None:
        """One transaction, so that a login that fails at any step has changed nothing."""

        def steps() -> None:
            remember(self, "_hasLoggedIn")
            self._hasLoggedIn = True
            self.allowSaves()
            enterWorld()
            if not self._hasFailed:
                joined = self._game.enteredMenu if self._isMenu else self._game.joined
                self.guard(self._loginStep, joined, self._player)
            if self.session and not (self._hasFailed or self._isMenu):
                self.guard(self._loginStep, self.session.protocol.playerJoined)
            assert current.transaction is not None
            current.transaction.cancelled = self._hasFailed

        self._protocol = self.session.protocol if self.session else None
        self.guard(steps)

    def left(self, reason: str) -> None:
        """After a login that was undone these are undone too: the game may only tidy its own attributes."""
        run: Callable[..., object] = self.guard if self._hasLoggedIn else tryOut
        if not self._isMenu:
            run(self._game.left, self._player)
            if self._protocol:
                run(self._protocol.playerLeft, reason)
        self._protocol = None

    def comeBack(self, meetOthers: Callable[[], None]) -> None:
        """A new session has taken the player over, and its client has entered."""
        assert self.session and self._protocol
        old, self._protocol = self._protocol, self.session.protocol
        for hook, *arguments in (
            (old.playerLeft, "logged in again"),
            (meetOthers,),
            (self._protocol.playerJoined,),
        ):
            if not self._hasFailed:
                self.guard(hook, *arguments)

    def quitting(self) -> None:
        if self._isPlaying and not self._hasQuit:
            self._hasQuit = True
            self.guard(type(self._game).quitting, self._game, self._player)

    def setSilent(self, isSilent: bool) -> None:
        game, player = self._game, self._player
        if player.isSilent != isSilent:
            player.isSilent = isSilent
            if self._isPlaying:
                self.guard(type(game).silent if isSilent else type(game).resumed, game, player)

    def saving(self) -> None:
        """Call `Game.saving`. Its error is that of the hook that is saving, if one is."""
        if self._maySave and self._isHere:
            try:
                self._atomic.run(self._callSaving)
            except Exception:
                if current.transaction:
                    raise
                self._needsSaving = True
                self.failed()

    def allowSaves(self) -> None:
        """Raises PlayerAway for a player who is going back to their last save."""
        if self._hasFailed and self._needsSaving:
            raise PlayerAway(f"{self._player!r} is being dropped for an error, and cannot be saved")
        remember(self, "_maySave")
        self._maySave = True

    def _dropper(self, reason: str) -> Callable[[], None]:
        """It keeps the session, which may be in another world by the time that it is called."""
        drop = self.session.disconnect if self.session else partial(self._roster.remove, self._player)
        return partial(drop, reason)

    def _callSaving(self) -> None:
        self._game.saving(self._player)
        assert current.transaction is not None
        self._needsSaving = self._savingHasWritten = self._savingHasWritten or bool(current.transaction.undo)

    def _loginStep(self, hook: Callable[..., object], *arguments: object) -> object:
        result = call(hook, *arguments)
        return self._finishLogin(result) if isinstance(result, Awaitable) else None

    async def _finishLogin(self, rest: Awaitable[object]) -> None:
        try:
            await rest
        except Unavailable:
            raise
        except Exception:
            self._needsSaving = True  # What the hook did before its await may be half of a loading.
            raise


def _checkStates(own: Player, roster: Roster, transaction: Transaction) -> None:
    """Fail a hook that leaves a state unfit. Undoing only that would leave half of its work."""
    if transaction.states:
        isOwn = all(each is own.state for each in transaction.states)
        for each in filter(None, map(roster.find, (own,) if isOwn else own.world.players.values())):
            each.checkState()
        if not isOwn:
            roster.checkCopies()
