"""Running the game's hooks for one player, and what an error in one does to them and to their save."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from netgame.game.player import PlayerAway
from netgame.undo.atomic import HookRunner, call, tryOut
from netgame.undo.transaction import Transaction, afterHook, current, remember
from netgame.wire.record import Malformed

if TYPE_CHECKING:
    from netgame.server.session import PlayerSession

#: Of one player's async hooks: those that have asked for a save, which Zeus may hold up; and the others.
MAX_HOOKS_AWAITING_SAVES, MAX_WAITING_HOOKS = 4096, 64
GAME_ERROR = "an error in the game on the server"


class PlayerHooks:
    """Their PlayerSession owns it."""

    def __init__(self, seat: PlayerSession) -> None:
        self._seat = seat
        self._runner = HookRunner(self._checkStates, seat.simulation.dropFailed)
        self._hasLoggedIn = self._maySave = self._hasFailed = self._savingHasWritten = False
        #: Whether `data` may be incomplete without `saving`. Saved so, it could hold an item that was sold.
        self.needsSaving = False

    @property
    def isSaved(self) -> bool:
        """While false the last save stands: until the login has succeeded, and after some errors."""
        return self._maySave and not (self._hasFailed and self.needsSaving)

    def guard(self, hook: Callable[..., Any], *arguments: Any) -> Any:
        """A hook that raises Malformed treats the packet in hand as any other bad one."""
        try:
            result = self._runner.run(hook, *arguments)
        except Malformed:
            raise
        except Exception:
            self.drop()
            return None
        if not isinstance(result, Deferred):
            return result
        result.addErrback(self.drop)
        awaiting = self._runner.awaiting
        if awaiting[False] > MAX_WAITING_HOOKS or awaiting[True] > MAX_HOOKS_AWAITING_SAVES:
            self._seat.dismissSoon("too many requests are waiting")
        return None

    def failed(self, failure: Failure | None = None) -> None:
        """The game's own attributes may be half changed, so `saving` is not called for this player again."""
        seat = self._seat
        seat.simulation.log.failure("Error in the game; dropping {player!r}", failure, player=seat.player)
        self._hasFailed = True
        seat.simulation.dropBeforeNextHook(seat)
        seat.dismissSoon(GAME_ERROR)

    def drop(self, failure: Failure | None = None) -> None:
        """`failed`, for a caller that can bear the player's going as soon as the running hook has ended."""
        self.failed(failure)
        afterHook(self._seat.simulation.dropFailed)

    def logIn(self, enterWorld: Callable[[], None]) -> None:
        """One transaction, so that a login that fails at any step has changed nothing."""
        seat = self._seat

        def steps() -> None:
            remember(self, "_hasLoggedIn")
            self._hasLoggedIn = True
            self.allowSaves()
            enterWorld()
            for step in ((seat.simulation.game.joined, seat.player), (seat.protocol.playerJoined,)):
                if not self._hasFailed:
                    self.guard(self._loginStep, *step)
            assert current.transaction is not None
            current.transaction.cancelled = self._hasFailed

        self.guard(steps)

    def left(self, reason: str) -> None:
        """After a login that was undone these are undone too: the game may only tidy its own attributes."""
        seat, run = self._seat, self.guard if self._hasLoggedIn else tryOut
        run(seat.simulation.game.left, seat.player)
        run(seat.protocol.playerLeft, reason)

    def saving(self) -> None:
        """Call `Game.saving`. Its error is that of the hook that is saving, if one is."""
        if self.isSaved and self._seat.entered and self._seat.player.present and not self._hasFailed:
            try:
                self._runner.run(self._callSaving)
            except Exception:
                if current.transaction:
                    raise
                self.needsSaving = True
                self.failed()

    def allowSaves(self) -> None:
        """Raises PlayerAway for a player who is going back to their last save."""
        if self._hasFailed and self.needsSaving:
            raise PlayerAway(f"{self._seat.player!r} is being dropped for an error, and cannot be saved")
        remember(self, "_maySave")
        self._maySave = True

    def _callSaving(self) -> None:
        self._seat.simulation.game.saving(self._seat.player)
        assert current.transaction is not None
        self.needsSaving = self._savingHasWritten = self._savingHasWritten or bool(current.transaction.undo)

    def _loginStep(self, hook: Callable[..., Any], *arguments: Any) -> Any:
        result = call(hook, *arguments)
        return self._finishLogin(result) if isinstance(result, Awaitable) else None

    async def _finishLogin(self, rest: Awaitable[object]) -> None:
        try:
            await rest
        except Exception:
            self.needsSaving = True  # What the hook did before its await may be half of a loading.
            raise

    def _checkStates(self, transaction: Transaction) -> None:
        """Fail a hook that leaves a state unfit. Undoing only that would leave half of its work."""
        if transaction.states:
            own = self._seat.player
            isOwn = all(each is own.state for each in transaction.states)
            for player in (own,) if isOwn else own.world.players.values():
                player._seat.body.checkState()
